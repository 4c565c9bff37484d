package raftstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	"go.uber.org/zap"
)

const (
	fileName    = "raft.db"
	lockTimeout = time.Second
)

// OpenDir opens the store in dir, creating it from seed if there is none. It
// checks an existing one in full before it writes to it.
func OpenDir(dir string, seed Seed, log *zap.Logger) (*Store, error) {
	path := filepath.Join(dir, fileName)
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = createFile(path, seed)
	} else if err == nil {
		err = verifyFile(path, seed.Member)
	}
	if err != nil {
		return nil, err
	}
	db, err := openBolt(path, bbolt.Options{})
	if err != nil {
		return nil, err
	}
	s := newStore(db, path, log)
	s.release = db.Close
	if err := s.load(seed.Member); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// Verify checks every checksum in dir, and changes nothing.
func Verify(dir string) error {
	path := filepath.Join(dir, fileName)
	if _, err := os.Stat(path); err != nil {
		return err
	}
	return verifyFile(path, "")
}

func openBolt(path string, options bbolt.Options) (*raftboltdb.BoltStore, error) {
	options.Timeout = lockTimeout
	// A stored free list has no checksum, and damage to it would spread.
	options.NoFreelistSync = true
	db, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &options, NoSync: options.NoSync})
	if errors.Is(err, bbolt.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by a running member", path)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

// createFile builds the file under another name, so that it appears whole.
func createFile(path string, seed Seed) error {
	dir, draft := filepath.Dir(path), path+".new"
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.RemoveAll(draft)); err != nil {
		return err
	}
	db, err := openBolt(draft, bbolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	if err := errors.Join(newStore(db, draft, nil).create(seed), db.Sync(), db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return errors.Join(syncDir(dir), syncDir(filepath.Dir(dir)))
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a directory
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func verifyFile(path, member string) (err error) {
	s := newStore(nil, path, nil)
	// Bolt trusts the pages that it maps, and panics or faults on damaged ones.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = s.damaged("%v", cause)
		}
	}()
	db, err := openBolt(path, bbolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	s.Backend = db
	if err := s.load(member); err != nil {
		return err
	}
	return s.verifyLog()
}

func (s *Store) verifyLog() error {
	first, errFirst := s.FirstIndex()
	last, errLast := s.LastIndex()
	if err := errors.Join(errFirst, errLast); err != nil {
		return s.damaged("%v", err)
	}
	var covered uint64
	if s.snapshot != nil {
		covered = s.snapshot.Index
	}
	if first > last || first > covered+1 {
		return s.damaged("the log runs from %d to %d, after a snapshot at %d", first, last, covered)
	}
	for index := max(first, 1); index <= last; index++ {
		err := s.GetLog(index, new(raft.Log))
		// A snapshot from the leader leaves a gap behind it.
		if errors.Is(err, raft.ErrLogNotFound) {
			if index <= covered && index != last {
				continue
			}
			return s.damaged("log entry %d is missing", index)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
