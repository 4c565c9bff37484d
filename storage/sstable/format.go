// Package sstable reads and writes SSTables: immutable files of sorted rows.
//
//	file:    data block... | index block | filter block | footer
//	block:   | contents, perhaps compressed | codec 1 | crc32c 4 |
//	data and index contents: | (key length uvarint | key | body)... | offset 4 ... | count 4 |
//	footer:  | index offset 8 | filter offset 8 | blocks 4 | bloom kind 1 | version 1 | magic 6 | crc32c 4 |
//
// Integers are little-endian, and a checksum covers the bytes before it in its
// block or footer. In a data block the key is a row and the body is a run. A
// row too big for one block goes on in the next, cut between entries. The index
// has one item for each data block: the key is the block's last row, and the
// body is uvarints for the block's offset, its size, how that row goes on (0
// not, 1 with a new column, 2 within the column) and, if it does, the last
// column's slot and length-prefixed qualifier.
package sstable

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"sort"

	"github.com/tepuidb/tepui/internal/wire"
	"github.com/tepuidb/tepui/storage/run"
)

const (
	formatVersion = 1
	magic         = "tepui\x00"
	footerBytes   = 8 + 8 + 4 + 1 + 1 + len(magic) + 4
	trailerBytes  = 1 + 4
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func appendChecksum(b []byte) []byte { return le.AppendUint32(b, crc32.Checksum(b, castagnoli)) }

func checksumHolds(b []byte) bool {
	n := len(b) - 4
	return n >= 0 && crc32.Checksum(b[:n], castagnoli) == le.Uint32(b[n:])
}

// block is the contents of a data or index block that checkBlock has passed.
type block []byte

var errBadBlock = errors.New("malformed block")

// checkBlock makes sure that every item lies within contents, and that the
// keys do not descend.
func checkBlock(contents []byte) error {
	if len(contents) < 4 || uint64(le.Uint32(contents[len(contents)-4:])) >= uint64(len(contents)/4) {
		return errBadBlock
	}
	b := block(contents)
	var previous []byte
	for i := range b.len() {
		start, end := b.bounds(i)
		if start >= end || end > len(b) {
			return errBadBlock
		}
		r := wire.NewReader(b[start:end])
		key := r.Bytes()
		if len(key) == 0 || bytes.Compare(key, previous) < 0 {
			return errBadBlock
		}
		previous = key
	}
	if previous == nil {
		return errBadBlock
	}
	return nil
}

func (b block) len() int { return int(le.Uint32(b[len(b)-4:])) }

func (b block) bounds(i int) (start, end int) {
	n := b.len()
	offsets := len(b) - 4 - 4*n
	start, end = int(le.Uint32(b[offsets+4*i:])), offsets
	if i+1 < n {
		end = int(le.Uint32(b[offsets+4*i+4:]))
	}
	return start, end
}

func (b block) item(i int) (key, body []byte) {
	start, end := b.bounds(i)
	length, n := uint64(b[start]), 1
	if length >= 0x80 {
		length, n = binary.Uvarint(b[start:end])
	}
	start += n
	middle := start + int(length)
	return b[start:middle:middle], b[middle:end:end]
}

// search finds the first item whose key is at least key.
func (b block) search(key []byte) int {
	return sort.Search(b.len(), func(i int) bool {
		found, _ := b.item(i)
		return bytes.Compare(found, key) >= 0
	})
}

// blockBuilder writes the contents of a data or index block.
type blockBuilder struct {
	run.Builder
	offsets []uint32
}

// start begins an item, whose body the caller appends.
func (b *blockBuilder) start(key []byte) {
	b.offsets = append(b.offsets, uint32(len(b.Bytes)))
	b.Bytes = wire.AppendBytes(b.Bytes, key)
}

// finish returns the contents, valid until the builder is next used.
func (b *blockBuilder) finish() []byte {
	contents := b.Bytes
	for _, offset := range b.offsets {
		contents = le.AppendUint32(contents, offset)
	}
	contents = le.AppendUint32(contents, uint32(len(b.offsets)))
	b.Bytes, b.offsets = contents[:0], b.offsets[:0]
	return contents
}

// How a block's last row goes on.
const (
	rowEnds = iota
	rowGoesOn
	columnGoesOn
)

// handle is an item of the index.
type handle struct {
	lastRow    []byte
	offset     int64
	size       int
	goesOn     uint64
	lastColumn run.Column
}

func (h *handle) appendTo(index *blockBuilder) {
	index.start(h.lastRow)
	b := binary.AppendUvarint(index.Bytes, uint64(h.offset))
	b = binary.AppendUvarint(b, uint64(h.size))
	b = binary.AppendUvarint(b, h.goesOn)
	if h.goesOn != rowEnds {
		b = wire.AppendBytes(binary.AppendUvarint(b, uint64(h.lastColumn.Slot)), h.lastColumn.Qualifier)
	}
	index.Bytes = b
}

func (b block) handle(i int) handle {
	key, body := b.item(i)
	r := wire.NewReader(body)
	h := handle{lastRow: key, offset: int64(r.Uint()), size: int(r.Uint()), goesOn: r.Uint()}
	if h.goesOn != rowEnds {
		h.lastColumn = run.Column{Slot: run.Slot(r.Uint()), Qualifier: r.Bytes()}
	}
	return h
}
