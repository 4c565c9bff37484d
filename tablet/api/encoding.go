package api

import (
	"encoding/binary"

	"github.com/tepuidb/tepui/internal/wire"
	"github.com/tepuidb/tepui/storage/cell"
)

// The encodings here serve both between processes and in stored data (the
// change feed and the results of remembered writes), so they must not change.

// AppendMutations encodes a list of mutations.
func AppendMutations(b []byte, mutations []Mutation) []byte {
	b = binary.AppendUvarint(b, uint64(len(mutations)))
	for i := range mutations {
		m := &mutations[i]
		b = wire.AppendBool(wire.AppendBool(binary.AppendUvarint(b, uint64(m.Op)), m.ServerTime), m.Bounded)
		b = wire.AppendBytes(binary.AppendUvarint(b, uint64(m.Family)), m.Qualifier)
		if m.Op == DeleteColumn || m.Bounded {
			b = binary.AppendVarint(binary.AppendVarint(b, m.Span.Min), m.Span.Max)
		} else {
			b = wire.AppendBytes(binary.AppendVarint(binary.AppendVarint(b, m.Timestamp), int64(m.Expiry)), m.Value)
		}
	}
	return b
}

// ReadMutations reverses AppendMutations, appending to list.
func ReadMutations(r *wire.Reader, list []Mutation) []Mutation {
	for range r.Count() {
		m := Mutation{Op: Op(r.Uint()), ServerTime: r.Bool(), Bounded: r.Bool(), Family: cell.FamilyID(r.Uint()), Qualifier: r.Bytes()}
		if m.Op == DeleteColumn || m.Bounded {
			m.Span = cell.Span{Min: r.Int(), Max: r.Int()}
		} else {
			m.Timestamp, m.Expiry, m.Value = r.Int(), cell.Sequence(r.Int()), r.Bytes()
		}
		list = append(list, m)
	}
	return list
}

// AppendCells encodes a list of cells.
func AppendCells(b []byte, cells []cell.Cell) []byte {
	b = binary.AppendUvarint(b, uint64(len(cells)))
	for i := range cells {
		c := &cells[i]
		b = binary.AppendVarint(binary.AppendUvarint(b, uint64(c.Family)), c.Timestamp)
		b = wire.AppendBytes(wire.AppendBytes(b, c.Qualifier), c.Value)
		b = append(binary.AppendUvarint(b, uint64(len(c.Label))), c.Label...)
	}
	return b
}

// ReadCells reverses AppendCells, appending to list.
func ReadCells(r *wire.Reader, list []cell.Cell) []cell.Cell {
	for range r.Count() {
		list = append(list, cell.Cell{
			Family: cell.FamilyID(r.Uint()), Timestamp: r.Int(),
			Qualifier: r.Bytes(), Value: r.Bytes(), Label: string(r.Bytes()),
		})
	}
	return list
}

// AppendRange encodes a range of keys, qualifiers or values.
func AppendRange(b []byte, r cell.Range) []byte {
	return wire.AppendBytes(wire.AppendBytes(b, r.Start), r.End)
}

// ReadRange reverses AppendRange.
func ReadRange(r *wire.Reader) cell.Range { return cell.Range{Start: r.Bytes(), End: r.Bytes()} }

// RowBuffer is a RowSink that keeps its rows, encoded, to pass on later.
type RowBuffer struct{ Bytes []byte }

// Row implements RowSink.
func (b *RowBuffer) Row(row *cell.Row) error {
	b.Bytes = AppendCells(wire.AppendBytes(b.Bytes, row.Key), row.Cells)
	return nil
}

// Pause implements RowSink.
func (*RowBuffer) Pause([]byte) error { return nil }

// Replay hands the rows to sink.
func (b *RowBuffer) Replay(sink RowSink) error {
	var row cell.Row
	r := wire.NewReader(b.Bytes)
	for r.More() {
		if row.Key, row.Cells = r.Bytes(), ReadCells(&r, row.Cells[:0]); r.Err() == nil {
			if err := sink.Row(&row); err != nil {
				return err
			}
		}
	}
	return r.Err()
}
