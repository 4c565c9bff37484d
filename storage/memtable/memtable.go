// Package memtable holds a tablet's recent writes in memory, sorted by row.
//
// It is an indexed list of rows, each with a chain of runs, so a write costs one
// search however many cells it has. A write goes in before it is durable, so
// that the next writer can build on it; readers pass over it until it is. One
// goroutine at a time may write, while any number read without a lock.
package memtable

import (
	"bytes"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/tepuidb/tepui/storage/commitlog"
	"github.com/tepuidb/tepui/storage/run"
)

// node is a row.
type node struct {
	key            []byte
	runs           atomic.Pointer[link]
	previous, next atomic.Pointer[node]
	// first is the run that made the row. Lying here, it saves a read a cache miss.
	first link
}

// Memtable is made by New.
type Memtable struct {
	// head comes before the first row, and has no key.
	head  node
	last  atomic.Pointer[node]
	index index
	bytes atomic.Int64

	// The rest is the writer's alone.
	newest     *node // the row that was added last
	keys, data slab[byte]
	nodes      slab[node]
	walker     run.Walker
	builder    run.Builder
}

// New makes an empty memtable.
func New() *Memtable {
	m := new(Memtable)
	m.newest = &m.head
	m.last.Store(&m.head)
	m.index.start(&m.head)
	return m
}

// Bytes is the memory that the memtable holds. It is zero only when empty.
func (m *Memtable) Bytes() int64 { return m.bytes.Load() }

// Add copies in a run of the row, which readers see once commit is durable. It
// returns the change in Bytes. The key must not be empty.
func (m *Memtable) Add(key, entries []byte, commit *commitlog.Commit) int64 {
	at, exists := m.newest, false
	if after := at.next.Load(); bytes.Compare(at.key, key) >= 0 || after != nil && bytes.Compare(key, after.key) >= 0 {
		at, exists = m.index.floor(key)
	}
	var grown int
	if !exists {
		n := &m.nodes.take(1)[0]
		n.key, n.first.commit = keep(&m.keys, key), commit
		n.first.set(keep(&m.data, entries))
		n.runs.Store(&n.first)
		m.insert(n, at)
		grown = len(entries) + len(key) + int(unsafe.Sizeof(node{})) + indexBytes
	} else {
		// A later run is soon merged away, so it must not pin a slab.
		l := &link{commit: commit, loose: true}
		l.set(slices.Clone(entries))
		grown = cap(l.entries) + linkBytes + m.push(at, l)
	}
	m.bytes.Add(int64(grown))
	return int64(grown)
}

func keep(s *slab[byte], b []byte) []byte {
	kept := s.take(len(b))
	copy(kept, b)
	return kept
}

// insert lists a row before it indexes it, so that whoever finds it can go on from it.
func (m *Memtable) insert(n, before *node) {
	after := before.next.Load()
	n.previous.Store(before)
	n.next.Store(after)
	before.next.Store(n)
	if after == nil {
		m.last.Store(n)
	} else {
		after.previous.Store(n)
	}
	m.index.add(n, before == m.newest)
	m.newest = n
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
