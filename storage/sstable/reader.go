package sstable

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/tepuidb/tepui/storage/cache"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/run"
	"github.com/tepuidb/tepui/storage/store"
)

// Counters tally the data blocks that readers fetch from the store.
type Counters struct{ BlockReads, BlockReadBytes atomic.Int64 }

func (c *Counters) count(bytes int) {
	c.BlockReads.Add(1)
	c.BlockReadBytes.Add(int64(bytes))
}

// The cache's names for a file's index and filter; data blocks go by number.
const (
	indexItem = math.MaxUint64 - iota
	filterItem
)

// Reader reads one SSTable, and is safe for concurrent use. Its index and
// filter live in the block cache, so that open files cost next to nothing.
type Reader struct {
	name     string
	file     store.File
	resident bool
	// A resident file's index and filter cost nothing to keep here.
	ownIndex  block
	ownFilter filter
	cache     *cache.Cache
	id        uint64
	counters  *Counters

	indexAt, filterAt, footerAt int64
	blocks                      int
	bloom                       Bloom
	cached, pinned              atomic.Bool   // whether any data block was put there
	lastMissed                  atomic.Int64  // the block that a Normal read last had to fetch
	rowBytes                    atomic.Uint64 // put in the cache of rows
}

// Open reads the footer of the named file.
func Open(ctx context.Context, s store.Store, name string, c *cache.Cache, counters *Counters) (*Reader, error) {
	r := &Reader{name: name, cache: c, id: c.NewFile(), counters: counters}
	var err error
	if r.file, err = s.Open(ctx, name); errors.Is(err, store.ErrNotFound) {
		return nil, r.damaged(err)
	} else if err != nil {
		return nil, err
	}
	r.resident = r.file.Resident()
	if err = r.readFooter(ctx); err == nil && r.resident {
		if r.ownIndex, err = r.index(ctx); err == nil {
			r.ownFilter, err = r.filter(ctx)
		}
	}
	if err != nil {
		return nil, errors.Join(err, r.file.Close())
	}
	return r, nil
}

func (r *Reader) damaged(cause error) error {
	return fmt.Errorf("SSTable %s: %w: %w", r.name, store.ErrCorrupt, cause)
}

func (r *Reader) readFooter(ctx context.Context) error {
	if r.footerAt = r.file.Size() - int64(footerBytes); r.footerAt < 0 {
		return r.damaged(errors.New("too short"))
	}
	footer, err := r.file.Read(ctx, r.footerAt, footerBytes, nil)
	switch {
	case err != nil:
		return err
	case !checksumHolds(footer) || string(footer[22:22+len(magic)]) != magic:
		return r.damaged(errors.New("bad footer"))
	case footer[21] > formatVersion:
		return fmt.Errorf("SSTable %s: %w", r.name, store.ErrFutureFormat)
	}
	r.indexAt, r.filterAt = int64(le.Uint64(footer)), int64(le.Uint64(footer[8:]))
	r.blocks, r.bloom = int(le.Uint32(footer[16:])), Bloom(footer[20])
	if r.indexAt < 0 || r.filterAt < r.indexAt || r.footerAt-r.filterAt < bloomLineBytes+trailerBytes {
		return r.damaged(errors.New("bad footer"))
	}
	return nil
}

// Close drops the file's blocks and rows from the cache.
func (r *Reader) Close() error {
	r.cache.Blocks.Remove(r.key(indexItem))
	r.cache.Blocks.Remove(r.key(filterItem))
	if r.cached.Load() {
		r.evict(&r.cache.Blocks)
	}
	if r.pinned.Load() {
		r.evict(&r.cache.Pinned)
		r.cache.Rebalance()
	}
	if bytes := r.rowBytes.Load(); bytes > 0 {
		r.cache.ForgetRows(r.id, bytes)
	}
	return r.file.Close()
}

func (r *Reader) evict(level *cache.Level) {
	for i := range r.blocks {
		level.Remove(r.key(uint64(i)))
	}
}

func (r *Reader) key(item uint64) cache.Key { return cache.Key{File: r.id, Item: item} }

// unpack checks a stored block and returns its contents, which lie in stored
// or, if compressed, in scratch. The bytes of a resident file never left this
// process, so like cached blocks they are trusted.
func (r *Reader) unpack(stored, scratch []byte, check func([]byte) error) (contents []byte, compressed bool, err error) {
	if len(stored) < trailerBytes || !r.resident && !checksumHolds(stored) {
		return nil, false, r.damaged(errors.New("a block fails its checksum"))
	}
	contents, codec := stored[:len(stored)-trailerBytes], codecOf(stored)
	if codec != Uncompressed {
		contents, err = codec.decompress(scratch, contents)
	}
	if err == nil && !r.resident {
		err = check(contents)
	}
	if err != nil {
		return nil, false, r.damaged(err)
	}
	return contents, codec != Uncompressed, nil
}

func (r *Reader) metaBlock(ctx context.Context, item uint64, from, to int64, check func([]byte) error) ([]byte, error) {
	if contents, ok := r.cache.Blocks.Get(r.key(item)); ok {
		return contents, nil
	}
	stored, err := r.file.Read(ctx, from, int(to-from), nil)
	if err != nil {
		return nil, err
	}
	contents, _, err := r.unpack(stored, nil, check)
	if err == nil && !r.resident {
		r.cache.Blocks.Put(r.key(item), contents)
	}
	return contents, err
}

func (r *Reader) index(ctx context.Context) (block, error) {
	if r.ownIndex != nil {
		return r.ownIndex, nil
	}
	return r.metaBlock(ctx, indexItem, r.indexAt, r.filterAt, r.checkIndex)
}

// checkIndex makes sure that the data blocks follow each other up to the index.
func (r *Reader) checkIndex(contents []byte) error {
	if err := checkBlock(contents); err != nil {
		return err
	}
	index, next := block(contents), int64(0)
	for i := range index.len() {
		h := index.handle(i)
		if h.offset < next || h.size < trailerBytes || int64(h.size) > r.indexAt-h.offset {
			return errBadBlock
		}
		next = h.end()
	}
	if next != r.indexAt || index.len() != r.blocks || index.handle(r.blocks-1).goesOn != rowEnds {
		return errBadBlock
	}
	return nil
}

func (r *Reader) filter(ctx context.Context) (filter, error) {
	if r.ownFilter != nil {
		return r.ownFilter, nil
	}
	return r.metaBlock(ctx, filterItem, r.filterAt, r.footerAt, func(contents []byte) error {
		if len(contents) < bloomLineBytes {
			return errBadBlock
		}
		return nil
	})
}

// Blocks visits the last row and stored size, value blocks included, of each data
// block that may hold rows within bounds. The key is valid for good.
func (r *Reader) Blocks(ctx context.Context, bounds cell.Range, visit func(lastRow []byte, size int)) error {
	index, err := r.index(ctx)
	if err != nil {
		return err
	}
	i, previous := index.search(bounds.Start), handle{}
	if i > 0 {
		previous = index.handle(i - 1)
	}
	for ; i < r.blocks; i++ {
		h := index.handle(i)
		visit(h.lastRow, int(h.end()-previous.end()))
		previous = h
		if bounds.EndsBefore(h.lastRow) {
			break
		}
	}
	return nil
}

// Verify checks every checksum of the file.
func (r *Reader) Verify(ctx context.Context) error {
	if _, err := r.filter(ctx); err != nil {
		return err
	}
	var it Iterator
	var w run.Walker
	it.Reset(ctx, r, Once)
	for key := it.Seek(nil); key != nil; key = it.Next() {
		for {
			if err := it.verifyValues(&w); err != nil {
				return err
			}
			if it.goesOn() == rowEnds || !it.enter(it.at+1, true) {
				break
			}
			it.stand(0)
		}
	}
	return it.Err()
}
