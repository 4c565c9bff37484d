package filter

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// Family is a column family's name and id.
type Family struct {
	Name string
	ID   cell.FamilyID
}

// Families is a table's families in order of name, which is HBase's order.
type Families []Family

// Named finds a family, or returns nil.
func (fs Families) Named(name []byte) *Family {
	if i, found := fs.index(name); found {
		return &fs[i]
	}
	return nil
}

func (fs Families) index(name []byte) (int, bool) {
	return slices.BinarySearchFunc(fs, name, func(f Family, name []byte) int { return bytes.Compare([]byte(f.Name), name) })
}

// Sort puts the families in order.
func (fs Families) Sort() {
	slices.SortFunc(fs, func(a, b Family) int { return strings.Compare(a.Name, b.Name) })
}

// NoFamily is the error for a name that a table lacks.
func NoFamily(name []byte) error {
	return exception.NoSuchFamily.New("Column family %.200s does not exist in the table", name)
}

// Query is what a Get or Scan asks of each row. It never changes.
type Query struct {
	families Families
	// selected is the families that are read, in order of name.
	selected  []selected
	selection api.Selection
	versions  int
	// offset and limit count a row's cells in each family.
	offset, limit int
	reversed      bool
	filter        *filter
	// slots is the size of the filter's state that outlasts a row.
	slots int
	// deferred reports that some family is not essential.
	deferred bool
	bytes    int
}

type selected struct {
	*Family
	// qualifiers is sorted. Nil is every column.
	qualifiers [][]byte
	span       cell.Span
	// essential families are read first, and decide whether the others are.
	essential bool
}

// Span is the timestamps of a range, which is every one if it is nil.
func Span(r *pb.TimeRange) (cell.Span, error) {
	from, to := int64(r.GetFrom()), int64(math.MaxInt64)
	if r != nil && r.To != nil {
		to = int64(*r.To)
	}
	switch {
	case from < 0 || to < from:
		return cell.Span{}, invalid("the time range [%d, %d) is negative or ends before it starts", from, to)
	case from == 0 && to == math.MaxInt64:
		return cell.AllTime, nil
	}
	return cell.Span{Min: from, Max: to - 1}, nil
}

// Compile checks all of a scan but its rows. It keeps the scan's bytes.
func Compile(scan *pb.Scan, families Families) (*Query, error) {
	q := &Query{families: families, reversed: scan.GetReversed(), versions: count(scan.GetMaxVersions()), offset: count(scan.GetStoreOffset()), limit: math.MaxInt32}
	if scan.StoreLimit != nil {
		q.limit = max(count(*scan.StoreLimit), 1)
	}
	if q.versions == 0 {
		return nil, invalid("a read must ask for at least one version")
	}
	if err := q.selectColumns(scan); err != nil {
		return nil, err
	}
	if scan.Filter != nil {
		var err error
		c := &compiler{query: q, reversed: q.reversed}
		if q.filter, err = c.compile(scan.Filter); err != nil {
			return nil, err
		}
		const filterBytes, stepBytes = 256, 64
		q.bytes = c.decodedBytes + c.filters*filterBytes + c.patternSteps*stepBytes
	}
	onDemand := q.filter != nil && (scan.LoadColumnFamiliesOnDemand == nil || *scan.LoadColumnFamiliesOnDemand)
	for i := range q.selected {
		s := &q.selected[i]
		s.essential = !onDemand || q.filter.essential(s.ID)
		q.deferred = q.deferred || !s.essential
	}
	q.narrow(len(scan.Column) > 0)
	return q, nil
}

func count(n uint32) int { return int(min(n, math.MaxInt32)) }

func (q *Query) selectColumns(scan *pb.Scan) error {
	span, err := Span(scan.TimeRange)
	if err != nil {
		return err
	}
	all := make([]selected, len(q.families))
	for i := range all {
		if all[i].span = span; len(scan.Column) == 0 {
			all[i].Family = &q.families[i]
		}
	}
	for _, column := range scan.Column {
		i, found := q.families.index(column.Family)
		if !found {
			return NoFamily(column.Family)
		}
		all[i].Family, all[i].qualifiers = &q.families[i], append(all[i].qualifiers, column.Qualifier...)
	}
	for _, r := range scan.CfTimeRange {
		if i, found := q.families.index(r.ColumnFamily); found {
			if all[i].span, err = Span(r.TimeRange); err != nil {
				return err
			}
		}
	}
	q.selected = slices.DeleteFunc(all, func(s selected) bool { return s.Family == nil })
	for _, s := range q.selected {
		slices.SortFunc(s.qualifiers, bytes.Compare)
	}
	return nil
}

// narrow works out what the engine can leave unread.
func (q *Query) narrow(namesColumns bool) {
	q.selection.Prompt = true
	oneSpan := true
	for _, s := range q.selected {
		oneSpan = oneSpan && s.span == q.selected[0].span
		if namesColumns {
			family := api.FamilySelection{Family: s.ID}
			for _, qualifier := range s.qualifiers {
				family.Qualifiers = append(family.Qualifiers, cell.Only(qualifier))
			}
			family.Qualifiers = cell.Union(family.Qualifiers)
			q.selection.Families = append(q.selection.Families, family)
		}
	}
	slices.SortFunc(q.selection.Families, func(a, b api.FamilySelection) int { return cmp.Compare(a.Family, b.Family) })
	if len(q.selected) == 0 || !oneSpan {
		return
	}
	if span := &q.selected[0].span; *span != cell.AllTime && span.Min <= span.Max {
		q.selection.Span = span
	}
	if q.filter == nil {
		q.selection.CellsPerColumn = q.versions
	}
}

// Selection is the cells that the query can use.
func (q *Query) Selection() *api.Selection { return &q.selection }

// Bytes is about the memory that the compiled filter takes.
func (q *Query) Bytes() int { return q.bytes }

// WholeRows reports whether a row must reach the client in one piece.
func (q *Query) WholeRows() bool { return q.filter != nil && q.filter.wholeRows }

// Stateful reports whether what passes depends on earlier rows.
func (q *Query) Stateful() bool { return q.slots > 0 }
