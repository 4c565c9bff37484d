package raftstore

import (
	"bytes"
	"fmt"
	"io"

	"github.com/hashicorp/raft"
)

// snapshot is small enough to be one record, which makes replacing it atomic
// and puts the member list under the checksum too.
type snapshot struct {
	Meta *raft.SnapshotMeta
	Data []byte
}

// Create implements raft.SnapshotStore.
func (s *Store) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	return &sink{store: s, meta: raft.SnapshotMeta{
		Version: version, ID: fmt.Sprintf("%d-%d", term, index), Index: index, Term: term,
		Configuration: members, ConfigurationIndex: membersIndex,
	}}, nil
}

// List implements raft.SnapshotStore.
func (s *Store) List() ([]*raft.SnapshotMeta, error) {
	s.snapshotMu.Lock()
	defer s.snapshotMu.Unlock()
	if s.snapshot == nil {
		return nil, nil
	}
	return []*raft.SnapshotMeta{s.snapshot}, nil
}

// Open implements raft.SnapshotStore.
func (s *Store) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	latest, err := readRecord[snapshot](s, snapshotKey)
	if err != nil {
		return nil, nil, err
	}
	if latest.Meta == nil || latest.Meta.ID != id {
		return nil, nil, fmt.Errorf("snapshot %s has been replaced", id)
	}
	return latest.Meta, io.NopCloser(bytes.NewReader(latest.Data)), nil
}

type sink struct {
	bytes.Buffer
	store *Store
	meta  raft.SnapshotMeta
}

func (k *sink) ID() string    { return k.meta.ID }
func (k *sink) Cancel() error { return nil }

func (k *sink) Close() error {
	s := k.store
	s.snapshotMu.Lock()
	defer s.snapshotMu.Unlock()
	// One from the leader can overtake one that this member is taking.
	if s.snapshot != nil && s.snapshot.Index > k.meta.Index {
		return fmt.Errorf("snapshot %s is older than %s", k.meta.ID, s.snapshot.ID)
	}
	k.meta.Size = int64(k.Len())
	if err := writeRecord(s, snapshotKey, snapshot{Meta: &k.meta, Data: k.Bytes()}); err != nil {
		return err
	}
	s.snapshot = new(k.meta)
	return nil
}
