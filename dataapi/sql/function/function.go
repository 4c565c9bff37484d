// Package function is GoogleSQL's library: operators, casts, and scalar,
// aggregate and window functions, with the rules that match calls to them.
package function

import (
	"strings"
	"sync"

	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/tablet/api"
)

// Value is spelled so often here that it gets a short name.
type Value = value.Value

// Impl evaluates a scalar function. It keeps neither args nor what they borrow,
// except in its result.
type Impl func(args []Value) (Value, error)

// Class says where a function may be called.
type Class uint8

// The classes. An Aggregate may also be called as a Window function.
const (
	Scalar Class = iota
	Aggregate
	Window
)

// Traits are what the planner needs to know of a function.
type Traits uint8

const (
	// TakesNull functions see NULL arguments. A NULL makes any other scalar
	// function NULL, and makes any other aggregate skip the row.
	TakesNull Traits = 1 << iota
	// Volatile functions differ from call to call.
	Volatile
	// Ordered aggregates depend on the order of their input.
	Ordered
	// Incremental aggregates are those that a materialized view may use.
	Incremental
	// Borrows marks a function whose result costs no memory of its own.
	Borrows
	// Slow functions can take long to make little.
	Slow
)

// Call is a function resolved for the types of its arguments.
type Call struct {
	Name string
	// Params are the types that the arguments must be coerced to.
	Params []*value.Type
	Result *value.Type
	*definition
}

// definition is what one or more signatures of a function do.
type definition struct {
	Class  Class
	Traits Traits
	// parts are the date parts that it accepts.
	parts partSet
	// constantFrom, unless zero, is the first argument that must be constant.
	constantFrom int

	impl       Impl
	specialize func(*Site) Impl
	accumulate func(*Site) Start
	window     windowImpl
}

// Has reports whether the function has any of the traits.
func (d *definition) Has(traits Traits) bool { return d.Traits&traits != 0 }

// NeedsConstant reports whether an argument must be the same for every row.
func (d *definition) NeedsConstant(i int) bool { return d.constantFrom > 0 && i >= d.constantFrom }

// Site is a call along with the arguments known before any row is read.
type Site struct {
	*Call
	// Constants has an element for each argument, nil if that varies.
	Constants []*Value
}

// Impl is the code of a scalar function. It is safe for concurrent use.
func (s *Site) Impl() Impl {
	if s.impl != nil {
		return s.impl
	}
	return s.specialize(s)
}

// derive compiles a textual argument: once if it is constant, else at each call.
func derive[T any](s *Site, i int, compile func(string) (T, error)) func([]Value) (T, error) {
	if constant := s.Constants[i]; constant != nil {
		compiled, err := compile(constant.Text())
		return func([]Value) (T, error) { return compiled, err }
	}
	return func(args []Value) (T, error) { return compile(args[i].Text()) }
}

type overload struct {
	signature
	*definition
}

// library holds the overloads of each name, the preferred first.
type library map[string][]overload

var builtins = sync.OnceValue(func() library {
	l := library{}
	for _, add := range []func(library){
		addOperators, addMath, addText, addEncodings, addPatterns, addFormat, addArrays,
		addBigtable, addTime, addTimeText, addJSON, addAggregates, addGatherers, addSketches, addWindows,
	} {
		add(l)
	}
	return l
})

// add files a definition under names, separated by commas, with signatures,
// separated by semicolons.
func (l library) add(names, signatures string, d *definition) *definition {
	parsed := parseSignatures(signatures)
	for name := range strings.SplitSeq(names, ", ") {
		for _, s := range parsed {
			l[name] = append(l[name], overload{s, d})
		}
	}
	return d
}

func (l library) scalar(names, signatures string, impl Impl) *definition {
	return l.add(names, signatures, &definition{impl: impl})
}

// special adds a scalar function whose code depends on types or constants.
func (l library) special(names, signatures string, specialize func(*Site) Impl) *definition {
	return l.add(names, signatures, &definition{specialize: specialize})
}

// Lookup finds the class of a function by its name in upper case.
func Lookup(name string) (Class, bool) {
	if overloads := builtins()[name]; len(overloads) > 0 {
		return overloads[0].Class, true
	}
	return 0, false
}

// Resolve picks the overload that needs the fewest coercions, or returns nil.
func Resolve(name string, operands []Operand) *Call {
	var best *Call
	least := 0
	for _, o := range builtins()[name] {
		params, result, ok := o.match(operands)
		if !ok {
			continue
		}
		cost := 0
		for i, operand := range operands {
			if !operand.Untyped && !operand.Type.Equal(params[i]) {
				cost++
			}
		}
		if best == nil || cost < least {
			best, least = &Call{name, params, result, o.definition}, cost
		}
	}
	return best
}

// The most that one call may produce.
const (
	// maxPadding bounds REPEAT, LPAD and RPAD, as GoogleSQL does.
	maxPadding = 1 << 20
	// maxText bounds the other functions that can multiply a string's size.
	maxText = 32 << 20
	// maxElements bounds the arrays that are made from something smaller.
	maxElements = 1_000_000
)

func fail(format string, args ...any) (Value, error) {
	return value.Null(), api.Errorf(api.OutOfRange, format, args...)
}

func tooLong(name string, limit int) (Value, error) {
	return fail("Output of %s exceeds the limit of %d bytes", name, limit)
}

func tooMany(name string) (Value, error) {
	return fail("Output of %s exceeds the limit of %d elements", name, maxElements)
}

// optional is the i-th argument, or fallback if the call has none.
func optional(args []Value, i int, fallback Value) Value {
	if i < len(args) {
		return args[i]
	}
	return fallback
}

func okNull() (Value, error)                  { return value.Null(), nil }
func okBool(b bool) (Value, error)            { return value.Bool(b), nil }
func okText(s string) (Value, error)          { return value.Text(s), nil }
func okFloat(f float64) (Value, error)        { return value.Float(f), nil }
func okList(list []Value) (Value, error)      { return value.List(list), nil }
func okInt[T int | int64](n T) (Value, error) { return value.Int(int64(n)), nil }
