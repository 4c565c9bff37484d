package function

import (
	"cmp"
	"math"
	"math/rand/v2"

	"github.com/google/uuid"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

func addMath(l library) {
	reciprocal := func(f func(float64) float64) func(float64) float64 {
		return func(x float64) float64 { return 1 / f(x) }
	}
	for name, f := range map[string]func(float64) float64{
		"EXP": math.Exp, "LN": math.Log, "LOG": math.Log, "LOG10": log10, "SQRT": math.Sqrt,
		"CEIL": math.Ceil, "CEILING": math.Ceil, "FLOOR": math.Floor,
		"SIN": math.Sin, "COS": math.Cos, "TAN": math.Tan, "SINH": math.Sinh, "COSH": math.Cosh, "TANH": math.Tanh,
		"ASIN": math.Asin, "ACOS": math.Acos, "ATAN": math.Atan, "ASINH": math.Asinh, "ACOSH": math.Acosh, "ATANH": math.Atanh,
		"CSC": reciprocal(math.Sin), "SEC": reciprocal(math.Cos), "COT": reciprocal(math.Tan),
		"CSCH": reciprocal(math.Sinh), "SECH": reciprocal(math.Cosh), "COTH": reciprocal(math.Tanh),
	} {
		l.scalar(name, "float -> float", func(a []Value) (Value, error) { return checked(name, f(a[0].Float()), a) })
	}
	for name, f := range map[string]func(x, y float64) float64{"POW": math.Pow, "POWER": math.Pow, "ATAN2": math.Atan2, "LOG": logBase} {
		l.scalar(name, "float, float -> float", func(a []Value) (Value, error) { return checked(name, f(a[0].Float(), a[1].Float()), a) })
	}
	l.scalar("ROUND", "float, int? -> float", rounding("ROUND", math.Round))
	l.scalar("TRUNC", "float, int? -> float", rounding("TRUNC", math.Trunc))
	l.scalar("IEEE_DIVIDE", "float, float -> float", func(a []Value) (Value, error) { return okFloat(a[0].Float() / a[1].Float()) })
	l.scalar("IS_INF", "float -> bool", func(a []Value) (Value, error) { return okBool(math.IsInf(a[0].Float(), 0)) })
	l.scalar("IS_NAN", "float -> bool", func(a []Value) (Value, error) { return okBool(a[0].IsNaN()) })
	l.scalar("GREATEST", "O, O* -> O", extreme(greater)).Traits = Borrows
	l.scalar("LEAST", "O, O* -> O", extreme(lesser)).Traits = Borrows
	addSigns(l)
	addDistances(l)
	l.scalar("RAND", "-> float", func([]Value) (Value, error) { return okFloat(rand.Float64()) }).Traits = Volatile
	l.scalar("GENERATE_UUID", "-> string", func([]Value) (Value, error) { return okText(uuid.NewString()) }).Traits = Volatile
}

// log10 is exact for powers of ten, which math.Log10 is not.
func log10(x float64) float64 {
	result := math.Log10(x)
	if whole := math.Round(result); finite(whole) && math.Pow10(int(whole)) == x {
		return whole
	}
	return result
}

func logBase(x, base float64) float64 {
	if base <= 0 {
		return math.NaN()
	}
	return math.Log(x) / math.Log(base)
}

func rounding(name string, round func(float64) float64) Impl {
	return func(a []Value) (Value, error) {
		const widest = 308
		x, digits := a[0].Float(), optional(a, 1, value.Int(0)).Int()
		if digits < -widest && finite(x) {
			return okFloat(0)
		}
		scale := math.Pow10(int(min(max(digits, -digits), widest)))
		if digits < 0 {
			return checked(name, round(x/scale)*scale, a[:1])
		}
		if scaled := x * scale; math.Abs(scaled) < 1<<53 {
			return okFloat(round(scaled) / scale)
		}
		return a[0], nil
	}
}

// greater and lesser report whether b should replace a. NaN beats everything.
func greater(a, b Value) bool { return !a.IsNaN() && (b.IsNaN() || value.Compare(b, a) > 0) }
func lesser(a, b Value) bool  { return value.Compare(b, a) < 0 }

func extreme(replaces func(a, b Value) bool) Impl {
	return func(a []Value) (Value, error) {
		best := a[0]
		for _, v := range a[1:] {
			if replaces(best, v) {
				best = v
			}
		}
		return best, nil
	}
}

func addSigns(l library) {
	l.scalar("ABS", "int -> int", func(a []Value) (Value, error) {
		if a[0].Int() < 0 {
			return negate(a)
		}
		return a[0], nil
	})
	l.scalar("ABS", "float -> float; f32 -> f32", func(a []Value) (Value, error) { return okFloat(math.Abs(a[0].Float())) })
	l.scalar("SIGN", "int -> int", func(a []Value) (Value, error) { return okInt(cmp.Compare(a[0].Int(), 0)) })
	l.scalar("SIGN", "float -> float; f32 -> f32", func(a []Value) (Value, error) {
		if a[0].IsNaN() {
			return a[0], nil
		}
		return okFloat(float64(cmp.Compare(a[0].Float(), 0)))
	})
	l.scalar("DIV", "int, int -> int", func(a []Value) (Value, error) {
		switch a[1].Int() {
		case 0:
			return fail("division by zero: DIV(%d, 0)", a[0].Int())
		case -1:
			return negate(a)
		}
		return okInt(a[0].Int() / a[1].Int())
	})
	l.scalar("MOD", "int, int -> int", func(a []Value) (Value, error) {
		if a[1].Int() == 0 {
			return fail("division by zero: MOD(%d, 0)", a[0].Int())
		}
		return okInt(a[0].Int() % a[1].Int())
	})
}

func addDistances(l library) {
	const signatures = "[float], [float] -> float; [f32], [f32] -> float"
	l.scalar("EUCLIDEAN_DISTANCE", signatures, func(a []Value) (Value, error) {
		var sum float64
		if v, err := zipVectors(a, func(x, y float64) { sum += (x - y) * (x - y) }); err != nil {
			return v, err
		}
		return okFloat(math.Sqrt(sum))
	})
	l.scalar("COSINE_DISTANCE", signatures, func(a []Value) (Value, error) {
		var xy, xx, yy float64
		if v, err := zipVectors(a, func(x, y float64) { xy, xx, yy = xy+x*y, xx+x*x, yy+y*y }); err != nil {
			return v, err
		}
		if xx == 0 || yy == 0 {
			return fail("Cannot compute cosine distance against zero vector")
		}
		return okFloat(1 - xy/(math.Sqrt(xx)*math.Sqrt(yy)))
	})
}

func zipVectors(a []Value, visit func(x, y float64)) (Value, error) {
	xs, ys := a[0].List(), a[1].List()
	if len(xs) != len(ys) {
		return fail("Array length mismatch: %d and %d", len(xs), len(ys))
	}
	for i, x := range xs {
		if x.IsNull() || ys[i].IsNull() {
			return fail("Cannot compute a distance with a NULL element")
		}
		visit(x.Float(), ys[i].Float())
	}
	return okNull()
}
