package sstable

const (
	cacheLineBytes = 64
	// searchedBytes is about what a search reads at the end of a block, or of a row.
	searchedBytes = 3 * cacheLineBytes
)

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
