package run

import (
	"cmp"
	"slices"

	"github.com/tepuidb/tepui/storage/cell"
)

// scope is the tombstones of a row, a family or a column.
type scope struct {
	// list descends by Span.Max, and omits tombstones that others make needless.
	list []Tombstone
	// floor hides every older cell, whatever its timestamp. It includes the
	// floors of the enclosing scopes.
	floor cell.Sequence
}

// settle sorts and prunes a list that was just read.
func (s *scope) settle() {
	slices.SortFunc(s.list, func(a, b Tombstone) int {
		return cmp.Or(cmp.Compare(b.Span.Max, a.Span.Max), cmp.Compare(b.Sequence, a.Sequence))
	})
	kept := s.list[:0]
	for _, t := range s.list {
		if t.Sequence <= s.floor {
			continue
		}
		if n := len(kept); n > 0 && kept[n-1].Span.Min <= t.Span.Min && kept[n-1].Sequence >= t.Sequence {
			continue
		}
		if t.Span == cell.AllTime {
			s.floor = t.Sequence
		}
		kept = append(kept, t)
	}
	s.list = kept
}

func anyHides(list []Tombstone, e *Entry) bool {
	for _, t := range list {
		if e.Sequence < t.Sequence && t.Span.Contains(e.Timestamp) {
			return true
		}
	}
	return false
}

// sweep checks a column's cells, newest first, against its tombstones, looking
// only at those that span each timestamp. A column whose every version was
// deleted singly would otherwise take quadratic time.
type sweep struct {
	ahead []Tombstone
	open  []Tombstone
}

func (s *sweep) hides(e *Entry) bool {
	for len(s.ahead) > 0 && s.ahead[0].Span.Max >= e.Timestamp {
		s.open, s.ahead = append(s.open, s.ahead[0]), s.ahead[1:]
	}
	s.open = slices.DeleteFunc(s.open, func(t Tombstone) bool { return t.Span.Min > e.Timestamp })
	return anyHides(s.open, e)
}
