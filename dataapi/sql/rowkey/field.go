package rowkey

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/storage/cell"
)

// Field is one part of a structured key.
type Field struct {
	Name string
	Kind value.Kind
	// BigEndian writes an integer in eight bytes, not in ordered code.
	BigEndian bool `json:",omitempty"`
	// Nullable reads no bytes as NULL. Text that is empty or made only of
	// Escape then has one more Escape at its end.
	Nullable bool `json:",omitempty"`
	Escape   byte `json:",omitempty"`
}

func (f *Field) textual() bool { return f.Kind == value.KindString || f.Kind == value.KindBytes }

func (f *Field) floating() bool { return f.Kind == value.KindFloat32 || f.Kind == value.KindFloat64 }

// Type is the type of the field's values.
func (f *Field) Type() *value.Type { return &value.Type{Kind: f.Kind} }

// Sorted reports whether the field's bytes sort as its values do.
func (f *Field) Sorted() bool { return !f.BigEndian && f.Escape == 0 }

func (f *Field) onlyEscapes(b []byte) bool {
	return f.Nullable && !slices.ContainsFunc(b, func(c byte) bool { return c != f.Escape })
}

// Encode is the bytes of a value, before the struct's encoding escapes them.
func (f *Field) Encode(v value.Value) []byte {
	switch {
	case v.IsNull():
		return nil
	case f.textual() && f.onlyEscapes(v.Bytes()):
		return append([]byte(v.Text()), f.Escape)
	case f.textual():
		return v.Bytes()
	case f.BigEndian:
		return binary.BigEndian.AppendUint64(nil, uint64(v.Int()))
	case f.floating():
		// Adding zero turns -0, which belongs to the same group, into 0.
		n := int64(math.Float64bits(v.Float() + 0))
		return orderedCode(n ^ n>>63&math.MaxInt64)
	}
	return orderedCode(v.Int())
}

func (f *Field) decode(b []byte) (value.Value, error) {
	switch {
	case len(b) == 0 && f.Nullable:
		return value.Null(), nil
	case f.textual():
		if f.onlyEscapes(b) {
			b = b[:len(b)-1]
		}
		if f.Kind == value.KindString && !utf8.Valid(b) {
			return value.Null(), errors.New("invalid UTF-8")
		}
		return value.Bytes(b), nil
	case f.BigEndian:
		if len(b) != 8 {
			return value.Null(), fmt.Errorf("expected 8 bytes, found %d", len(b))
		}
		return value.Int(int64(binary.BigEndian.Uint64(b))), nil
	}
	n, ok := parseOrderedCode(b)
	if !ok {
		return value.Null(), errors.New("invalid ordered code")
	}
	if f.floating() {
		return value.Float(math.Float64frombits(uint64(n ^ n>>63&math.MaxInt64))), nil
	}
	return value.Int(n), nil
}

const maxCodeBytes = 10

// codeBytes is the least n for which x, or ^x if negative, is below 2^(7n-1).
func codeBytes(x int64) int { return (bits.Len64(uint64(x^x>>63)) + 7) / 7 }

// flipHeader inverts the first len(code) bits. In two's complement that turns
// a number's sign bits into the length prefix of its code, and back.
func flipHeader(code []byte) {
	header := ^uint16(0) << (16 - len(code))
	code[0] ^= byte(header >> 8)
	if len(code) > 1 {
		code[1] ^= byte(header)
	}
}

func orderedCode(x int64) []byte {
	sign := byte(x >> 63)
	code := binary.BigEndian.AppendUint64(append(make([]byte, 0, maxCodeBytes), sign, sign), uint64(x))
	code = code[maxCodeBytes-codeBytes(x):]
	flipHeader(code)
	return code
}

// parseOrderedCode accepts only the code that orderedCode makes, since key
// ranges would miss any other spelling of a number.
func parseOrderedCode(code []byte) (int64, bool) {
	if len(code) == 0 || len(code) > maxCodeBytes {
		return 0, false
	}
	var buffer [maxCodeBytes]byte
	number := buffer[:copy(buffer[:], code)]
	flipHeader(number)
	x := int64(int8(number[0]))
	for _, b := range number[1:] {
		x = x<<8 | int64(b)
	}
	return x, codeBytes(x) == len(code) && (len(code) < 9 || bytes.Equal(orderedCode(x), code))
}

// Bound is one end of an interval of values. A NULL value leaves it unbounded.
type Bound struct {
	Value value.Value
	Open  bool
}

// Between is a set that holds the encodings of all the values from low to high.
func (f *Field) Between(low, high Bound) []cell.Range {
	if f.Escape != 0 {
		return []cell.Range{{}}
	}
	var r cell.Range
	if !low.Value.IsNull() {
		if r.Start = f.Encode(low.Value); low.Open {
			r.Start = cell.Successor(r.Start)
		}
	}
	if !high.Value.IsNull() {
		if r.End = f.Encode(high.Value); !high.Open {
			r.End = cell.Successor(r.End)
		} else if len(r.End) == 0 {
			return nil
		}
	}
	if !f.BigEndian {
		return cell.Union([]cell.Range{r})
	}
	// Negative numbers sort after the others, so each sign is cut on its own.
	positive, negative := cell.Range{End: []byte{0x80}}, cell.Range{Start: []byte{0x80}}
	var set []cell.Range
	lowNegative := low.Value.IsNull() || low.Value.Int() < 0
	highPositive := high.Value.IsNull() || high.Value.Int() >= 0
	switch {
	case lowNegative && highPositive:
		set = []cell.Range{negative.Intersect(cell.Range{Start: r.Start}), positive.Intersect(cell.Range{End: r.End})}
	case lowNegative:
		set = []cell.Range{negative.Intersect(r)}
	case highPositive:
		set = []cell.Range{positive.Intersect(r)}
	}
	return cell.Union(set)
}
