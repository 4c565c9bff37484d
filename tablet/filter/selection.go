package filter

import (
	"math"
	"slices"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// need is the part of a row that decides a result. It is an api.Selection in
// a form that is easier to reckon with.
type need struct {
	// columns counts only if narrowed.
	narrowed          bool
	columns           []api.FamilySelection
	span              cell.Span
	perColumn, perRow int
}

const unlimited = math.MaxInt32

var (
	everything = need{span: cell.AllTime, perColumn: unlimited, perRow: unlimited}
	nothing    = need{narrowed: true}
)

func (d need) empty() bool {
	return d.narrowed && len(d.columns) == 0 || d.span.Min > d.span.Max || d.perColumn == 0 || d.perRow == 0
}

// leading reports whether d is just the first so many cells of a row.
func (d need) leading() bool {
	return !d.narrowed && d.span == cell.AllTime && d.perColumn == unlimited
}

func firstCells(count int64) need {
	d := everything
	d.perRow = int(min(count, unlimited))
	return d
}

// maxPlanColumns bounds the work of planning. One short pattern can name hundreds
// of columns in every family, and a filter can hold a thousand patterns.
const maxPlanColumns = 1 << 18

// planner finds what a filter needs of a table with some families.
type planner struct {
	families []cell.FamilyID
	// columns counts the families and ranges in all the needs so far.
	columns int
}

// need works backwards, from the part of n's output that matters to the part
// of its input that decides it. The whole row is always a safe answer.
func (p *planner) need(n *node, d need) need {
	if p.columns > maxPlanColumns {
		return everything
	}
	d = p.nodeNeed(n, d)
	for _, f := range d.columns {
		p.columns += 1 + len(f.Qualifiers)
	}
	return d
}

func (p *planner) nodeNeed(n *node, d need) need {
	switch n.Op {
	case Sink:
		return everything
	case Chain:
		for i := range slices.Backward(n.children) {
			d = p.need(&n.children[i], d)
		}
		return d
	case Interleave:
		needs := make([]need, len(n.children))
		for i := range n.children {
			needs[i] = p.need(&n.children[i], d)
		}
		return union(needs...)
	case Condition:
		return union(p.need(&n.children[0], firstCells(1)), p.need(&n.children[1], d), p.need(&n.children[2], d))
	default:
		if d.empty() {
			return nothing
		}
		return p.leafNeed(n, d)
	}
}

func (p *planner) leafNeed(n *node, d need) need {
	switch n.Op {
	case Block:
		return nothing
	case Columns:
		return d.within(n.Columns)
	case Qualifier:
		keys := n.pattern.Keys()
		if !keys.Exact {
			d.perRow = unlimited
		}
		if len(keys.Ranges) == 0 {
			return nothing
		}
		if keys.Ranges[0].Equal(cell.Range{}) {
			return d
		}
		columns := make([]api.FamilySelection, len(p.families))
		for i, family := range p.families {
			columns[i] = api.FamilySelection{Family: family, Qualifiers: keys.Ranges}
		}
		return d.within(columns)
	case Timestamps:
		d.span = cell.Span{Min: max(d.span.Min, n.Span.Min), Max: min(d.span.Max, n.Span.Max)}
	case Value, ValueRange, Bitmask:
		d.perColumn, d.perRow = unlimited, unlimited
	case ColumnLimit:
		if d.span.Max != cell.AllTime.Max { // newer cells use up the limit
			d.span.Max, d.perColumn, d.perRow = cell.AllTime.Max, unlimited, unlimited
		}
		d.perColumn = min(d.perColumn, n.Count)
	case RowLimit:
		if d.leading() {
			return firstCells(int64(min(d.perRow, n.Count)))
		}
		return firstCells(int64(n.Count))
	case RowOffset:
		if d.leading() {
			return firstCells(int64(d.perRow) + int64(min(n.Count, unlimited)))
		}
		return everything
	default: // it takes or leaves whole rows, or keeps every cell in its place
	}
	return d
}

func (d need) within(columns []api.FamilySelection) need {
	if !d.narrowed {
		d.narrowed, d.columns = true, columns
		return d
	}
	var both []api.FamilySelection
	for _, f := range d.columns {
		i, found := slices.BinarySearchFunc(columns, f, byFamily)
		switch {
		case !found:
		case f.Qualifiers == nil:
			both = append(both, columns[i])
		case columns[i].Qualifiers == nil:
			both = append(both, f)
		default:
			if f.Qualifiers = cell.Intersection(f.Qualifiers, columns[i].Qualifiers); f.Qualifiers != nil {
				both = append(both, f)
			}
		}
	}
	d.columns = both
	return d
}

func byFamily(a, b api.FamilySelection) int { return int(int64(a.Family) - int64(b.Family)) }

func sameColumns(a, b api.FamilySelection) bool {
	return a.Family == b.Family && slices.EqualFunc(a.Qualifiers, b.Qualifiers, cell.Range.Equal)
}

// union holds each of needs. A limit survives only where it counts the same
// cells for all of them.
func union(needs ...need) need {
	needs = slices.DeleteFunc(needs, need.empty)
	if len(needs) == 0 {
		return nothing
	}
	first := needs[0]
	all := first
	all.columns = nil
	for _, d := range needs {
		all.narrowed = all.narrowed && d.narrowed
		all.columns = append(all.columns, d.columns...)
		all.span = cell.Span{Min: min(all.span.Min, d.span.Min), Max: max(all.span.Max, d.span.Max)}
		all.perColumn, all.perRow = max(all.perColumn, d.perColumn), max(all.perRow, d.perRow)
		if d.span.Max != first.span.Max {
			all.perColumn = unlimited
		}
		if d.span != first.span || d.perColumn != first.perColumn || !slices.EqualFunc(d.columns, first.columns, sameColumns) {
			all.perRow = unlimited
		}
	}
	if all.narrowed {
		all.columns = mergeColumns(all.columns)
	} else {
		all.columns = nil
	}
	return all
}

func mergeColumns(columns []api.FamilySelection) (merged []api.FamilySelection) {
	slices.SortFunc(columns, byFamily)
	for len(columns) > 0 {
		f, whole := api.FamilySelection{Family: columns[0].Family}, false
		for ; len(columns) > 0 && columns[0].Family == f.Family; columns = columns[1:] {
			f.Qualifiers, whole = append(f.Qualifiers, columns[0].Qualifiers...), whole || columns[0].Qualifiers == nil
		}
		if f.Qualifiers = cell.Union(f.Qualifiers); whole {
			f.Qualifiers = nil
		}
		merged = append(merged, f)
	}
	return merged
}

func (d need) selection() *api.Selection {
	if d.empty() {
		return &api.Selection{Families: []api.FamilySelection{}}
	}
	if d.leading() && d.perRow == unlimited {
		return nil
	}
	s := &api.Selection{Families: d.columns, CellsPerColumn: d.perColumn % unlimited, CellsPerRow: d.perRow % unlimited}
	if d.span != cell.AllTime {
		s.Span = &d.span
	}
	return s
}
