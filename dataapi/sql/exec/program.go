package exec

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/maypok86/otter/v2"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// ProgramKind is the Kind of the row programs that queries make.
const ProgramKind = "sql"

// program runs an execution's pushed steps next to the data.
type program struct {
	*Execution
	ctx context.Context
	// trims drops the cells that the query does not use. That is worth its
	// cost for rows that are to cross the network.
	trims bool
}

func (p *program) Kind() string              { return ProgramKind }
func (p *program) Selection() *api.Selection { return &p.scan.selection }

// Under implements api.Cancellable.
func (p *program) Under(ctx context.Context) api.Program { return &program{p.Execution, ctx, p.trims} }

// AppendBinary writes the plan's recipe and its arguments, as values.
func (p *program) AppendBinary(b []byte) ([]byte, error) {
	recipe, err := p.recipe()
	b = value.AppendAll(b, value.Bytes(recipe), value.Int(p.args.Now))
	for _, named := range []map[string]Value{p.args.Params, p.args.ViewParams} {
		var members []Value
		for name, v := range named {
			members = append(members, value.Text(name), v)
		}
		b = value.Append(b, value.List(members))
	}
	return b, err
}

// decodedPlans holds plans by their recipes.
var decodedPlans = sync.OnceValue(NewPlanCache[*Prepared])

// NewPlanCache makes a cache, of bounded size, whose keys hold a query's text.
func NewPlanCache[V any]() *otter.Cache[string, V] {
	const maxBytes, planBytes, bytesPerTextByte = 16 << 20, 4 << 10, 16
	return otter.Must(&otter.Options[string, V]{
		MaximumWeight: maxBytes,
		Weigher:       func(key string, _ V) uint32 { return uint32(min(planBytes+bytesPerTextByte*len(key), maxBytes/2)) },
	})
}

// DecodeProgram is the api.ProgramDecoder of ProgramKind.
func DecodeProgram(encoded []byte) (api.Program, error) {
	r := value.NewReader(encoded)
	named := func() map[string]Value {
		byName := map[string]Value{}
		for members := r.Next().List(); len(members) > 1; members = members[2:] {
			byName[members[0].Text()] = members[1]
		}
		return byName
	}
	recipe := r.Next()
	args := Arguments{Now: r.Next().Int(), Params: named(), ViewParams: named()}
	prepared, err := replan(recipe)
	if err = cmp.Or(r.Err(), err); err != nil {
		return nil, api.Errorf(api.Invalid, "decode a SQL program: %v", err)
	}
	x, err := prepared.Bind(context.Background(), args)
	return &program{x, context.Background(), true}, err
}

func replan(encoded Value) (*Prepared, error) {
	if prepared, ok := decodedPlans().GetIfPresent(encoded.Text()); ok {
		return prepared, nil
	}
	var recipe plan.Recipe
	if err := json.Unmarshal(encoded.Bytes(), &recipe); err != nil {
		return nil, err
	}
	q, err := recipe.Plan()
	if err != nil {
		return nil, err
	}
	if q.Scan == nil {
		return nil, fmt.Errorf("query %q reads no table", q.Text)
	}
	prepared := Prepare(q)
	decodedPlans().Set(encoded.Clone().Text(), prepared)
	return prepared, nil
}

// summarized is the aggregation among the pushed steps, or nil.
func (x *Execution) summarized() *aggregation {
	if x.Scan == nil || x.Scan.Pushed == 0 {
		return nil
	}
	return x.steps[x.Scan.Pushed-1].aggregation
}

func (p *program) Start() api.Runner {
	pushed := p.steps[:p.Scan.Pushed]
	if a := p.summarized(); a != nil {
		s := &summarizer{scan: p.scan, pipeline: pipeline{frame: p.newFrame(p.ctx)}}
		s.groups = a.newGroups(&s.account)
		s.chain(pushed[:len(pushed)-1], func() error { return s.groups.add(s.frame) })
		return s
	}
	r := &sieve{program: p}
	if len(pushed) > 0 {
		r.pipeline.frame = p.newFrame(p.ctx)
		r.pipeline.chain(pushed, func() error { r.passed = true; return nil })
	}
	return r
}

// sieve drops the rows that fail the pushed filters.
type sieve struct {
	*program
	pipeline pipeline
	passed   bool
}

func (s *sieve) Run(row *cell.Row) (err error) {
	defer function.Contain(&err)
	if s.scan.applyTemporal(row); len(row.Cells) == 0 {
		return nil
	}
	if s.pipeline.push != nil {
		s.passed = false
		if err := s.scan.load(s.pipeline.frame, row); err != nil {
			return err
		}
		if err := s.pipeline.push(); err != nil || !s.passed {
			row.Cells = row.Cells[:0]
			return err
		}
	}
	if s.trims {
		s.scan.trim(row)
	}
	return nil
}

// summarizer aggregates rows, and passes on cells that hold partials.
type summarizer struct {
	pipeline
	scan    *scanner
	groups  *groups
	lastKey []byte
}

func (s *summarizer) Run(row *cell.Row) (err error) {
	defer function.Contain(&err)
	if s.scan.applyTemporal(row); len(row.Cells) == 0 {
		return nil
	}
	err = s.scan.load(s.frame, row)
	if err == nil {
		err = s.push()
	}
	s.lastKey, row.Cells = append(s.lastKey[:0], row.Key...), row.Cells[:0]
	// Passing big states on at once leaves them to the front end's budget.
	const maxBytes = 1 << 20
	if s.groups.size > maxBytes {
		row.Cells = s.partials()
	}
	return err
}

func (s *summarizer) partials() []cell.Cell {
	var partials []byte
	for i := range s.groups.encoded {
		partials = s.groups.appendPartial(partials, i)
	}
	if s.groups.reset(); partials == nil {
		return nil
	}
	return []cell.Cell{{Family: cell.FirstFamily, Value: partials}}
}

func (s *summarizer) Summary() (_ cell.Row, err error) {
	defer function.Contain(&err)
	return cell.Row{Key: s.lastKey, Cells: s.partials()}, nil
}
