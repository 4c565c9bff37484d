package memstore

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tepuidb/tepui/storage/store"
)

// A file's chunks grow with it, so that a small file stays small and a large
// one wastes little at the end of each chunk.
const (
	minChunkBytes = 4 << 10
	maxChunkBytes = 1 << 20
)

// file never splits one Write between chunks, so a block is read without a copy.
type file struct {
	name   string
	chunks [][]byte
	starts []int64 // the offset of each chunk
	size   int64
}

func (f *file) Read(_ context.Context, offset int64, length int, scratch []byte) ([]byte, error) {
	if err := store.CheckRead(f.name, f.size, offset, length); err != nil || length == 0 {
		return nil, err
	}
	i, exact := slices.BinarySearch(f.starts, offset)
	if !exact {
		i--
	}
	head := f.chunks[i][offset-f.starts[i]:]
	if length <= len(head) {
		return head[:length:length], nil
	}
	out := append(slices.Grow(scratch[:0], length), head...)
	for len(out) < length {
		i++
		out = append(out, f.chunks[i][:min(len(f.chunks[i]), length-len(out))]...)
	}
	return out, nil
}

func (f *file) Size() int64    { return f.size }
func (f *file) Resident() bool { return true }
func (f *file) Close() error   { return nil }

// room is the unused capacity of the last chunk.
func (f *file) room() int {
	if len(f.chunks) == 0 {
		return 0
	}
	last := f.chunks[len(f.chunks)-1]
	return cap(last) - len(last)
}

// shrink gives back the last chunk's room when that is worth a copy.
func (f *file) shrink() {
	if last := len(f.chunks) - 1; last >= 0 && f.room() > len(f.chunks[last])/16 {
		f.chunks[last] = bytes.Clone(f.chunks[last])
	}
}

type writer struct {
	store *Store
	name  string
	file  *file // nil once committed or aborted
}

func (w *writer) Write(p []byte) (int, error) {
	f := w.file
	if f == nil {
		return 0, fmt.Errorf("file %s: %w", w.name, fs.ErrClosed)
	}
	if len(p) == 0 {
		return 0, nil
	}
	if len(p) > f.room() {
		f.shrink()
		capacity := max(len(p), int(min(max(f.size, minChunkBytes), maxChunkBytes)))
		f.chunks = append(f.chunks, make([]byte, 0, capacity))
		f.starts = append(f.starts, f.size)
	}
	last := len(f.chunks) - 1
	f.chunks[last] = append(f.chunks[last], p...)
	f.size += int64(len(p))
	return len(p), nil
}

func (w *writer) Commit() error {
	f := w.file
	if f == nil {
		return fmt.Errorf("file %s: %w", w.name, fs.ErrClosed)
	}
	w.file = nil
	f.shrink()
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	if _, ok := w.store.files[w.name]; !ok {
		return fmt.Errorf("file %s was deleted while it was written: %w", w.name, store.ErrNotFound)
	}
	w.store.files[w.name] = f
	return nil
}

func (w *writer) Abort() {
	if w.file == nil {
		return
	}
	w.file = nil
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	delete(w.store.files, w.name)
}
