// Package dirstore keeps a store in a directory, which several processes may
// share.
//
//	FORMAT                      the layout's version
//	files/NAME                  a committed file
//	files/NAME_new              a file being written
//	commitlogs/NAME/index       the writer's list of segments
//	commitlogs/NAME/N.seg       a segment: frames, then zeros
//	commitlogs/NAME/end         the final list, created once by a sealer
//	marks/NAME_live             the log exists, so its absence is damage
//	marks/NAME_sealed           the log's fence, kept for good
//
// Nothing that a reader may have seen is ever overwritten. frame.go and
// index.go draw the bytes, and docs/stores.md argues the protocol.
package dirstore

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/tepuidb/tepui/storage/store"
)

const (
	filesDir = "files"
	logsDir  = "commitlogs"
	marksDir = "marks"
)

var subdirs = []string{filesDir, logsDir, marksDir}

// Store implements store.Store.
type Store struct {
	fs      FS
	dir     string
	handles handleCache
}

var _ store.Store = (*Store)(nil)

// Open opens the store in dir, creating it if there is none.
func Open(dir string) (*Store, error) { return OpenFS(osFS{}, dir) }

// OpenFS is Open on the given file system.
func OpenFS(fsys FS, dir string) (*Store, error) {
	s := &Store{fs: fsys, dir: filepath.Clean(dir)}
	err := s.checkLayout()
	if errors.Is(err, store.ErrNotFound) {
		err = s.createLayout()
	}
	if err == nil {
		// Whoever made the marker may not have lived to sync it.
		err = fsys.SyncDir(s.dir)
	}
	if err != nil {
		return nil, fmt.Errorf("open store: %w", classify(err))
	}
	return s, nil
}

// OpenReadOnly opens an existing store, and refuses every call that would
// change it.
func OpenReadOnly(dir string) (*Store, error) {
	s := &Store{fs: readOnlyFS{osFS{}}, dir: filepath.Clean(dir)}
	if err := s.checkLayout(); err != nil {
		return nil, fmt.Errorf("open store: %w", err)
	}
	return s, nil
}

// Close releases the descriptors of open files, which can no longer be read.
// Logs and unfinished files are closed by their owners.
func (s *Store) Close() error {
	s.handles.close()
	return nil
}

// checkLayout returns store.ErrNotFound if no store was ever finished here.
func (s *Store) checkLayout() error {
	path := filepath.Join(s.dir, store.FormatName)
	marker, err := readRecord(s.fs, path)
	if errors.Is(err, fs.ErrNotExist) {
		if !s.holdsData() {
			return fmt.Errorf("%s: %w", path, store.ErrNotFound)
		}
		// Another process may have made the store since the first look.
		if marker, err = readRecord(s.fs, path); errors.Is(err, fs.ErrNotExist) {
			return corrupt(path, "missing from a directory that holds data")
		}
	}
	if err != nil {
		return err
	}
	if err := store.CheckFormat(path, marker); err != nil {
		return err
	}
	for _, sub := range subdirs {
		path := filepath.Join(s.dir, sub)
		if _, err := s.fs.Size(path); errors.Is(err, fs.ErrNotExist) {
			return corrupt(path, "directory is missing")
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) holdsData() bool {
	for _, sub := range subdirs {
		if entries, _ := s.fs.ReadDir(filepath.Join(s.dir, sub)); len(entries) > 0 {
			return true
		}
	}
	return false
}

// createLayout makes the marker last, so that it vouches for the directories.
func (s *Store) createLayout() error {
	if err := makeDirs(s.fs, s.dir); err != nil {
		return err
	}
	for _, sub := range subdirs {
		if err := ignore(s.fs.Mkdir(filepath.Join(s.dir, sub)), fs.ErrExist); err != nil {
			return err
		}
	}
	if err := s.fs.SyncDir(s.dir); err != nil {
		return err
	}
	if err := createRecord(s.fs, filepath.Join(s.dir, store.FormatName), []byte(store.FormatMarker)); err != nil {
		return err
	}
	return s.checkLayout()
}

// makeDirs durably makes a directory and those above it.
func makeDirs(fsys FS, dir string) error {
	parent := filepath.Dir(dir)
	if parent == dir {
		return nil
	}
	found, err := exists(fsys, dir)
	if err == nil && !found {
		if err = makeDirs(fsys, parent); err == nil {
			err = ignore(fsys.Mkdir(dir), fs.ErrExist)
		}
	}
	if err != nil {
		return err
	}
	// An earlier attempt may have made the directory and not synced it.
	err = fsys.SyncDir(parent)
	if found && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS)) {
		return nil // no attempt of ours can have made an entry there
	}
	return err
}
