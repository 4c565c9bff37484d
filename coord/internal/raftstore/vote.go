package raftstore

import (
	"bytes"
	"encoding/binary"
	"time"

	"go.uber.org/zap"
)

// Two of the keys that raft keeps in its StableStore.
const (
	currentTermKey = "CurrentTerm"
	voteTermKey    = "LastVoteTerm"
)

const voteRetryInterval = 250 * time.Millisecond

// Set implements raft.StableStore. Raft panics if it cannot save its term, so
// on a full disk Set waits for room instead, and raft stands still meanwhile.
func (s *Store) Set(key, value []byte) error {
	s.voteMu.Lock()
	defer s.voteMu.Unlock()
	if !bytes.Equal(s.vote[string(key)], value) {
		s.vote[string(key)], s.saved = bytes.Clone(value), false
	}
	// Raft sets a vote's candidate right after its term: one write saves both.
	if string(key) == voteTermKey {
		return nil
	}
	for attempt := 0; !s.saved && !s.isAbandoned(); attempt++ {
		err := writeRecord(s, voteKey, s.vote)
		if err == nil {
			s.saved = true
			break
		}
		if attempt == 0 {
			s.log.Error("coord can change nothing until its disk accepts writes", zap.Error(err))
		}
		select {
		case <-time.After(voteRetryInterval):
		case <-s.abandoned:
		}
	}
	return nil
}

// Abandon frees a raft that waits in Set, so that it can shut down. Votes are
// no longer saved, so the member must already be cut off from its peers; the
// log takes no more entries.
func (s *Store) Abandon() { s.abandon.Do(func() { close(s.abandoned) }) }

func (s *Store) isAbandoned() bool {
	select {
	case <-s.abandoned:
		return true
	default:
		return false
	}
}

// Get implements raft.StableStore.
func (s *Store) Get(key []byte) ([]byte, error) {
	s.voteMu.Lock()
	defer s.voteMu.Unlock()
	return s.vote[string(key)], nil
}

// SetUint64 implements raft.StableStore.
func (s *Store) SetUint64(key []byte, value uint64) error {
	return s.Set(key, binary.LittleEndian.AppendUint64(nil, value))
}

// GetUint64 implements raft.StableStore.
func (s *Store) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if len(value) == 0 {
		return 0, err
	}
	return binary.LittleEndian.Uint64(value), err
}
