// Package raftstore keeps a member's raft log, vote and latest snapshot, with
// checksums, in one bolt file or in memory.
//
//	log entry: raft-boltdb's encoding, with Extensions = crc32c 4 of
//	           | index 8 | term 8 | type 1 | data |
//	record:    | crc32c 4 | JSON |, under the keys "identity", "vote" and "snapshot"
//
// Integers are little-endian. All three records exist from the start, so a
// missing one is damage. The identity holds the format version.
package raftstore

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	"go.uber.org/zap"
)

const (
	formatVersion = 1

	identityKey = "identity"
	voteKey     = "vote"
	snapshotKey = "snapshot"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Backend holds the bytes: a bolt file, or a raft.InmemStore.
type Backend interface {
	raft.LogStore
	raft.StableStore
}

type identity struct {
	Format int
	Member string
}

// Store is raft's LogStore, StableStore and SnapshotStore.
type Store struct {
	Backend
	name    string // for errors
	log     *zap.Logger
	release func() error

	appendFailure atomic.Pointer[error]

	abandon   sync.Once
	abandoned chan struct{}

	voteMu sync.Mutex
	vote   map[string][]byte
	saved  bool // the backend holds vote as it is

	snapshotMu sync.Mutex
	snapshot   *raft.SnapshotMeta // nil if there is none
}

// Seed is the content of a new store.
type Seed struct {
	Member string
	// Voters founds a cluster. Without any, the member waits to be added to one.
	Voters []raft.Server
}

// OpenMemory opens a store on a backend that may hold an earlier member's state.
func OpenMemory(backend Backend, seed Seed, log *zap.Logger) (*Store, error) {
	s := newStore(backend, "coord's memory", log)
	if _, err := backend.Get([]byte(identityKey)); err != nil {
		if err := s.create(seed); err != nil {
			return nil, err
		}
	}
	return s, s.load(seed.Member)
}

func newStore(backend Backend, name string, log *zap.Logger) *Store {
	return &Store{
		Backend: backend, name: name, log: log,
		release:   func() error { return nil },
		abandoned: make(chan struct{}),
	}
}

// create writes what raft.BootstrapCluster would, and the records.
func (s *Store) create(seed Seed) error {
	vote := map[string][]byte{}
	if len(seed.Voters) > 0 {
		vote[currentTermKey] = binary.LittleEndian.AppendUint64(nil, 1)
		members := raft.EncodeConfiguration(raft.Configuration{Servers: seed.Voters})
		if err := s.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: members}); err != nil {
			return err
		}
	}
	return errors.Join(
		writeRecord(s, voteKey, vote),
		writeRecord(s, snapshotKey, snapshot{}),
		writeRecord(s, identityKey, identity{Format: formatVersion, Member: seed.Member}))
}

// load reads the records. An empty member matches any.
func (s *Store) load(member string) error {
	id, err := readRecord[identity](s, identityKey)
	if err != nil {
		return err
	}
	if id.Format != formatVersion {
		return fmt.Errorf("%s has format version %d, and this build reads only version %d", s.name, id.Format, formatVersion)
	}
	if member != "" && id.Member != member {
		return fmt.Errorf("%s belongs to member %q, not %q", s.name, id.Member, member)
	}
	if s.vote, err = readRecord[map[string][]byte](s, voteKey); err != nil {
		return err
	}
	latest, err := readRecord[snapshot](s, snapshotKey)
	s.snapshot, s.saved = latest.Meta, true
	return err
}

// Close releases the file. Raft must have stopped.
func (s *Store) Close() error { return s.release() }

func (s *Store) damaged(format string, args ...any) error {
	return fmt.Errorf("%s is damaged: %s", s.name, fmt.Sprintf(format, args...))
}

func writeRecord[T any](s *Store, key string, value T) error {
	body, err := json.Marshal(value)
	if err == nil {
		sum := binary.LittleEndian.AppendUint32(nil, crc32.Checksum(body, castagnoli))
		err = s.Backend.Set([]byte(key), append(sum, body...))
	}
	if err != nil {
		return fmt.Errorf("write the %s to %s: %w", key, s.name, err)
	}
	return nil
}

func readRecord[T any](s *Store, key string) (value T, err error) {
	record, err := s.Backend.Get([]byte(key))
	if err != nil {
		return value, s.damaged("%s: %v", key, err)
	}
	if len(record) < crc32.Size || binary.LittleEndian.Uint32(record) != crc32.Checksum(record[crc32.Size:], castagnoli) {
		return value, s.damaged("the %s fails its checksum", key)
	}
	if err := json.Unmarshal(record[crc32.Size:], &value); err != nil {
		return value, s.damaged("%s: %v", key, err)
	}
	return value, nil
}

func checksum(entry *raft.Log) []byte {
	head := binary.LittleEndian.AppendUint64(make([]byte, 0, 17), entry.Index)
	head = append(binary.LittleEndian.AppendUint64(head, entry.Term), byte(entry.Type))
	return binary.LittleEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, entry.Data))
}

// StoreLog implements raft.LogStore.
func (s *Store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	if s.isAbandoned() {
		return raft.ErrRaftShutdown
	}
	summed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		summed[i] = new(*entry)
		summed[i].Extensions = checksum(entry)
	}
	if err := s.Backend.StoreLogs(summed); err != nil {
		err = fmt.Errorf("append to %s: %w", s.name, err)
		s.appendFailure.Store(&err)
		return err
	}
	s.appendFailure.Store(nil)
	return nil
}

// AppendFailure is the error of the latest append, if that failed.
func (s *Store) AppendFailure() error {
	if err := s.appendFailure.Load(); err != nil {
		return *err
	}
	return nil
}

// GetLog implements raft.LogStore.
func (s *Store) GetLog(index uint64, entry *raft.Log) error {
	switch err := s.Backend.GetLog(index, entry); {
	case errors.Is(err, raft.ErrLogNotFound):
		return raft.ErrLogNotFound // raft compares it with ==
	case err != nil:
		return s.damaged("log entry %d: %v", index, err)
	case entry.Index != index || !slices.Equal(entry.Extensions, checksum(entry)):
		return s.damaged("log entry %d fails its checksum", index)
	}
	entry.Extensions = nil
	return nil
}
