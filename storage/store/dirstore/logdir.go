package dirstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/tepuidb/tepui/storage/store"
)

const (
	indexName     = "index"
	endName       = "end"
	segmentSuffix = ".seg"
	liveSuffix    = "live"
)

// logDir is where one log lives.
type logDir struct {
	fs       FS
	dir      string
	liveMark string
	sealMark string
	seed     frameSeed
}

func (s *Store) logDir(name string) (logDir, error) {
	mark := filepath.Join(s.dir, marksDir, name) + nameSuffix
	return logDir{
		fs:       s.fs,
		dir:      filepath.Join(s.dir, logsDir, name),
		liveMark: mark + liveSuffix,
		sealMark: mark + "sealed",
		seed:     seedOf(name),
	}, store.CheckName(name)
}

func (d logDir) path(entry string) string { return filepath.Join(d.dir, entry) }

func (d logDir) segmentPath(serial uint64) string {
	return d.path(fmt.Sprintf("%08d%s", serial, segmentSuffix))
}

// CreateLog implements store.Store.
func (s *Store) CreateLog(_ context.Context, name string) (store.Log, error) {
	d, err := s.logDir(name)
	if err != nil {
		return nil, err
	}
	if err := d.checkSeal(nil); err != nil {
		return nil, err
	}
	if err := s.fs.Mkdir(d.dir); err != nil {
		return nil, classify(err)
	}
	w := &logWriter{dir: d, index: index{end: 1}, next: 1}
	err = d.publish(w.index)
	if err == nil {
		err = s.fs.SyncDir(filepath.Dir(d.dir))
	}
	if err == nil {
		err = createMark(s.fs, d.liveMark)
	}
	// A sealer that found no log is right, because this check then fails.
	if err := d.checkSeal(err); err != nil {
		_ = d.remove() // what stays is an empty log, listed for deletion
		return nil, classify(err)
	}
	return w, nil
}

// ListLogs implements store.Store.
func (s *Store) ListLogs(context.Context) ([]string, error) {
	names, dirErr := listNames(s.fs, filepath.Join(s.dir, logsDir), anySuffix)
	marked, markErr := listNames(s.fs, filepath.Join(s.dir, marksDir), func(suffix string) bool { return suffix == liveSuffix })
	names = append(names, marked...)
	slices.Sort(names)
	return slices.Compact(names), errors.Join(dirErr, markErr)
}

// DeleteLog implements store.Store.
func (s *Store) DeleteLog(_ context.Context, name string) error {
	d, err := s.logDir(name)
	if err != nil {
		return err
	}
	if err := createMark(s.fs, d.sealMark); err != nil {
		return classify(err)
	}
	return classify(d.remove())
}

// remove first renames the directory, so that no reader sees half a log and a
// writer that wakes finds nowhere to create anything.
func (d logDir) remove() error {
	if err := remove(d.fs, d.liveMark); err != nil {
		return err
	}
	if err := d.fs.SyncDir(filepath.Dir(d.liveMark)); err != nil {
		return err
	}
	parent, trash := filepath.Dir(d.dir), d.dir+nameSuffix+"deleted"
	// An earlier attempt may have left the name in use.
	if err := removeDir(d.fs, trash); err != nil {
		return err
	}
	if err := ignore(d.fs.Rename(d.dir, trash), fs.ErrNotExist); err != nil {
		return err
	}
	if err := d.fs.SyncDir(parent); err != nil {
		return err
	}
	if err := removeDir(d.fs, trash); err != nil {
		return err
	}
	return d.fs.SyncDir(parent)
}

func removeDir(fsys FS, dir string) error {
	entries, err := fsys.ReadDir(dir)
	if err != nil {
		return ignore(err, fs.ErrNotExist)
	}
	for _, entry := range entries {
		if err := remove(fsys, filepath.Join(dir, entry)); err != nil {
			return err
		}
	}
	return remove(fsys, dir)
}

// checkSeal completes a writer's step that ended with err. A seal outranks any
// other outcome, since it explains a directory that has gone.
func (d logDir) checkSeal(err error) error {
	sealed, checkErr := exists(d.fs, d.sealMark)
	if sealed {
		return fmt.Errorf("%s: %w", d.dir, store.ErrSealed)
	}
	if err != nil {
		return err
	}
	return checkErr
}

// absent reports that the log is deleted, or that its creation is unfinished.
func (d logDir) absent() (bool, error) {
	for _, path := range []string{d.liveMark, d.path(indexName)} {
		if found, err := exists(d.fs, path); found || err != nil {
			return false, err
		}
	}
	return true, nil
}

// publish replaces the writer's index.
func (d logDir) publish(x index) error {
	if err := d.draftIndex(x); err != nil {
		return err
	}
	return d.installIndex()
}

func (d logDir) draftIndex(x index) error {
	return writeRecord(d.fs, d.path(indexName+draftSuffix), x.encode())
}

// installIndex may have taken effect even if it fails.
func (d logDir) installIndex() error {
	if err := d.fs.Rename(d.path(indexName+draftSuffix), d.path(indexName)); err != nil {
		return err
	}
	return d.fs.SyncDir(d.dir)
}
