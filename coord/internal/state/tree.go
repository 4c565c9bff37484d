// Package state is coord's replicated state machine. It reads no clock and does
// no I/O, so every member derives the same state from the same log.
package state

import (
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/google/btree"
)

// Index is a position in the replicated log.
type Index uint64

// SessionID is the index at which a session was opened, so none is reused.
type SessionID uint64

// File is one entry of the namespace. Data is shared: do not change it.
type File struct {
	Path    string
	Data    []byte    `json:",omitempty"`
	Version Index     // the index of the last write
	Owner   SessionID `json:",omitempty"` // set if the file vanishes with a session
}

// Change takes a Tree to its next state. Deletes come before puts.
type Change struct {
	Index   Index
	Cluster string      `json:",omitempty"`
	Delete  []string    `json:",omitempty"`
	Put     []File      `json:",omitempty"`
	Ended   []SessionID `json:",omitempty"`
	Opened  []SessionID `json:",omitempty"`
}

func (c *Change) size() int {
	size := 0
	for _, path := range c.Delete {
		size += len(path)
	}
	for _, f := range c.Put {
		size += len(f.Path) + len(f.Data)
	}
	return size
}

// Tree is the namespace and the live sessions at one index. It never changes.
type Tree struct {
	index    Index
	cluster  string
	sessions []SessionID // ascending
	files    *btree.BTreeG[File]
	// cloning serialises btree's Clone, which writes to the tree it copies.
	cloning sync.Mutex
}

// NewTree returns the state before the first change.
func NewTree() *Tree {
	const degree = 8
	return &Tree{files: btree.NewG(degree, func(a, b File) bool { return a.Path < b.Path })}
}

// Index is that of the last change.
func (t *Tree) Index() Index { return t.index }

// ClusterID is chosen at random by a cluster's first leader.
func (t *Tree) ClusterID() string { return t.cluster }

// Sessions yields the live sessions, oldest first.
func (t *Tree) Sessions() iter.Seq[SessionID] { return slices.Values(t.sessions) }

// Alive reports whether a session has been opened and has not ended.
func (t *Tree) Alive(id SessionID) bool {
	_, ok := slices.BinarySearch(t.sessions, id)
	return ok
}

// Only reports whether no other session than id is alive.
func (t *Tree) Only(id SessionID) bool { return len(t.sessions) == 1 && t.sessions[0] == id }

// Get finds a file.
func (t *Tree) Get(path string) (File, bool) { return t.files.Get(File{Path: path}) }

// List yields the files whose path starts with prefix, in path order.
func (t *Tree) List(prefix string) iter.Seq[File] {
	return func(yield func(File) bool) {
		t.files.AscendGreaterOrEqual(File{Path: prefix}, func(f File) bool {
			return strings.HasPrefix(f.Path, prefix) && yield(f)
		})
	}
}

// With returns the tree that follows from c.
func (t *Tree) With(c *Change) *Tree {
	t.cloning.Lock()
	next := &Tree{index: c.Index, cluster: t.cluster, sessions: t.sessions, files: t.files.Clone()}
	t.cloning.Unlock()

	if c.Cluster != "" {
		next.cluster = c.Cluster
	}
	for _, path := range c.Delete {
		next.files.Delete(File{Path: path})
	}
	for _, f := range c.Put {
		next.files.ReplaceOrInsert(f)
	}
	if len(c.Ended)+len(c.Opened) > 0 {
		next.sessions = slices.DeleteFunc(slices.Concat(t.sessions, c.Opened), func(id SessionID) bool {
			return slices.Contains(c.Ended, id)
		})
	}
	return next
}

// whole is the one change that makes t from an empty tree.
func (t *Tree) whole() *Change {
	return &Change{Index: t.index, Cluster: t.cluster, Put: slices.Collect(t.List("")), Opened: t.sessions}
}

// Update brings a copy of the tree up to date.
type Update struct {
	Whole   *Change   `json:",omitempty"`
	Changes []*Change `json:",omitempty"`
	shared  *Tree
}

// Share is the update for a copy in the same process: the tree itself.
func Share(t *Tree) Update { return Update{shared: t} }

// Advance returns the newer of t and what u leads to. Updates may overtake each
// other, so t may be ahead of the tree that u was made for.
func (t *Tree) Advance(u Update) *Tree {
	if u.shared != nil && u.shared.index > t.index {
		return u.shared
	}
	if u.Whole != nil && u.Whole.Index > t.index {
		return NewTree().With(u.Whole)
	}
	for _, c := range u.Changes {
		if c.Index > t.index {
			t = t.With(c)
		}
	}
	return t
}
