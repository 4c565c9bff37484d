package exec

import (
	"cmp"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// compiledCall is a compiled AggregateCall.
type compiledCall struct {
	site      *function.Site
	modifiers function.Modifiers
	// args are evaluated into the slots from first on. A NULL among the first
	// strict of them makes an aggregate skip the row.
	args          []eval
	first, strict int
}

func (c *compiler) aggregateCall(call *plan.AggregateCall) compiledCall {
	args, constants := c.exprs(call.Args)
	compiled := compiledCall{
		site:      &function.Site{Call: call.Call, Constants: constants},
		modifiers: function.Modifiers{Distinct: call.Distinct, Descending: call.Descending},
		args:      args, first: c.scratch(len(args)),
	}
	if call.Limit != nil {
		compiled.modifiers.Limit = new(c.count(call.Limit, "LIMIT"))
	}
	if !call.Has(function.TakesNull) {
		compiled.strict = len(call.Params)
	} else if call.IgnoreNulls {
		compiled.strict = 1
	}
	return compiled
}

func (c *compiledCall) evaluate(f *frame) (values []Value, skip bool) {
	values = f.slots[c.first : c.first+len(c.args)]
	for i, arg := range c.args {
		values[i] = arg(f)
		skip = skip || i < c.strict && values[i].IsNull()
	}
	return values, skip
}

// aggregation is a compiled Aggregate.
type aggregation struct {
	*plan.Aggregate
	keys   []eval
	calls  []compiledCall
	starts []function.Start
}

func (c *compiler) aggregation(s *plan.Aggregate) *aggregation {
	a := &aggregation{Aggregate: s}
	for _, key := range s.Keys {
		a.keys = append(a.keys, c.expr(key.Expr).eval)
	}
	for _, call := range s.Calls {
		compiled := c.aggregateCall(call)
		a.calls, a.starts = append(a.calls, compiled), append(a.starts, compiled.site.Start(compiled.modifiers))
	}
	return a
}

func (a *aggregation) stage(p *pipeline, next push) push {
	g := a.newGroups(&p.account)
	drain := func() error { return g.drain(p, next) }
	if a.PerRow {
		p.afterRow = drain
	} else {
		p.finishers = append(p.finishers, drain)
	}
	return func() error { return g.add(p.frame) }
}

// groups is the state of an aggregation over some rows.
//
// A partial is one group in encoded form: its keys as one value, then the
// state of each call. Materialized views store partials.
type groups struct {
	*aggregation
	account *account
	// size is the part of the account's bytes that the groups hold.
	size    int
	index   map[string]int
	encoded []string // each group's keys
	// states has one accumulator for each call of each group.
	states []function.Accumulator
	key    []byte
}

func (a *aggregation) newGroups(account *account) *groups {
	return &groups{aggregation: a, account: account, index: map[string]int{}}
}

// statesOf finds the group with some encoded keys, or makes it.
func (g *groups) statesOf(key []byte) []function.Accumulator {
	i, found := 0, len(g.keys) == 0 && len(g.encoded) > 0
	if !found {
		i, found = g.index[string(key)]
	}
	if !found {
		const groupBytes, stateBytes = 96, 112
		i, g.encoded = len(g.encoded), append(g.encoded, string(key))
		g.index[g.encoded[i]] = i
		for _, start := range g.starts {
			g.states = append(g.states, start(&g.size))
		}
		g.size += groupBytes + len(key) + stateBytes*len(g.starts)
	}
	return g.statesAt(i)
}

func (g *groups) statesAt(i int) []function.Accumulator {
	return g.states[i*len(g.calls) : (i+1)*len(g.calls)]
}

// grown charges the account for what the groups have gained.
func (g *groups) grown(before int) error {
	g.account.bytes += g.size - before
	return g.account.settle()
}

func (g *groups) add(f *frame) error {
	before := g.size
	g.key = g.key[:0]
	for _, key := range g.keys {
		g.key = value.AppendKey(g.key, key(f))
	}
	for i, state := range g.statesOf(g.key) {
		if values, skip := g.calls[i].evaluate(f); !skip && f.err == nil {
			f.err = state.Add(values)
		}
	}
	if err := g.grown(before); err != nil {
		return err
	}
	return f.err
}

func (g *groups) appendPartial(b []byte, i int) []byte {
	b = value.Append(b, value.Text(g.encoded[i]))
	for _, state := range g.statesAt(i) {
		b = state.AppendState(b)
	}
	return b
}

// merge takes in partials, of rows that come after those it has.
func (g *groups) merge(partials []byte) error {
	r := value.NewReader(partials)
	for r.More() {
		before := g.size
		var err error
		for _, state := range g.statesOf(r.Next().Bytes()) {
			err = cmp.Or(err, state.Merge(r))
		}
		if err = cmp.Or(err, g.grown(before)); err != nil {
			return err
		}
	}
	return r.Err()
}

func (g *groups) reset() {
	g.account.bytes -= g.size
	clear(g.index)
	clear(g.states)
	g.size, g.encoded, g.states = 0, g.encoded[:0], g.states[:0]
}

// loadKeys puts encoded keys into their slots.
func (a *aggregation) loadKeys(f *frame, encoded Value) {
	r := value.NewReader(encoded.Bytes())
	for _, key := range a.Keys {
		f.slots[key.Slot] = r.Next()
	}
}

// drain pushes on a row for each group, and forgets them.
func (g *groups) drain(p *pipeline, next push) error {
	defer g.reset()
	if len(g.keys) == 0 {
		g.statesOf(nil) // a total has a row even if nothing went into it
	}
	return p.replay(len(g.encoded), func(i int) (err error) {
		g.loadKeys(p.frame, value.Text(g.encoded[i]))
		for call, state := range g.statesAt(i) {
			if p.slots[g.Calls[call].Slot], err = state.Result(); err != nil {
				break
			}
		}
		return err
	}, next)
}
