package coord

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/tepuidb/tepui/coord/internal/state"
)

// Session is one stretch of a client's life. Its ephemeral files end with it.
type Session struct {
	client *Client
	id     SessionID
	expiry expiry

	// held ends when the session is given up or over; alive only when it is over.
	held, alive     context.Context
	release, finish context.CancelFunc

	mu      sync.Mutex
	serial  uint64   // of the last commit
	pending []uint64 // serials of the commits in flight, ascending
}

func newSession(c *Client, id SessionID) *Session {
	s := &Session{client: c, id: id}
	s.alive, s.finish = context.WithCancel(context.Background())
	s.held, s.release = context.WithCancel(s.alive)
	return s
}

// ID is the Owner of the session's ephemeral files.
func (s *Session) ID() SessionID { return s.id }

// Valid reports whether the lease is in force right now, so that nobody else
// can hold the session's locks. It may turn true again, until Expired is closed.
func (s *Session) Valid() bool { return s.expiry.inForce() }

// Expired is closed once the session is known to be over, or the client is closed.
func (s *Session) Expired() <-chan struct{} { return s.alive.Done() }

// End gives the session up, and the client opens another. Valid is false from
// the start; if End fails, the client keeps trying.
func (s *Session) End(ctx context.Context) error {
	s.giveUp()
	bounded, cancel := s.client.bound(ctx)
	defer cancel()
	select {
	case <-s.Expired():
	case <-bounded.Done():
	}
	if s.alive.Err() == nil {
		return s.client.whyStopped(ctx)
	}
	return nil
}

// Commit runs a transaction exactly once, across changes of leader, if the
// session is still alive. On success and on ErrConflict, the client's view has
// reached the index that it returns.
func (s *Session) Commit(ctx context.Context, txn Txn) (Index, error) {
	if err := txn.Validate(); err != nil {
		return 0, fmt.Errorf("coord: %w", err)
	}
	if s.held.Err() != nil {
		return 0, ErrExpired
	}
	commit := &state.Commit{Session: s.id, Txn: txn}
	commit.Serial, commit.Floor = s.beginCommit()
	defer s.endCommit(commit.Serial)
	result, _, err := call(ctx, s.client, proposeMethod, state.Command{ID: rand.Uint64(), Commit: commit})
	if err != nil {
		return 0, err
	}
	switch result.Outcome {
	case state.Done:
		return result.Index, nil
	case state.Conflict:
		return result.Index, ErrConflict
	case state.Expired:
		return 0, ErrExpired
	default:
		return 0, fmt.Errorf("%w (the session ended too long ago to tell what became of the transaction)", ErrNoQuorum)
	}
}

func (s *Session) beginCommit() (serial, floor uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serial++
	s.pending = append(s.pending, s.serial)
	return s.serial, s.pending[0]
}

func (s *Session) endCommit(serial uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, _ := slices.BinarySearch(s.pending, serial)
	s.pending = slices.Delete(s.pending, i, i+1)
}

// giveUp must come before asking the leader to end the session, since others
// may take its locks from then on.
func (s *Session) giveUp() {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	s.giveUpLocked()
}

func (s *Session) giveUpLocked() {
	s.expiry.clear()
	if s.client.session == s {
		s.client.expiry.clear()
	}
	s.release()
}

func (s *Session) finishLocked() {
	s.giveUpLocked()
	s.finish()
}
