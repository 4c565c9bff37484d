package plan

import (
	"github.com/cloudspannerecosystem/memefish/ast"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/tepuidb/tepui/dataapi/sql/syntax"
)

// analyzer builds one Query. It fails by panicking with a failure, which
// Analyze recovers, so that the rules of the language read without error checks.
type analyzer struct {
	*Query
	catalog Catalog
	// statement is the text being analysed, within views, outermost first.
	statement *syntax.Statement
	views     []string

	ids     map[string]int
	scratch []byte
	depth   int
	// lambdaSlots are by depth of nesting, so that lambdas written alike are equal.
	lambdaSlots []Slot
	bundles     map[string]*protoregistry.Files
	facts       facts
}

// facts are what the rules for views ask about a query.
type facts struct {
	// star is a * that reaches the result, and unaliased a computed column
	// of the result that has no name.
	star, unaliased    ast.Node
	viewParameters     bool
	groupBys, orderBys int
	distinct           bool
	// mutable is a function whose result can change while its input does not.
	mutable string
}

type failure struct{ err error }

func (a *analyzer) fail(err error) { panic(failure{err}) }

func (a *analyzer) failf(at ast.Node, format string, args ...any) {
	a.fail(a.statement.Errorf(at, codes.InvalidArgument, format, args...))
}

func (a *analyzer) unimplemented(at ast.Node, feature string) {
	a.fail(a.statement.Errorf(at, codes.Unimplemented, "%s is not implemented", feature))
}

// Analyze plans a query. What it finds wrong with one is a gRPC status.
func Analyze(request Request, catalog Catalog) (q *Query, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			q, err = nil, r.err
		default:
			panic(r)
		}
	}()
	a := &analyzer{catalog: catalog, ids: map[string]int{}, bundles: map[string]*protoregistry.Files{}}
	a.Query = &Query{Recipe: Recipe{request, Schema{map[string]*Relation{}, map[string][]byte{}}}}
	for i, c := range a.text(request.Text).visible() {
		a.Outputs = append(a.Outputs, Output{c.outputName(i), c.expr.Type, a.slotOf(c.expr)})
		if c.star != nil {
			a.facts.star = c.star
		}
		if c.name == "" {
			a.facts.unaliased = c.expr.at
		}
	}
	if len(a.Outputs) == 0 {
		a.failf(a.statement.Query, "The query has no columns")
	}
	switch request.Use {
	case LogicalView:
		a.checkViewColumns()
	case MaterializedView:
		a.layOut()
	}
	a.optimize()
	return a.Query, nil
}

// text analyses a statement or the query of a logical view.
func (a *analyzer) text(text string) *scope {
	statement, err := syntax.Parse(text)
	if err != nil {
		a.fail(err)
	}
	a.statement = statement
	s := a.query(statement.Query.Query)
	a.hint(statement.Query.Hint)
	return s
}

// maxDepth bounds recursion, which a long chain of operators also drives.
const maxDepth = 1000

func (a *analyzer) enter(at ast.Node) {
	if a.depth++; a.depth > maxDepth {
		a.failf(at, "The query nests more than %d levels deep", maxDepth)
	}
}

func (a *analyzer) leave() { a.depth-- }

// newSlots reserves n consecutive slots.
func (a *analyzer) newSlots(n int) Slot {
	a.Slots += n
	return Slot(a.Slots - n)
}

func (a *analyzer) add(s Step) { a.Steps = append(a.Steps, s) }

// slotOf is where an expression's value can be found from here on.
func (a *analyzer) slotOf(e *Expr) Slot {
	if e.Op == Column {
		return e.Slot
	}
	slot := a.newSlots(1)
	a.add(&Compute{Slot: slot, Expr: e})
	return slot
}

// stored is slotOf as an expression.
func (a *analyzer) stored(e *Expr) *Expr { return a.columnAt(e.at, a.slotOf(e), e.Type) }
