package filter

import (
	"bytes"
	"math/rand/v2"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// apply appends to out what a filter without children makes of in. It works in
// place if out is in[:0]. Once done is closed, the result means nothing.
func (n *node) apply(done <-chan struct{}, out, in []cell.Cell, key []byte) []cell.Cell {
	switch n.Op {
	case Pass:
		return append(out, in...)
	case RowKey:
		return keepRow(out, in, n.pattern.MatchUntil(done, key))
	case Sample:
		return keepRow(out, in, rand.Float64() < n.Probability)
	case Columns:
		return keepColumns(out, in, n.Columns)
	case Qualifier:
		return keep(out, in, func(c *cell.Cell) bool { return n.pattern.MatchUntil(done, c.Qualifier) })
	case Value:
		return keep(out, in, func(c *cell.Cell) bool { return n.pattern.MatchUntil(done, c.Value) })
	case ValueRange:
		return keep(out, in, func(c *cell.Cell) bool { return n.Range.Contains(c.Value) })
	case Bitmask:
		return keep(out, in, func(c *cell.Cell) bool { return hasBits(c.Value, n.Bytes) })
	case Timestamps:
		return keep(out, in, func(c *cell.Cell) bool { return n.Span.Contains(c.Timestamp) })
	case RowOffset:
		return append(out, in[min(n.Count, len(in)):]...)
	case RowLimit:
		return append(out, in[:min(n.Count, len(in))]...)
	case ColumnLimit:
		return keepNewest(out, in, n.Count)
	case Strip:
		return change(out, in, func(c *cell.Cell) { c.Value = nil })
	case Label:
		return change(out, in, func(c *cell.Cell) { c.Label = n.label })
	default:
		return out
	}
}

func keepRow(out, in []cell.Cell, wanted bool) []cell.Cell {
	if wanted {
		return append(out, in...)
	}
	return out
}

func keep(out, in []cell.Cell, wanted func(*cell.Cell) bool) []cell.Cell {
	for i := range in {
		if wanted(&in[i]) {
			out = append(out, in[i])
		}
	}
	return out
}

func change(out, in []cell.Cell, edit func(*cell.Cell)) []cell.Cell {
	start := len(out)
	out = append(out, in...)
	for i := start; i < len(out); i++ {
		edit(&out[i])
	}
	return out
}

func keepColumns(out, in []cell.Cell, columns []api.FamilySelection) []cell.Cell {
	for i := range in {
		c := &in[i]
		for len(columns) > 0 && columns[0].Family < c.Family {
			columns = columns[1:]
		}
		if len(columns) == 0 {
			break
		}
		if f := &columns[0]; f.Family == c.Family && (f.Qualifiers == nil || cell.InSet(f.Qualifiers, c.Qualifier)) {
			out = append(out, *c)
		}
	}
	return out
}

func keepNewest(out, in []cell.Cell, count int) []cell.Cell {
	for len(in) > 0 {
		n := 1
		for n < len(in) && in[n].Family == in[0].Family && bytes.Equal(in[n].Qualifier, in[0].Qualifier) {
			n++
		}
		out, in = append(out, in[:min(n, count)]...), in[n:]
	}
	return out
}

func hasBits(value, mask []byte) bool {
	if len(value) != len(mask) {
		return false
	}
	for i, bits := range mask {
		if value[i]&bits != bits {
			return false
		}
	}
	return true
}
