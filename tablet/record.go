package tablet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/tepuidb/tepui/internal/wire"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/commitlog"
	"github.com/tepuidb/tepui/storage/memtable"
	"github.com/tepuidb/tepui/storage/run"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// A log record is all that one write adds to a tablet, so that its cells, its id
// and its place in the feed survive together or not at all:
//
//	record: | table uvarint | last sequence uvarint | row length uvarint | row | part... |
//	part:   | space 1 | key prefix 8, in a hidden space | size 4 | run |
type record struct {
	table cell.TableID
	last  cell.Sequence
	row   []byte
	parts []byte
}

type keyPrefix [metadata.PrefixBytes]byte

func parseRecord(b []byte) (record, error) {
	r := wire.NewReader(b)
	return record{cell.TableID(r.Uint()), cell.Sequence(r.Uint()), r.Bytes(), r.Rest()}, r.Err()
}

// applyTo adds the record's runs to a generation, and returns its growth.
func (r *record) applyTo(g *generation, commit *commitlog.Commit) (grown int64, err error) {
	for p := r.parts; len(p) > 0; {
		s, key, header := space(p[0]), r.row, 1+4
		if s != cellSpace {
			header += metadata.PrefixBytes
		}
		if s >= spaces || len(p) < header || int(binary.LittleEndian.Uint32(p[header-4:])) > len(p)-header {
			return grown, wire.ErrMalformed
		}
		if s != cellSpace {
			var room [128]byte
			key = append(append(room[:0], p[1:1+metadata.PrefixBytes]...), r.row...)
		}
		table := g.memtables[s].Load()
		if table == nil {
			table = memtable.New()
			g.memtables[s].Store(table)
		}
		end := header + int(binary.LittleEndian.Uint32(p[header-4:]))
		grown += table.Add(key, p[header:end], commit)
		p = p[end:]
	}
	g.bytes.Add(grown)
	return grown, nil
}

// recordBuilder encodes a record.
type recordBuilder struct {
	run.Builder
	sizeAt int
}

func (b *recordBuilder) start(table cell.TableID, last cell.Sequence, row []byte) {
	b.Bytes = binary.AppendUvarint(binary.AppendUvarint(b.Bytes[:0], uint64(table)), uint64(last))
	b.Bytes = wire.AppendBytes(b.Bytes, row)
}

func (b *recordBuilder) startPart(s space, prefix []byte) {
	b.Bytes = append(append(b.Bytes, byte(s)), prefix...)
	b.sizeAt = len(b.Bytes)
	b.Bytes = append(b.Bytes, 0, 0, 0, 0)
	b.Start()
}

func (b *recordBuilder) endPart() {
	binary.LittleEndian.PutUint32(b.Bytes[b.sizeAt:], uint32(len(b.Bytes)-b.sizeAt-4))
}

// addHidden adds one entry to a hidden space.
func (b *recordBuilder) addHidden(s space, prefix keyPrefix, qualifier, value []byte, sequence, expiry cell.Sequence) {
	b.startPart(s, prefix[:])
	b.Column(&run.Column{Slot: run.ColumnSlot(hiddenFamily), Qualifier: qualifier})
	b.Entry(&run.Entry{Sequence: sequence, Since: sequence, Expiry: expiry, Value: value})
	b.endPart()
}

// hiddenFamily holds the entries of the hidden spaces.
const hiddenFamily cell.FamilyID = 1

// edit is a cell or a tombstone that a write adds.
type edit struct {
	column    run.Column
	tombstone bool
	// step is the mutation's place in the write, and so fixes its sequence.
	step int32
	// span.Max is a cell's timestamp.
	span   cell.Span
	value  []byte
	expiry cell.Sequence
}

func tombstoneFor(m *api.Mutation, step int) edit {
	e := edit{tombstone: true, step: int32(step), span: cell.AllTime}
	if m.Bounded {
		e.span = m.Span
	}
	switch m.Op {
	case api.DeleteColumn:
		e.column, e.span = run.Column{Slot: run.ColumnSlot(m.Family), Qualifier: m.Qualifier}, m.Span
	case api.DeleteFamily:
		e.column.Slot = run.FamilySlot(m.Family)
	}
	return e
}

func compareEdits(a, b *edit) int {
	if order := a.column.Compare(&b.column); order != 0 {
		return order
	}
	if a.tombstone != b.tombstone {
		if a.tombstone {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(b.span.Max, a.span.Max), cmp.Compare(b.step, a.step))
}

func sortEdits(edits []edit) {
	for i := 1; i < len(edits); i++ {
		if compareEdits(&edits[i-1], &edits[i]) > 0 {
			slices.SortFunc(edits, func(a, b edit) int { return compareEdits(&a, &b) })
			return
		}
	}
}

// addEdits adds sorted edits, whose step zero has the sequence base. Those from the
// last delete on share its sequence, as nothing need tell them apart.
func (b *recordBuilder) addEdits(edits []edit, base cell.Sequence) {
	// Step zero may be the present, when a rule that has just ended still holds.
	lastDelete := int32(1)
	for i := range edits {
		if e := &edits[i]; e.tombstone {
			lastDelete = max(lastDelete, e.step)
		}
	}
	b.startPart(cellSpace, nil)
	var previous *edit
	for i := range edits {
		e := &edits[i]
		if previous == nil || previous.column.Slot != e.column.Slot || !bytes.Equal(previous.column.Qualifier, e.column.Qualifier) {
			b.Column(&e.column)
		} else if !previous.tombstone && previous.span.Max == e.span.Max {
			continue // a later step replaces this cell
		}
		if sequence := base + cell.Sequence(min(e.step, lastDelete)); e.tombstone {
			b.Tombstone(run.Tombstone{Span: e.span, Sequence: sequence})
		} else {
			b.Entry(&run.Entry{Timestamp: e.span.Max, Sequence: sequence, Since: sequence, Expiry: e.expiry, Value: e.value})
		}
		previous = e
	}
	b.endPart()
}
