package sstable

import (
	"bytes"
	"slices"

	"github.com/tepuidb/tepui/internal/wire"
	"github.com/tepuidb/tepui/storage/cache"
	"github.com/tepuidb/tepui/storage/run"
)

// maxCachedRowBytes keeps the scan cache for rows much smaller than a block.
const maxCachedRowBytes = 64 << 10

// Find adds the run of one row to w, if the file has one. hash is HashRow(key).
// If columns is not nil, a row that has no bearing on them may be left out.
func (it *Iterator) Find(key []byte, hash uint64, columns []run.Column, w *run.Walker) error {
	r := it.reader
	if it.found < len(it.expected) && bytes.Equal(it.expected[it.found].key, key) {
		p := &it.expected[it.found]
		it.found, it.rowBytes = it.found+1, 0
		it.hold(p.at, p.block, p.goesOn)
		if bytes.Equal(it.stand(min(p.block.searchFrom(p.near, key), it.items-1)), key) {
			it.AddTo(w)
		}
		return nil
	}
	if r.bloom != NoBloom {
		f, err := r.filter(it.ctx)
		if err != nil || !f.mayHold(hash) {
			return err
		}
		if r.bloom == ColumnBloom && columns != nil &&
			!slices.ContainsFunc(columns, func(c run.Column) bool { return f.mayAffect(hash, &c) }) {
			return nil
		}
	}
	cacheRows := !r.resident && it.use == Normal
	if cacheRows {
		if item, ok := r.cache.Rows.Get(r.key(hash)); ok {
			if fields := wire.NewReader(item); bytes.Equal(fields.Bytes(), key) {
				it.addWhole(w, fields.Bytes())
				return nil
			}
		}
	}
	it.missed = false
	if !bytes.Equal(it.Seek(key), key) {
		return it.err
	}
	if size := len(key) + len(it.body); cacheRows && it.missed && it.goesOn() == rowEnds && size <= min(maxCachedRowBytes, len(it.block)/2) {
		item := wire.AppendBytes(wire.AppendBytes(make([]byte, 0, size+6), key), it.body)
		r.cache.Rows.Put(r.key(hash), item)
		r.rowBytes.Add(uint64(cache.Weight(item)))
	}
	it.AddTo(w)
	return nil
}

// place is the block that a row would be in.
type place struct {
	key    []byte
	hash   uint64
	at     int
	block  block
	goesOn uint64
	// stored reports that block is as a resident file has it, with its trailer.
	stored bool
	// near is how far the search has got, first in the index and then in block.
	near int
	// next is the memory that the search will read next.
	next []byte
}

// Expect announces the keys of the next calls of Find, in order. A search in memory
// mostly waits for one cache miss after another. Taking each step for all the keys
// before the next step lets the misses overlap. It reads no data block from a disk,
// and leaves any failure for Find to meet.
func (it *Iterator) Expect(keys [][]byte) {
	clear(it.expected)
	it.expected, it.found = it.expected[:0], 0
	r := it.reader
	f, err := r.filter(it.ctx)
	if err != nil || !it.loadIndex() {
		return
	}
	for _, key := range keys {
		hash := HashRow(key)
		it.expected = append(it.expected, place{key: key, hash: hash, next: f.line(hash)[:1]})
	}
	it.touchExpected()
	it.step(func(p *place) bool {
		if r.bloom != NoBloom && !f.mayHold(p.hash) {
			return false
		}
		p.near = it.index.near(p.key)
		p.next = it.index.head(p.near, 1)
		return true
	})
	it.step(func(p *place) bool {
		if p.at = it.index.searchFrom(p.near, p.key); p.at == r.blocks {
			return false
		}
		h := it.index.handle(p.at)
		if p.block, p.goesOn = it.cached(p.at), h.goesOn; p.block == nil && r.resident {
			p.block, _ = it.read(&h, false, false)
			p.stored = true
		}
		p.next = p.block[max(len(p.block)-searchedBytes, 0):]
		return p.block != nil
	})
	it.step(func(p *place) bool {
		if p.stored {
			if codecOf(p.block) != Uncompressed {
				return false
			}
			r.counters.count(len(p.block))
			p.block = p.block[:len(p.block)-trailerBytes]
		}
		p.near = p.block.near(p.key)
		p.next = p.block.head(p.near, searchedBytes)
		return true
	})
}

// searchedBytes is about what a search reads at the end of a block, or of a row.
const searchedBytes = 3 * cacheLineBytes

const cacheLineBytes = 64

// step keeps the places that take the step.
func (it *Iterator) step(take func(*place) bool) {
	kept := 0
	for i := range it.expected {
		if take(&it.expected[i]) {
			if kept < i {
				it.expected[kept] = it.expected[i]
			}
			kept++
		}
	}
	clear(it.expected[kept:])
	it.expected = it.expected[:kept]
	it.touchExpected()
}

// touchExpected has the processor fetch, all at once, what each search reads next.
func (it *Iterator) touchExpected() {
	var sum byte
	for i := range it.expected {
		for next, at := it.expected[i].next, 0; at < len(next); at += cacheLineBytes {
			sum += next[at]
		}
	}
	it.touched = sum
}
