package exec

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// push takes the row in its pipeline's frame.
type push func() error

// errDone stops the rows coming, because a LIMIT has all that it needs.
var errDone = errors.New("the query needs no more rows")

// compiledStep makes the stage that does one step within a pipeline.
type compiledStep struct {
	stage func(p *pipeline, next push) push
	// aggregation is set for an Aggregate, and rows for a Limit: how many it takes in.
	aggregation *aggregation
	rows        int64
}

// pipeline is a chain of stages, used by one goroutine.
type pipeline struct {
	*frame
	account account
	push    push
	// afterRow runs, if set, after each row of the scan has been pushed.
	afterRow push
	// finishers, last stage first, send on what the stages have held back.
	finishers []push
	// counts has the rows seen so far by each Limit.
	counts []int64
}

// chain puts steps in front of last.
func (p *pipeline) chain(steps []compiledStep, last push) {
	p.push = last
	for _, step := range slices.Backward(steps) {
		p.push = step.stage(p, p.push)
	}
}

func (p *pipeline) finish() error {
	for _, finish := range slices.Backward(p.finishers) {
		if err := finish(); err != nil && !errors.Is(err, errDone) {
			return err
		}
	}
	return nil
}

// replay pushes on n rows that a stage has held, loading each one first.
func (p *pipeline) replay(n int, load func(i int) error, next push) error {
	for i := range n {
		p.startRow(0)
		err := load(i)
		if err == nil && i%1024 == 0 {
			err = p.ctx.Err()
		}
		if err == nil {
			err = next()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *compiler) step(i int) compiledStep {
	switch s := c.Steps[i].(type) {
	case *plan.Compute:
		return compiledStep{stage: compute(s.Slot, c.expr(s.Expr).eval)}
	case *plan.Filter:
		return compiledStep{stage: where(c.expr(s.Expr).eval)}
	case *plan.Unnest:
		return compiledStep{stage: unnest(s, c.expr(s.Array).eval)}
	case *plan.Unpack:
		return compiledStep{stage: unpack(s)}
	case *plan.Aggregate:
		a := c.aggregation(s)
		return compiledStep{stage: a.stage, aggregation: a}
	case *plan.Window:
		return compiledStep{stage: c.window(s).stage}
	case *plan.Sort:
		return compiledStep{stage: func(p *pipeline, next push) push { return sortStage(p, s, c.rowsWanted(i+1), next) }}
	}
	return c.limit(c.Steps[i].(*plan.Limit))
}

// rowsWanted is the most rows that the steps from i on will take.
func (x *Execution) rowsWanted(i int) int64 {
	for ; i < len(x.Steps); i++ {
		switch x.Steps[i].(type) {
		case *plan.Compute:
		case *plan.Limit:
			return x.steps[i].rows
		default:
			return keepAll
		}
	}
	return keepAll
}

func compute(slot plan.Slot, run eval) func(*pipeline, push) push {
	return func(p *pipeline, next push) push {
		f := p.frame
		return func() error {
			if f.slots[slot] = run(f); f.err != nil {
				return f.err
			}
			return next()
		}
	}
}

func where(run eval) func(*pipeline, push) push {
	return func(p *pipeline, next push) push {
		f := p.frame
		return func() error {
			if !run(f).True() || f.err != nil {
				return f.err
			}
			return next()
		}
	}
}

func (c *compiler) limit(s *plan.Limit) compiledStep {
	var offset int64
	if s.Offset != nil {
		offset = c.count(s.Offset, "OFFSET")
	}
	end := offset + min(c.count(s.Count, "LIMIT"), math.MaxInt64-max(offset, 0))
	return compiledStep{rows: end, stage: func(p *pipeline, next push) push {
		i := len(p.counts)
		p.counts = append(p.counts, 0)
		return func() (err error) {
			if p.counts[i] >= offset && p.counts[i] < end {
				err = next()
			}
			if p.counts[i]++; err == nil && p.counts[i] >= end {
				return errDone
			}
			return err
		}
	}}
}

// repeat pushes on one of the rows that a row turns into.
func (p *pipeline) repeat(next push) error {
	if p.spend(value.Overhead); p.err != nil {
		return p.err
	}
	return next()
}

func unnest(s *plan.Unnest, array eval) func(*pipeline, push) push {
	return func(p *pipeline, next push) push {
		return func() error {
			for i, element := range array(p.frame).List() {
				p.slots[s.Element], p.slots[s.Offset] = element, value.Int(int64(i))
				if err := p.repeat(next); err != nil {
					return err
				}
			}
			return p.err
		}
	}
}

// version is one entry of one of an Unpack's histories.
type version struct {
	timestamp int64
	history   int
	key, elem Value
}

// appendVersions lists the entries of a history, or of a map of them.
func appendVersions(versions []version, i int, history Value, isMap bool) []version {
	add := func(key, entries Value) {
		for _, entry := range entries.List() {
			if fields := entry.List(); !entry.IsNull() && !fields[0].IsNull() {
				versions = append(versions, version{fields[0].Int(), i, key, fields[1]})
			}
		}
	}
	if !isMap {
		add(value.Null(), history)
		return versions
	}
	for key, entries := range history.Entries() {
		add(key, entries)
	}
	return versions
}

func unpack(s *plan.Unpack) func(*pipeline, push) push {
	return func(p *pipeline, next push) push {
		if len(s.Histories) == 0 {
			return next // the timestamp's slot stays NULL
		}
		var versions []version
		var members []Value
		return func() error {
			versions = versions[:0]
			for i, h := range s.Histories {
				versions = appendVersions(versions, i, p.slots[h.From], h.Map)
			}
			// Stability keeps the histories, and each one's keys, in order.
			slices.SortStableFunc(versions, func(a, b version) int { return cmp.Compare(b.timestamp, a.timestamp) })
			for rest := versions; len(rest) > 0; {
				timestamp := rest[0].timestamp
				p.slots[s.Timestamp], members = value.Int(timestamp), members[:0]
				for i, h := range s.Histories {
					first := len(members)
					for ; len(rest) > 0 && rest[0].timestamp == timestamp && rest[0].history == i; rest = rest[1:] {
						members = append(members, rest[0].key, rest[0].elem)
					}
					switch own := members[first:]; {
					case h.Map:
						p.slots[h.To] = value.Pairs(own)
					case len(own) > 0:
						p.slots[h.To] = own[1]
					default:
						p.slots[h.To] = value.Null()
					}
				}
				if err := p.repeat(next); err != nil {
					return err
				}
			}
			return nil
		}
	}
}
