package function

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// conversion casts a value that is not NULL.
type conversion func(Value) (Value, error)

// Cast is the function that converts between two types, or nil if none does.
func Cast(from, to *value.Type) *Call {
	convert := converter(from, to)
	if convert == nil {
		return nil
	}
	d := &definition{impl: func(a []Value) (Value, error) { return convert(a[0]) }}
	if from.Is(value.KindString, value.KindBytes, value.KindProto) {
		d.Traits = Borrows
	}
	return &Call{"CAST", []*value.Type{from}, to, d}
}

func same(v Value) (Value, error) { return v, nil }

func converter(from, to *value.Type) conversion {
	if from.Equal(to) {
		return same
	}
	switch {
	case from.Kind == to.Kind && from.Is(value.KindArray, value.KindStruct):
		return listConverter(from, to)
	case from.Kind == to.Kind && from.Kind == value.KindMap:
		return mapConverter(from, to)
	case from.Kind == value.KindString:
		return stringConverter(to)
	}
	switch [2]value.Kind{from.Kind, to.Kind} {
	case [2]value.Kind{value.KindBytes, value.KindString}:
		return func(v Value) (Value, error) {
			if !utf8.Valid(v.Bytes()) {
				return fail("Invalid cast of bytes to UTF8 string")
			}
			return v, nil
		}
	case [2]value.Kind{value.KindBytes, value.KindProto}, [2]value.Kind{value.KindProto, value.KindBytes},
		[2]value.Kind{value.KindBool, value.KindInt64}, [2]value.Kind{value.KindEnum, value.KindInt64},
		[2]value.Kind{value.KindFloat32, value.KindFloat64}:
		return same
	case [2]value.Kind{value.KindInt64, value.KindBool}:
		return func(v Value) (Value, error) { return okBool(v.Int() != 0) }
	case [2]value.Kind{value.KindInt64, value.KindFloat64}:
		return func(v Value) (Value, error) { return okFloat(float64(v.Int())) }
	case [2]value.Kind{value.KindInt64, value.KindFloat32}:
		return func(v Value) (Value, error) { return okFloat(float64(float32(v.Int()))) }
	case [2]value.Kind{value.KindFloat64, value.KindFloat32}:
		return narrow
	case [2]value.Kind{value.KindFloat64, value.KindInt64}, [2]value.Kind{value.KindFloat32, value.KindInt64}:
		return roundToInt
	case [2]value.Kind{value.KindInt64, value.KindEnum}:
		return func(v Value) (Value, error) {
			number := protoreflect.EnumNumber(v.Int())
			if int64(number) != v.Int() || to.Enum.IsClosed() && to.Enum.Values().ByNumber(number) == nil {
				return fail("Out of range cast of integer %d to enum type %s", v.Int(), to)
			}
			return v, nil
		}
	case [2]value.Kind{value.KindDate, value.KindTimestamp}:
		return func(v Value) (Value, error) { return okInt(v.Int() * value.MicrosPerDay) }
	case [2]value.Kind{value.KindTimestamp, value.KindDate}:
		return func(v Value) (Value, error) { return dateOf(v.Time()) }
	}
	if to.Kind == value.KindString && from.Orderable() {
		return func(v Value) (Value, error) { return okText(scalarText(from, v)) }
	}
	return nil
}

func narrow(v Value) (Value, error) {
	narrowed := float64(float32(v.Float()))
	if finite(v.Float()) && !finite(narrowed) {
		return fail("float out of range: %v", v.Float())
	}
	return okFloat(narrowed)
}

func roundToInt(v Value) (Value, error) {
	if whole := math.Round(v.Float()); whole >= math.MinInt64 && whole < -math.MinInt64 {
		return okInt(int64(whole))
	}
	return fail("int64 out of range: %v", v.Float())
}

func floatBits(t *value.Type) int {
	if t.Kind == value.KindFloat32 {
		return 32
	}
	return 64
}

// scalarText is a scalar cast to STRING.
func scalarText(t *value.Type, v Value) string {
	switch t.Kind {
	case value.KindString:
		return v.Text()
	case value.KindBool:
		return strconv.FormatBool(v.True())
	case value.KindFloat32, value.KindFloat64:
		return floatText(v.Float(), floatBits(t))
	case value.KindTimestamp:
		return timestampText(v.Time())
	case value.KindDate:
		return v.Midnight().Format(time.DateOnly)
	case value.KindEnum:
		if known := t.Enum.Values().ByNumber(protoreflect.EnumNumber(v.Int())); known != nil {
			return string(known.Name())
		}
	}
	return strconv.FormatInt(v.Int(), 10)
}

func stringConverter(to *value.Type) conversion {
	switch to.Kind {
	case value.KindBytes:
		return same
	case value.KindInt64:
		return func(v Value) (Value, error) { return ParseInt(strings.TrimSpace(v.Text())) }
	case value.KindDate:
		return func(v Value) (Value, error) { return parseDate(v.Text()) }
	case value.KindTimestamp:
		return func(v Value) (Value, error) { return parseTimestamp(v.Text(), time.UTC, true) }
	case value.KindBool:
		return func(v Value) (Value, error) {
			if truth := strings.EqualFold(v.Text(), "true"); truth || strings.EqualFold(v.Text(), "false") {
				return okBool(truth)
			}
			return fail("Bad bool value: %q", v.Text())
		}
	case value.KindFloat32, value.KindFloat64:
		return func(v Value) (Value, error) {
			f, err := strconv.ParseFloat(strings.TrimSpace(v.Text()), floatBits(to))
			if errors.Is(err, strconv.ErrSyntax) || strings.ContainsAny(v.Text(), "xX_") {
				return fail("Bad double value: %q", v.Text())
			}
			return okFloat(f)
		}
	case value.KindEnum:
		return func(v Value) (Value, error) {
			if known := to.Enum.Values().ByName(protoreflect.Name(v.Text())); known != nil {
				return okInt(int64(known.Number()))
			}
			return fail("Out of range cast of string %q to enum type %s", v.Text(), to)
		}
	}
	return nil
}

// ParseInt reads a decimal or hexadecimal integer. Leading zeros mean nothing.
func ParseInt(text string) (Value, error) {
	base := 10
	if strings.ContainsAny(text, "xX") && !strings.Contains(text, "_") {
		base = 0
	}
	n, err := strconv.ParseInt(text, base, 64)
	if err != nil {
		return fail("Bad int64 value: %q", text)
	}
	return okInt(n)
}

func (c conversion) nullable(v Value) (Value, error) {
	if v.IsNull() {
		return v, nil
	}
	return c(v)
}

func listConverter(from, to *value.Type) conversion {
	if len(from.Fields) != len(to.Fields) {
		return nil
	}
	members := make([]conversion, max(len(from.Fields), 1))
	for i := range members {
		if members[i] = converter(from.Member(i), to.Member(i)); members[i] == nil {
			return nil
		}
	}
	return func(v Value) (Value, error) {
		list := make([]Value, len(v.List()))
		for i, member := range v.List() {
			var err error
			if list[i], err = members[min(i, len(members)-1)].nullable(member); err != nil {
				return value.Null(), err
			}
		}
		return okList(list)
	}
}

func mapConverter(from, to *value.Type) conversion {
	convertKey, convertElem := converter(from.Key, to.Key), converter(from.Elem, to.Elem)
	if convertKey == nil || convertElem == nil {
		return nil
	}
	return func(v Value) (Value, error) {
		var entries [][2]Value
		for key, elem := range v.Entries() {
			key, err := convertKey(key)
			if err == nil {
				elem, err = convertElem.nullable(elem)
			}
			if err != nil {
				return value.Null(), err
			}
			entries = append(entries, [2]Value{key, elem})
		}
		slices.SortFunc(entries, func(a, b [2]Value) int { return value.Compare(a[0], b[0]) })
		members := make([]Value, 0, 2*len(entries))
		for i, entry := range entries {
			if i > 0 && value.Compare(entries[i-1][0], entry[0]) == 0 {
				return fail("Duplicate key in a cast to %s", to)
			}
			members = append(members, entry[:]...)
		}
		return value.Pairs(members), nil
	}
}
