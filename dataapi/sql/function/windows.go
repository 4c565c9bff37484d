package function

import (
	"math"
	"slices"
	"sort"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// Span is the rows of a partition from Start up to, but not including, End.
type Span struct{ Start, End int }

// Partition is the sorted rows that a window function runs over.
type Partition struct {
	// Args, Peers and Frames have an element for each row. Peers tie with the
	// row in the window's order. Neither end of a frame ever moves back.
	Args          [][]Value
	Peers, Frames []Span
	IgnoreNulls   bool
}

// windowImpl prepares to compute a window function for each row, in turn.
type windowImpl func(p *Partition) func(row int) (Value, error)

// Over prepares a window function or an aggregate for a partition. What it
// holds on to, it adds to *bytes.
func (s *Site) Over(p *Partition, m Modifiers, bytes *int) func(row int) (Value, error) {
	if s.window != nil {
		return s.window(p)
	}
	start := s.Start(m)
	w := &slider{Partition: p, start: start, skipsNull: !s.Has(TakesNull) || p.IgnoreNulls, back: start(bytes), bytes: bytes}
	return w.at
}

// Framed reports whether a window function looks at frames.
func (c *Call) Framed() bool {
	return c.Class == Aggregate || c.Name == "FIRST_VALUE" || c.Name == "LAST_VALUE" || c.Name == "NTH_VALUE"
}

// slider aggregates a moving frame in constant amortised time per row. The
// frame is a suffix of the rows before middle, each of which has its state up to
// middle ready, followed by the rows in back.
type slider struct {
	*Partition
	start       Start
	skipsNull   bool
	suffixes    [][]byte
	middle, end int
	back        Accumulator
	bytes       *int
	last        Span
	result      *Value
}

func (w *slider) add(to Accumulator, row int) error {
	if w.skipsNull && slices.ContainsFunc(w.Args[row], Value.IsNull) {
		return nil
	}
	return to.Add(w.Args[row])
}

// turn moves the rows of a frame from back to suffixes.
func (w *slider) turn(frame Span) error {
	w.suffixes, w.middle, w.end, w.back = nil, frame.End, frame.End, w.start(w.bytes)
	const maxBytes = 256 << 20
	size := 0
	for row := frame.End - 1; row >= frame.Start; row-- {
		suffix := w.start(new(int))
		err := w.add(suffix, row)
		if n := len(w.suffixes); err == nil && n > 0 {
			err = suffix.Merge(value.NewReader(w.suffixes[n-1]))
		}
		w.suffixes = append(w.suffixes, suffix.AppendState(nil))
		if size += len(w.suffixes[len(w.suffixes)-1]); size > maxBytes {
			_, err = tooLong("a window frame", maxBytes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *slider) at(row int) (result Value, err error) {
	frame := w.Frames[row]
	if w.result != nil && frame == w.last {
		return *w.result, nil
	}
	if frame.Start > w.middle {
		err = w.turn(frame)
	}
	for ; w.end < frame.End && err == nil; w.end++ {
		err = w.add(w.back, w.end)
	}
	whole := w.back
	if frame.Start < w.middle && err == nil {
		whole = w.start(new(int))
		if err = whole.Merge(value.NewReader(w.suffixes[w.middle-1-frame.Start])); err == nil {
			err = whole.Merge(value.NewReader(w.back.AppendState(nil)))
		}
	}
	if err == nil {
		result, err = whole.Result()
	}
	*w.bytes += result.Size()
	w.last, w.result = frame, &result
	return result, err
}

func addWindows(l library) {
	add := func(name, signatures string, impl windowImpl) *definition {
		return l.add(name, signatures, &definition{Class: Window, Traits: TakesNull, window: impl})
	}
	each := func(name, signatures string, impl func(p *Partition, row int) (Value, error)) *definition {
		return add(name, signatures, func(p *Partition) func(int) (Value, error) {
			return func(row int) (Value, error) { return impl(p, row) }
		})
	}
	each("ROW_NUMBER", "-> int", func(_ *Partition, row int) (Value, error) { return okInt(row + 1) })
	each("RANK", "-> int", func(p *Partition, row int) (Value, error) { return okInt(p.Peers[row].Start + 1) })
	each("PERCENT_RANK", "-> float", func(p *Partition, row int) (Value, error) {
		return okFloat(float64(p.Peers[row].Start) / float64(max(len(p.Args)-1, 1)))
	})
	each("CUME_DIST", "-> float", func(p *Partition, row int) (Value, error) {
		return okFloat(float64(p.Peers[row].End) / float64(len(p.Args)))
	})
	add("DENSE_RANK", "-> int", func(p *Partition) func(int) (Value, error) {
		rank := 0
		return func(row int) (Value, error) {
			if p.Peers[row].Start == row {
				rank++
			}
			return okInt(rank)
		}
	})
	each("NTILE", "int -> int", ntile)
	each("LAG", "T, int?, T? -> T", neighbour(-1))
	each("LEAD", "T, int?, T? -> T", neighbour(1))
	add("FIRST_VALUE", "T -> T", nthValue(false))
	add("LAST_VALUE", "T -> T", nthValue(true))
	add("NTH_VALUE", "T, int -> T", nthValue(false)).constantFrom = 1
	add("PERCENTILE_DISC", "O, float -> O", percentile(func(sorted []Value, p float64) Value {
		return sorted[max(int(math.Ceil(p*float64(len(sorted)))), 1)-1]
	})).constantFrom = 1
	add("PERCENTILE_CONT", "float, float -> float", percentile(func(sorted []Value, p float64) Value {
		whole, share := math.Modf(p * float64(len(sorted)-1))
		if share == 0 {
			return sorted[int(whole)]
		}
		return value.Float(sorted[int(whole)].Float()*(1-share) + sorted[int(whole)+1].Float()*share)
	})).constantFrom = 1
}

// ntile gives the rows left over to the first buckets, one each.
func ntile(p *Partition, row int) (Value, error) {
	buckets, rows, i := p.Args[row][0].Int(), int64(len(p.Args)), int64(row)
	if buckets < 1 {
		return fail("The number of buckets of NTILE must be positive")
	}
	size, larger := rows/buckets, rows%buckets
	if i < larger*(size+1) {
		return okInt(i/(size+1) + 1)
	}
	return okInt((i-larger)/size + 1)
}

func neighbour(direction int) func(p *Partition, row int) (Value, error) {
	return func(p *Partition, row int) (Value, error) {
		offset := optional(p.Args[row], 1, value.Int(1))
		if offset.IsNull() || offset.Int() < 0 {
			return fail("The offset of LAG or LEAD must not be NULL or negative")
		}
		if other := row + direction*int(min(offset.Int(), int64(len(p.Args)))); other >= 0 && other < len(p.Args) {
			return p.Args[other][0], nil
		}
		return optional(p.Args[row], 2, value.Null()), nil
	}
}

func nthValue(last bool) windowImpl {
	return func(p *Partition) func(int) (Value, error) {
		var eligible []int
		for row, args := range p.Args {
			if !p.IgnoreNulls || !args[0].IsNull() {
				eligible = append(eligible, row)
			}
		}
		return func(row int) (Value, error) {
			rows := eligible[sort.SearchInts(eligible, p.Frames[row].Start):sort.SearchInts(eligible, p.Frames[row].End)]
			switch n := optional(p.Args[row], 1, value.Int(1)).Int(); {
			case n < 1:
				return fail("The position of NTH_VALUE must be positive")
			case n > int64(len(rows)):
				return okNull()
			case last:
				return p.Args[rows[len(rows)-1]][0], nil
			default:
				return p.Args[rows[n-1]][0], nil
			}
		}
	}
}

// percentile ignores NULLs.
func percentile(pick func(sorted []Value, p float64) Value) windowImpl {
	return func(p *Partition) func(int) (Value, error) {
		var sorted []Value
		for _, args := range p.Args {
			if !args[0].IsNull() {
				sorted = append(sorted, args[0])
			}
		}
		slices.SortFunc(sorted, value.Compare)
		return func(row int) (Value, error) {
			switch share := p.Args[row][1]; {
			case share.IsNull() || share.IsNaN() || share.Float() < 0 || share.Float() > 1:
				return fail("A percentile must be from 0 to 1")
			case len(sorted) == 0:
				return okNull()
			default:
				return pick(sorted, share.Float()), nil
			}
		}
	}
}
