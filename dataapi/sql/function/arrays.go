package function

import (
	"slices"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

func addArrays(l library) {
	for name, base := range map[string]int64{"OFFSET": 0, "ORDINAL": 1} {
		subscript := func(a []Value) (Value, error) {
			if list, i := a[0].List(), a[1].Int(); i >= base && i-base < int64(len(list)) {
				return list[i-base], nil
			}
			return fail("Array index %d is out of bounds", a[1].Int())
		}
		l.scalar("["+name+"]", "[T], int -> T", subscript).Traits = Borrows
		l.scalar("[SAFE_"+name+"]", "[T], int -> T", orNull(subscript)).Traits = Borrows
	}
	l.scalar("ARRAY_LENGTH", "[T] -> int", func(a []Value) (Value, error) { return okInt(len(a[0].List())) })
	l.scalar("ARRAY_FIRST", "[T] -> T", arrayEnd("ARRAY_FIRST", func(int) int { return 0 })).Traits = Borrows
	l.scalar("ARRAY_LAST", "[T] -> T", arrayEnd("ARRAY_LAST", func(n int) int { return n - 1 })).Traits = Borrows
	l.scalar("ARRAY_LAST_N", "[T], int -> [T]", func(a []Value) (Value, error) {
		list, n := a[0].List(), a[1].Int()
		if n < 0 {
			return fail("The n argument to ARRAY_LAST_N must not be negative")
		}
		return okList(list[max(int64(len(list))-n, 0):])
	}).Traits = Borrows
	l.scalar("ARRAY_SLICE", "[T], int, int -> [T]", arraySlice).Traits = Borrows
	l.scalar("ARRAY_REVERSE", "[T] -> [T]", func(a []Value) (Value, error) {
		list := slices.Clone(a[0].List())
		slices.Reverse(list)
		return okList(list)
	})
	l.scalar("ARRAY_CONCAT, ||", "[T], [T]* -> [T]", concatArrays)
	l.scalar("ARRAY_TO_STRING", "[S], S, S? -> S", func(a []Value) (Value, error) {
		var pieces []Value
		for _, piece := range a[0].List() {
			if piece.IsNull() {
				piece = optional(a, 2, piece)
			}
			if !piece.IsNull() {
				pieces = append(pieces, piece)
			}
		}
		return joinText("ARRAY_TO_STRING", pieces, a[1].Text())
	})
	addSearches(l)
	addGenerators(l)
}

func arrayEnd(name string, index func(length int) int) Impl {
	return func(a []Value) (Value, error) {
		if list := a[0].List(); len(list) > 0 {
			return list[index(len(list))], nil
		}
		return fail("%s cannot get an element of an empty array", name)
	}
}

// arraySlice includes both ends, which count from the back if negative.
func arraySlice(a []Value) (Value, error) {
	list := a[0].List()
	position := func(v Value) int64 {
		if v.Int() < 0 {
			return v.Int() + int64(len(list))
		}
		return v.Int()
	}
	if first, last := max(position(a[1]), 0), min(position(a[2]), int64(len(list))-1); first <= last {
		return okList(list[first : last+1])
	}
	return okList(nil)
}

func concatArrays(arrays []Value) (Value, error) {
	var all []Value
	for _, array := range arrays {
		if len(all)+len(array.List()) > maxElements {
			return tooMany("ARRAY_CONCAT")
		}
		all = append(all, array.List()...)
	}
	return okList(all)
}

func addSearches(l library) {
	equalTo := func(sought Value) func(Value) bool {
		return func(v Value) bool { return value.Equal(v, sought).True() }
	}
	// memberOf sorts a copy, so that comparing two arrays is not quadratic.
	memberOf := func(array Value) func(Value) bool {
		sorted := slices.SortedFunc(slices.Values(array.List()), value.Compare)
		return func(v Value) bool {
			i, found := slices.BinarySearchFunc(sorted, v, value.Compare)
			return found && value.Equal(sorted[i], v).True()
		}
	}
	l.scalar("ARRAY_INCLUDES", "[E], E -> bool", func(a []Value) (Value, error) {
		return okBool(slices.ContainsFunc(a[0].List(), equalTo(a[1])))
	})
	l.scalar("ARRAY_INCLUDES_ANY", "[E], [E] -> bool", func(a []Value) (Value, error) {
		return okBool(slices.ContainsFunc(a[0].List(), memberOf(a[1])))
	})
	l.scalar("ARRAY_INCLUDES_ALL", "[E], [E] -> bool", func(a []Value) (Value, error) {
		included := memberOf(a[0])
		return okBool(!slices.ContainsFunc(a[1].List(), func(v Value) bool { return !included(v) }))
	})
	l.scalar("ARRAY_IS_DISTINCT", "[E] -> bool", func(a []Value) (Value, error) {
		sorted := slices.SortedFunc(slices.Values(a[0].List()), value.Compare)
		distinct := slices.CompactFunc(sorted, func(x, y Value) bool { return value.Compare(x, y) == 0 })
		return okBool(len(distinct) == len(sorted))
	})
	l.scalar("ARRAY_OFFSET", "[E], E -> int", func(a []Value) (Value, error) {
		if i := slices.IndexFunc(a[0].List(), equalTo(a[1])); i >= 0 {
			return okInt(i)
		}
		return okNull()
	})
	l.scalar("ARRAY_OFFSETS", "[E], E -> [int]", func(a []Value) (Value, error) {
		var offsets []Value
		for i, v := range a[0].List() {
			if value.Equal(v, a[1]).True() {
				offsets = append(offsets, value.Int(int64(i)))
			}
		}
		return okList(offsets)
	})
}

// generate lists at(0), at(1) and so on, until one passes end or does not exist.
func generate(end Value, direction int, at func(i int64) (Value, bool)) (Value, error) {
	if direction == 0 {
		return fail("Sequence step cannot be 0")
	}
	within := func(i int64) bool { v, ok := at(i); return ok && value.Compare(v, end) != direction }
	if within(maxElements) {
		return tooMany("a generated array")
	}
	var list []Value
	for i := int64(0); within(i); i++ {
		v, _ := at(i)
		list = append(list, v)
	}
	return okList(list)
}

func addGenerators(l library) {
	l.scalar("GENERATE_ARRAY", "int, int, int? -> [int]", func(a []Value) (Value, error) {
		start, step := a[0].Int(), optional(a, 2, value.Int(1))
		return generate(a[1], value.Compare(step, value.Int(0)), func(i int64) (Value, bool) {
			n := wideOf(start).add(wideProduct(step.Int(), i))
			return value.Int(int64(n.low)), n.fits()
		})
	})
	l.scalar("GENERATE_ARRAY", "float, float, float? -> [float]", func(a []Value) (Value, error) {
		step := optional(a, 2, value.Float(1))
		if !finite(step.Float()) || a[0].IsNaN() || a[1].IsNaN() {
			return fail("Sequence bounds cannot be NaN, and its step must be finite")
		}
		return generate(a[1], value.Compare(step, value.Float(0)), func(i int64) (Value, bool) {
			return value.Float(a[0].Float() + float64(float64(i)*step.Float())), true
		})
	})
	stepped := func(add func(start Value, n int64, part Part) (Value, error)) Impl {
		return func(a []Value) (Value, error) {
			step, part := optional(a, 2, value.Int(1)), Part(optional(a, 3, day.Value()).Int())
			return generate(a[1], value.Compare(step, value.Int(0)), func(i int64) (Value, bool) {
				n, ok := multiplyInts(i, step.Int())
				v, err := add(a[0], n, part)
				return v, ok && err == nil
			})
		}
	}
	l.scalar("GENERATE_DATE_ARRAY", "date, date -> [date]; date, date, int, part -> [date]", stepped(addToDate)).parts = dateSteps
	l.scalar("GENERATE_TIMESTAMP_ARRAY", "ts, ts, int, part -> [ts]", stepped(addToTimestamp)).parts = fixedParts
}

// Build is the constructor of an array or a struct with so many members.
func Build(t *value.Type, members int) *Call {
	params := make([]*value.Type, members)
	for i := range params {
		params[i] = t.Member(i)
	}
	return &Call{BuildName, params, t, builder}
}

// BuildName is the name of every call that Build makes.
const BuildName = "[...]"

var builder = &definition{Traits: TakesNull, impl: func(a []Value) (Value, error) { return okList(slices.Clone(a)) }}
