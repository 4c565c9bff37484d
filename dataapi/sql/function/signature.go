package function

import (
	"slices"
	"strings"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// Operand is an argument, as far as coercion is concerned.
type Operand struct {
	Type *value.Type
	// Literal marks a scalar written out in the query, and Untyped a bare NULL.
	Literal, Untyped bool
	// Built marks an array or struct written out, with Members of its own.
	Built   bool
	Members []Operand
}

// Coerces reports whether the operand may stand where a type is wanted.
func (o Operand) Coerces(to *value.Type) bool {
	from := o.Type
	switch {
	case o.Untyped:
		return to.Kind != value.KindPart
	case from.Equal(to):
		return true
	case o.Built:
		if from.Kind != to.Kind || len(from.Fields) != len(to.Fields) {
			return false
		}
		for i, member := range o.Members {
			if !member.Coerces(to.Member(i)) {
				return false
			}
		}
		return true
	case to.Kind == value.KindFloat64:
		return from.Numeric()
	case !o.Literal:
		return false
	case from.Kind == value.KindString:
		return to.Is(value.KindBytes, value.KindDate, value.KindTimestamp, value.KindEnum)
	}
	return from.Numeric() && to.Kind == value.KindFloat32 || from.Kind == value.KindInt64 && to.Kind == value.KindEnum
}

// flexible reports whether the operand's type should give way to another's.
func (o Operand) flexible() bool {
	return o.Literal || o.Untyped || o.Built && !slices.ContainsFunc(o.Members, func(m Operand) bool { return !m.flexible() })
}

// Supertype is a type that all the operands coerce to, or nil.
func Supertype(operands []Operand) *value.Type {
	const maxCandidates = 8
	var candidates []*value.Type
	for _, flexible := range []bool{false, true} {
		for _, o := range operands {
			if !o.Untyped && o.flexible() == flexible && len(candidates) < maxCandidates && !slices.ContainsFunc(candidates, o.Type.Equal) {
				candidates = append(candidates, o.Type)
			}
		}
	}
	if len(candidates) == 0 {
		return value.Int64Type
	}
	for _, t := range append(candidates, value.Float64Type) {
		if !slices.ContainsFunc(operands, func(o Operand) bool { return !o.Coerces(t) }) {
			return t
		}
	}
	return nil
}

// signature is the shape of a call, written as in "S, int, int? -> [S]".
//
// A pattern is the name of a type, a variable, or either in brackets for an
// array. A parameter ending in ? is optional and one ending in * repeats.
//
//	S        STRING throughout, or BYTES throughout
//	T, E, O  one type throughout: any, one with equality, one with order
//	any      a type of its own
//	map      a map, whose key and value types are K and V, its entries KV
type signature struct {
	params   []string
	result   string
	required int
	variadic bool
}

var namedTypes = map[string]*value.Type{
	"bool": value.BoolType, "int": value.Int64Type, "f32": value.Float32Type, "float": value.Float64Type,
	"string": value.StringType, "bytes": value.BytesType, "ts": value.TimestampType, "date": value.DateType,
	"part": value.PartType,
}

func parseSignatures(text string) (signatures []signature) {
	for text := range strings.SplitSeq(text, ";") {
		if strings.Contains(text, "S") {
			expanded := strings.ReplaceAll(text, "S", "string") + ";" + strings.ReplaceAll(text, "S", "bytes")
			signatures = append(signatures, parseSignatures(expanded)...)
			continue
		}
		params, result, _ := strings.Cut(text, "->")
		s := signature{result: strings.TrimSpace(result), variadic: strings.Contains(params, "*")}
		for param := range strings.FieldsSeq(strings.ReplaceAll(params, ",", " ")) {
			if s.params = append(s.params, strings.TrimRight(param, "?*")); !strings.ContainsAny(param, "?*") {
				s.required++
			}
		}
		signatures = append(signatures, s)
	}
	return signatures
}

func (s *signature) param(i int) string { return s.params[min(i, len(s.params)-1)] }

// bindings are the types of a signature's variables in one call.
type bindings struct{ common, mapping *value.Type }

func (b *bindings) expand(pattern string) *value.Type {
	switch pattern {
	case "T", "E", "O":
		return b.common
	case "map":
		return b.mapping
	case "K":
		return b.mapping.Key
	case "V":
		return b.mapping.Elem
	case "KV":
		return value.StructOf(value.Field{Name: "key", Type: b.mapping.Key}, value.Field{Name: "value", Type: b.mapping.Elem})
	case "counted":
		return value.StructOf(value.Field{Name: "value", Type: b.common}, value.Field{Name: "count", Type: value.Int64Type})
	case "int_sum", "float_sum":
		sum := namedTypes[strings.TrimSuffix(pattern, "_sum")]
		return value.StructOf(value.Field{Name: "value", Type: b.common}, value.Field{Name: "sum", Type: sum})
	}
	if pattern[0] == '[' {
		return value.ArrayOf(b.expand(pattern[1 : len(pattern)-1]))
	}
	return namedTypes[pattern]
}

func (s *signature) bind(operands []Operand) (b bindings, ok bool) {
	var common []Operand
	variable := ""
	for i, o := range operands {
		pattern := s.param(i)
		switch name := strings.Trim(pattern, "[]"); {
		case name == "map" && o.Untyped:
			b.mapping = value.MapOf(value.BytesType, value.BytesType)
		case name == "map":
			if b.mapping = o.Type; o.Type.Kind != value.KindMap {
				return b, false
			}
		case name != "T" && name != "E" && name != "O":
		case name == pattern:
			variable, common = name, append(common, o)
		case o.Built:
			variable, common = name, append(common, o.Members...)
		case o.Type.Kind == value.KindArray:
			variable, common = name, append(common, Operand{Type: o.Type.Elem})
		}
	}
	b.common = Supertype(common)
	return b, b.common != nil && b.common.Kind != value.KindPart &&
		(variable != "E" || b.common.Groupable()) && (variable != "O" || b.common.Orderable())
}

func (s *signature) match(operands []Operand) (params []*value.Type, result *value.Type, ok bool) {
	if len(operands) < s.required || len(operands) > len(s.params) && !s.variadic {
		return nil, nil, false
	}
	b, ok := s.bind(operands)
	if !ok {
		return nil, nil, false
	}
	params = make([]*value.Type, len(operands))
	for i, o := range operands {
		if params[i] = o.Type; s.param(i) != "any" || o.Type.Kind == value.KindPart {
			params[i] = b.expand(s.param(i))
		}
		if params[i] == nil || !o.Coerces(params[i]) {
			return nil, nil, false
		}
	}
	return params, b.expand(s.result), true
}
