package filter

import (
	"bytes"
	"slices"

	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/storage/cell"
)

func (c *compiler) list(m *pb.FilterList) (*filter, error) {
	if len(m.Filters) == 0 {
		return shared(passive{}, false), nil
	}
	filters, f := make([]*filter, len(m.Filters)), new(filter)
	for i, encoded := range m.Filters {
		var err error
		if filters[i], err = c.compile(encoded); err != nil {
			return nil, err
		}
		f.wholeRows = f.wholeRows || filters[i].wholeRows
	}
	f.needs = func(family cell.FamilyID) bool {
		return slices.ContainsFunc(filters, func(f *filter) bool { return f.essential(family) })
	}
	direction := 1
	if c.reversed {
		direction = -1
	}
	f.start = func(matcher *Matcher) node {
		l := list{members: make([]member, len(filters)), direction: direction}
		for i, f := range filters {
			l.members[i] = member{node: f.start(matcher), hinting: f.hinting}
		}
		if m.GetOperator() == pb.FilterList_MUST_PASS_ONE {
			return &oneOf{l}
		}
		return &allOf{l}
	}
	return f, nil
}

type member struct {
	node
	hinting bool
	// last is the member's verdict on lastEntry, the latest cell of the row.
	last      verdict
	lastEntry entry
}

type list struct {
	members   []member
	direction int
}

// ahead reports whether the scan reaches p after q.
func (l *list) ahead(p, q *position) bool { return p.compare(q)*l.direction > 0 }

func (l *list) any(test func(node) bool) bool {
	for i := range l.members {
		if test(l.members[i].node) {
			return true
		}
	}
	return false
}

func (l *list) transform(c *cell.Cell) {
	for i := range l.members {
		if m := &l.members[i]; m.last.include {
			m.transform(c)
		}
	}
}

func (l *list) prune(cells []cell.Cell) []cell.Cell {
	for i := range l.members {
		cells = l.members[i].prune(cells)
	}
	return cells
}

func (l *list) reset() {
	for i := range l.members {
		m := &l.members[i]
		m.reset()
		m.last, m.lastEntry = skip, entry{}
	}
}

// allOf moves as far as any member would.
type allOf struct{ list }

func (l *allOf) done() bool       { return l.any(node.done) }
func (l *allOf) rejectsRow() bool { return l.any(node.rejectsRow) }

// rejectsKey lets a refused row through to judge if a member may have a hint.
func (l *allOf) rejectsKey(row []byte) bool {
	rejected, hinted := false, false
	for i := range l.members {
		switch m := &l.members[i]; {
		case m.done():
			return true
		case m.rejectsKey(row):
			rejected = true
		case m.hinting:
			hinted = true
		}
	}
	return rejected && !hinted
}

func (l *allOf) judge(e entry) verdict {
	all := include
	for i := range l.members {
		m := &l.members[i]
		m.last = skip
		switch {
		case all.include && m.done():
			all = nextRow
		case all.include:
			m.last = m.judge(e)
			all = verdict{m.last.include, max(all.move, m.last.move)}
		case m.hinting && m.judge(e) == seek:
			m.last, all = seek, seek
		}
	}
	return all
}

func (l *allOf) hint(e entry) (furthest *position) {
	for i := range l.members {
		if m := &l.members[i]; m.last == seek && !m.done() {
			if p := m.hint(e); furthest == nil || p != nil && l.ahead(p, furthest) {
				furthest = p
			}
		}
	}
	return furthest
}

// oneOf moves only as far as every member would. A member that asked to go
// further is not shown the cells that it would have passed over.
type oneOf struct{ list }

func (l *oneOf) done() bool       { return !l.any(func(n node) bool { return !n.done() }) }
func (l *oneOf) rejectsRow() bool { return !l.any(func(n node) bool { return !n.rejectsRow() }) }

func (l *oneOf) rejectsKey(row []byte) bool {
	rejected := true
	for i := range l.members {
		if m := &l.members[i]; !m.done() && !m.rejectsKey(row) {
			rejected = false
		}
	}
	return rejected
}

func (l *oneOf) judge(e entry) verdict {
	one, first := skip, true
	for i := range l.members {
		m := &l.members[i]
		if m.done() {
			m.last.include = false
			continue
		}
		if l.stillPassing(m, e) {
			m.last.include = false
		} else {
			m.last = m.judge(e)
		}
		m.lastEntry = e
		switch v := m.last; {
		case first:
			one, first = v, false
		case (one.move == toHint) != (v.move == toHint):
			one = verdict{one.include || v.include, toNextCell}
		default:
			one = verdict{one.include || v.include, min(one.move, v.move)}
		}
	}
	return one
}

// stillPassing reports whether a member's last verdict moves past e as well.
func (l *oneOf) stillPassing(m *member, e entry) bool {
	switch m.last.move {
	case toHint:
		p := m.hint(m.lastEntry)
		return p != nil && l.ahead(p, e.position())
	case toNextColumn:
		return m.lastEntry.family == e.family && bytes.Equal(m.lastEntry.Qualifier, e.Qualifier)
	case toNextRow:
		return m.lastEntry.family == e.family
	}
	return false
}

func (l *oneOf) hint(e entry) (nearest *position) {
	for i := range l.members {
		m := &l.members[i]
		if m.done() {
			continue
		}
		p := m.hint(e)
		if p == nil {
			return nil
		}
		if nearest == nil || l.ahead(nearest, p) {
			nearest = p
		}
	}
	return nearest
}
