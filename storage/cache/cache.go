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

// Weight is the memory that an item takes, with what the cache itself spends on it.
func Weight(item []byte) uint32 { return uint32(cap(item)) + 128 }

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
			Weigher:       func(_ Key, item []byte) uint32 { return Weight(item) },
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

	// closed is the files whose rows may still be in Rows, and the most that those take.
	closed struct {
		sync.Mutex
		files map[uint64]bool
		bytes uint64
	}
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

// ForgetRows frees the rows of a closed file, which has put so many bytes of them.
// Finding them takes a pass over all rows, so it waits until that may free a quarter.
func (c *Cache) ForgetRows(file, bytes uint64) {
	closed := &c.closed
	closed.Lock()
	defer closed.Unlock()
	if closed.files == nil {
		closed.files = map[uint64]bool{}
	}
	closed.files[file] = true
	if closed.bytes += bytes; closed.bytes < c.Rows.Bytes()/4 {
		return
	}
	for key := range c.Rows.items.Load().Keys() {
		if closed.files[key.File] {
			c.Rows.Remove(key)
		}
	}
	closed.files, closed.bytes = nil, 0
}

// Rebalance lends Blocks the room that Pinned does not use. Call it after
// changing Pinned.
func (c *Cache) Rebalance() {
	capacity := c.blockBytes - min(c.Pinned.Bytes(), c.blockBytes/2)
	c.Blocks.capacity.Store(capacity)
	if items := c.Blocks.items.Load(); items != nil {
		items.SetMaximum(capacity)
	}
}
