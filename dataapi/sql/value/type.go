package value

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// Kind is the outermost constructor of a type.
type Kind uint8

// The kinds of type. KindPart is that of a date part such as DAY, which only
// function arguments have.
const (
	KindBool Kind = iota + 1
	KindInt64
	KindFloat32
	KindFloat64
	KindString
	KindBytes
	KindTimestamp
	KindDate
	KindArray
	KindStruct
	KindMap
	KindProto
	KindEnum
	KindPart
)

// Type is a GoogleSQL type. It never changes once made.
type Type struct {
	Kind Kind
	// Key is the type of a map's keys, Elem that of its values or of an array's elements.
	Key, Elem *Type
	Fields    []Field
	// Bundle is the schema bundle that defines Message or Enum.
	Bundle  string
	Message protoreflect.MessageDescriptor
	Enum    protoreflect.EnumDescriptor
}

// Field is a member of a struct. Its name may be empty or repeat.
type Field struct {
	Name string
	Type *Type
}

// The types that have no members.
var (
	BoolType      = &Type{Kind: KindBool}
	Int64Type     = &Type{Kind: KindInt64}
	Float32Type   = &Type{Kind: KindFloat32}
	Float64Type   = &Type{Kind: KindFloat64}
	StringType    = &Type{Kind: KindString}
	BytesType     = &Type{Kind: KindBytes}
	TimestampType = &Type{Kind: KindTimestamp}
	DateType      = &Type{Kind: KindDate}
	PartType      = &Type{Kind: KindPart}
)

var scalarNames = [...]string{
	KindBool: "BOOL", KindInt64: "INT64", KindFloat32: "FLOAT32", KindFloat64: "FLOAT64",
	KindString: "STRING", KindBytes: "BYTES", KindTimestamp: "TIMESTAMP", KindDate: "DATE",
	KindPart: "DATE_TIME_PART",
}

// Scalar finds a scalar type by its name in upper case, or returns nil.
func Scalar(name string) *Type {
	for _, t := range [...]*Type{BoolType, Int64Type, Float32Type, Float64Type, StringType, BytesType, TimestampType, DateType} {
		if scalarNames[t.Kind] == name {
			return t
		}
	}
	return nil
}

// ArrayOf is the type ARRAY<elem>.
func ArrayOf(elem *Type) *Type { return &Type{Kind: KindArray, Elem: elem} }

// MapOf is the type MAP<key, elem>.
func MapOf(key, elem *Type) *Type { return &Type{Kind: KindMap, Key: key, Elem: elem} }

// StructOf is the type STRUCT<fields>.
func StructOf(fields ...Field) *Type { return &Type{Kind: KindStruct, Fields: fields} }

// HistoryOf is the type of one column's versions.
func HistoryOf(elem *Type) *Type {
	return ArrayOf(StructOf(Field{"timestamp", TimestampType}, Field{"value", elem}))
}

// Versioned is the type that HistoryOf made t from, or nil if it did not.
func (t *Type) Versioned() *Type {
	if t.Kind != KindArray || len(t.Elem.Fields) != 2 {
		return nil
	}
	at, value := t.Elem.Fields[0], t.Elem.Fields[1]
	if !strings.EqualFold(at.Name, "timestamp") || at.Type.Kind != KindTimestamp || !strings.EqualFold(value.Name, "value") {
		return nil
	}
	return value.Type
}

// Is reports whether t has one of the kinds.
func (t *Type) Is(kinds ...Kind) bool { return slices.Contains(kinds, t.Kind) }

// Numeric reports whether t is INT64 or a float.
func (t *Type) Numeric() bool { return t.Is(KindInt64, KindFloat32, KindFloat64) }

// Equal reports whether two types hold the same values. Field names do not count.
func (t *Type) Equal(u *Type) bool {
	if t == u {
		return true
	}
	if t.Kind != u.Kind {
		return false
	}
	switch t.Kind {
	case KindArray:
		return t.Elem.Equal(u.Elem)
	case KindMap:
		return t.Key.Equal(u.Key) && t.Elem.Equal(u.Elem)
	case KindStruct:
		return slices.EqualFunc(t.Fields, u.Fields, func(a, b Field) bool { return a.Type.Equal(b.Type) })
	case KindProto, KindEnum:
		return t.String() == u.String()
	}
	return true
}

// Orderable reports whether values of t can be sorted and compared with <.
func (t *Type) Orderable() bool { return !t.Is(KindArray, KindStruct, KindMap, KindProto) }

// Groupable reports whether values of t can be told equal.
func (t *Type) Groupable() bool {
	switch t.Kind {
	case KindArray:
		return t.Elem.Groupable()
	case KindStruct:
		return !slices.ContainsFunc(t.Fields, func(f Field) bool { return !f.Type.Groupable() })
	}
	return t.Orderable()
}

// Size counts the types that t is spelled with, stopping soon after limit.
func (t *Type) Size(limit int) int {
	size := 1
	if t.Elem != nil {
		size += t.Elem.Size(limit - size)
	}
	for _, f := range t.Fields {
		if size > limit {
			break
		}
		size += f.Type.Size(limit - size)
	}
	return size
}

// String spells t as SQL does.
func (t *Type) String() string {
	switch t.Kind {
	case KindArray:
		return "ARRAY<" + t.Elem.String() + ">"
	case KindMap:
		return "MAP<" + t.Key.String() + ", " + t.Elem.String() + ">"
	case KindStruct:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = strings.TrimSpace(f.Name + " " + f.Type.String())
		}
		return "STRUCT<" + strings.Join(fields, ", ") + ">"
	case KindProto:
		return t.Bundle + "." + string(t.Message.FullName())
	case KindEnum:
		return t.Bundle + "." + string(t.Enum.FullName())
	}
	return scalarNames[t.Kind]
}

// Member is the type of the i-th member of an array or a struct.
func (t *Type) Member(i int) *Type {
	if t.Kind == KindArray {
		return t.Elem
	}
	return t.Fields[i].Type
}
