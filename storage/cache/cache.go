// Package cache keeps parts of SSTables in memory, within one budget. As in the
// paper there are two levels: blocks, which serve reads of nearby rows, and the
// scan cache of single rows, which serves hot rows that lie in cold blocks.
package cache

import (
	"sync"
	"sync/atomic"

	"github.com/maypok86/otter/v2"
)

// Key names an item of one open file.
type Key struct{ File, Item uint64 }

// entryBytes is about what the cache itself spends on each item.
const entryBytes = 128

// Level is a set of items that compete for room. Admission goes by frequency of
// use, so items that are read once do not displace those read often.
type Level struct {
	capacity atomic.Uint64
	create   sync.Once
	items    atomic.Pointer[otter.Cache[Key, []byte]] // nil until the first Put
}

// Get finds an item, which the caller must not change.
func (l *Level) Get(key Key) ([]byte, bool) {
	if items := l.items.Load(); items != nil {
		return items.GetIfPresent(key)
	}
	return nil, false
}

// Put offers an item, which nobody may change afterwards.
func (l *Level) Put(key Key, item []byte) {
	l.create.Do(func() {
		l.items.Store(otter.Must(&otter.Options[Key, []byte]{
			MaximumWeight: l.capacity.Load(),
			Weigher:       func(_ Key, item []byte) uint32 { return uint32(cap(item)) + entryBytes },
			// Evicting in the caller keeps the bound exact and leaves no goroutine.
			Executor: func(work func()) { work() },
		}))
	})
	l.items.Load().Set(key, item)
}

// Remove drops an item, if it is there.
func (l *Level) Remove(key Key) {
	if items := l.items.Load(); items != nil {
		items.Invalidate(key)
	}
}

// Bytes is the memory in use.
func (l *Level) Bytes() uint64 {
	if items := l.items.Load(); items != nil {
		return items.WeightedSize()
	}
	return 0
}

// HasRoom reports whether a good many more blocks fit without evicting any.
func (l *Level) HasRoom() bool { return l.Bytes() < l.capacity.Load()/4*3 }

// Cache is made by New.
type Cache struct {
	Blocks, Rows Level
	// Pinned holds the blocks of in-memory locality groups, safe from other reads.
	Pinned     Level
	blockBytes uint64
	lastFile   atomic.Uint64
}

// New makes a cache of the given size in all.
func New(bytes int64) *Cache {
	c := &Cache{blockBytes: max(uint64(bytes)/8*7, 2)}
	c.Rows.capacity.Store(max(uint64(bytes)/8, 1))
	c.Blocks.capacity.Store(c.blockBytes)
	c.Pinned.capacity.Store(c.blockBytes / 2)
	return c
}

// NewFile gives an open file its Key.File.
func (c *Cache) NewFile() uint64 { return c.lastFile.Add(1) }

// Rebalance lends Blocks the room that Pinned does not use. Call it after
// changing Pinned.
func (c *Cache) Rebalance() {
	capacity := c.blockBytes - min(c.Pinned.Bytes(), c.blockBytes/2)
	c.Blocks.capacity.Store(capacity)
	if items := c.Blocks.items.Load(); items != nil {
		items.SetMaximum(capacity)
	}
}
