package plan

import (
	"slices"
	"strings"

	"github.com/cloudspannerecosystem/memefish/ast"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/syntax"
	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// query adds the steps of a query, and returns its columns.
func (a *analyzer) query(node ast.QueryExpr) *scope {
	a.enter(node)
	defer a.leave()
	switch n := node.(type) {
	case *ast.Select:
		return a.selectQuery(n, nil)
	case *ast.FromQuery:
		return a.from(nil, n.From.Source)
	case *ast.SubQuery:
		return a.query(n.Query)
	case *ast.Query:
		return a.suffixed(n)
	}
	a.failf(node, "Set operations are not supported")
	return nil
}

// suffixed analyses a query with ORDER BY, LIMIT or pipe operators after it.
func (a *analyzer) suffixed(n *ast.Query) (s *scope) {
	switch {
	case n.With != nil:
		a.failf(n.With, "WITH is not supported")
	case n.ForUpdate != nil:
		a.failf(n.ForUpdate, "FOR UPDATE is not supported")
	}
	if inner, ok := n.Query.(*ast.Select); ok {
		s = a.selectQuery(inner, n.OrderBy)
	} else {
		s = a.query(n.Query)
		a.sort(a.sortKeys(s.in("ORDER BY"), n.OrderBy, s.visible()))
	}
	if n.Limit != nil {
		a.limit(n.Limit.Count, n.Limit.Offset)
	}
	for _, operator := range n.PipeOperators {
		a.enter(operator)
		defer a.leave()
		s = a.pipe(s, operator)
	}
	return s
}

func (a *analyzer) filter(e *Expr, clause string) {
	a.add(&Filter{Expr: a.expect(e, value.BoolType, clause)})
}

func (a *analyzer) count(node ast.IntValue, clause string) *Expr {
	if cast, ok := node.(*ast.CastIntValue); ok {
		return a.cast(cast, a.expr(new(scope), cast.Expr.(ast.Expr)), value.Int64Type, false)
	}
	return a.expect(a.expr(new(scope), node.(ast.Expr)), value.Int64Type, clause)
}

func (a *analyzer) limit(count ast.IntValue, offset *ast.Offset) {
	limit := &Limit{Count: a.count(count, "LIMIT")}
	if offset != nil {
		limit.Offset = a.count(offset.Value, "OFFSET")
	}
	a.add(limit)
}

type sortKey struct {
	expr       *Expr
	descending bool
}

func (k sortKey) direction() string {
	if k.descending {
		return "DESC"
	}
	return "ASC"
}

// numbered is the column that an integer literal picks, or nil for other nodes.
func (a *analyzer) numbered(node ast.Expr, columns []column, clause string) *Expr {
	literal, ok := node.(*ast.IntLiteral)
	if !ok || columns == nil {
		return nil
	}
	n, _ := function.ParseInt(literal.Value) // zero if out of range
	if n.Int() < 1 || n.Int() > int64(len(columns)) {
		a.failf(node, "%s is out of SELECT column number range: %s", clause, literal.Value)
	}
	return columns[n.Int()-1].expr
}

func (a *analyzer) sortKeys(s *scope, n *ast.OrderBy, columns []column) (keys []sortKey) {
	if n == nil {
		return nil
	}
	for _, item := range n.Items {
		e := a.numbered(item.Expr, columns, "ORDER BY")
		if e == nil {
			e = a.expr(s, item.Expr)
		}
		if !e.Type.Orderable() {
			a.failf(item, "ORDER BY does not support expressions of type %s", e.Type)
		}
		keys = append(keys, sortKey{e, item.Dir == ast.DirectionDesc})
	}
	return keys
}

func (a *analyzer) sort(keys []sortKey) {
	if len(keys) == 0 {
		return
	}
	a.facts.orderBys++
	sort := new(Sort)
	for _, key := range keys {
		sort.Keys, sort.Descending = append(sort.Keys, a.slotOf(key.expr)), append(sort.Descending, key.descending)
	}
	a.add(sort)
}

// selection is a select list and the clauses that go with it, all still in
// terms of the rows that come in.
type selection struct {
	columns           []column
	groupBy           []*Expr
	having            *Expr
	order             []sortKey
	grouped, distinct bool
}

// each replaces every expression that is evaluated after grouping.
func (sel *selection) each(replace func(e *Expr, clause string) *Expr) {
	for i := range sel.columns {
		sel.columns[i].expr = replace(sel.columns[i].expr, "SELECT list")
	}
	if sel.having != nil {
		sel.having = replace(sel.having, "HAVING clause")
	}
	for i := range sel.order {
		sel.order[i].expr = replace(sel.order[i].expr, "ORDER BY clause")
	}
}

func (a *analyzer) selectQuery(n *ast.Select, orderBy *ast.OrderBy) *scope {
	rows := new(scope)
	if n.From != nil {
		rows = a.from(nil, n.From.Source)
	} else if n.Where != nil || n.GroupBy != nil {
		a.failf(n, "Query without FROM clause cannot have a WHERE or GROUP BY clause")
	}
	if n.Where != nil {
		a.filter(a.expr(rows.in("WHERE clause"), n.Where.Expr), "WHERE clause")
	}
	if syntax.Marker(n.Results[0]) == syntax.From {
		if n.Where != nil || n.GroupBy != nil || n.Having != nil || orderBy != nil {
			a.failf(n, "Syntax error: only pipe operators can follow a FROM query")
		}
		return rows
	}
	sel := a.selectList(rows, n.Results, n.AllOrDistinct, n.As)
	// Aliases hide the rows' columns, except within an aggregate.
	aliases := &scope{columns: sel.columns, outer: rows}
	aliases.rows = &scope{columns: rows.columns, outer: aliases}
	if n.GroupBy != nil {
		for _, node := range n.GroupBy.Exprs {
			e := a.numbered(node, sel.columns, "GROUP BY")
			if _, bare := node.(*ast.Ident); bare {
				e = a.expr(aliases, node)
			} else if e == nil {
				e = a.expr(aliases.rows.in("GROUP BY"), node)
			}
			sel.groupBy = append(sel.groupBy, e)
		}
	}
	if n.Having != nil {
		if sel.having = a.expr(aliases, n.Having.Expr); sel.having.contents&hasWindow != 0 {
			a.failf(n.Having, "Analytic function not allowed in HAVING clause")
		}
	}
	sel.order = a.sortKeys(aliases, orderBy, sel.columns)
	sel.each(func(e *Expr, _ string) *Expr {
		sel.grouped = sel.grouped || n.GroupBy != nil || e.contents&hasAggregate != 0
		return e
	})
	if n.Having != nil && !sel.grouped {
		a.failf(n.Having, "The HAVING clause requires GROUP BY or aggregation to be present")
	}
	return a.project(sel)
}

func (a *analyzer) selectList(s *scope, items []ast.SelectItem, quantifier ast.AllOrDistinct, as ast.SelectAs) *selection {
	if as != nil {
		a.unimplemented(as, "SELECT AS")
	}
	sel := &selection{distinct: quantifier == ast.AllOrDistinctDistinct}
	for _, item := range items {
		switch n := item.(type) {
		case *ast.Star:
			sel.columns = append(sel.columns, a.star(s, n, s.visible(), n.Except, n.Replace)...)
		case *ast.DotStar:
			sel.columns = append(sel.columns, a.star(s, n, a.membersOf(s, n.Expr), n.Except, n.Replace)...)
		default:
			sel.columns = append(sel.columns, a.named(s, n))
		}
		if len(sel.columns) > maxColumns {
			a.failf(item, "A select list cannot have more than %d columns", maxColumns)
		}
	}
	return sel
}

// membersOf is the columns of a table, or the fields of a value.
func (a *analyzer) membersOf(s *scope, node ast.Expr) []column {
	if name, ok := node.(*ast.Ident); ok {
		if table := s.ofTable(name.Name); table != nil {
			return table.visible()
		}
	}
	e := a.expr(s, node)
	if !e.Type.Is(value.KindStruct, value.KindProto) {
		a.failf(node, "Dot-star is not supported for type %s", e.Type)
	}
	return a.fieldsOf(e)
}

// matching is the positions of the columns that a name picks, at least one.
func (a *analyzer) matching(columns []column, name *ast.Ident, clause string) (found []int) {
	exact := slices.ContainsFunc(columns, func(c column) bool { return c.name == name.Name })
	for i, c := range columns {
		if c.name == name.Name || !exact && strings.EqualFold(c.name, name.Name) {
			found = append(found, i)
		}
	}
	if found == nil {
		a.failf(name, "Column %s in %s list does not exist", name.Name, clause)
	}
	return found
}

func (a *analyzer) without(columns []column, name *ast.Ident, clause string) []column {
	for _, i := range slices.Backward(a.matching(columns, name, clause)) {
		columns = slices.Delete(columns, i, i+1)
	}
	return columns
}

func (a *analyzer) star(s *scope, at ast.Node, columns []column, except *ast.StarModifierExcept, replace *ast.StarModifierReplace) []column {
	for i, c := range columns {
		e := *c.expr
		if e.at = at; e.Op == Column {
			e.Name = c.name
		}
		columns[i] = column{name: c.name, expr: &e, star: at}
	}
	if except != nil {
		for _, name := range except.Columns {
			columns = a.without(columns, name, "SELECT * EXCEPT")
		}
	}
	if replace != nil {
		for _, item := range replace.Columns {
			columns[a.matching(columns, item.Name, "SELECT * REPLACE")[0]].expr = a.expr(s, item.Expr)
		}
	}
	if len(columns) == 0 {
		a.failf(at, "SELECT * would expand to zero columns")
	}
	return columns
}

// project adds the steps of a selection.
func (a *analyzer) project(sel *selection) *scope {
	if sel.grouped {
		a.facts.groupBys += min(len(sel.groupBy), 1)
		sel.each(a.group(sel.groupBy))
	}
	if sel.having != nil {
		a.filter(sel.having, "HAVING clause")
		sel.having = nil
	}
	windows, stored := map[int]*Expr{}, map[int]*Expr{}
	sel.each(func(e *Expr, _ string) *Expr { return a.liftWindows(e, windows) })
	if sel.distinct {
		a.facts.distinct = true
		var keys []*Expr
		for _, c := range sel.columns {
			keys = append(keys, c.expr)
		}
		sel.each(a.group(keys))
	}
	sel.each(func(e *Expr, _ string) *Expr {
		if stored[e.id] == nil {
			stored[e.id] = a.stored(e)
		}
		return stored[e.id]
	})
	a.sort(sel.order)
	return &scope{columns: sel.columns}
}

// group adds an Aggregate. It returns what puts an expression in terms of the
// groups, adding to the step any aggregate that the expression calls.
func (a *analyzer) group(keys []*Expr) func(e *Expr, clause string) *Expr {
	step, results := new(Aggregate), map[int]*Expr{}
	for _, key := range keys {
		switch {
		case key.contents&(hasAggregate|hasWindow) != 0:
			a.failf(key.at, "An expression that contains an aggregate or analytic function is not allowed in GROUP BY")
		case !key.Type.Groupable():
			a.failf(key.at, "Grouping by expressions of type %s is not allowed", key.Type)
		case results[key.id] == nil:
			results[key.id] = a.columnAt(key.at, a.newSlots(1), key.Type)
			step.Keys = append(step.Keys, Compute{Slot: results[key.id].Slot, Expr: key})
		}
	}
	a.add(step)
	return func(e *Expr, clause string) *Expr {
		return a.rewrite(e, func(e *Expr) *Expr {
			switch {
			case results[e.id] != nil:
			case e.Op == aggregateCall:
				call := *e.aggregate
				call.Slot, call.Args = a.newSlots(1), e.Args
				step.Calls, results[e.id] = append(step.Calls, &call), a.columnAt(e.at, call.Slot, e.Type)
			case e.Op == Column:
				a.failf(e.at, "%s expression references column %s which is neither grouped nor aggregated", clause, e.Name)
			}
			return results[e.id]
		})
	}
}
