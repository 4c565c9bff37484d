package filter

import (
	"bytes"
	"regexp"
	"slices"

	"pgregory.net/rapid"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// reference is the meaning of a filter, written for clarity alone.
func reference(f Filter, row cell.Row) []cell.Cell {
	var sunk []cell.Cell
	out := referenceOf(f, row.Key, row.Cells, &sunk)
	return sorted(append(out, sunk...))
}

func sorted(cells []cell.Cell) []cell.Cell {
	slices.SortStableFunc(cells, func(a, b cell.Cell) int { return cell.Compare(&a, &b) })
	return cells
}

func referenceOf(f Filter, key []byte, in []cell.Cell, sunk *[]cell.Cell) (out []cell.Cell) {
	switch f.Op {
	case Chain:
		for _, child := range f.Children {
			in = referenceOf(child, key, in, sunk)
		}
		return slices.Clone(in)
	case Interleave:
		for _, child := range f.Children {
			out = append(out, referenceOf(child, key, in, sunk)...)
		}
		return sorted(out)
	case Condition:
		if len(referenceOf(f.Children[0], key, in, sunk)) > 0 {
			return referenceOf(f.Children[1], key, in, sunk)
		}
		return referenceOf(f.Children[2], key, in, sunk)
	case Sink:
		*sunk = append(*sunk, in...)
		return nil
	default:
	}
	for i, c := range in {
		if !referenceKeeps(f, key, in, i) {
			continue
		}
		if f.Op == Strip {
			c.Value = nil
		}
		if f.Op == Label {
			c.Label = string(f.Bytes)
		}
		out = append(out, c)
	}
	return out
}

var patterns = func() map[string]*regexp.Regexp {
	compiled := map[string]*regexp.Regexp{}
	for _, pattern := range []string{"", "a", "a|b", "a.*", ".*b", "[ab]b?", ".+", "c"} {
		compiled[pattern] = regexp.MustCompile("^(?:" + pattern + ")$")
	}
	return compiled
}()

func referenceKeeps(f Filter, key []byte, in []cell.Cell, i int) bool {
	c := in[i]
	switch f.Op {
	case Block:
		return false
	case RowKey:
		return patterns[string(f.Bytes)].Match(key)
	case Qualifier:
		return patterns[string(f.Bytes)].Match(c.Qualifier)
	case Value:
		return patterns[string(f.Bytes)].Match(c.Value)
	case Columns:
		return slices.ContainsFunc(f.Columns, func(s api.FamilySelection) bool {
			return s.Family == c.Family && (s.Qualifiers == nil ||
				slices.ContainsFunc(s.Qualifiers, func(r cell.Range) bool { return r.Contains(c.Qualifier) }))
		})
	case ValueRange:
		return f.Range.Contains(c.Value)
	case Bitmask:
		return len(c.Value) == 1 && c.Value[0]&f.Bytes[0] == f.Bytes[0]
	case Timestamps:
		return f.Span.Min <= c.Timestamp && c.Timestamp <= f.Span.Max
	case RowOffset:
		return i >= f.Count
	case RowLimit:
		return i < f.Count
	case ColumnLimit:
		return i < f.Count || in[i-f.Count].Family != c.Family || !bytes.Equal(in[i-f.Count].Qualifier, c.Qualifier)
	default:
		return true
	}
}

// selected is what an engine that makes full use of a selection would read.
func selected(s *api.Selection, row cell.Row) cell.Row {
	if s == nil {
		return row
	}
	steps := Filter{Op: Chain}
	add := func(wanted bool, f Filter) {
		if wanted {
			steps.Children = append(steps.Children, f)
		}
	}
	add(s.Families != nil, Filter{Op: Columns, Columns: s.Families})
	if s.Span != nil {
		add(true, Filter{Op: Timestamps, Span: *s.Span})
	}
	add(s.CellsPerColumn > 0, Filter{Op: ColumnLimit, Count: s.CellsPerColumn})
	add(s.CellsPerRow > 0, Filter{Op: RowLimit, Count: s.CellsPerRow})
	return cell.Row{Key: row.Key, Cells: reference(steps, row)}
}

var (
	families = []cell.FamilyID{8, 9, 11}
	words    = []string{"", "a", "ab", "b"}
)

func drawWord(t *rapid.T) []byte { return []byte(rapid.SampledFrom(words).Draw(t, "word")) }

func drawRange(t *rapid.T) cell.Range { return cell.Range{Start: drawWord(t), End: drawWord(t)} }

func drawFilter(t *rapid.T, depth int) Filter {
	ops := []Op{
		ColumnLimit, RowLimit, Columns, Timestamps, Qualifier, RowOffset,
		Value, Label, Strip, Pass, Sink, RowKey, ValueRange, Bitmask, Block,
	}
	if depth > 0 && rapid.IntRange(0, 3).Draw(t, "nest") < depth {
		ops = []Op{Chain, Interleave, Chain, Condition}
	}
	f := Filter{Op: rapid.SampledFrom(ops).Draw(t, "op")}
	switch f.Op {
	case Chain, Interleave, Condition:
		n := 3
		if f.Op != Condition {
			n = rapid.IntRange(2, 3).Draw(t, "members")
		}
		for range n {
			f.Children = append(f.Children, drawFilter(t, depth-1))
		}
	case RowKey, Qualifier, Value:
		f.Bytes = []byte(rapid.SampledFrom([]string{"a.*", "a|b", "a", ".*b", "[ab]b?", ".+", "c", ""}).Draw(t, "pattern"))
	case Label, Bitmask:
		f.Bytes = []byte{rapid.ByteRange('a', 'c').Draw(t, "byte")}
	case Columns:
		for _, family := range families {
			if set := cell.Union([]cell.Range{drawRange(t), drawRange(t)}); len(set) > 0 {
				f.Columns = append(f.Columns, api.FamilySelection{Family: family, Qualifiers: set})
			} else if rapid.Bool().Draw(t, "whole") {
				f.Columns = append(f.Columns, api.FamilySelection{Family: family})
			}
		}
	case ValueRange:
		f.Range = drawRange(t)
	case Timestamps:
		f.Span = cell.Span{Min: rapid.Int64Range(0, 2).Draw(t, "min"), Max: rapid.SampledFrom([]int64{1, 2, cell.AllTime.Max}).Draw(t, "max")}
	case RowOffset, RowLimit, ColumnLimit:
		f.Count = rapid.IntRange(1, 4).Draw(t, "count")
	default:
	}
	return f
}
