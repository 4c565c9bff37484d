// Package sstable reads and writes SSTables: immutable files of sorted rows.
//
//	file:    (value block... | data block)... | index block | filter block | footer
//	block:   | contents, perhaps compressed | codec 1 | crc32c 4 |
//	data and index contents: | (key length uvarint | key | body)... | (offset 4 | hint 4)... | shared 4 | count 4 |
//	footer:  | index offset 8 | filter offset 8 | blocks 4 | bloom kind 1 | version 1 | magic 6 | crc32c 4 |
//
// Integers are little-endian, and a checksum covers the bytes before it in its
// block or footer. All keys of a block start with the same shared bytes, and a
// hint is the four that follow, padded with zeros and read as a big-endian
// number, so that a search need look at few keys.
//
// In a data block the key is a row and the body is a run, after any marks
// (see run.InsertMarks). A row too big for one block goes on in the next, cut
// between entries. The index has one item for each data block: the key is the
// block's last row, and the body is uvarints for the block's offset, its size, how
// that row goes on (0 not, 1 with a new column, 2 within the column) and, if it
// does, the last column's slot and length-prefixed qualifier.
//
// A value block holds one value of over 1 MiB. Its cell, in the next data block,
// has uvarints for the block's offset and size in place of the value.
package sstable

import (
	"encoding/binary"
	"hash/crc32"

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

func codecOf(stored []byte) Compression { return Compression(stored[len(stored)-trailerBytes]) }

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

func (h *handle) end() int64 { return h.offset + int64(h.size) }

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
