package function

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// StructField is the function that reads a struct's i-th field.
func StructField(t *value.Type, i int) *Call {
	impl := func(a []Value) (Value, error) { return a[0].List()[i], nil }
	return &Call{fmt.Sprint(".", i), []*value.Type{t}, t.Fields[i].Type, &definition{Traits: Borrows, impl: impl}}
}

// ProtoField is the function that reads a message's field, or has_ and its
// name. It is nil if the message has no such field.
func ProtoField(t *value.Type, name string) *Call {
	name = strings.ToLower(name)
	find := func(name string) protoreflect.FieldDescriptor {
		for i := range t.Message.Fields().Len() {
			if field := t.Message.Fields().Get(i); strings.EqualFold(string(field.Name()), name) {
				return field
			}
		}
		return nil
	}
	field, testsPresence := find(name), false
	if field == nil {
		if field, testsPresence = find(strings.TrimPrefix(name, "has_")), true; field == nil {
			return nil
		}
	}
	result := protoFieldType(t.Bundle, field)
	switch {
	case testsPresence:
		result = value.BoolType
	case field.Cardinality() == protoreflect.Repeated:
		result = value.ArrayOf(result)
	}
	return &Call{"." + name, []*value.Type{t}, result, &definition{impl: func(a []Value) (Value, error) {
		found, ok := occurrences(a[0].Bytes(), field)
		switch {
		case !ok:
			return fail("Corrupted protocol buffer, or a value out of range, in field %s", field.FullName())
		case testsPresence:
			return okBool(len(found) > 0)
		case result.Kind == value.KindArray:
			return okList(found)
		case len(found) == 0:
			return protoDefault(field, result), nil
		case result.Kind == value.KindProto && len(found) > 1:
			return joinText("a message", found, "") // the pieces of a message merge
		}
		return found[len(found)-1], nil
	}}}
}

func protoFieldType(bundle string, field protoreflect.FieldDescriptor) *value.Type {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return value.BoolType
	case protoreflect.FloatKind:
		return value.Float32Type
	case protoreflect.DoubleKind:
		return value.Float64Type
	case protoreflect.StringKind:
		return value.StringType
	case protoreflect.BytesKind:
		return value.BytesType
	case protoreflect.EnumKind:
		return &value.Type{Kind: value.KindEnum, Bundle: bundle, Enum: field.Enum()}
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return &value.Type{Kind: value.KindProto, Bundle: bundle, Message: field.Message()}
	}
	return value.Int64Type
}

func protoDefault(field protoreflect.FieldDescriptor, t *value.Type) Value {
	if t.Kind == value.KindProto {
		return value.Null()
	}
	switch v := field.Default(); t.Kind {
	case value.KindBool:
		return value.Bool(v.Bool())
	case value.KindFloat32, value.KindFloat64:
		return value.Float(v.Float())
	case value.KindString:
		return value.Text(v.String())
	case value.KindBytes:
		return value.Bytes(v.Bytes())
	case value.KindEnum:
		return value.Int(int64(v.Enum()))
	default:
		if slices.Contains(unsignedKinds, field.Kind()) {
			return value.Int(int64(v.Uint()))
		}
		return value.Int(v.Int())
	}
}

var unsignedKinds = []protoreflect.Kind{protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	}
	return protowire.VarintType
}

// occurrences decodes the values of one field, and skips the others unread.
func occurrences(message []byte, field protoreflect.FieldDescriptor) (found []Value, ok bool) {
	for len(message) > 0 {
		number, actual, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, false
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		data := message[tagSize:size]
		if message = message[size:]; number != field.Number() {
			continue
		}
		if actual != wireType(field.Kind()) {
			if actual != protowire.BytesType || !field.IsList() {
				return nil, false
			}
			data, _ = protowire.ConsumeBytes(data) // packed
		}
		for len(data) > 0 {
			v, size := decodeProtoValue(data, field)
			if size < 0 || len(found) == maxElements {
				return nil, false
			}
			found, data = append(found, v), data[size:]
		}
	}
	return found, true
}

// decodeProtoValue returns a negative size for a value that it cannot read.
func decodeProtoValue(data []byte, field protoreflect.FieldDescriptor) (Value, int) {
	var bits uint64
	var size int
	switch wireType(field.Kind()) {
	case protowire.BytesType:
		data, size = protowire.ConsumeBytes(data)
		return value.Bytes(data), size
	case protowire.StartGroupType:
		data, size = protowire.ConsumeGroup(field.Number(), data)
		return value.Bytes(data), size
	case protowire.Fixed32Type:
		var narrow uint32
		narrow, size = protowire.ConsumeFixed32(data)
		bits = uint64(narrow)
	case protowire.Fixed64Type:
		bits, size = protowire.ConsumeFixed64(data)
	default:
		bits, size = protowire.ConsumeVarint(data)
	}
	switch field.Kind() {
	case protoreflect.BoolKind:
		return value.Bool(bits != 0), size
	case protoreflect.FloatKind:
		return value.Float(float64(math.Float32frombits(uint32(bits)))), size
	case protoreflect.DoubleKind:
		return value.Float(math.Float64frombits(bits)), size
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		return value.Int(protowire.DecodeZigZag(bits)), size
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind, protoreflect.EnumKind:
		return value.Int(int64(int32(bits))), size
	}
	if bits > math.MaxInt64 && slices.Contains(unsignedKinds, field.Kind()) {
		size = -1
	}
	return value.Int(int64(bits)), size
}
