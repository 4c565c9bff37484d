package exec

import (
	"bytes"

	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// scanner is a compiled Scan.
type scanner struct {
	*plan.Scan
	ranges []cell.Range
	// used is the columns that the query looks at, and selection those that
	// must be read, which is all if a row counts even without the former.
	used      []api.FamilySelection
	selection api.Selection
	shapes    []value.Shape
}

func (c *compiler) scanner() *scanner {
	s := &scanner{Scan: c.Scan, ranges: c.keyRanges(), used: make([]api.FamilySelection, 0, len(c.Scan.Reads))}
	for _, read := range s.Reads {
		s.shapes = append(s.shapes, s.shape(read))
		if qualifiers, some := c.qualifiers(read); some {
			s.used = append(s.used, api.FamilySelection{Family: read.ID, Qualifiers: qualifiers})
		}
	}
	if s.Sparse {
		s.selection.Families = s.used
	} else if len(s.used) == 0 {
		s.selection.CellsPerRow = 1
	}
	if !s.History {
		s.selection.CellsPerColumn = 1
	}
	c.temporal(s)
	return s
}

func (s *scanner) shape(read plan.Read) (shape value.Shape) {
	if s.History {
		shape |= value.History
	}
	if read.Integers {
		shape |= value.Integers
	}
	if s.Unit == cell.Millis {
		shape |= value.Millis
	}
	return shape
}

// qualifiers is the columns to read of a family, nil for all, if there are some.
func (c *compiler) qualifiers(read plan.Read) (set []cell.Range, some bool) {
	for _, e := range read.Qualifiers {
		qualifier, known := c.known(e)
		if !known {
			return nil, true
		}
		if !qualifier.IsNull() {
			set = append(set, cell.Only(qualifier.Bytes()))
		}
	}
	return cell.Union(set), set != nil || read.Qualifiers == nil
}

func (c *compiler) temporal(s *scanner) {
	if len(s.Temporal) == 0 {
		return
	}
	span := cell.AllTime
	for name, e := range s.Temporal {
		switch n := c.required(e, "The argument "+name).Int(); name {
		case plan.AsOf, plan.BeforeOrEqual:
			span.Max = min(span.Max, s.Unit.Floor(n))
		case plan.Before:
			span.Max = min(span.Max, s.Unit.Ceil(n)-1)
		case plan.AfterOrEqual:
			span.Min = max(span.Min, s.Unit.Ceil(n))
		case plan.After:
			span.Min = max(span.Min, s.Unit.Floor(n)+1)
		case plan.LatestN:
			if s.selection.CellsPerColumn = int(min(n, 1<<31-1)); n < 1 {
				c.fail(api.Errorf(api.Invalid, "The argument %s must be at least 1", name))
			}
		}
	}
	if s.selection.Span = &span; span.Min > span.Max {
		s.ranges = nil
	}
}

// applyTemporal drops the cells that the temporal arguments rule out, of which
// a program may be given some despite its selection.
func (s *scanner) applyTemporal(row *cell.Row) {
	if s.selection.Span == nil {
		return
	}
	kept, versions := row.Cells[:0], 0
	for _, c := range row.Cells {
		if !s.selection.Span.Contains(c.Timestamp) {
			continue
		}
		if last := len(kept) - 1; last < 0 || kept[last].Family != c.Family || !bytes.Equal(kept[last].Qualifier, c.Qualifier) {
			versions = 0
		}
		if versions++; s.selection.CellsPerColumn == 0 || versions <= s.selection.CellsPerColumn {
			kept = append(kept, c)
		}
	}
	row.Cells = kept
}

// trim drops the cells that were read only to learn that the row exists.
func (s *scanner) trim(row *cell.Row) {
	kept, used := row.Cells[:0], s.used
	for _, c := range row.Cells {
		for len(used) > 0 && used[0].Family < c.Family {
			used = used[1:]
		}
		if len(used) > 0 && used[0].Family == c.Family && (used[0].Qualifiers == nil || cell.InSet(used[0].Qualifiers, c.Qualifier)) {
			kept = append(kept, c)
		}
	}
	if len(kept) == 0 {
		kept = append(kept, cell.Cell{}) // of no family, to keep the row
	}
	row.Cells = kept
}

// load starts a frame on a row.
func (s *scanner) load(f *frame, row *cell.Row) error {
	cells, size := row.Cells, 0
	for i := range s.Reads {
		read := &s.Reads[i]
		for len(cells) > 0 && cells[0].Family < read.ID {
			cells = cells[1:]
		}
		n := 0
		for ; n < len(cells) && cells[n].Family == read.ID; n++ {
			size += value.Overhead + len(cells[n].Qualifier) + len(cells[n].Value)
		}
		f.slots[read.Slot], cells = value.Family(cells[:n], s.shapes[i]), cells[n:]
	}
	f.startRow(size)
	f.slots[s.KeySlot] = value.Bytes(row.Key)
	if s.DecodesKey {
		return s.Key.Decode(row.Key, f.slots[s.FieldSlot(0):])
	}
	return nil
}
