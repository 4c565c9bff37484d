// Package memstore is the emulator's store: it keeps everything in memory and
// touches no file.
package memstore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tepuidb/tepui/storage/store"
)

// Store implements store.Store.
type Store struct {
	mu    sync.Mutex
	files map[string]*file // nil while the file is being written
	logs  map[string]*log  // a deleted log stays, empty, as its writer's fence
}

var _ store.Store = (*Store)(nil)

// New returns an empty store.
func New() *Store {
	return &Store{files: map[string]*file{}, logs: map[string]*log{}}
}

// Bytes is the size of the committed files and the untrimmed batches.
func (s *Store) Bytes() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	var total int64
	for _, f := range s.files {
		if f != nil {
			total += f.size
		}
	}
	for _, l := range s.logs {
		total += l.bytes()
	}
	return total
}

// Create implements store.Store.
func (s *Store) Create(_ context.Context, name string) (store.Writer, error) {
	if err := store.CheckName(name); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, taken := s.files[name]; taken {
		return nil, fmt.Errorf("file %s already exists", name)
	}
	s.files[name] = nil
	return &writer{store: s, name: name, file: &file{name: name}}, nil
}

// Open implements store.Store. The file stays readable after Delete.
func (s *Store) Open(_ context.Context, name string) (store.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.files[name]; f != nil {
		return f, nil
	}
	return nil, fmt.Errorf("file %s: %w", name, store.ErrNotFound)
}

// List implements store.Store.
func (s *Store) List(context.Context) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.files)), nil
}

// Delete implements store.Store.
func (s *Store) Delete(_ context.Context, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.files, name)
	return nil
}

// CreateLog implements store.Store.
func (s *Store) CreateLog(_ context.Context, name string) (store.Log, error) {
	l, err := s.log(name)
	if err != nil {
		return nil, err
	}
	if err := l.claim(); err != nil {
		return nil, err
	}
	return l, nil
}

// SealLog implements store.Store.
func (s *Store) SealLog(_ context.Context, name string) (store.Extent, error) {
	l, err := s.log(name)
	if err != nil {
		return store.Extent{}, err
	}
	return l.seal(), nil
}

// ReadLog implements store.Store.
func (s *Store) ReadLog(ctx context.Context, name string, part store.Extent, visit func(store.Position, []byte) error) error {
	if part.Empty() {
		return nil
	}
	s.mu.Lock()
	l := s.logs[name]
	s.mu.Unlock()
	if l == nil {
		return fmt.Errorf("log %s: %w", name, store.ErrNotFound)
	}
	return l.replay(ctx, part, visit)
}

// ListLogs implements store.Store.
func (s *Store) ListLogs(context.Context) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var names []string
	for name, l := range s.logs {
		if l.listed() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// DeleteLog implements store.Store.
func (s *Store) DeleteLog(_ context.Context, name string) error {
	l, err := s.log(name)
	if err != nil {
		return err
	}
	l.delete()
	return nil
}

// log finds or makes the record of a name, which a sealer may reach first.
func (s *Store) log(name string) (*log, error) {
	if err := store.CheckName(name); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logs[name] == nil {
		s.logs[name] = &log{name: name, first: 1}
	}
	return s.logs[name], nil
}
