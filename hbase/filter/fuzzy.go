package filter

import (
	"bytes"
	"slices"

	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/storage/cell"
)

// pattern is a row prefix in which some bytes may be anything.
type pattern struct {
	key   []byte
	fixed []bool
}

// newPattern reads a mask in any of its forms. Users write 0 for fixed and 1 for
// any. Java sends 0xFF for fixed, and for any 2 or, before version 2, 0.
func newPattern(key, mask []byte, version2 bool) pattern {
	zeroIsAny := !version2 && !slices.ContainsFunc(mask, func(b byte) bool { return b != 0 && b != 0xFF })
	p := pattern{key, make([]bool, len(mask))}
	for i, b := range mask {
		p.fixed[i] = b == 0xFF || b == 0 && !zeroIsAny
	}
	return p
}

// mismatch is the first fixed byte that row has wrong, or -1. A row that is too
// short to be wrong matches.
func (p pattern) mismatch(row []byte) int {
	for i := range min(len(row), len(p.key)) {
		if p.fixed[i] && row[i] != p.key[i] {
			return i
		}
	}
	return -1
}

// following is the shortest prefix that rows must have to match after row, which
// does not match, in the direction of step. It is nil if no row can.
func (p pattern) following(row []byte, step int) []byte {
	wrong := p.mismatch(row)
	next := slices.Clone(row[:wrong+1])
	if (int(p.key[wrong])-int(row[wrong]))*step > 0 {
		next[wrong] = p.key[wrong]
		return next
	}
	for i := wrong - 1; i >= 0; i-- {
		if b := int(row[i]) + step; !p.fixed[i] && 0 <= b && b <= 0xFF {
			return append(next[:i], byte(b))
		}
	}
	return nil
}

type fuzzyRow struct {
	ending
	patterns []pattern
	refused  bool
}

func (c *compiler) fuzzyRow(m *pb.FuzzyRowFilter) (*filter, error) {
	patterns := make([]pattern, len(m.FuzzyKeysData))
	for i, pair := range m.FuzzyKeysData {
		if len(pair.First) != len(pair.Second) {
			return nil, invalid("a FuzzyRowFilter's key and mask must be equally long")
		}
		patterns[i] = newPattern(pair.First, pair.Second, m.GetIsMaskV2())
	}
	return c.ending(true, func(e ending) node { return &fuzzyRow{ending: e, patterns: patterns} }), nil
}

func (f *fuzzyRow) rejectsKey([]byte) bool { return f.done() }
func (f *fuzzyRow) rejectsRow() bool       { return f.refused }
func (f *fuzzyRow) reset()                 { f.refused = false }

func (f *fuzzyRow) judge(e entry) verdict {
	f.refused = !slices.ContainsFunc(f.patterns, func(p pattern) bool { return p.mismatch(e.row) < 0 })
	return includeIf(!f.refused, seek)
}

func (f *fuzzyRow) hint(e entry) *position {
	var nearest []byte
	for _, p := range f.patterns {
		if p.mismatch(e.row) < 0 {
			return nil
		}
		next := p.following(e.row, 1)
		if f.reversed {
			// The prefix lies below a byte of row, so it has an end.
			next = cell.Prefix(p.following(e.row, -1)).End
		}
		if len(next) > 0 && (nearest == nil || f.order(next, nearest) < 0) {
			nearest = next
		}
	}
	if f.passed.setIf(nearest == nil) || bytes.Equal(nearest, e.row) {
		return nil
	}
	return startOfRow(nearest)
}
