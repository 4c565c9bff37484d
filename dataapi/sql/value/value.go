// Package value holds GoogleSQL's types and values, and their encodings.
//
// A Value borrows the memory that it was made from, which during a scan is the
// engine's and lasts for one row. Clone what must outlive that, and likewise
// any string taken from Text.
package value

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/tepuidb/tepui/storage/cell"
)

// form is how a value is held, which several types may share.
type form uint8

const (
	null    form = iota
	integer      // BOOL, INT64, ENUM, TIMESTAMP in microseconds, DATE in days
	float        // FLOAT64, and FLOAT32 widened
	text         // STRING, BYTES, PROTO
	list         // ARRAY, STRUCT
	pairs        // MAP, as keys and values in turn, by ascending key
	family       // MAP, as the cells of a column family
)

// Value is a value of any type, in three words that travel in registers. Its
// type is known from the plan, not from the value. The zero Value is NULL.
type Value struct {
	ptr   unsafe.Pointer
	n     int64 // the number itself, or the length of what ptr points at
	form  form
	shape Shape
}

// Overhead is the size of a Value, without what it points at.
const Overhead = int(unsafe.Sizeof(Value{}))

const cellOverhead = int(unsafe.Sizeof(cell.Cell{}))

// Null is NULL, of any type.
func Null() Value { return Value{} }

// Int makes an INT64, ENUM, TIMESTAMP or DATE.
func Int(n int64) Value { return Value{n: n, form: integer} }

// Bool makes a BOOL.
func Bool(b bool) Value {
	if b {
		return Int(1)
	}
	return Int(0)
}

// Float makes a FLOAT64, or a FLOAT32 from a number already rounded to one.
func Float(f float64) Value { return Value{n: int64(math.Float64bits(f)), form: float} }

// Text makes a STRING, BYTES or PROTO.
func Text(s string) Value {
	return Value{ptr: unsafe.Pointer(unsafe.StringData(s)), n: int64(len(s)), form: text}
}

// Bytes is Text for bytes that do not change while the value is in use.
func Bytes(b []byte) Value {
	return Value{ptr: unsafe.Pointer(unsafe.SliceData(b)), n: int64(len(b)), form: text}
}

// List makes an ARRAY or a STRUCT.
func List(members []Value) Value {
	return Value{ptr: unsafe.Pointer(unsafe.SliceData(members)), n: int64(len(members)), form: list}
}

// Pairs makes a MAP from keys and values in turn, by strictly ascending key.
func Pairs(keysAndValues []Value) Value {
	v := List(keysAndValues)
	v.form = pairs
	return v
}

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.form == null }

// Int is the number in an INT64, ENUM, TIMESTAMP or DATE.
func (v Value) Int() int64 { return v.n }

// True reports whether a BOOL is TRUE, and so neither FALSE nor NULL.
func (v Value) True() bool { return v.n != 0 }

// Float is the number in a FLOAT32 or FLOAT64.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.n)) }

// Text is the contents of a STRING, BYTES or PROTO.
func (v Value) Text() string {
	if v.form != text {
		return ""
	}
	return unsafe.String((*byte)(v.ptr), v.n)
}

// Bytes is Text as a slice, which must not be changed.
func (v Value) Bytes() []byte {
	if v.form != text {
		return nil
	}
	return unsafe.Slice((*byte)(v.ptr), v.n)
}

// List is the members of an ARRAY or STRUCT, which must not be changed.
func (v Value) List() []Value {
	if v.form != list && v.form != pairs {
		return nil
	}
	return unsafe.Slice((*Value)(v.ptr), v.n)
}

// Compare orders two values of one type, other than MAP, for sorting: NULL
// first, then NaN.
func Compare(a, b Value) int {
	if a.form != b.form {
		return cmp.Compare(a.form, b.form)
	}
	switch a.form {
	case integer:
		return cmp.Compare(a.n, b.n)
	case text:
		return strings.Compare(a.Text(), b.Text())
	case float:
		return cmp.Compare(a.Float(), b.Float())
	case list:
		return slices.CompareFunc(a.List(), b.List(), Compare)
	}
	return 0
}

// IsNaN reports whether v is a float that is not a number.
func (v Value) IsNaN() bool { return v.form == float && math.IsNaN(v.Float()) }

// Equal is the operator =, which is NULL when a NULL leaves it undecided.
func Equal(a, b Value) Value {
	switch {
	case a.form == null || b.form == null:
		return Null()
	case a.form == text:
		return Bool(a.Text() == b.Text())
	case a.form == float:
		return Bool(a.Float() == b.Float())
	case a.form == integer || a.n != b.n:
		return Bool(a.n == b.n)
	}
	result := Bool(true)
	for i, member := range a.List() {
		if equal := Equal(member, b.List()[i]); equal.IsNull() {
			result = equal
		} else if !equal.True() {
			return equal
		}
	}
	return result
}

// Size is roughly the memory that a Clone of v points at.
func (v Value) Size() int {
	if v.form < text {
		return 0
	}
	return v.contentSize()
}

func (v Value) contentSize() int {
	if v.form == text {
		return int(v.n)
	}
	size := SizeOf(v.List())
	for _, c := range v.cells() {
		size += cellOverhead + len(c.Qualifier) + len(c.Value)
	}
	return size
}

// SizeOf is roughly the memory that CloneAll takes.
func SizeOf(values []Value) int {
	size := len(values) * Overhead
	// Members can share memory, so a walk of them all might never end.
	const beyondAnyLimit = 1 << 30
	for i := 0; i < len(values) && size < beyondAnyLimit; i++ {
		size += values[i].Size()
	}
	return size
}

// Clone is a copy of v that borrows nothing.
func (v Value) Clone() Value {
	switch v.form {
	case text:
		return Text(strings.Clone(v.Text()))
	case list, pairs:
		v.ptr = List(CloneAll(v.List())).ptr
	case family:
		return Family(CloneCells(v.cells()), v.shape)
	}
	return v
}

// CloneAll is a new slice of clones.
func CloneAll(values []Value) []Value {
	clones := make([]Value, len(values))
	for i, v := range values {
		clones[i] = v.Clone()
	}
	return clones
}
