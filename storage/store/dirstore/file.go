package dirstore

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tepuidb/tepui/storage/store"
)

const (
	draftSuffix      = nameSuffix + "new"
	writeBufferBytes = 128 << 10
	trickleBytes     = 512 << 10
)

func (s *Store) filePath(name string) (string, error) {
	return filepath.Join(s.dir, filesDir, name), store.CheckName(name)
}

// Create implements store.Store.
func (s *Store) Create(_ context.Context, name string) (store.Writer, error) {
	path, err := s.filePath(name)
	if err != nil {
		return nil, err
	}
	if taken, err := exists(s.fs, path); err != nil {
		return nil, err
	} else if taken {
		return nil, &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	}
	h, err := s.fs.OpenFile(path+draftSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, classify(err)
	}
	buffer := bufio.NewWriterSize(&trickle{handle: h}, writeBufferBytes)
	return &fileWriter{fs: s.fs, path: path, handle: h, buffer: buffer}, nil
}

// Open implements store.Store.
func (s *Store) Open(_ context.Context, name string) (store.File, error) {
	path, err := s.filePath(name)
	if err != nil {
		return nil, err
	}
	size, err := s.fs.Size(path)
	if err != nil {
		return nil, notFound(path, err)
	}
	return &file{store: s, size: size, slot: handleSlot{path: path}}, nil
}

// List implements store.Store.
func (s *Store) List(context.Context) ([]string, error) {
	names, err := listNames(s.fs, filepath.Join(s.dir, filesDir), anySuffix)
	slices.Sort(names)
	return slices.Compact(names), err
}

// Delete implements store.Store.
func (s *Store) Delete(_ context.Context, name string) error {
	path, err := s.filePath(name)
	if err != nil {
		return err
	}
	return deleteFile(s.fs, path)
}

// deleteFile takes the draft first, so that a Commit cannot slip between the two.
func deleteFile(fsys FS, path string) error {
	if err := errors.Join(remove(fsys, path+draftSuffix), remove(fsys, path)); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

func notFound(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", path, store.ErrNotFound)
	}
	return err
}

// trickle sends a file to the device as it is written. Left for the final sync,
// all of it would stand in the way of the commit log's next one.
type trickle struct {
	handle        Handle
	sent, written int64
}

func (t *trickle) Write(p []byte) (int, error) {
	n, err := t.handle.WriteAt(p, t.written)
	t.written += int64(n)
	// Part of a page would have to be sent again.
	if due := t.written - t.written%trickleBytes; err == nil && due > t.sent {
		err, t.sent = t.handle.WriteBack(t.sent, due-t.sent), due
	}
	return n, err
}

type fileWriter struct {
	fs     FS
	path   string
	handle Handle // nil once committed or aborted
	buffer *bufio.Writer
}

func (w *fileWriter) Write(p []byte) (int, error) {
	if w.handle == nil {
		return 0, &fs.PathError{Op: "write", Path: w.path, Err: fs.ErrClosed}
	}
	n, err := w.buffer.Write(p)
	return n, classify(err)
}

func (w *fileWriter) Commit() error {
	if w.handle == nil {
		return &fs.PathError{Op: "commit", Path: w.path, Err: fs.ErrClosed}
	}
	err := w.buffer.Flush()
	if err == nil {
		err = w.handle.Sync()
	}
	w.close()
	if err == nil {
		err = notFound(w.path+draftSuffix, w.fs.Rename(w.path+draftSuffix, w.path))
	}
	if err == nil {
		err = w.fs.SyncDir(filepath.Dir(w.path))
	}
	if err != nil {
		_ = deleteFile(w.fs, w.path) // what stays is listed, and so swept later
	}
	return classify(err)
}

func (w *fileWriter) Abort() {
	if w.handle != nil {
		w.close()
		discard(w.fs, w.path+draftSuffix)
	}
}

func (w *fileWriter) close() {
	release(w.handle)
	w.handle, w.buffer = nil, nil
}

type file struct {
	store *Store
	size  int64
	slot  handleSlot
}

func (f *file) Read(_ context.Context, offset int64, length int, scratch []byte) ([]byte, error) {
	path := f.slot.path
	if err := store.CheckRead(path, f.size, offset, length); err != nil {
		return nil, err
	}
	h, err := f.store.handles.acquire(f.store.fs, &f.slot)
	if err != nil {
		return nil, notFound(path, err)
	}
	defer f.store.handles.giveBack(&f.slot)
	out := slices.Grow(scratch[:0], length)[:length]
	if err := readFull(h, path, out, offset); err != nil {
		return nil, err
	}
	return out, nil
}

func (f *file) Size() int64    { return f.size }
func (f *file) Resident() bool { return false }

func (f *file) Close() error {
	f.store.handles.drop(&f.slot)
	return nil
}

// readFull reads bytes that the file is known to have had.
func readFull(h Handle, path string, p []byte, offset int64) error {
	n, err := h.ReadAt(p, offset)
	if errors.Is(err, io.EOF) && n < len(p) {
		return corrupt(path, "cut short before offset %d", offset+int64(len(p)))
	}
	return ignore(err, io.EOF)
}
