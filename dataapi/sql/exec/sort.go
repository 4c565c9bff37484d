package exec

import (
	"math"
	"slices"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// sorter holds rows: their keys, then the other slots that they carry.
type sorter struct {
	*pipeline
	descending []bool
	held       []plan.Slot
	rows       []heldRow
	incoming   []Value
	// keep is how many of the first rows are wanted. Once as many are held,
	// cutoff is the last of them, and a row that does not beat it is dropped.
	keep    int64
	cutoff  []Value
	arrived int
}

type heldRow struct {
	values []Value
	// arrival breaks ties, which is quicker than a stable sort.
	arrival int
}

func (r *heldRow) size() int {
	const entryBytes = 64 // with room for the slice to have doubled
	return entryBytes + value.SizeOf(r.values)
}

func newSorter(p *pipeline, s *plan.Sort, keep int64) *sorter {
	held := slices.Concat(s.Keys, s.Carried)
	return &sorter{pipeline: p, descending: s.Descending, held: held, incoming: make([]Value, len(held)), keep: keep}
}

func (s *sorter) add() error {
	for i, slot := range s.held {
		s.incoming[i] = s.slots[slot]
	}
	if s.cutoff != nil && function.CompareRows(s.incoming, s.cutoff, s.descending) >= 0 {
		return nil
	}
	row := heldRow{s.incoming, s.arrived}
	s.account.bytes += row.size()
	if err := s.account.settle(); err != nil {
		return err
	}
	row.values = value.CloneAll(row.values)
	s.rows, s.arrived = append(s.rows, row), s.arrived+1
	if int64(len(s.rows)/2) >= s.keep {
		s.sort()
		for _, dropped := range s.rows[s.keep:] {
			s.account.bytes -= dropped.size()
		}
		s.rows = slices.Delete(s.rows, int(s.keep), len(s.rows))
		s.cutoff = s.rows[s.keep-1].values
	}
	return nil
}

func (s *sorter) sort() {
	slices.SortFunc(s.rows, func(a, b heldRow) int {
		if sign := function.CompareRows(a.values, b.values, s.descending); sign != 0 {
			return sign
		}
		return a.arrival - b.arrival
	})
}

func (s *sorter) load(row int) error {
	for i, slot := range s.held {
		s.slots[slot] = s.rows[row].values[i]
	}
	return nil
}

func sortStage(p *pipeline, step *plan.Sort, keep int64, next push) push {
	s := newSorter(p, step, max(keep, 1))
	p.finishers = append(p.finishers, func() error {
		s.sort()
		return p.replay(len(s.rows), s.load, next)
	})
	return s.add
}

// keepAll is a sorter's keep when no LIMIT follows.
const keepAll = math.MaxInt64
