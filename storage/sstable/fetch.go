package sstable

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/storage/cache"
)

// Use says how an iterator's reads bear on the cache.
type Use uint8

// The uses.
const (
	// Normal reads may evict others to cache their first blocks. After those they are a Scan.
	Normal Use = iota
	// Scan caches blocks only while that evicts nothing.
	Scan
	// Once caches nothing, as suits a compaction.
	Once
	// Pinned keeps every block, as an in-memory locality group asks.
	Pinned
)

const (
	// normalBlocks is how many blocks in a row turn a Normal read into a Scan.
	normalBlocks      = 2
	maxReadAheadBytes = 256 << 10
)

// buffers is the memory that an iterator reuses for blocks that it does not cache.
type buffers struct {
	window   []byte // stored bytes of the file, from windowAt
	windowAt int64
	contents []byte
}

// fetch returns data block i. If reuse is set, the bytes of earlier blocks may
// be overwritten.
func (it *Iterator) fetch(i int, h *handle, reuse bool) (block, error) {
	r := it.reader
	if i == it.at+1 || i == it.at-1 {
		it.streakBlocks, it.streakBytes = it.streakBlocks+1, it.streakBytes+h.size
	} else {
		it.streakBlocks, it.streakBytes = 0, 0
	}
	if reuse {
		it.rowBytes = 0
	}
	if contents := it.cached(i); contents != nil {
		return contents, nil
	}
	it.missed = true
	r.counters.count(h.size)
	if err := room.Need(it.ctx, it.rowBytes+h.size); err != nil {
		return nil, err
	}
	began := time.Now()
	stored, err := it.read(h, i < it.at, reuse)
	if err != nil {
		return nil, err
	}
	codec := codecOf(stored)
	if r.resident && codec == Uncompressed {
		return stored[:len(stored)-trailerBytes], nil
	}
	it.rowBytes += codec.unpackedBytes(stored[:len(stored)-trailerBytes])
	if err := room.Need(it.ctx, it.rowBytes); err != nil {
		return nil, err
	}
	// A zstd block outlasts a scan's batch, and the next batch would unpack it again.
	first := it.streakBlocks < normalBlocks && (codec == Zstd || it.use == Normal && r.worthCaching(i, time.Since(began)))
	level, used := it.level()
	keep := it.use == Pinned || it.use != Once && (first || level.HasRoom())
	var scratch []byte
	if reuse && !keep {
		scratch = it.contents
	}
	contents, compressed, err := r.unpack(stored, scratch, func(contents []byte) error { return it.checkData(i, contents) })
	switch {
	case err != nil:
		return nil, err
	case keep:
		if !compressed {
			contents = slices.Clone(contents)
		}
		used.Store(true)
		level.Put(r.key(uint64(i)), contents)
		if it.use == Pinned {
			r.cache.Rebalance()
		}
	case compressed && reuse:
		it.contents = contents
	}
	return contents, nil
}

// worthCaching decides whether block i, just read, may displace another. A block that
// the operating system had at hand is cheaper to read again than to copy, keep and
// evict, unless it is wanted often; and then one of its reads soon gets it in.
func (r *Reader) worthCaching(i int, took time.Duration) bool {
	const slowRead, readsPerTry = 50 * time.Microsecond, 16
	step := int64(i) - r.lastMissed.Swap(int64(i))
	return took > slowRead || -1 <= step && step <= 1 || rand.IntN(readsPerTry) == 0
}

// level is where the iterator caches blocks, and whether the file has put any there.
func (it *Iterator) level() (*cache.Level, *atomic.Bool) {
	r := it.reader
	if it.use == Pinned {
		return &r.cache.Pinned, &r.pinned
	}
	return &r.cache.Blocks, &r.cached
}

// cached returns data block i, or nil.
func (it *Iterator) cached(i int) (contents block) {
	if level, used := it.level(); used.Load() {
		contents, _ = level.Get(it.reader.key(uint64(i)))
	}
	return contents
}

// checkData makes sure that block i is sound, and has the rows that the index
// says. A scan could otherwise go round in circles.
func (it *Iterator) checkData(i int, contents []byte) error {
	if err := checkBlock(contents); err != nil {
		return err
	}
	b := block(contents)
	first, _ := b.item(0)
	if last, _ := b.item(b.len() - 1); !bytes.Equal(last, it.index.handle(i).lastRow) {
		return errBadBlock
	}
	if i > 0 {
		before := it.index.handle(i - 1)
		if order := bytes.Compare(first, before.lastRow); order < 0 || (order == 0) != (before.goesOn != rowEnds) {
			return errBadBlock
		}
	}
	return nil
}

// read returns a block's stored bytes. The longer a streak of neighbouring
// blocks, the further it reads ahead, since each call on a store has a price.
func (it *Iterator) read(h *handle, backwards, reuse bool) ([]byte, error) {
	r := it.reader
	if r.resident {
		return r.file.Read(it.ctx, h.offset, h.size, nil)
	}
	from, to := h.offset, h.offset+int64(h.size)
	if from < it.windowAt || to > it.windowAt+int64(len(it.window)) {
		if it.streakBlocks >= normalBlocks {
			ahead := int64(min(it.streakBytes, maxReadAheadBytes))
			if backwards {
				from = max(from-ahead, 0)
			} else {
				to = min(to+ahead, r.indexAt)
			}
		}
		var scratch []byte
		if reuse {
			scratch = slices.Grow(it.window[:0], int(to-from))[:to-from]
		}
		var err error
		if it.window, err = r.file.Read(it.ctx, from, int(to-from), scratch); err != nil {
			it.window = nil
			return nil, err
		}
		it.windowAt = from
	}
	return it.window[h.offset-it.windowAt:][:h.size], nil
}
