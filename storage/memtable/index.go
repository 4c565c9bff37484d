package memtable

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"sort"
	"sync/atomic"
	"unsafe"
)

const (
	fanOut = 16
	// indexBytes is a row's part of the index, whose branches are two thirds full.
	indexBytes = int(unsafe.Sizeof(branch{})) * 3 / 2 / fanOut
	// startBytes of a key lie in the index. The byte after them is its length, or one more.
	startBytes = 23
)

// index is a B-tree of the rows. A search is bound by cache misses, so a branch
// holds the starts of its keys, and is read from end to end.
type index struct {
	root atomic.Pointer[branch]
	// shifts is odd while slots move. A reader whose search met that searches again.
	shifts   atomic.Uint64
	branches slab[branch]
	// tail, unless nil, is a branch whose last slot is the row that was added last.
	tail *branch
}

type branch struct {
	count atomic.Int32
	slots [fanOut]slot
}

// slot is a row, or else a branch with the first row under it.
type slot struct {
	start [3]atomic.Uint64
	first atomic.Pointer[node]
	below atomic.Pointer[branch]
}

func (s *slot) set(start keyStart, first *node, below *branch) {
	for i := range start {
		s.start[i].Store(start[i])
	}
	s.first.Store(first)
	if below != nil { // a branch has only rows or only branches
		s.below.Store(below)
	}
}

func (s *slot) loadStart() keyStart {
	return keyStart{s.start[0].Load(), s.start[1].Load(), s.start[2].Load()}
}

func (s *slot) copy(from *slot) { s.set(from.loadStart(), from.first.Load(), from.below.Load()) }

// keyStart orders keys as their bytes do, except that long ones may tie.
type keyStart [3]uint64

func startOf(key []byte) keyStart {
	var padded [startBytes + 1]byte
	copy(padded[:], key)
	padded[startBytes] = byte(min(len(key), startBytes+1))
	return keyStart{binary.BigEndian.Uint64(padded[:]), binary.BigEndian.Uint64(padded[8:]), binary.BigEndian.Uint64(padded[16:])}
}

func (s *slot) compare(start *keyStart) int {
	for i := range start {
		if own := s.start[i].Load(); own < start[i] {
			return -1
		} else if own > start[i] {
			return 1
		}
	}
	return 0
}

// floor finds the last slot at or before key, and reports whether it is at key.
func (b *branch) floor(start *keyStart, key []byte) (i int, exact bool) {
	slots := b.slots[:b.count.Load()]
	for i < len(slots) && slots[i].compare(start) < 0 {
		i++
	}
	i += sort.Search(len(slots)-i, func(j int) bool {
		order := slots[i+j].compare(start)
		if order == 0 && len(key) > startBytes {
			order = bytes.Compare(slots[i+j].first.Load().key, key)
		}
		exact = exact || order == 0
		return order > 0
	})
	return max(i-1, 0), exact // only a search that must be repeated finds none
}

// start makes an index of the row with the empty key.
func (x *index) start(head *node) {
	root := x.newBranch()
	root.slots[0].first.Store(head)
	root.count.Store(1)
	x.root.Store(root)
}

func (x *index) newBranch() *branch { return &x.branches.take(1)[0] }

// floor finds the last row at or before key, and reports whether it is at key.
func (x *index) floor(key []byte) (n *node, exact bool) {
	for start := startOf(key); ; runtime.Gosched() {
		shifts := x.shifts.Load()
		exact = false
		for b := x.root.Load(); b != nil && !exact; {
			var i int
			i, exact = b.floor(&start, key)
			n, b = b.slots[i].first.Load(), b.slots[i].below.Load()
		}
		if shifts%2 == 0 && shifts == x.shifts.Load() {
			return n, exact
		}
	}
}

// add takes a new row. Those that each follow the one added before, as in a sorted
// batch, mostly need no search and move no slot, and leave full branches behind.
func (x *index) add(n *node, follows bool) {
	start, root := startOf(n.key), x.root.Load()
	if b := x.tail; follows && b != nil && b.count.Load() < fanOut {
		b.slots[b.count.Load()].set(start, n, nil)
		b.count.Add(1)
		return
	}
	x.shifts.Add(1)
	defer x.shifts.Add(1)
	if right := x.addUnder(root, start, n, follows); right != nil {
		top := x.newBranch()
		for i, b := range [...]*branch{root, right} {
			top.slots[i].set(b.slots[0].loadStart(), b.slots[0].first.Load(), b)
		}
		top.count.Store(2)
		x.root.Store(top)
	}
}

// addUnder returns the new branch that follows b, if b was full.
func (x *index) addUnder(b *branch, start keyStart, n *node, follows bool) (right *branch) {
	count := int(b.count.Load())
	at, _ := b.floor(&start, n.key)
	at++
	below := b.slots[at-1].below.Load()
	if below != nil {
		if below = x.addUnder(below, start, n, follows); below == nil {
			return nil
		}
		start, n = below.slots[0].loadStart(), below.slots[0].first.Load()
	}
	if count == fanOut {
		kept := fanOut / 2
		if follows {
			kept = at
		}
		right = x.newBranch()
		for i := kept; i < fanOut; i++ {
			right.slots[i-kept].copy(&b.slots[i])
		}
		right.count.Store(int32(fanOut - kept))
		b.count.Store(int32(kept))
		if count = kept; at > kept || at == fanOut {
			b, at, count = right, at-kept, fanOut-kept
		}
	}
	for i := count; i > at; i-- {
		b.slots[i].copy(&b.slots[i-1])
	}
	b.slots[at].set(start, n, below)
	b.count.Store(int32(count + 1))
	if below == nil {
		if x.tail = nil; at == count {
			x.tail = b
		}
	}
	return right
}
