// Package memtable holds a tablet's recent writes in memory, sorted by row.
//
// It is a skip list of rows, each with a chain of runs, so a write costs one
// search however many cells it has. A write goes in before it is durable, so
// that the next writer can build on it; readers pass over it until it is. One
// goroutine at a time may write, while any number read without a lock.
package memtable

import (
	"bytes"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/tepuidb/tepui/storage/commitlog"
	"github.com/tepuidb/tepui/storage/run"
)

const maxHeight = 12

type node struct {
	key      []byte
	runs     atomic.Pointer[link]
	previous atomic.Pointer[node]
	next     []atomic.Pointer[node]
}

// Memtable is made by New.
type Memtable struct {
	head  node
	bytes atomic.Int64

	// The rest is the writer's alone.
	last   [maxHeight]*node // the last node of each level, for writes in key order
	data   slab[byte]
	nodes  slab[node]
	towers slab[atomic.Pointer[node]]
	links  slab[link]
	walker run.Walker
}

// New makes an empty memtable.
func New() *Memtable {
	m := new(Memtable)
	m.head.next = make([]atomic.Pointer[node], maxHeight)
	for level := range m.last {
		m.last[level] = &m.head
	}
	return m
}

// Bytes is the memory that the memtable holds. It is zero only when empty.
func (m *Memtable) Bytes() int64 { return m.bytes.Load() }

// Add copies in a run of the row, which readers see once commit is durable. It
// returns the change in Bytes. The key must not be empty.
func (m *Memtable) Add(key, entries []byte, commit *commitlog.Commit) int64 {
	var before [maxHeight]*node
	var n *node
	if bytes.Compare(m.last[0].key, key) < 0 {
		before = m.last
	} else if n = m.seek(key, &before); !bytes.Equal(n.key, key) {
		n = nil
	}
	grown := len(entries) + linkBytes
	if n == nil {
		l := &m.links.take(1)[0]
		l.commit = commit
		l.set(m.copy(entries))
		n = m.newNode(key)
		n.runs.Store(l)
		m.insert(n, &before)
		grown += len(key) + int(unsafe.Sizeof(node{})) + 8*len(n.next)
	} else {
		// A later run is soon merged away, so it must not pin a slab.
		l := &link{commit: commit, loose: true}
		l.set(slices.Clone(entries))
		grown += m.push(n, l)
	}
	m.bytes.Add(int64(grown))
	return int64(grown)
}

func (m *Memtable) copy(b []byte) []byte {
	kept := m.data.take(len(b))
	copy(kept, b)
	return kept
}

func (m *Memtable) newNode(key []byte) *node {
	n := &m.nodes.take(1)[0]
	n.key = m.copy(key)
	n.next = m.towers.take(min(1+bits.TrailingZeros32(rand.Uint32())/2, maxHeight))
	return n
}

func (m *Memtable) insert(n *node, before *[maxHeight]*node) {
	n.previous.Store(before[0])
	for level := range n.next {
		after := before[level].next[level].Load()
		n.next[level].Store(after)
		before[level].next[level].Store(n)
		if after == nil {
			m.last[level] = n
		} else if level == 0 {
			after.previous.Store(n)
		}
	}
}

// seek returns the first node at or after key, or nil, and notes the node
// before it on each level.
func (m *Memtable) seek(key []byte, before *[maxHeight]*node) *node {
	n := &m.head
	var bound *node // known not to be before key
	for level := maxHeight - 1; level >= 0; level-- {
		next := n.next[level].Load()
		for next != nil && next != bound && bytes.Compare(next.key, key) < 0 {
			n, next = next, next.next[level].Load()
		}
		before[level], bound = n, next
	}
	return bound
}

// slab hands out pieces of ever larger chunks, which spares the allocator and
// the collector, while a memtable of one row stays small.
type slab[T any] struct {
	free  []T
	total int
}

func (s *slab[T]) take(n int) []T {
	if n > len(s.free) {
		var element T
		chunk := min(s.total/2, (256<<10)/int(unsafe.Sizeof(element)))
		s.total += max(n, chunk)
		if n > chunk/8 {
			return make([]T, n)
		}
		s.free = make([]T, chunk)
	}
	taken := s.free[:n:n]
	s.free = s.free[n:]
	return taken
}
