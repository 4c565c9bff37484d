package sstable

import (
	"bytes"
	"context"
	"sort"

	"github.com/tepuidb/tepui/storage/cell"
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
	// lastGoesOn is how the block's last item goes on.
	lastGoesOn uint64
	// first is the block in which the present row starts.
	first     int
	key, body []byte
	touched   byte // kept so that the compiler keeps the reads behind it

	// expected is the rows that Expect has placed, and found how many Find has passed.
	expected []place
	found    int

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
	clear(it.expected)
	*it = Iterator{buffers: kept, expected: it.expected[:0]}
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
		h := it.index.handle(i)
		b, err := it.fetch(i, &h, reuse)
		if it.err = err; err != nil {
			return false
		}
		it.hold(i, b, h.goesOn)
	}
	return true
}

func (it *Iterator) hold(i int, b block, goesOn uint64) {
	it.at, it.block, it.items, it.lastGoesOn = i, b, b.len(), goesOn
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
	return it.lastGoesOn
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
	if it.lastGoesOn != rowEnds {
		return it.Seek(cell.Successor(it.index.handle(it.at).lastRow))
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
func (it *Iterator) AddTo(w *run.Walker) { it.add(w, it.body, it.goesOn()) }

func (it *Iterator) add(w *run.Walker, body []byte, goesOn uint64) {
	var piece run.Piece
	it.describe(&piece, body, goesOn)
	w.Add(&piece)
}

// describe fills in a zero piece. Returning one would cost a narrow row several copies.
func (it *Iterator) describe(piece *run.Piece, body []byte, goesOn uint64) {
	piece.Bytes, piece.Marks = run.SplitMarks(body)
	if piece.Values = it; goesOn != rowEnds {
		piece.More, piece.Split = it, goesOn == columnGoesOn
	}
}

// NextPiece implements run.Pieces.
func (it *Iterator) NextPiece(column *run.Column, past bool) (piece run.Piece, _ error) {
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
		return piece, it.err
	}
	it.item = 0
	_, it.body = it.block.item(0)
	it.describe(&piece, it.body, it.goesOn())
	return piece, nil
}
