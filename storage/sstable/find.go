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
				it.add(w, fields.Bytes(), rowEnds)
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
