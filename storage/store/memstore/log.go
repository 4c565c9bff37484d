package memstore

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tepuidb/tepui/storage/store"
)

// logChunkBytes is the allocation that small batches share.
const logChunkBytes = 64 << 10

type log struct {
	name string

	mu      sync.Mutex
	first   store.Position
	batches [][]byte
	spare   []byte // the unused end of the newest chunk
	size    int64
	created bool
	sealed  bool
	deleted bool
}

func (l *log) claim() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.sealed:
		return fmt.Errorf("log %s: %w", l.name, store.ErrSealed)
	case l.created:
		return fmt.Errorf("log %s already exists", l.name)
	}
	l.created = true
	return nil
}

func (l *log) Append(_ context.Context, batch []byte) (store.Position, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sealed {
		return 0, fmt.Errorf("log %s: %w", l.name, store.ErrSealed)
	}
	position := l.extent().End
	l.batches = append(l.batches, l.keep(batch))
	l.size += int64(len(batch))
	return position, nil
}

// keep copies a batch into memory that the log owns.
func (l *log) keep(batch []byte) []byte {
	n := len(batch)
	if n > len(l.spare) {
		if n > logChunkBytes/8 {
			return slices.Clone(batch)
		}
		l.spare = make([]byte, logChunkBytes)
	}
	kept := l.spare[:n:n]
	l.spare = l.spare[n:]
	copy(kept, batch)
	return kept
}

func (l *log) Trim(_ context.Context, before store.Position) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sealed {
		return fmt.Errorf("log %s: %w", l.name, store.ErrSealed)
	}
	if before = min(before, l.extent().End); before <= l.first {
		return nil
	}
	gone := l.batches[:before-l.first]
	for _, batch := range gone {
		l.size -= int64(len(batch))
	}
	clear(gone)
	l.first, l.batches = before, l.batches[len(gone):]
	if len(l.batches) == 0 {
		l.batches, l.spare = nil, nil
	}
	return nil
}

func (l *log) Close() error { return nil }

func (l *log) seal() store.Extent {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sealed = true
	return l.extent()
}

func (l *log) delete() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sealed, l.deleted = true, true
	l.first, l.batches, l.spare, l.size = 1, nil, nil, 0
}

func (l *log) replay(ctx context.Context, part store.Extent, visit func(store.Position, []byte) error) error {
	l.mu.Lock()
	held, batches, sealed := l.extent(), l.batches, l.sealed
	exists := l.created && !l.deleted
	l.mu.Unlock()
	switch {
	case !exists:
		return fmt.Errorf("log %s: %w", l.name, store.ErrNotFound)
	case !sealed:
		return fmt.Errorf("log %s is not sealed", l.name)
	}
	if err := store.CheckPart(l.name, held, part); err != nil {
		return err
	}
	for position := part.First; position < part.End; position++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := visit(position, batches[position-held.First]); err != nil {
			return err
		}
	}
	return nil
}

func (l *log) listed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.created && !l.deleted
}

func (l *log) bytes() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size
}

// extent needs l.mu.
func (l *log) extent() store.Extent {
	return store.Extent{First: l.first, End: l.first + store.Position(len(l.batches))}
}
