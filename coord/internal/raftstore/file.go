package raftstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	"go.uber.org/zap"

	"github.com/tepuidb/tepui/internal/durable"
)

const (
	fileName    = "raft.db"
	lockTimeout = time.Second
)

// OpenDir opens the store in dir, creating it from seed if there is none. It
// copies an existing one, entry by checked entry, to a new file: bolt's own
// structures have no checksums, and damage there would spread with each write.
func OpenDir(dir string, seed Seed, log *zap.Logger) (*Store, error) {
	path := filepath.Join(dir, fileName)
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = writeFile(path, func(s *Store) error { return s.create(seed) })
	} else if err == nil {
		var old *contents
		if old, err = readFile(path, seed.Member); err == nil {
			err = writeFile(path, old.copyTo)
		}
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
	_, err := readFile(filepath.Join(dir, fileName), "")
	return err
}

func openBolt(path string, options bbolt.Options) (*raftboltdb.BoltStore, error) {
	options.Timeout = lockTimeout
	db, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &options, NoSync: options.NoSync})
	if errors.Is(err, bbolt.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by a running member", path)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

// writeFile builds the file under another name, so that it appears whole.
func writeFile(path string, fill func(*Store) error) error {
	dir, draft := filepath.Dir(path), path+".new"
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.RemoveAll(draft)); err != nil {
		return err
	}
	db, err := openBolt(draft, bbolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	if err := errors.Join(fill(newStore(db, draft, nil)), db.Sync(), db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return errors.Join(durable.SyncDir(dir), durable.SyncDir(filepath.Dir(dir)))
}
