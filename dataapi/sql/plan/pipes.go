package plan

import (
	"slices"

	"github.com/cloudspannerecosystem/memefish/ast"

	"github.com/tepuidb/tepui/dataapi/sql/syntax"
)

// pipe analyses one pipe operator.
func (a *analyzer) pipe(s *scope, node ast.PipeOperator) *scope {
	switch n := node.(type) {
	case *ast.PipeWhere:
		e := a.expr(s, n.Expr)
		a.refuseAggregate(e, "pipe WHERE")
		a.filter(a.liftWindows(e, map[int]*Expr{}), "WHERE clause")
	case *ast.PipeLimit:
		a.limit(n.Count, n.Offset)
	case *ast.PipeAs:
		return s.as(n.Alias.Name)
	case *ast.PipeSet:
		sel := &selection{columns: slices.Clone(s.columns)}
		for _, item := range n.Items {
			sel.columns[a.matching(s.columns, item.Column, "pipe SET")[0]].expr = a.expr(s, item.Expr)
		}
		return a.projectRows(sel, "pipe SET")
	case *ast.PipeSelect:
		return a.pipeSelect(s, n)
	}
	return s
}

func (a *analyzer) refuseAggregate(e *Expr, operator string) {
	if e.contents&hasAggregate != 0 {
		a.failf(e.at, "Aggregate function not allowed in %s", operator)
	}
}

func (a *analyzer) projectRows(sel *selection, operator string) *scope {
	sel.each(func(e *Expr, _ string) *Expr { a.refuseAggregate(e, operator); return e })
	return a.project(sel)
}

// pipeSelect analyses SELECT, and the operators that package syntax spells as it.
func (a *analyzer) pipeSelect(s *scope, n *ast.PipeSelect) *scope {
	marker, items, columns := syntax.Marker(n.Results[0]), n.Results[1:], slices.Clone(s.columns)
	if bare := marker == syntax.Distinct || marker == syntax.Order; marker != "" && bare != (len(items) == 0) {
		a.failf(n, "Syntax error: malformed pipe operator")
	}
	switch marker {
	case syntax.Extend:
		sel := a.selectList(s, items, "", nil)
		if sel.columns = append(columns, sel.columns...); len(sel.columns) > maxColumns {
			a.failf(n, "A query cannot have more than %d columns", maxColumns)
		}
		return a.projectRows(sel, "pipe EXTEND")
	case syntax.Drop:
		for _, item := range items {
			columns = a.without(columns, a.columnName(item), "pipe DROP")
		}
	case syntax.Rename:
		for _, item := range items {
			alias, ok := item.(*ast.Alias)
			if !ok {
				a.failf(item, "Syntax error: pipe RENAME takes a column and its new name")
			}
			columns[a.matching(s.columns, a.columnName(alias.Expr), "pipe RENAME")[0]].name = alias.As.Alias.Name
		}
	case syntax.Distinct:
		return a.project(&selection{columns: s.visible(), distinct: true})
	case syntax.Order:
		call := callOf(n.Results[0].(*ast.ExprSelectItem).Expr)
		if call.Limit != nil {
			a.failf(call.Limit, "Syntax error: LIMIT is a pipe operator of its own")
		}
		return a.projectRows(&selection{columns: columns, order: a.sortKeys(s, call.OrderBy, s.visible())}, "pipe ORDER BY")
	case syntax.Aggregate:
		return a.pipeAggregate(s, items)
	default:
		return a.projectRows(a.selectList(s, n.Results, n.AllOrDistinct, n.As), "pipe SELECT")
	}
	return &scope{columns: columns}
}

func (a *analyzer) columnName(node ast.Node) *ast.Ident {
	switch n := node.(type) {
	case *ast.ExprSelectItem:
		return a.columnName(n.Expr)
	case *ast.Ident:
		return n
	}
	a.failf(node, "Syntax error: expected the name of a column")
	return nil
}

// pipeAggregate yields the grouping columns, then the aggregates.
func (a *analyzer) pipeAggregate(s *scope, items []ast.SelectItem) *scope {
	var keys []ast.SelectItem
	if i := slices.IndexFunc(items, func(item ast.SelectItem) bool { return syntax.Marker(item) == syntax.Group }); i >= 0 {
		items, keys = items[:i], items[i+1:]
	}
	sel := a.selectList(s, keys, "", nil)
	for _, key := range sel.columns {
		sel.groupBy = append(sel.groupBy, key.expr)
	}
	sel.columns, sel.grouped = append(sel.columns, a.selectList(s, items, "", nil).columns...), true
	return a.project(sel)
}
