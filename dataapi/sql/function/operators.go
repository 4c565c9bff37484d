package function

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

func addOperators(l library) {
	addComparisons(l)
	addArithmetic(l)
	addBitwise(l)
	l.scalar("NOT", "bool -> bool", func(a []Value) (Value, error) { return okBool(!a[0].True()) })
	l.scalar("IS NULL", "T -> bool", func(a []Value) (Value, error) { return okBool(a[0].IsNull()) }).Traits = TakesNull
	l.scalar("IS TRUE", "bool -> bool", func(a []Value) (Value, error) { return okBool(a[0].True()) }).Traits = TakesNull
	l.scalar("IS FALSE", "bool -> bool", func(a []Value) (Value, error) { return okBool(isFalse(a[0])) }).Traits = TakesNull
	l.scalar("NULLIF", "E, E -> E", func(a []Value) (Value, error) {
		if value.Equal(a[0], a[1]).True() {
			return okNull()
		}
		return a[0], nil
	}).Traits = TakesNull | Borrows
}

func isFalse(v Value) bool { return !v.IsNull() && !v.True() }

// ordering makes a comparison that, like all of them, is false of NaN.
func ordering(holds func(sign int) bool) func(a, b Value) bool {
	return func(a, b Value) bool { return holds(value.Compare(a, b)) && !a.IsNaN() && !b.IsNaN() }
}

func addComparisons(l library) {
	l.scalar("=", "E, E -> bool", func(a []Value) (Value, error) { return value.Equal(a[0], a[1]), nil })
	l.scalar("!=", "E, E -> bool", func(a []Value) (Value, error) {
		equal := value.Equal(a[0], a[1])
		if equal.IsNull() {
			return equal, nil
		}
		return okBool(!equal.True())
	})
	atMost := ordering(func(sign int) bool { return sign <= 0 })
	for name, holds := range map[string]func(a, b Value) bool{
		"<":  ordering(func(sign int) bool { return sign < 0 }),
		"<=": atMost,
		">":  ordering(func(sign int) bool { return sign > 0 }),
		">=": ordering(func(sign int) bool { return sign >= 0 }),
	} {
		l.scalar(name, "O, O -> bool", func(a []Value) (Value, error) { return okBool(holds(a[0], a[1])) })
	}
	l.scalar("IS DISTINCT FROM", "E, E -> bool", func(a []Value) (Value, error) {
		return okBool(value.Compare(a[0], a[1]) != 0)
	}).Traits = TakesNull
	l.scalar("BETWEEN", "O, O, O -> bool", func(a []Value) (Value, error) {
		x, low, high := a[0], a[1], a[2]
		switch {
		case x.IsNull():
			return okNull()
		case !low.IsNull() && !atMost(low, x), !high.IsNull() && !atMost(x, high):
			return okBool(false)
		case low.IsNull() || high.IsNull():
			return okNull()
		}
		return okBool(true)
	}).Traits = TakesNull
	l.special("IN", "E, [E] -> bool", in).Traits = TakesNull
}

// in is IN, whose list arrives as an array. A constant one is searched by halves.
func in(s *Site) Impl {
	if s.Constants[1] == nil || !s.Params[0].Orderable() {
		return func(a []Value) (Value, error) {
			result := value.Bool(false)
			for _, member := range a[1].List() {
				if equal := value.Equal(a[0], member); equal.True() {
					return equal, nil
				} else if equal.IsNull() {
					result = equal
				}
			}
			return result, nil
		}
	}
	sorted := slices.SortedFunc(slices.Values(s.Constants[1].List()), value.Compare)
	return func(a []Value) (Value, error) {
		_, found := slices.BinarySearchFunc(sorted, a[0], value.Compare)
		switch {
		case len(sorted) == 0:
			return okBool(false)
		case found && !a[0].IsNull() && !a[0].IsNaN():
			return okBool(true)
		case a[0].IsNull() || sorted[0].IsNull():
			return okNull()
		}
		return okBool(false)
	}
}

func addInts(a, b int64) (int64, bool) { sum := a + b; return sum, sum > a == (b > 0) }

func subtractInts(a, b int64) (int64, bool) { rest := a - b; return rest, rest < a == (b > 0) }

func multiplyInts(a, b int64) (int64, bool) {
	product := a * b
	return product, a == 0 || product/a == b && (a != -1 || b != math.MinInt64)
}

func finite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

// checked is a float result, unless finite arguments led to one that is not.
func checked(name string, result float64, args []Value) (Value, error) {
	if !finite(result) && !slices.ContainsFunc(args, func(a Value) bool { return !finite(a.Float()) }) {
		if len(args) == 1 {
			return fail("Floating point error in function: %s(%v)", name, args[0].Float())
		}
		return fail("Floating point error in function: %s(%v, %v)", name, args[0].Float(), args[1].Float())
	}
	return okFloat(result)
}

// orNull turns a function's errors into NULL.
func orNull(impl Impl) Impl {
	return func(args []Value) (Value, error) {
		v, _ := impl(args) // a failure's value is NULL
		return v, nil
	}
}

func addArithmetic(l library) {
	both := func(name, safeName, signature string, impl Impl) {
		l.scalar(name, signature, impl)
		l.scalar(safeName, signature, orNull(impl))
	}
	for _, op := range []struct {
		name, safeName string
		ints           func(a, b int64) (int64, bool)
		floats         func(a, b float64) float64
	}{
		{"+", "SAFE_ADD", addInts, func(a, b float64) float64 { return a + b }},
		{"-", "SAFE_SUBTRACT", subtractInts, func(a, b float64) float64 { return a - b }},
		{"*", "SAFE_MULTIPLY", multiplyInts, func(a, b float64) float64 { return a * b }},
	} {
		both(op.name, op.safeName, "int, int -> int", func(a []Value) (Value, error) {
			if n, ok := op.ints(a[0].Int(), a[1].Int()); ok {
				return okInt(n)
			}
			return fail("int64 overflow: %d %s %d", a[0].Int(), op.name, a[1].Int())
		})
		both(op.name, op.safeName, "float, float -> float", func(a []Value) (Value, error) {
			return checked(op.name, op.floats(a[0].Float(), a[1].Float()), a)
		})
	}
	both("/", "SAFE_DIVIDE", "float, float -> float", func(a []Value) (Value, error) {
		if a[1].Float() == 0 {
			return fail("division by zero: %v / 0", a[0].Float())
		}
		return checked("/", a[0].Float()/a[1].Float(), a)
	})
	both("-", "SAFE_NEGATE", "int -> int", negate)
	both("-", "SAFE_NEGATE", "float -> float; f32 -> f32", func(a []Value) (Value, error) { return okFloat(-a[0].Float()) })
	l.scalar("+", "int -> int; float -> float; f32 -> f32", identity)
	l.scalar("+", "date, int -> date; int, date -> date", func(a []Value) (Value, error) {
		return value.Date(a[0].Int() + a[1].Int()) // a sum that wraps is far out of range
	})
	l.scalar("-", "date, int -> date", func(a []Value) (Value, error) { return value.Date(a[0].Int() - a[1].Int()) })
}

func identity(a []Value) (Value, error) { return a[0], nil }

func negate(a []Value) (Value, error) {
	if a[0].Int() == math.MinInt64 {
		return fail("int64 overflow: -(%d)", a[0].Int())
	}
	return okInt(-a[0].Int())
}

var bitwise = map[string]func(a, b int64) int64{
	"&": func(a, b int64) int64 { return a & b },
	"|": func(a, b int64) int64 { return a | b },
	"^": func(a, b int64) int64 { return a ^ b },
}

func addBitwise(l library) {
	for name, op := range bitwise {
		l.scalar(name, "int, int -> int", func(a []Value) (Value, error) { return okInt(op(a[0].Int(), a[1].Int())) })
		l.scalar(name, "bytes, bytes -> bytes", func(a []Value) (Value, error) {
			x, y := a[0].Bytes(), a[1].Bytes()
			if len(x) != len(y) {
				return fail("Bitwise binary operator for BYTES requires equal length of the inputs. Got %d bytes and %d bytes", len(x), len(y))
			}
			return mapBytes(x, func(i int) byte { return byte(op(int64(x[i]), int64(y[i]))) })
		})
	}
	l.scalar("~", "int -> int", func(a []Value) (Value, error) { return okInt(^a[0].Int()) })
	l.scalar("~", "bytes -> bytes", func(a []Value) (Value, error) {
		return mapBytes(a[0].Bytes(), func(i int) byte { return ^a[0].Bytes()[i] })
	})
	l.scalar("BIT_COUNT", "int -> int", func(a []Value) (Value, error) { return okInt(bits.OnesCount64(uint64(a[0].Int()))) })
	l.special("<<", "int, int -> int; bytes, int -> bytes", shift(true))
	l.special(">>", "int, int -> int; bytes, int -> bytes", shift(false))
}

// mapBytes makes bytes as long as like, from a function of each index.
func mapBytes(like []byte, at func(i int) byte) (Value, error) {
	out := make([]byte, len(like))
	for i := range out {
		out[i] = at(i)
	}
	return value.Bytes(out), nil
}

// shift moves bits, filling with zeros whatever the sign.
func shift(left bool) func(*Site) Impl {
	return func(s *Site) Impl {
		return func(a []Value) (Value, error) {
			by, in := a[1].Int(), a[0].Bytes()
			switch {
			case by < 0:
				return fail("Bitwise shift by negative offset")
			case s.Result.Kind == value.KindInt64 && left:
				return okInt(a[0].Int() << by)
			case s.Result.Kind == value.KindInt64:
				return okInt(int64(uint64(a[0].Int()) >> by))
			case !left:
				by = -by
			}
			at := func(i int64) uint16 {
				if i < 0 || i >= int64(len(in)) {
					return 0
				}
				return uint16(in[i])
			}
			return mapBytes(in, func(i int) byte {
				from := int64(i) + by>>3
				return byte((at(from)<<8 | at(from+1)) << (by & 7) >> 8)
			})
		}
	}
}
