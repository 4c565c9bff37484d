package function

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/tablet/aggregate/hll"
	"github.com/tepuidb/tepui/tablet/api"
)

func addSketches(l library) {
	add := func(name, signatures string, merges, estimates bool) *definition {
		return l.add(name, signatures, &definition{Class: Aggregate, constantFrom: 1, accumulate: func(s *Site) Start {
			return func(bytes *int) Accumulator {
				return &sketcher{input: s.Params[0].Kind, merges: merges, estimates: estimates, bytes: bytes}
			}
		}})
	}
	add("HLL_COUNT.INIT", "int, int? -> bytes; S, int? -> bytes", false, false).Traits = Incremental
	add("HLL_COUNT.MERGE_PARTIAL", "bytes -> bytes", true, false).Traits = Incremental
	add("HLL_COUNT.MERGE", "bytes -> int", true, true).Traits = Incremental
	add("APPROX_COUNT_DISTINCT", "E -> int", false, true)
	l.scalar("HLL_COUNT.EXTRACT", "bytes -> int", func(a []Value) (Value, error) {
		s := sketcher{estimates: true, bytes: new(int)}
		if err := s.merge(a[0]); err != nil {
			return value.Null(), err
		}
		return s.Result()
	}).Traits = TakesNull
}

const (
	minPrecision, defaultPrecision, maxPrecision = 10, 15, 24
	maxSparsePrecision                           = 25
)

// sketcher counts values, or merges sketches, into one sketch.
type sketcher struct {
	input             value.Kind
	merges, estimates bool
	sketch            *hll.Sketch // nil until there is input
	// charged is the sketch's share of *bytes, an estimate from its input.
	charged int
	bytes   *int
}

func (s *sketcher) charge(grown, denseBytes int) {
	charged := max(s.charged, min(s.charged+grown, denseBytes))
	*s.bytes += charged - s.charged
	s.charged = charged
}

// emptySketch spells out a sketch in ZetaSketch's format, the one way to give
// it a precision of its own.
func emptySketch(precision int64) (*hll.Sketch, error) {
	switch {
	case precision == defaultPrecision:
		return hll.New(), nil
	case precision < minPrecision || precision > maxPrecision:
		return nil, api.Errorf(api.OutOfRange, "The precision of HLL_COUNT.INIT must be from %d to %d", minPrecision, maxPrecision)
	}
	const sketchType, version = 112, 2
	header := protowire.AppendTag([]byte{1 << 3, sketchType, 2 << 3, 0, 3 << 3, version}, sketchType, protowire.BytesType)
	return hll.Parse(protowire.AppendBytes(header, []byte{3 << 3, byte(precision), 4 << 3, byte(min(precision+5, maxSparsePrecision))}))
}

func (s *sketcher) Add(args []Value) (err error) {
	if s.merges {
		return s.merge(args[0])
	}
	precision := optional(args, 1, value.Int(defaultPrecision)).Int()
	if s.sketch == nil {
		if s.sketch, err = emptySketch(precision); err != nil {
			return err
		}
	}
	switch s.input {
	case value.KindInt64:
		s.sketch.AddInt64(args[0].Int())
	case value.KindString, value.KindBytes:
		s.sketch.AddBytes(args[0].Bytes())
	default:
		s.sketch.AddBytes(value.AppendKey(nil, args[0]))
	}
	s.charge(4, 1<<precision)
	return nil
}

func (s *sketcher) merge(encoded Value) error {
	if encoded.IsNull() {
		return nil
	}
	other, err := hll.Parse(encoded.Bytes())
	switch {
	case err != nil:
		return api.Errorf(api.OutOfRange, "Invalid HLL++ sketch: %v", err)
	case s.sketch == nil:
		s.sketch = other
	default:
		s.sketch.Merge(other)
	}
	s.charge(len(encoded.Bytes()), max(1<<defaultPrecision, len(encoded.Bytes())))
	return nil
}

func (s *sketcher) encoded() Value {
	if s.sketch == nil {
		return value.Null()
	}
	return value.Bytes(s.sketch.Marshal())
}

func (s *sketcher) AppendState(b []byte) []byte     { return value.Append(b, s.encoded()) }
func (s *sketcher) Merge(state *value.Reader) error { return s.merge(state.Next()) }

func (s *sketcher) Result() (Value, error) {
	switch {
	case !s.estimates:
		return s.encoded(), nil
	case s.sketch == nil:
		return okInt(0)
	}
	return okInt(s.sketch.Estimate())
}
