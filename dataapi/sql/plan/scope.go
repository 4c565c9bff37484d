package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cloudspannerecosystem/memefish/ast"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// column is a value that a name may refer to.
type column struct {
	name string
	expr *Expr
	// table is the name of the table that the column comes from, if it has one.
	table string
	// hidden keeps the column out of *.
	hidden bool
	// weak columns, the fields of an array's element, yield to any other.
	weak bool
	// star is the * of a select list that the column came from.
	star ast.Node
}

func (c *column) outputName(position int) string {
	if c.name == "" {
		return fmt.Sprintf("$col%d", position+1)
	}
	return c.name
}

const maxColumns = 2000

// scope is the names that an expression can use.
type scope struct {
	columns []column
	// outer is searched for the names that columns lack.
	outer *scope
	// clause is set where the expression can call no aggregate or window function.
	clause string
	// rows is the scope of an aggregate's arguments, if that differs.
	rows *scope
	// lambdas counts the enclosing lambdas.
	lambdas int
}

// in is the scope for a clause that works on one row at a time.
func (s *scope) in(clause string) *scope {
	return &scope{outer: s, clause: clause, lambdas: s.lambdas}
}

func (s *scope) visible() []column {
	return slices.DeleteFunc(slices.Clone(s.columns), func(c column) bool { return c.hidden })
}

// ofTable is the columns of a table, or nil if no table has that name.
func (s *scope) ofTable(name string) *scope {
	for ; s != nil; s = s.outer {
		var columns []column
		for _, c := range s.columns {
			if c.table != "" && strings.EqualFold(c.table, name) {
				columns = append(columns, c)
			}
		}
		if columns != nil {
			return &scope{columns: columns}
		}
		if s.clause != "" && slices.ContainsFunc(s.columns, func(c column) bool { return strings.EqualFold(c.name, name) }) {
			return nil // a lambda's variable hides the table
		}
	}
	return nil
}

// find looks a name up, or returns nil. An exact match beats one that differs
// in case, because families may differ in case alone.
func (a *analyzer) find(s *scope, name *ast.Ident) *Expr {
	for ; s != nil; s = s.outer {
		var best *Expr
		bestRank, ambiguous := 0, false
		for _, c := range s.columns {
			if !strings.EqualFold(c.name, name.Name) {
				continue
			}
			rank := 1
			if c.name == name.Name {
				rank++
			}
			if !c.weak {
				rank += 2
			}
			if rank > bestRank {
				best, bestRank, ambiguous = c.expr, rank, false
			} else if rank == bestRank && c.expr.id != best.id {
				ambiguous = true
			}
		}
		if ambiguous {
			a.failf(name, "Column name %s is ambiguous", name.Name)
		}
		if best != nil {
			found := *best
			if found.at = name; found.Op == Column {
				found.Name = name.Name
			}
			return &found
		}
	}
	return nil
}

// path resolves a name and any fields after it.
func (a *analyzer) path(s *scope, names []*ast.Ident) *Expr {
	first, fields := names[0], names[1:]
	var e *Expr
	var table *scope
	if len(fields) > 0 {
		if table = s.ofTable(first.Name); table != nil {
			if e = a.find(table, fields[0]); e != nil {
				fields = fields[1:]
			}
		}
	}
	if e == nil {
		e = a.find(s, first)
	}
	switch name := strings.ToUpper(first.Name); {
	case e != nil:
	case table != nil:
		a.failf(fields[0], "Name %s not found inside %s", fields[0].Name, first.Name)
	case name == "CURRENT_TIMESTAMP" || name == "CURRENT_DATE":
		e = a.clock(first, name, nil)
	case s.ofTable(first.Name) != nil:
		e = a.structOf(first, s.ofTable(first.Name).visible())
	default:
		a.failf(first, "Unrecognized name: %s", first.Name)
	}
	for _, field := range fields {
		a.enter(field)
		defer a.leave()
		e = a.field(e, field)
	}
	return e
}

func (a *analyzer) field(e *Expr, name *ast.Ident) *Expr {
	switch e.Type.Kind {
	case value.KindProto:
		if call := function.ProtoField(e.Type, name.Name); call != nil {
			return a.apply(e.at, call, e)
		}
		a.failf(name, "Protocol buffer %s does not have a field called %s", e.Type, name.Name)
	case value.KindStruct:
		named := func(f value.Field) bool { return strings.EqualFold(f.Name, name.Name) }
		i := slices.IndexFunc(e.Type.Fields, named)
		if i < 0 {
			a.failf(name, "Field name %s does not exist in %s", name.Name, e.Type)
		}
		if slices.ContainsFunc(e.Type.Fields[i+1:], named) {
			a.failf(name, "Struct field name %s is ambiguous", name.Name)
		}
		return a.apply(e.at, function.StructField(e.Type, i), e)
	}
	a.failf(name, "Cannot access field %s on a value with type %s", name.Name, e.Type)
	return nil
}

// fieldsOf is a column for each field of a struct or a message.
func (a *analyzer) fieldsOf(e *Expr) (columns []column) {
	for i, f := range e.Type.Fields {
		columns = append(columns, column{name: f.Name, expr: a.apply(e.at, function.StructField(e.Type, i), e)})
	}
	if e.Type.Kind == value.KindProto {
		for i := range e.Type.Message.Fields().Len() {
			name := string(e.Type.Message.Fields().Get(i).Name())
			columns = append(columns, column{name: name, expr: a.apply(e.at, function.ProtoField(e.Type, name), e)})
		}
	}
	return columns
}

// implicitName is the name that an expression gives its column, if any.
func implicitName(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.Path:
		return e.Idents[len(e.Idents)-1].Name
	case *ast.SelectorExpr:
		return e.Ident.Name
	case *ast.ParenExpr:
		return implicitName(e.Expr)
	}
	return ""
}
