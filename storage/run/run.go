// Package run encodes and merges the entries of one row. A run is some of a
// row's entries in sorted order, and has the same bytes in the commit log, the
// memtable and an SSTable:
//
//	run:       column...
//	column:    | slot uvarint | qualifier length uvarint | qualifier | size 4 | tombstone... cell... |
//	tombstone: | flags 1 | max timestamp 8 | sequence 8 | min timestamp 8 |
//	cell:      | flags 1 | [timestamp 8] | [sequence 8] | [since 8] | [expiry 8] | length uvarint | value |
//
// Integers are little-endian. Columns ascend by slot, then qualifier; cells
// descend by timestamp, and a run holds at most one for each. The size lets a
// reader step over a column's old versions without looking at them. In an SSTable
// a large value lies apart, and its cell holds a reference in its place.
//
// The cells of one write mostly share their timestamp and sequence, so a cell leaves
// out either if it equals that of the first entry in the run, or in the run's piece.
package run

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/store"
)

var errMalformed = fmt.Errorf("malformed row entries: %w", store.ErrCorrupt)

// Slot places a column in its row. Each family has two: the first for
// tombstones of the whole family, the second for its columns. A reader thus
// meets every tombstone before the cells that it covers.
type Slot uint32

// RowSlot holds the tombstones of the whole row.
const RowSlot Slot = 0

// FamilySlot holds the tombstones of a whole family.
func FamilySlot(family cell.FamilyID) Slot { return Slot(family) << 1 }

// ColumnSlot holds the columns of a family.
func ColumnSlot(family cell.FamilyID) Slot { return Slot(family)<<1 | 1 }

// Family is the family that s belongs to, or zero for RowSlot.
func (s Slot) Family() cell.FamilyID { return cell.FamilyID(s >> 1) }

// Column is the key of a column within its row.
type Column struct {
	Slot      Slot
	Qualifier []byte
}

// Compare orders columns as a run does.
func (c *Column) Compare(other *Column) int {
	if c.Slot != other.Slot {
		return cmp.Compare(c.Slot, other.Slot)
	}
	return bytes.Compare(c.Qualifier, other.Qualifier)
}

// Entry is one stored cell.
type Entry struct {
	Timestamp int64
	Sequence  cell.Sequence
	// Since is when this timestamp was first written, if the entry replaced
	// another, and otherwise its Sequence. Version limits count from then.
	Since cell.Sequence
	// Expiry, unless zero, is when the entry vanishes.
	Expiry cell.Sequence
	Value  []byte
	// apart reports that Value is still a reference. A Walker returns no such entry.
	apart bool
}

// Tombstone hides the cells within Span that were written before Sequence.
type Tombstone struct {
	Span     cell.Span
	Sequence cell.Sequence
}

const (
	flagTombstone = 1 << iota
	flagSince
	flagExpiry
	flagApart
	flagFirstTimestamp
	flagFirstSequence

	headerBytes    = 1 + 8 + 8
	tombstoneBytes = headerBytes + 8
)

var le = binary.LittleEndian

// stamp is the timestamp and sequence of a run's first entry.
type stamp struct {
	timestamp int64
	sequence  cell.Sequence
}

// Builder writes a run. Its caller adds columns, and their entries, in order.
type Builder struct {
	// Bytes is the run so far, after whatever it held to begin with.
	Bytes    []byte
	sizeAt   int
	first    stamp
	hasFirst bool
}

// Start begins another run at the end of Bytes.
func (b *Builder) Start() { b.hasFirst = false }

// Column starts a column.
func (b *Builder) Column(c *Column) {
	p := binary.AppendUvarint(binary.AppendUvarint(b.Bytes, uint64(c.Slot)), uint64(len(c.Qualifier)))
	p = append(p, c.Qualifier...)
	b.sizeAt, b.Bytes = len(p), le.AppendUint32(p, 0)
}

// Tombstone adds a tombstone to the column, ahead of its cells.
func (b *Builder) Tombstone(t Tombstone) {
	if !b.hasFirst {
		b.first, b.hasFirst = stamp{t.Span.Max, t.Sequence}, true
	}
	p := append(b.Bytes, flagTombstone)
	p = le.AppendUint64(p, uint64(t.Span.Max))
	p = le.AppendUint64(p, uint64(t.Sequence))
	b.finish(le.AppendUint64(p, uint64(t.Span.Min)))
}

// Entry adds a cell to the column.
func (b *Builder) Entry(e *Entry) { b.entry(e, 0, e.Value) }

// EntryApart adds a cell whose value Piece.Values will load by the reference.
func (b *Builder) EntryApart(e *Entry, reference []byte) { b.entry(e, flagApart, reference) }

func (b *Builder) entry(e *Entry, flags byte, value []byte) {
	flagsAt := len(b.Bytes)
	p := append(b.Bytes, 0)
	if b.hasFirst && e.Timestamp == b.first.timestamp {
		flags |= flagFirstTimestamp
	} else {
		p = le.AppendUint64(p, uint64(e.Timestamp))
	}
	if b.hasFirst && e.Sequence == b.first.sequence {
		flags |= flagFirstSequence
	} else {
		p = le.AppendUint64(p, uint64(e.Sequence))
	}
	if e.Since != e.Sequence {
		p, flags = le.AppendUint64(p, uint64(e.Since)), flags|flagSince
	}
	if e.Expiry != 0 {
		p, flags = le.AppendUint64(p, uint64(e.Expiry)), flags|flagExpiry
	}
	if p[flagsAt] = flags; !b.hasFirst {
		b.first, b.hasFirst = stamp{e.Timestamp, e.Sequence}, true
	}
	b.finish(append(binary.AppendUvarint(p, uint64(len(value))), value...))
}

func (b *Builder) finish(p []byte) {
	le.PutUint32(p[b.sizeAt:], uint32(len(p)-b.sizeAt-4))
	b.Bytes = p
}

// uvarint is binary.Uvarint with the one-byte case inlined.
func uvarint(p []byte) (uint64, int) {
	if len(p) > 0 && p[0] < 0x80 {
		return uint64(p[0]), 1
	}
	return binary.Uvarint(p)
}

// splitColumn takes the first column off a run.
func splitColumn(p []byte, c *Column) (entries, rest []byte, ok bool) {
	slot, n := uvarint(p)
	if n <= 0 {
		return nil, nil, false
	}
	length, m := uvarint(p[n:])
	if p = p[n+max(m, 0):]; m <= 0 || len(p) < 4 || length > uint64(len(p)-4) {
		return nil, nil, false
	}
	c.Slot, c.Qualifier = Slot(slot), p[:length:length]
	size := uint64(le.Uint32(p[length:]))
	if p = p[length+4:]; size > uint64(len(p)) {
		return nil, nil, false
	}
	return p[:size], p[size:], true
}

// stampOf reads a column's first entry, which must be the first of its run.
func stampOf(entries []byte) stamp {
	if len(entries) < headerBytes {
		return stamp{}
	}
	return stamp{int64(le.Uint64(entries[1:])), cell.Sequence(le.Uint64(entries[9:]))}
}

// splitEntry takes the first cell off a column's entries.
func splitEntry(p []byte, first *stamp, e *Entry) (rest []byte, ok bool) {
	if len(p) == 0 {
		return nil, false
	}
	flags, p := p[0]^(flagFirstTimestamp|flagFirstSequence), p[1:]
	// Each flag is now set if its field follows, and is cleared as that is taken.
	timestamp, sequence := first.timestamp, first.sequence
	if flags&flagFirstTimestamp != 0 && len(p) >= 8 {
		timestamp, p, flags = int64(le.Uint64(p)), p[8:], flags&^flagFirstTimestamp
	}
	if flags&flagFirstSequence != 0 && len(p) >= 8 {
		sequence, p, flags = cell.Sequence(le.Uint64(p)), p[8:], flags&^flagFirstSequence
	}
	e.Timestamp, e.Sequence, e.Since, e.Expiry, e.apart = timestamp, sequence, sequence, 0, flags&flagApart != 0
	if flags != 0 {
		if flags&flagSince != 0 && len(p) >= 8 {
			e.Since, p, flags = cell.Sequence(le.Uint64(p)), p[8:], flags&^flagSince
		}
		if flags&flagExpiry != 0 && len(p) >= 8 {
			e.Expiry, p, flags = cell.Sequence(le.Uint64(p)), p[8:], flags&^flagExpiry
		}
		if flags&^flagApart != 0 {
			return nil, false
		}
	}
	length, n := uvarint(p)
	if n <= 0 || length > uint64(len(p)-n) {
		return nil, false
	}
	end := n + int(length)
	e.Value = p[n:end:end]
	return p[end:], true
}
