package exec

import (
	"cmp"
	"context"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

const secret = "secret"

// fuse panics at the given step of some work, and so can fail each in turn.
type fuse string

func (f fuse) pass(step fuse) {
	if step == f {
		panic(secret)
	}
}

// fusedState is an accumulator whose methods are steps of a fuse.
type fusedState struct {
	function.Accumulator
	fuse
	merged bool
}

func (s *fusedState) Add(args []Value) error { s.pass("add"); return s.Accumulator.Add(args) }
func (s *fusedState) Result() (Value, error) { s.pass("result"); return s.Accumulator.Result() }

func (s *fusedState) Merge(state *value.Reader) error {
	s.pass("merge")
	s.merged = true
	return s.Accumulator.Merge(state)
}

func (s *fusedState) AppendState(b []byte) []byte {
	if s.pass("encode"); s.merged {
		s.pass("encode merged")
	}
	return s.Accumulator.AppendState(b)
}

func prepare(t *testing.T, query string, use plan.Use) *Prepared {
	t.Helper()
	table := &plan.Relation{Name: "t", Families: []plan.Family{{Name: "p", ID: cell.FirstFamily}}}
	q, err := plan.Analyze(plan.Request{Text: query, Use: use}, &plan.Schema{Relations: map[string]*plan.Relation{"t": table}})
	if err != nil {
		t.Fatal(err)
	}
	return Prepare(q)
}

// bind puts the fuse into each aggregate, and before the query's last step.
func (f fuse) bind(t *testing.T, p *Prepared) *Execution {
	t.Helper()
	x, err := p.Bind(t.Context(), Arguments{})
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range x.steps {
		if a := step.aggregation; a != nil {
			start := a.starts[0]
			a.starts[0] = func(bytes *int) function.Accumulator { return &fusedState{Accumulator: start(bytes), fuse: f} }
		}
	}
	last := &x.steps[len(x.steps)-1]
	stage := last.stage
	last.stage = func(p *pipeline, next push) push {
		return where(func(*frame) Value { f.pass("last"); return value.Bool(true) })(p, stage(p, next))
	}
	return x
}

func rowAt(key []byte) *cell.Row {
	return &cell.Row{Key: key, Cells: []cell.Cell{{Family: cell.FirstFamily, Qualifier: []byte("q"), Value: []byte(secret)}}}
}

// twoTablets has one row in each.
type twoTablets struct {
	api.Data
	fuse
}

func (twoTablets) Tablets(context.Context, api.Table) ([]api.TabletStats, error) {
	return []api.TabletStats{{Range: cell.Range{End: []byte("m")}}, {Range: cell.Range{Start: []byte("m")}}}, nil
}

func (d twoTablets) Read(_ context.Context, req *api.ReadRequest, sink api.RowSink) (stats api.ReadStats, err error) {
	d.pass("read")
	row, runner := rowAt(cell.Successor(req.Ranges[0].Start)), req.Program.Start()
	err = runner.Run(row)
	if summarizer, ok := runner.(api.Summarizer); ok && err == nil {
		*row, err = summarizer.Summary()
	}
	if err == nil {
		err = sink.Row(row)
	}
	return stats, err
}

// Row and Flush make a fuse a Sink that is always full.
func (f fuse) Row([]Value) (bool, error) { f.pass("row"); return true, nil }
func (f fuse) Flush(*Position) error     { f.pass("flush"); return nil }

func (f fuse) run(t *testing.T, p *Prepared) error {
	budget := &Budget{Limit: 1 << 20}
	err := f.bind(t, p).Run(t.Context(), Source{Data: twoTablets{fuse: f}, Budget: budget}, nil, f)
	if used := budget.used.Load(); used != 0 {
		t.Errorf("the query still holds %d bytes of the budget", used)
	}
	return err
}

func wantBug(t *testing.T, what string, err error) {
	t.Helper()
	s := api.Status(err)
	if s.Code() != codes.Internal || !strings.Contains(s.Message(), "bug in Tepui") || strings.Contains(s.Message(), secret) {
		t.Errorf("%s: got %v", what, err)
	}
}

func TestAPanicFailsOnlyItsQuery(t *testing.T) {
	for query, steps := range map[string][]string{
		"SELECT 1":                                    {"last", "row"},
		"SELECT p['q'] FROM t":                        {"last", "row"},
		"SELECT _key FROM t WHERE p['q'] != ''":       {"last", "row"},
		"SELECT _key FROM t ORDER BY p['q']":          {"last", "row"},
		"SELECT RANK() OVER (ORDER BY _key) FROM t":   {"last", "row"},
		"SELECT COUNT(*) FROM t":                      {"add", "encode", "merge", "encode merged", "result", "row"},
		"SELECT COUNT(*) FROM t WHERE _key = NULL":    {"result"},
		"SELECT IFERROR(SUM(LENGTH(_key)), 0) FROM t": {"add", "last"},
	} {
		p := prepare(t, query, plan.Statement)
		for _, step := range steps {
			wantBug(t, query+" at "+step, fuse(step).run(t, p))
		}
		if err := fuse("").run(t, p); err != nil {
			t.Errorf("%s, with the same plan: %v", query, err)
		}
	}
}

func TestAPanicInFoldingFailsTheBinding(t *testing.T) {
	p := prepare(t, "SELECT LENGTH('a')", plan.Statement)
	p.Steps[0].(*plan.Compute).Expr.Args = nil
	_, err := p.Bind(t.Context(), Arguments{})
	wantBug(t, "LENGTH of nothing", err)
}

func TestAPanicFailsAViewsUpkeep(t *testing.T) {
	p := prepare(t, "SELECT p['q'] AS q, COUNT(*) AS n FROM t GROUP BY q", plan.MaterializedView)
	for _, step := range []string{"add", "encode", "merge", "encode merged", "result"} {
		inc := fuse(step).bind(t, p).Incremental(t.Context())
		var partial []byte
		err := inc.Map(rowAt([]byte("a")), func(_ []Value, made []byte) error { partial = made; return nil })
		if err == nil {
			partial, err = inc.Combine([][]byte{partial, partial})
		}
		wantBug(t, step, cmp.Or(err, inc.Finish(partial, func([]Value) error { return nil })))
	}
}

func TestAPanicInAReadOrASendIsNotContained(t *testing.T) {
	p := prepare(t, "SELECT _key FROM t ORDER BY p['q']", plan.Statement)
	for _, step := range []string{"read", "flush"} {
		func() {
			defer func() {
				if cause := recover(); cause != secret {
					t.Errorf("the panic at %s came out as %v", step, cause)
				}
			}()
			t.Errorf("the panic at %s gave %v", step, fuse(step).run(t, p))
		}()
	}
}
