package filter

import (
	"bytes"
	"cmp"
	"slices"
	"sort"

	"github.com/tepuidb/tepui/storage/cell"
)

// Matcher runs a query over rows, in the order of the scan.
type Matcher struct {
	// State is all that one row leaves for the next. Another Matcher of the same
	// query carries on from a copy: the filters' slots, then a flag for each
	// selected family that a filter has ended.
	State []int64
	// Skip, unless nil, is a row before which the filter wants nothing.
	Skip []byte

	query *Query
	root  node
	err   error
	kept  []cell.Cell
}

// Start makes a Matcher that carries on from state, or begins if that is nil.
func (q *Query) Start(state []int64) *Matcher {
	m := &Matcher{query: q}
	if q.Stateful() {
		m.State = make([]int64, q.slots+len(q.selected))
		copy(m.State, state)
	}
	if q.filter != nil {
		m.root = q.filter.start(m)
	}
	return m
}

func (m *Matcher) latch(slot int) latch { return latch{&m.State[slot]} }

// FilterDone reports whether the filter has ended the scan.
func (m *Matcher) FilterDone() bool { return m.root != nil && m.root.done() }

// Exhausted reports whether no later row can yield a cell.
func (m *Matcher) Exhausted() bool {
	return m.query.Stateful() && (m.root.done() || !slices.Contains(m.State[m.query.slots:], 0))
}

// Skips reports whether a row comes before Skip.
func (m *Matcher) Skips(row []byte) bool { return m.Skip != nil && m.before(row, m.Skip) }

func (m *Matcher) before(a, b []byte) bool {
	if m.query.reversed {
		a, b = b, a
	}
	return bytes.Compare(a, b) < 0
}

// Run replaces a row's cells with those that pass, in HBase's order. They are
// valid until the next call.
func (m *Matcher) Run(row *cell.Row) error {
	switch {
	case m.root != nil:
		m.Skip, m.kept = nil, m.kept[:0]
		if m.visible(row) {
			m.filterRow(row)
			m.root.reset()
		}
	case len(m.query.selected) == 1:
		if m.query.takesAll(row.Cells) {
			return nil
		}
		// One family keeps its order, so its cells can move up in place.
		m.kept = row.Cells[:0]
		m.walk(row, 0)
	default:
		m.kept = m.kept[:0]
		m.walkAll(row, true)
	}
	row.Cells = m.kept
	return m.err
}

// takesAll reports whether a query of one family, with no filter, passes every cell.
func (q *Query) takesAll(cells []cell.Cell) bool {
	s := &q.selected[0]
	if s.qualifiers != nil || s.span != cell.AllTime || q.offset > 0 || len(cells) > q.limit || len(familyCells(cells, s.ID)) < len(cells) {
		return false
	}
	for i := q.versions; i < len(cells); i++ {
		if bytes.Equal(cells[i].Qualifier, cells[i-q.versions].Qualifier) {
			return false
		}
	}
	return true
}

// visible reports whether HBase would stop at the row at all.
func (m *Matcher) visible(row *cell.Row) bool {
	for i, s := range m.query.selected {
		if s.essential && !m.ended(i) && len(familyCells(row.Cells, s.ID)) > 0 {
			return true
		}
	}
	return false
}

func (m *Matcher) ended(family int) bool {
	return m.State != nil && m.State[m.query.slots+family] != 0
}

func (m *Matcher) filterRow(row *cell.Row) {
	root, q := m.root, m.query
	rejected := root.done() || root.rejectsKey(row.Key)
	if rejected && root.done() {
		return
	}
	// Even the cells of a rejected row go through the filter.
	m.walkAll(row, true)
	rejected = rejected || len(m.kept) == 0
	if !rejected && q.filter.wholeRows {
		m.kept = root.prune(m.kept)
		rejected = len(m.kept) > 0 && root.rejectsRow()
	} else if !rejected {
		rejected = root.rejectsRow()
	}
	if rejected {
		m.kept = m.kept[:0]
	} else if q.deferred {
		m.walkAll(row, false)
		m.sortByFamily()
	}
}

func (m *Matcher) sortByFamily() {
	rank := make(map[cell.FamilyID]int, len(m.query.selected))
	for i, s := range m.query.selected {
		rank[s.ID] = i
	}
	slices.SortStableFunc(m.kept, func(a, b cell.Cell) int { return cmp.Compare(rank[a.Family], rank[b.Family]) })
}

func (m *Matcher) walkAll(row *cell.Row, essential bool) {
	for i := range m.query.selected {
		if m.query.selected[i].essential == essential && !m.ended(i) {
			m.walk(row, i)
		}
	}
}

func familyCells(cells []cell.Cell, family cell.FamilyID) []cell.Cell {
	if len(cells) == 0 || cells[0].Family == family && cells[len(cells)-1].Family == family {
		return cells
	}
	cells = cells[sort.Search(len(cells), func(i int) bool { return cells[i].Family >= family }):]
	return cells[:sort.Search(len(cells), func(i int) bool { return cells[i].Family > family })]
}

// walk adds to kept the cells of one selected family that pass.
func (m *Matcher) walk(row *cell.Row, family int) {
	q, s := m.query, &m.query.selected[family]
	cells := familyCells(row.Cells, s.ID)
	var column []byte
	var versions, passed int
	var wanted bool
	for i := 0; i < len(cells); i++ {
		c := &cells[i]
		if i == 0 || !bytes.Equal(c.Qualifier, column) {
			column, versions, wanted = c.Qualifier, 0, s.wants(c.Qualifier)
		}
		if !wanted || !s.span.Contains(c.Timestamp) {
			continue
		}
		v, e := include, entry{row.Key, s.Family, c}
		if m.root != nil {
			if m.root.done() {
				break
			}
			v = m.root.judge(e)
		}
		if v.include {
			if versions++; versions > q.versions {
				v = verdict{move: max(v.move, toNextColumn)}
			}
		}
		if v.include {
			if passed++; passed > q.offset {
				m.keep(c)
			}
			if passed-q.offset >= q.limit {
				return
			}
		}
		switch v.move {
		case toNextColumn:
			wanted = false
		case toNextRow:
			i = len(cells)
		case toHint:
			i += m.passedOver(e, cells[i+1:])
		}
	}
	if len(cells) > 0 && m.State != nil && m.root.done() {
		m.State[q.slots+family] = 1
	}
}

func (s *selected) wants(qualifier []byte) bool {
	if s.qualifiers == nil {
		return true
	}
	_, found := slices.BinarySearchFunc(s.qualifiers, qualifier, bytes.Compare)
	return found
}

func (m *Matcher) keep(c *cell.Cell) {
	m.kept = append(m.kept, *c)
	if m.root != nil {
		m.root.transform(&m.kept[len(m.kept)-1])
	}
}

// passedOver follows the filter's hint, and counts the cells that it passes
// among those of the family that come after e.
func (m *Matcher) passedOver(e entry, rest []cell.Cell) int {
	target := m.root.hint(e)
	switch {
	case target == nil:
		return 0
	case m.before(e.row, target.row):
		m.Skip = target.row
		return len(rest)
	case m.query.reversed || !bytes.Equal(e.row, target.row):
		return 0
	}
	return sort.Search(len(rest), func(i int) bool { return entry{e.row, e.family, &rest[i]}.position().compare(target) >= 0 })
}
