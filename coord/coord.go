// Package coord does Chubby's job on hashicorp/raft: a small namespace of files
// with transactions, sessions with leases, and a mirror of it all in every client.
//
// A Member is one replica. A Client holds a session and a View, which it may
// trust while its lease is in force. A lock is an ephemeral file created under
// Condition{Version: 0}; a watch is View.Superseded.
//
// Three rules make a leased view safe:
//
//   - A lease runs from when its renewal was sent. The leader counts from when it
//     arrived, and a new leader from when it took office, so the client stops
//     trusting its view before any leader ends its session.
//   - The leader grants a renewal only after a majority has answered a message
//     sent since, and the reply brings the client's view up to date.
//   - Settle waits for every session to acknowledge a change, or to end.
package coord

import (
	"errors"
	"iter"
	"time"

	"github.com/tepuidb/tepui/coord/internal/raftnet"
	"github.com/tepuidb/tepui/coord/internal/state"
)

type (
	// Index orders all changes.
	Index = state.Index
	// SessionID names a session. None is ever reused.
	SessionID = state.SessionID
	// File is one entry of the namespace. Its Data is shared: do not change it.
	File = state.File
	// Condition holds if a file has a given version; 0 means that it is absent.
	Condition = state.Condition
	// Put creates or replaces a file.
	Put = state.Put
	// Txn deletes and then puts files, atomically, if all its conditions hold.
	// Paths are non-empty UTF-8, and with the data take at most 16 MiB.
	Txn = state.Txn
)

// DefaultLease is how long a silent client keeps its session.
const DefaultLease = 1200 * time.Millisecond

// RaftPreamble is the first byte of a connection meant for Member.Accept.
const RaftPreamble = raftnet.Preamble

var (
	// ErrConflict means that a condition failed, and nothing changed.
	ErrConflict = errors.New("coord: a condition of the transaction failed")
	// ErrExpired means that the session is over, and nothing changed.
	ErrExpired = errors.New("coord: the session has expired")
	// ErrNoQuorum means that no leader answered in time. A change may or may not
	// have been made.
	ErrNoQuorum = errors.New("coord: no leader with a majority answers")
	// ErrClosed means that the client has been closed.
	ErrClosed = errors.New("coord: the client is closed")
)

// Peer describes a member. Bootstrap reads only ID and Address.
type Peer struct {
	ID, Address   string
	Leader, Voter bool
}

// View is the whole namespace at one index. It never changes.
type View struct {
	tree       *state.Tree
	superseded chan struct{}
}

func newView(tree *state.Tree) *View { return &View{tree: tree, superseded: make(chan struct{})} }

// Get finds a file.
func (v *View) Get(path string) (File, bool) { return v.tree.Get(path) }

// List yields the files whose path starts with prefix, in path order.
func (v *View) List(prefix string) iter.Seq[File] { return v.tree.List(prefix) }

// Index is that of the last change in the view.
func (v *View) Index() Index { return v.tree.Index() }

// Alive reports whether a session had been opened and had not ended. An id above
// Index belongs to a session that is newer than the view.
func (v *View) Alive(id SessionID) bool { return v.tree.Alive(id) }

// ClusterID is chosen at random when a cluster is founded.
func (v *View) ClusterID() string { return v.tree.ClusterID() }

// Superseded is closed once the client has a newer view.
func (v *View) Superseded() <-chan struct{} { return v.superseded }
