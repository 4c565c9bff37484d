package plan

import (
	"slices"
	"strings"

	"github.com/cloudspannerecosystem/memefish/ast"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/rowkey"
	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// DefaultFamily holds the cells of a materialized view that name no other.
const DefaultFamily = "default"

// Layout is how a materialized view stores its query's result.
type Layout struct {
	// Columns has an element for each output of the query.
	Columns []StoredColumn
	// KeyColumns are the columns that make up the row key, through Key. If
	// Key is nil the only one is the key as it is.
	KeyColumns []int
	Key        *rowkey.Schema `json:",omitempty"`
	// Timestamp is the column that gives the cells' timestamp, or -1.
	Timestamp int
	// Versioned reports that groups which differ only in Timestamp share a row.
	Versioned bool `json:",omitempty"`
}

// StoredColumn is one output of a materialized view.
type StoredColumn struct {
	Name string
	// Kind is that of the column, or of its values if it is a Map.
	Kind value.Kind
	// Family is empty for a column that has no cell.
	Family    string `json:",omitempty"`
	Qualifier string `json:",omitempty"`
	// Map marks a carried family, which fills a family of its own.
	Map bool `json:",omitempty"`
}

// Families are those of the view's table, in order of name.
func (l *Layout) Families() []Family {
	families := []Family{{Name: DefaultFamily}}
	for _, c := range l.Columns {
		if c.Family != "" {
			families = append(families, Family{Name: c.Family, Integers: c.Map && c.Kind == value.KindInt64})
		}
	}
	slices.SortFunc(families, func(a, b Family) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(families)
}

// viewColumns turns the columns of a materialized view's table into its own.
func (a *analyzer) viewColumns(at ast.Node, stored []column) *scope {
	layout := a.Scan.Layout
	families := stored[len(stored)-len(a.Scan.Families):]
	columns := make([]column, len(layout.Columns))
	for i, c := range layout.Columns {
		// A key column reads as NULL here, and is replaced below.
		columns[i] = column{name: c.Name, expr: a.null(at)}
		if c.Family == "" {
			continue
		}
		columns[i].expr = families[slices.IndexFunc(families, func(f column) bool { return f.name == c.Family })].expr
		if !c.Map {
			columns[i].expr = a.call(at, function.Subscript, columns[i].expr, a.constant(at, value.BytesType, value.Text(c.Qualifier)))
		}
	}
	if layout.Timestamp >= 0 {
		unpacked := a.unpack(at, columns).columns
		columns = unpacked[:len(columns)]
		columns[layout.Timestamp].expr = unpacked[len(columns)].expr
	}
	for i, c := range layout.Columns {
		if c.Family != "" && !c.Map {
			columns[i].expr = a.decodeCell(columns[i].expr, c.Kind)
		}
	}
	if layout.Key != nil {
		stored = stored[1:]
	}
	for part, i := range layout.KeyColumns {
		columns[i].expr = stored[part].expr
	}
	return &scope{columns: columns}
}

func (a *analyzer) decodeCell(e *Expr, kind value.Kind) *Expr {
	switch kind {
	case value.KindBool:
		return a.call(e.at, "=", e, a.constant(e.at, value.BytesType, value.Text("\x01")))
	case value.KindString:
		return a.cast(e.at, e, value.StringType, false)
	case value.KindTimestamp:
		return a.call(e.at, "TIMESTAMP_MICROS", a.decodeCell(e, value.KindInt64))
	case value.KindInt64, value.KindFloat32, value.KindFloat64:
		return a.call(e.at, "TO_"+(&value.Type{Kind: kind}).String(), e)
	}
	return e
}

func (a *analyzer) refuse(format string, args ...any) {
	a.fail(status.Errorf(codes.InvalidArgument, format, args...))
}

func (a *analyzer) checkViewColumns() {
	if a.facts.star != nil && !a.facts.viewParameters {
		a.failf(a.facts.star, "SELECT * is not supported in the outermost query of a view")
	}
	names := map[string]bool{}
	for _, o := range a.Outputs {
		if names[strings.ToLower(o.Name)] {
			a.refuse("A view cannot have two columns named %s", o.Name)
		}
		names[strings.ToLower(o.Name)] = true
	}
}

// checkMaterializedView refuses what cannot be kept up row by row.
func (a *analyzer) checkMaterializedView() {
	switch f := a.facts; {
	case f.groupBys > 0 && f.orderBys > 0:
		a.refuse("ORDER BY is not supported with GROUP BY in materialized views.")
	case f.groupBys+f.orderBys == 0:
		a.refuse("This query is not valid. Materialized view queries must contain a GROUP BY or ORDER BY clause.")
	case f.groupBys+f.orderBys > 1:
		a.refuse("This query is not valid. For a materialized view, the query must not use multiple GROUP BY or ORDER BY clauses.")
	case f.mutable != "":
		a.refuse("Only immutable functions are supported in materialized views (GoogleSQL:%s is not immutable)", strings.ToLower(f.mutable))
	case f.distinct:
		a.refuse("DISTINCT is not supported in materialized views.")
	case a.Scan == nil:
		a.refuse("A materialized view must read a table.")
	}
	aggregated := false
	for _, step := range a.Steps {
		switch s := step.(type) {
		case *Limit:
			a.refuse("Limit and offset are not supported in materialized views.")
		case *Window:
			a.refuse("Analytic functions are not supported in materialized views.")
		case *Sort:
			if slices.Contains(s.Descending, true) {
				a.refuse("Only ascending order in ORDER BY by is supported in materialized views.")
			}
		case *Unnest, *Unpack:
			if aggregated {
				a.refuse("UNNEST and UNPACK cannot follow GROUP BY in materialized views.")
			}
		case *Aggregate:
			if aggregated = true; len(s.Keys) == 0 {
				a.refuse("Nested aggregation is not supported in materialized views.")
			}
			for _, call := range s.Calls {
				a.checkIncremental(call)
			}
		}
	}
	if a.checkViewColumns(); a.facts.unaliased != nil {
		a.failf(a.facts.unaliased, "A computed column of a materialized view needs an alias")
	}
}

func (a *analyzer) checkIncremental(call *AggregateCall) {
	switch {
	case call.Name == "ANY_VALUE" || call.Has(function.Ordered):
		a.refuse("Only stable functions are supported in materialized views (GoogleSQL:%s is not stable)", strings.ToLower(call.Name))
	case call.Distinct:
		a.refuse("DISTINCT is not supported in materialized views.")
	case !call.Has(function.Incremental):
		a.refuse("The aggregate function %s is not supported in materialized views.", call.Name)
	}
}

// viewKeys is the slots that a view is grouped or ordered by. It takes out the
// Sort, which the order of the view's keys stands in for.
func (a *analyzer) viewKeys() (keys []Slot, clause string) {
	for i, step := range a.Steps {
		switch s := step.(type) {
		case *Sort:
			a.Steps = slices.Delete(a.Steps, i, i+1)
			if !slices.Contains(s.Keys, a.Scan.KeySlot) {
				a.refuse("This query is not valid. With ORDER BY, queries must select and order by the unmodified _key column from the source table.")
			}
			return s.Keys, "ORDER BY"
		case *Aggregate:
			for _, key := range s.Keys {
				keys = append(keys, key.Slot)
			}
		}
	}
	return keys, "GROUP BY"
}

// layOut checks the query of a materialized view, and gives it a Layout.
func (a *analyzer) layOut() {
	a.checkMaterializedView()
	named := func(name string) int {
		return slices.IndexFunc(a.Outputs, func(o Output) bool { return strings.EqualFold(o.Name, name) })
	}
	l, explicitKey := &Layout{Timestamp: named(timestampColumn)}, named(keyColumn)
	keys, clause := a.viewKeys()
	for _, slot := range keys {
		i := slices.IndexFunc(a.Outputs, func(o Output) bool { return o.Slot == slot })
		switch {
		case i < 0:
			a.refuse("This query is not valid. In a materialized view, every %s column must be selected in the final query.", clause)
		case l.Timestamp >= 0 && a.Outputs[l.Timestamp].Slot == slot:
		case explicitKey >= 0 && a.Outputs[explicitKey].Slot == slot:
			l.KeyColumns = append(l.KeyColumns, explicitKey)
		default:
			l.KeyColumns = append(l.KeyColumns, i)
		}
	}
	index, verbatim := clause == "ORDER BY", slices.Equal(l.KeyColumns, []int{explicitKey})
	l.Versioned = !index && l.Timestamp >= 0 && slices.Contains(keys, a.Outputs[l.Timestamp].Slot)
	switch {
	case explicitKey >= 0 && a.Outputs[explicitKey].Type.Kind != value.KindBytes:
		a.refuse("The _key column of a materialized view must be BYTES.")
	case l.Timestamp >= 0 && a.Outputs[l.Timestamp].Type.Kind != value.KindTimestamp:
		a.refuse("The _timestamp column of a materialized view must be a TIMESTAMP.")
	case explicitKey >= 0 && !index && !verbatim:
		a.refuse("This query is not valid. In a materialized view, queries that provide a _key hint must only group by _key (and optionally _timestamp). Use another alias to group by more.")
	case len(l.KeyColumns) == 0:
		a.refuse("A materialized view needs a key column other than _timestamp.")
	}
	for i, o := range a.Outputs {
		inKey := slices.Contains(l.KeyColumns, i)
		l.Columns = append(l.Columns, a.storedColumn(o, index, i != l.Timestamp && (!inKey || index && !verbatim)))
	}
	if !verbatim {
		l.Key = &rowkey.Schema{Encoding: rowkey.OrderedCode}
		for _, i := range l.KeyColumns {
			l.Key.Fields = append(l.Key.Fields, rowkey.Field{Name: l.Columns[i].Name, Kind: l.Columns[i].Kind, Nullable: true})
		}
	}
	a.checkCells(l)
	a.Layout = l
}

func (a *analyzer) storedColumn(o Output, index, hasCell bool) StoredColumn {
	c := StoredColumn{Name: o.Name, Kind: o.Type.Kind}
	switch {
	case c.Kind == value.KindMap && index && a.isFamily(o.Slot) && o.Type.Elem.Orderable():
		c.Kind, c.Map, c.Family = o.Type.Elem.Kind, true, o.Name
	case o.Type.Is(value.KindArray, value.KindStruct, value.KindDate, value.KindMap, value.KindProto, value.KindEnum):
		a.refuse("Column %s has type %s, which is not supported in materialized views.", o.Name, o.Type)
	case hasCell:
		var dotted bool
		if c.Family, c.Qualifier, dotted = strings.Cut(o.Name, "."); !dotted {
			c.Family, c.Qualifier = DefaultFamily, o.Name
		}
		if c.Family == "" || c.Family == DefaultFamily && c.Qualifier == "" {
			a.refuse("%s is not a valid name for a column of a materialized view.", o.Name)
		}
	}
	return c
}

// isFamily reports whether a slot holds a family of the scan, unpacked or not.
func (a *analyzer) isFamily(slot Slot) bool {
	for _, step := range a.Steps {
		if unpack, ok := step.(*Unpack); ok {
			if i := slices.IndexFunc(unpack.Histories, func(h History) bool { return h.To == slot }); i >= 0 {
				slot = unpack.Histories[i].From
			}
		}
	}
	return slices.ContainsFunc(a.Scan.Reads, func(r Read) bool { return r.Slot == slot })
}

// checkCells makes sure that the stored cells can be told apart again.
func (a *analyzer) checkCells(l *Layout) {
	cells := 0
	for i, c := range l.Columns {
		if c.Family == "" {
			continue
		}
		cells++
		clashes := func(d StoredColumn) bool {
			return d.Family == c.Family && (c.Map || d.Map || d.Qualifier == c.Qualifier)
		}
		if c.Map && c.Family == DefaultFamily || slices.ContainsFunc(l.Columns[:i], clashes) {
			a.refuse("Column %s would share its cells with another in family %s.", c.Name, c.Family)
		}
	}
	if cells == 0 && l.Timestamp >= 0 {
		a.refuse("A materialized view with a _timestamp column needs a column outside its key to hold the timestamp.")
	}
}
