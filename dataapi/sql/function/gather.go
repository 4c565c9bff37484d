package function

import (
	"slices"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// Modifiers are the clauses within an aggregate's parentheses.
type Modifiers struct {
	Distinct bool
	// Descending has an element for each ORDER BY key. The keys' values follow
	// the arguments in each call to Add.
	Descending []bool
	// Limit, if set, keeps only the first so many rows.
	Limit *int64
}

// CompareRows orders two lists of sort keys.
func CompareRows(a, b []Value, descending []bool) int {
	for i, reversed := range descending {
		if sign := value.Compare(a[i], b[i]); sign != 0 {
			if reversed {
				return -sign
			}
			return sign
		}
	}
	return 0
}

// Start returns the maker of an aggregate's accumulators.
func (s *Site) Start(m Modifiers) Start {
	start, args := s.accumulate(s), len(s.Params)
	if !m.Distinct && m.Descending == nil && m.Limit == nil {
		return start
	}
	return gathering(args+len(m.Descending), m.Distinct, func(rows [][]Value) (Value, error) {
		if m.Descending != nil {
			slices.SortStableFunc(rows, func(a, b []Value) int { return CompareRows(a[args:], b[args:], m.Descending) })
		}
		if m.Limit != nil {
			rows = rows[:min(*m.Limit, int64(len(rows)))]
		}
		inner := start(new(int))
		for _, row := range rows {
			if err := inner.Add(row[:args]); err != nil {
				return value.Null(), err
			}
		}
		return inner.Result()
	})
}

// gatherer keeps all its rows, encoded, for an aggregate that needs them at once.
type gatherer struct {
	width  int
	rows   []byte
	seen   map[string]struct{} // nil unless repeats are dropped
	bytes  *int
	finish func(rows [][]Value) (Value, error)
}

func gathering(width int, distinct bool, finish func(rows [][]Value) (Value, error)) Start {
	return func(bytes *int) Accumulator {
		g := &gatherer{width: width, bytes: bytes, finish: finish}
		if distinct {
			g.seen = map[string]struct{}{}
		}
		return g
	}
}

func (g *gatherer) Add(args []Value) error {
	before := len(g.rows)
	if g.seen != nil {
		key := value.AppendKey(g.rows, args[0])[before:]
		if _, repeated := g.seen[string(key)]; repeated {
			return nil
		}
		g.seen[string(key)] = struct{}{}
		*g.bytes += len(key) + 2*value.Overhead
	}
	g.rows = value.AppendAll(g.rows, args...)
	// Count too what Result will need to decode the row.
	*g.bytes += len(g.rows) - before + (g.width+1)*value.Overhead
	return nil
}

func (g *gatherer) AppendState(b []byte) []byte { return value.Append(b, value.Bytes(g.rows)) }

func (g *gatherer) decode(encoded []byte) ([][]Value, error) {
	var values []Value
	r := value.NewReader(encoded)
	for r.More() {
		for range g.width {
			values = append(values, r.Next())
		}
	}
	return slices.Collect(slices.Chunk(values, g.width)), r.Err()
}

func (g *gatherer) Merge(state *value.Reader) error {
	rows, err := g.decode(state.Next().Bytes())
	for _, row := range rows {
		_ = g.Add(row) // never fails
	}
	return err
}

func (g *gatherer) Result() (Value, error) {
	rows, err := g.decode(g.rows)
	if err != nil {
		return value.Null(), err
	}
	return g.finish(rows)
}

// gatherer adds an aggregate of all its rows, which is NULL over none. finish
// also gets their first arguments as one list.
func (l library) gatherer(name, signatures string, finish func(s *Site, firsts []Value, rows [][]Value) (Value, error)) *definition {
	return l.add(name, signatures, &definition{Class: Aggregate, accumulate: func(s *Site) Start {
		return gathering(len(s.Params), false, func(rows [][]Value) (Value, error) {
			if len(rows) == 0 {
				return okNull()
			}
			firsts := make([]Value, len(rows))
			for i, row := range rows {
				firsts[i] = row[0]
			}
			return finish(s, firsts, rows)
		})
	}})
}

func addGatherers(l library) {
	l.gatherer("ARRAY_AGG", "T -> [T]", func(_ *Site, values []Value, _ [][]Value) (Value, error) {
		return okList(values)
	}).Traits = Ordered | TakesNull
	l.gatherer("ARRAY_CONCAT_AGG", "[T] -> [T]", func(_ *Site, arrays []Value, _ [][]Value) (Value, error) {
		return concatArrays(arrays)
	}).Traits = Ordered
	d := l.gatherer("STRING_AGG", "S, S? -> S", func(_ *Site, pieces []Value, rows [][]Value) (Value, error) {
		return joinText("STRING_AGG", pieces, optional(rows[0], 1, value.Text(",")).Text())
	})
	d.Traits, d.constantFrom = Ordered, 1
	l.gatherer("APPROX_QUANTILES", "O, int -> [O]", quantiles).constantFrom = 1
	d = l.gatherer("APPROX_TOP_COUNT", "E, int -> [counted]", top)
	d.Traits, d.constantFrom = TakesNull, 1
	d = l.gatherer("APPROX_TOP_SUM", "E, int, int -> [int_sum]; E, float, int -> [float_sum]", top)
	d.Traits, d.constantFrom = TakesNull, 2
}

const maxApproximateResults = 100_000

func resultCount(s *Site, row []Value) (Value, error) {
	if n := row[len(row)-1]; n.Int() >= 1 && n.Int() <= maxApproximateResults {
		return n, nil
	}
	return fail("The last argument of %s must be from 1 to %d", s.Name, maxApproximateResults)
}

func quantiles(s *Site, values []Value, rows [][]Value) (Value, error) {
	n, err := resultCount(s, rows[0])
	if err != nil {
		return n, err
	}
	slices.SortFunc(values, value.Compare)
	list := make([]Value, n.Int()+1)
	for i := range list {
		rank := (int64(i)*int64(len(values)) + n.Int() - 1) / n.Int()
		list[i] = values[max(rank, 1)-1]
	}
	return okList(list)
}

// top ranks values by how often they occur or, given weights, by their sum.
func top(s *Site, _ []Value, rows [][]Value) (Value, error) {
	n, err := resultCount(s, rows[0])
	if err != nil {
		return n, err
	}
	weighted := len(s.Params) == 3
	slices.SortStableFunc(rows, func(a, b []Value) int { return value.Compare(a[0], b[0]) })
	var ranked []Value
	for len(rows) > 0 {
		var sum Accumulator = new(intSum)
		zero, item := value.Int(0), rows[0][0]
		if weighted && s.Params[1].Kind == value.KindFloat64 {
			sum, zero = new(floatSum), value.Float(0)
		}
		for ; len(rows) > 0 && value.Compare(rows[0][0], item) == 0; rows = rows[1:] {
			weight := value.Int(1)
			if weighted {
				weight = rows[0][1]
			}
			if weight.IsNull() {
				continue
			}
			if lesser(zero, weight) {
				return fail("APPROX_TOP_SUM does not support negative or NaN weights")
			}
			_ = sum.Add([]Value{weight}) // a sum fails only in Result
		}
		total, err := sum.Result()
		if err != nil {
			return total, err
		}
		ranked = append(ranked, value.List([]Value{item, total}))
	}
	slices.SortStableFunc(ranked, func(a, b Value) int { return value.Compare(b.List()[1], a.List()[1]) })
	return okList(ranked[:min(n.Int(), int64(len(ranked)))])
}
