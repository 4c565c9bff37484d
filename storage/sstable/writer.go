package sstable

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/run"
)

// The usual sizes of a block.
const (
	BlockBytes = 16 << 10
	// zstd finds what repeats across a block, so its blocks hold many rows.
	ZstdBlockBytes = 1 << 20
)

// Options shape one SSTable.
type Options struct {
	Compression Compression
	BlockBytes  int
	Bloom       Bloom
}

// Summary describes a finished SSTable.
type Summary struct {
	Bytes                    int64
	FirstRow, LastRow        []byte
	MinSequence, MaxSequence cell.Sequence
	// Families is each family's share of the entries before compression, in millionths.
	Families map[cell.FamilyID]int64
	// Expiry is when the last entry expires, or zero if some entry never does.
	Expiry cell.Sequence
}

// Writer builds an SSTable. It is a run.Sink for one row after another, and
// keeps its first error for Err and Finish.
type Writer struct {
	out     io.Writer
	options Options
	summary Summary
	bounds  run.Bounds
	err     error

	data, index blockBuilder
	compressed  []byte
	hashes      []uint64
	// value is the contents of a value block, and apartBytes the size of those
	// that the open data block refers to.
	value      []byte
	apartBytes int

	// weights has the uncompressed bytes of each family. Those of the present
	// column's family begin at weighed in the open block, and are not yet in it.
	weights map[cell.FamilyID]int64
	weighed int

	row     []byte
	rowHash uint64
	column  run.Column
	// rowOpen and columnOpen report that the block has their headers.
	rowOpen, columnOpen bool
	runAt               int // where the open row's run starts in the block
}

// NewWriter writes to out, one block at a time.
func NewWriter(out io.Writer, options Options) *Writer {
	return &Writer{out: out, options: options, bounds: run.NoEntries, weights: map[cell.FamilyID]int64{}}
}

// Err is the first failure so far.
func (w *Writer) Err() error { return w.err }

// Row starts a row, to which the caller must add at least one entry.
func (w *Writer) Row(key []byte) {
	if bytes.Compare(key, w.row) <= 0 {
		w.err = cmp.Or(w.err, errors.New("rows out of order"))
	}
	if len(w.data.Bytes)+w.apartBytes >= w.options.BlockBytes {
		w.cut(rowEnds)
	}
	if w.row == nil {
		w.summary.FirstRow = slices.Clone(key)
	}
	w.endItem()
	w.row = append(w.row[:0], key...)
	if w.options.Bloom != NoBloom {
		w.rowHash = HashRow(key)
		w.hashes = append(w.hashes, w.rowHash)
	}
}

// Column implements run.Sink.
func (w *Writer) Column(c *run.Column) {
	if w.overfull() {
		w.cut(rowGoesOn)
	}
	if c.Slot.Family() != w.column.Slot.Family() {
		w.weigh()
	}
	w.column.Slot, w.column.Qualifier = c.Slot, append(w.column.Qualifier[:0], c.Qualifier...)
	w.columnOpen = false
	if w.options.Bloom == ColumnBloom {
		w.hashes = append(w.hashes, hashColumn(w.rowHash, c))
	}
}

// Tombstone implements run.Sink.
func (w *Writer) Tombstone(t run.Tombstone) {
	w.prepare(t.Sequence, 0)
	w.data.Tombstone(t)
}

// Entry implements run.Sink.
func (w *Writer) Entry(e *run.Entry) {
	w.prepare(e.Sequence, e.Expiry)
	if len(e.Value) > maxInlineBytes {
		w.data.EntryApart(e, w.writeApart(e.Value))
	} else {
		w.data.Entry(e)
	}
}

// CopyUnchanged follows the column just copied from a walker with as many of the
// walker's next ones as need no change and fit in the block.
func (w *Writer) CopyUnchanged(from *run.Walker, keeper run.Keeper) {
	room := min(2*w.options.BlockBytes-len(w.data.Bytes)-w.apartBytes, maxInlineBytes)
	if w.options.Bloom != ColumnBloom {
		from.CopyUnchanged(&w.data.Builder, &w.bounds, room, keeper)
		w.column.Qualifier = append(w.column.Qualifier[:0], from.Column.Qualifier...)
	}
}

// overfull reports whether to cut the block inside a row. A block may run to
// twice its size first, so that a row smaller than a block is read in one.
func (w *Writer) overfull() bool {
	return w.rowOpen && len(w.data.Bytes)+w.apartBytes >= 2*w.options.BlockBytes+len(w.row)+len(w.column.Qualifier)
}

func (w *Writer) prepare(sequence, expiry cell.Sequence) {
	if w.columnOpen && w.overfull() {
		w.cut(columnGoesOn)
	}
	if !w.rowOpen {
		w.data.start(w.row)
		w.runAt = len(w.data.Bytes)
	}
	if !w.columnOpen {
		w.data.Column(&w.column)
	}
	w.rowOpen, w.columnOpen = true, true
	w.bounds.Add(sequence, expiry)
}

func (w *Writer) weigh() {
	w.weights[w.column.Slot.Family()] += int64(len(w.data.Bytes) - w.weighed)
	w.weighed = len(w.data.Bytes)
}

// shares leaves out the tombstones of whole rows, which belong to no family.
func (w *Writer) shares() map[cell.FamilyID]int64 {
	var total int64
	for _, weight := range w.weights {
		total += weight
	}
	shares := map[cell.FamilyID]int64{}
	for family, weight := range w.weights {
		if family >= cell.FirstFamily {
			shares[family] = (weight*1e6 + total - 1) / max(total, 1)
		}
	}
	return shares
}

func (w *Writer) endItem() {
	if w.rowOpen {
		w.data.Bytes = run.InsertMarks(w.data.Bytes, w.runAt)
	}
	w.rowOpen, w.columnOpen = false, false
}

func (w *Writer) cut(goesOn uint64) {
	w.endItem()
	w.weigh()
	w.weighed, w.apartBytes = 0, 0
	h := handle{lastRow: w.row, offset: w.summary.Bytes, goesOn: goesOn, lastColumn: w.column}
	w.writeBlock(w.data.finish(), w.options.Compression)
	h.size = int(w.summary.Bytes - h.offset)
	h.appendTo(&w.index)
}

func (w *Writer) writeBlock(contents []byte, codec Compression) {
	if len(contents) > maxBlockBytes {
		codec = Uncompressed
	}
	if codec != Uncompressed && w.err == nil {
		w.compressed, w.err = codec.compress(w.compressed, contents)
		// A small saving is not worth decompressing on every read.
		if len(w.compressed) < len(contents)-len(contents)/8 {
			contents = w.compressed
		} else {
			codec = Uncompressed
		}
	}
	w.write(appendChecksum(append(contents, byte(codec))))
}

func (w *Writer) write(b []byte) {
	if w.err == nil {
		_, w.err = w.out.Write(b)
	}
	w.summary.Bytes += int64(len(b))
}

// Finish ends a file that has at least one row.
func (w *Writer) Finish() (Summary, error) {
	w.cut(rowEnds)
	blocks := len(w.index.offsets)
	footer := le.AppendUint64(nil, uint64(w.summary.Bytes))
	w.writeBlock(w.index.finish(), Uncompressed)
	footer = le.AppendUint64(footer, uint64(w.summary.Bytes))
	w.writeBlock(newFilter(w.hashes), Uncompressed)
	footer = le.AppendUint32(footer, uint32(blocks))
	footer = append(append(footer, byte(w.options.Bloom), formatVersion), magic...)
	w.write(appendChecksum(footer))
	w.summary.LastRow, w.summary.Families = w.row, w.shares()
	w.summary.MinSequence, w.summary.MaxSequence = w.bounds.MinSequence, w.bounds.MaxSequence
	if w.bounds.Expiry != run.Never {
		w.summary.Expiry = w.bounds.Expiry
	}
	return w.summary, w.err
}
