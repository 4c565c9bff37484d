package sstable

import (
	"bytes"
	"context"
	"slices"
	"sort"

	"github.com/tepuidb/tepui/internal/wire"
	"github.com/tepuidb/tepui/storage/cache"
	"github.com/tepuidb/tepui/storage/run"
)

// Iterator implements run.Rows over an SSTable. Reset readies one, and keeps
// its buffers.
type Iterator struct {
	ctx    context.Context
	reader *Reader
	use    Use
	index  block
	err    error

	at    int // the number of the block in hand
	block block
	items int
	item  int
	// first is the block in which the present row starts.
	first     int
	key, body []byte
	touched   byte // kept so that the compiler keeps the reads behind it

	buffers
	streakBlocks, streakBytes int
	rowBytes                  int  // of the blocks that have been fetched for the present row
	missed                    bool // whether a block had to be fetched from the store
}

// noBlock is next to no real block, so that a first read starts no streak.
const noBlock = -2

// Reset points the iterator at a file.
func (it *Iterator) Reset(ctx context.Context, r *Reader, use Use) {
	it.Release()
	it.ctx, it.reader, it.use, it.at = ctx, r, use, noBlock
}

// Release lets go of the file and of any oversized buffer.
func (it *Iterator) Release() {
	kept := buffers{window: it.window[:0], contents: it.contents}
	if cap(kept.window)+cap(kept.contents) > 2*maxReadAheadBytes {
		kept = buffers{}
	}
	*it = Iterator{buffers: kept}
}

// Err implements run.Rows.
func (it *Iterator) Err() error { return it.err }

func (it *Iterator) loadIndex() bool {
	if it.index == nil && it.err == nil {
		it.index, it.err = it.reader.index(it.ctx)
	}
	return it.err == nil
}

// enter takes block i in hand, if there is one.
func (it *Iterator) enter(i int, reuse bool) bool {
	if i < 0 || i >= it.reader.blocks || it.err != nil {
		return false
	}
	if i != it.at {
		if it.block, it.err = it.fetch(i, reuse); it.err != nil {
			return false
		}
		it.at, it.items = i, it.block.len()
	}
	return true
}

func (it *Iterator) stand(item int) []byte {
	it.item, it.first = item, it.at
	it.key, it.body = it.block.item(item)
	return it.key
}

// goesOn is how the item in hand goes on in the next block.
func (it *Iterator) goesOn() uint64 {
	if it.item+1 < it.items {
		return rowEnds
	}
	return it.index.handle(it.at).goesOn
}

// Seek implements run.Rows.
func (it *Iterator) Seek(key []byte) []byte {
	if !it.loadIndex() || !it.enter(it.index.search(key), true) {
		return nil
	}
	return it.stand(min(it.block.search(key), it.items-1))
}

// SeekBefore implements run.Rows.
func (it *Iterator) SeekBefore(key []byte) []byte {
	if !it.loadIndex() {
		return nil
	}
	i := it.reader.blocks
	if len(key) > 0 {
		i = it.index.search(key)
	}
	if it.enter(i, true) {
		if item := it.block.search(key); item > 0 {
			return it.standAtStart(item - 1)
		}
	}
	return it.lastOf(i - 1)
}

func (it *Iterator) lastOf(i int) []byte {
	if !it.enter(i, true) {
		return nil
	}
	return it.standAtStart(it.items - 1)
}

// standAtStart stands on a row, going back to its first piece if need be.
func (it *Iterator) standAtStart(item int) []byte {
	if item == 0 && it.at > 0 {
		if h := it.index.handle(it.at - 1); h.goesOn != rowEnds {
			return it.Seek(h.lastRow)
		}
	}
	return it.stand(item)
}

// Next implements run.Rows.
func (it *Iterator) Next() []byte {
	if it.item+1 < it.items && it.err == nil {
		return it.stand(it.item + 1)
	}
	if h := it.index.handle(it.at); h.goesOn != rowEnds {
		return it.Seek(append(slices.Clip(h.lastRow), 0))
	}
	if !it.enter(it.at+1, true) {
		return nil
	}
	it.touched = it.block.touch()
	return it.stand(0)
}

// Previous implements run.Rows.
func (it *Iterator) Previous() []byte {
	switch {
	case it.at != it.first:
		return it.SeekBefore(it.index.handle(it.first).lastRow)
	case it.item > 0:
		return it.standAtStart(it.item - 1)
	}
	return it.lastOf(it.at - 1)
}

// AddTo implements run.Rows.
func (it *Iterator) AddTo(w *run.Walker) { w.Add(it.piece()) }

func (it *Iterator) piece() run.Piece {
	entries, marks := run.SplitMarks(it.body)
	if goesOn := it.goesOn(); goesOn != rowEnds {
		return run.Piece{Bytes: entries, Marks: marks, More: it, Split: goesOn == columnGoesOn, Values: it}
	}
	return run.Piece{Bytes: entries, Marks: marks, Values: it}
}

// NextPiece implements run.Pieces.
func (it *Iterator) NextPiece(column *run.Column, past bool) (run.Piece, error) {
	reaches := func(n int) bool {
		h := it.index.handle(it.at + 1 + n)
		if h.goesOn == rowEnds || !bytes.Equal(h.lastRow, it.key) {
			return true
		}
		order := h.lastColumn.Compare(column)
		return order > 0 || order == 0 && !past
	}
	skip := 0
	if !reaches(0) {
		skip = sort.Search(it.reader.blocks-it.at-2, reaches)
	}
	if !it.enter(it.at+1+skip, false) {
		return run.Piece{}, it.err
	}
	it.item = 0
	_, it.body = it.block.item(0)
	return it.piece(), nil
}

// maxCachedRowBytes keeps the scan cache for rows much smaller than a block.
const maxCachedRowBytes = 64 << 10

// Find adds the run of one row to w, if the file has one. hash is HashRow(key).
// If columns is not nil, a row that has no bearing on them may be left out.
func (it *Iterator) Find(key []byte, hash uint64, columns []run.Column, w *run.Walker) error {
	r := it.reader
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
				entries, marks := run.SplitMarks(fields.Bytes())
				w.Add(run.Piece{Bytes: entries, Marks: marks, Values: it})
				return nil
			}
		}
	}
	it.missed = false
	if !bytes.Equal(it.Seek(key), key) {
		return it.err
	}
	piece := it.piece()
	if size := len(key) + len(it.body); cacheRows && it.missed && piece.More == nil && size <= min(maxCachedRowBytes, len(it.block)/2) {
		item := wire.AppendBytes(wire.AppendBytes(make([]byte, 0, size+6), key), it.body)
		r.cache.Rows.Put(r.key(hash), item)
		r.rowBytes.Add(uint64(cache.Weight(item)))
	}
	w.Add(piece)
	return nil
}
