package function

import (
	"math"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// Accumulator is the state of one aggregate over some rows. It copies what it
// keeps. Materialized views store states, so their encoding must not change.
type Accumulator interface {
	Add(args []Value) error
	// AppendState encodes the state as a series of values.
	AppendState(b []byte) []byte
	// Merge takes in the encoded state of rows that come after its own.
	Merge(state *value.Reader) error
	// Result may be called at any time, and borrows from the accumulator.
	Result() (Value, error)
}

// Start makes an empty accumulator, which adds to *bytes what it grows by.
type Start func(bytes *int) Accumulator

func (l library) aggregate(names, signatures string, start Start) *definition {
	return l.add(names, signatures, &definition{Class: Aggregate, accumulate: func(*Site) Start { return start }})
}

func addAggregates(l library) {
	l.aggregate("COUNT", "any? -> int", func(*int) Accumulator { return new(counter) }).Traits = Incremental
	l.aggregate("COUNTIF", "bool -> int", func(*int) Accumulator { return new(truthCounter) })
	l.aggregate("SUM", "int -> int", func(*int) Accumulator { return new(intSum) }).Traits = Incremental
	l.aggregate("AVG", "int -> float", func(*int) Accumulator { return &intSum{mean: true} }).Traits = Incremental
	l.aggregate("SUM", "float -> float", func(*int) Accumulator { return new(floatSum) }).Traits = Incremental
	l.aggregate("AVG", "float -> float", func(*int) Accumulator { return &floatSum{mean: true} }).Traits = Incremental
	l.aggregate("MIN", "O -> O", choosing(lesser)).Traits = Incremental
	l.aggregate("MAX", "O -> O", choosing(greater)).Traits = Incremental
	l.aggregate("LOGICAL_AND", "bool -> bool", choosing(lesser))
	l.aggregate("LOGICAL_OR", "bool -> bool", choosing(greater))
	l.aggregate("ANY_VALUE", "T -> T", choosing(func(_, _ Value) bool { return false }))
	for name, operator := range map[string]string{"BIT_AND": "&", "BIT_OR": "|", "BIT_XOR": "^"} {
		op := bitwise[operator]
		l.aggregate(name, "int -> int", func(*int) Accumulator { return &bitFold{op: op} }).Traits = Incremental
	}
	for names, statistic := range map[string]func(*moments) float64{
		"VAR_POP":             func(m *moments) float64 { return m.xx / m.n },
		"VAR_SAMP, VARIANCE":  func(m *moments) float64 { return m.xx / (m.n - 1) },
		"STDDEV_POP":          func(m *moments) float64 { return math.Sqrt(m.xx / m.n) },
		"STDDEV_SAMP, STDDEV": func(m *moments) float64 { return math.Sqrt(m.xx / (m.n - 1)) },
		"COVAR_POP":           func(m *moments) float64 { return m.xy / m.n },
		"COVAR_SAMP":          func(m *moments) float64 { return m.xy / (m.n - 1) },
		"CORR":                func(m *moments) float64 { return m.xy / math.Sqrt(m.xx*m.yy) },
	} {
		signature, fewest := "float -> float", 2.0
		if names[:2] == "CO" {
			signature = "float, float -> float"
		}
		if names[len(names)-3:] == "POP" {
			fewest = 1
		}
		l.aggregate(names, signature, func(*int) Accumulator { return &moments{statistic: statistic, fewest: fewest} })
	}
}

type counter struct{ n int64 }

func (c *counter) Add([]Value) error               { c.n++; return nil }
func (c *counter) AppendState(b []byte) []byte     { return value.Append(b, value.Int(c.n)) }
func (c *counter) Merge(state *value.Reader) error { c.n += state.Next().Int(); return nil }
func (c *counter) Result() (Value, error)          { return okInt(c.n) }

type truthCounter struct{ counter }

func (c *truthCounter) Add(args []Value) error { c.n += args[0].Int(); return nil }

// intSum fails if its running total ever overflows, as the service does. It
// tracks the total's extremes so that this holds however the rows are split.
type intSum struct {
	mean                   bool
	n                      int64
	total, lowest, highest wide
}

func (s *intSum) reach(total wide) {
	if total.less(s.lowest) {
		s.lowest = total
	} else if s.highest.less(total) {
		s.highest = total
	}
}

func (s *intSum) Add(args []Value) error {
	s.n++
	s.total = s.total.add(wideOf(args[0].Int()))
	s.reach(s.total)
	return nil
}

func (s *intSum) AppendState(b []byte) []byte {
	return s.total.append(s.highest.append(s.lowest.append(value.Append(b, value.Int(s.n)))))
}

func (s *intSum) Merge(state *value.Reader) error {
	s.n += state.Next().Int()
	s.reach(s.total.add(readWide(state)))
	s.reach(s.total.add(readWide(state)))
	s.total = s.total.add(readWide(state))
	return nil
}

func (s *intSum) Result() (Value, error) {
	switch {
	case s.n == 0:
		return okNull()
	case s.mean:
		return okFloat(s.total.float() / float64(s.n))
	case !s.lowest.fits() || !s.highest.fits():
		return fail("SUM() aggregation overflow")
	}
	return okInt(int64(s.total.low))
}

// floatSum carries its rounding error along, so that how the rows are split
// all but never shows in the result.
type floatSum struct {
	mean        bool
	n           int64
	total, lost float64
	// special sums the infinities and NaNs, which would poison lost.
	special float64
}

func (s *floatSum) add(x float64) {
	total := s.total + x
	taken := total - s.total
	s.total, s.lost = total, s.lost+(s.total-(total-taken)+(x-taken))
}

func (s *floatSum) Add(args []Value) error {
	if s.n++; finite(args[0].Float()) {
		s.add(args[0].Float())
	} else {
		s.special += args[0].Float()
	}
	return nil
}

func (s *floatSum) AppendState(b []byte) []byte {
	return value.AppendAll(b, value.Int(s.n), value.Float(s.total), value.Float(s.lost), value.Float(s.special))
}

func (s *floatSum) Merge(state *value.Reader) error {
	s.n += state.Next().Int()
	s.add(state.Next().Float())
	s.lost += state.Next().Float()
	s.special += state.Next().Float()
	return nil
}

func (s *floatSum) Result() (Value, error) {
	switch total := s.total + s.lost; {
	case s.n == 0:
		return okNull()
	case s.special != 0:
		return okFloat(s.special)
	case !finite(total):
		return fail("SUM() aggregation overflow")
	case s.mean:
		return okFloat(total / float64(s.n))
	default:
		return okFloat(total)
	}
}

// kept is the state of an aggregate that holds one value.
type kept struct{ v Value }

func (k *kept) AppendState(b []byte) []byte { return value.Append(b, k.v) }
func (k *kept) Result() (Value, error)      { return k.v, nil }

// chooser keeps one of its inputs.
type chooser struct {
	kept
	replaces func(a, b Value) bool
	bytes    *int
}

func choosing(replaces func(a, b Value) bool) Start {
	return func(bytes *int) Accumulator { return &chooser{replaces: replaces, bytes: bytes} }
}

func (c *chooser) offer(v Value) error {
	if !v.IsNull() && (c.v.IsNull() || c.replaces(c.v, v)) {
		*c.bytes += v.Size() - c.v.Size()
		c.v = v.Clone()
	}
	return nil
}

func (c *chooser) Add(args []Value) error          { return c.offer(args[0]) }
func (c *chooser) Merge(state *value.Reader) error { return c.offer(state.Next()) }

type bitFold struct {
	kept
	op func(a, b int64) int64
}

func (f *bitFold) fold(v Value) error {
	if f.v.IsNull() {
		f.v = v
	} else if !v.IsNull() {
		f.v = value.Int(f.op(f.v.Int(), v.Int()))
	}
	return nil
}

func (f *bitFold) Add(args []Value) error          { return f.fold(args[0]) }
func (f *bitFold) Merge(state *value.Reader) error { return f.fold(state.Next()) }

// moments holds the means of x and y and the sums of products of deviations.
type moments struct {
	statistic           func(*moments) float64
	fewest              float64
	n, x, y, xx, yy, xy float64
}

func (m *moments) combine(n, x, y, xx, yy, xy float64) error {
	if n > 0 {
		dx, dy, share := x-m.x, y-m.y, n/(m.n+n)
		m.xx += xx + dx*dx*m.n*share
		m.yy += yy + dy*dy*m.n*share
		m.xy += xy + dx*dy*m.n*share
		m.n, m.x, m.y = m.n+n, m.x+dx*share, m.y+dy*share
	}
	return nil
}

func (m *moments) Add(args []Value) error {
	return m.combine(1, args[0].Float(), args[len(args)-1].Float(), 0, 0, 0)
}

func (m *moments) AppendState(b []byte) []byte {
	for _, f := range [...]float64{m.n, m.x, m.y, m.xx, m.yy, m.xy} {
		b = value.Append(b, value.Float(f))
	}
	return b
}

func (m *moments) Merge(state *value.Reader) error {
	next := func() float64 { return state.Next().Float() }
	return m.combine(next(), next(), next(), next(), next(), next())
}

func (m *moments) Result() (Value, error) {
	if m.n < m.fewest {
		return okNull()
	}
	return okFloat(m.statistic(m))
}
