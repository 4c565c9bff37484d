package value

import (
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf8"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tepuidb/tepui/tablet/api"
)

// Proto is t as result metadata shows it.
func (t *Type) Proto() *pb.Type {
	switch t.Kind {
	case KindBool:
		return &pb.Type{Kind: &pb.Type_BoolType{BoolType: &pb.Type_Bool{}}}
	case KindFloat32:
		return &pb.Type{Kind: &pb.Type_Float32Type{Float32Type: &pb.Type_Float32{}}}
	case KindFloat64:
		return &pb.Type{Kind: &pb.Type_Float64Type{Float64Type: &pb.Type_Float64{}}}
	case KindString:
		return &pb.Type{Kind: &pb.Type_StringType{StringType: &pb.Type_String{}}}
	case KindBytes:
		return &pb.Type{Kind: &pb.Type_BytesType{BytesType: &pb.Type_Bytes{}}}
	case KindTimestamp:
		return &pb.Type{Kind: &pb.Type_TimestampType{TimestampType: &pb.Type_Timestamp{}}}
	case KindDate:
		return &pb.Type{Kind: &pb.Type_DateType{DateType: &pb.Type_Date{}}}
	case KindArray:
		return &pb.Type{Kind: &pb.Type_ArrayType{ArrayType: &pb.Type_Array{ElementType: t.Elem.Proto()}}}
	case KindMap:
		return &pb.Type{Kind: &pb.Type_MapType{MapType: &pb.Type_Map{KeyType: t.Key.Proto(), ValueType: t.Elem.Proto()}}}
	case KindStruct:
		fields := make([]*pb.Type_Struct_Field, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = &pb.Type_Struct_Field{FieldName: f.Name, Type: f.Type.Proto()}
		}
		return &pb.Type{Kind: &pb.Type_StructType{StructType: &pb.Type_Struct{Fields: fields}}}
	case KindProto:
		return &pb.Type{Kind: &pb.Type_ProtoType{ProtoType: &pb.Type_Proto{SchemaBundleId: t.Bundle, MessageName: string(t.Message.FullName())}}}
	case KindEnum:
		return &pb.Type{Kind: &pb.Type_EnumType{EnumType: &pb.Type_Enum{SchemaBundleId: t.Bundle, EnumName: string(t.Enum.FullName())}}}
	}
	return &pb.Type{Kind: &pb.Type_Int64Type{Int64Type: &pb.Type_Int64{}}}
}

// ParameterType converts a type that a query parameter may have: a scalar or
// an array of scalars. It returns nil for any other.
func ParameterType(t *pb.Type) *Type {
	switch kind := t.GetKind().(type) {
	case *pb.Type_BoolType:
		return BoolType
	case *pb.Type_Int64Type:
		return Int64Type
	case *pb.Type_Float32Type:
		return Float32Type
	case *pb.Type_Float64Type:
		return Float64Type
	case *pb.Type_StringType:
		return StringType
	case *pb.Type_BytesType:
		return BytesType
	case *pb.Type_TimestampType:
		return TimestampType
	case *pb.Type_DateType:
		return DateType
	case *pb.Type_ArrayType:
		if elem := ParameterType(kind.ArrayType.GetElementType()); elem != nil && elem.Kind != KindArray {
			return ArrayOf(elem)
		}
	}
	return nil
}

// Parameter converts a parameter's value. One of another kind than t calls for
// reads as t's zero, as it does in the service.
func Parameter(t *Type, v *pb.Value) (Value, error) {
	if v.GetKind() == nil {
		return Null(), nil
	}
	switch t.Kind {
	case KindBool:
		return Bool(v.GetBoolValue()), nil
	case KindFloat32:
		return Float(float64(float32(v.GetFloatValue()))), nil
	case KindFloat64:
		return Float(v.GetFloatValue()), nil
	case KindString:
		return Text(v.GetStringValue()), nil
	case KindBytes:
		return Bytes(v.GetBytesValue()), nil
	case KindTimestamp:
		return TimestampAt(v.GetTimestampValue().AsTime())
	case KindDate:
		if date := v.GetDateValue(); date != nil {
			return CivilDate(int64(date.Year), int64(date.Month), int64(date.Day))
		}
	case KindArray:
		members := make([]Value, len(v.GetArrayValue().GetValues()))
		for i, member := range v.GetArrayValue().GetValues() {
			if member.GetType() != nil {
				return Null(), errors.New("an array element must not have a type")
			}
			var err error
			if members[i], err = Parameter(t.Elem, member); err != nil {
				return Null(), err
			}
		}
		return List(members), nil
	}
	return Int(v.GetIntValue()), nil
}

// The tags of the fields of ProtoRows, ArrayValue and Value.
const (
	tagRowsValue  = byte(2<<3 | protowire.BytesType)
	tagArrayValue = byte(1<<3 | protowire.BytesType)
	tagBytes      = byte(2<<3 | protowire.BytesType)
	tagString     = byte(3<<3 | protowire.BytesType)
	tagArray      = byte(4<<3 | protowire.BytesType)
	tagInt        = byte(6<<3 | protowire.VarintType)
	tagBool       = byte(10<<3 | protowire.VarintType)
	tagFloat      = byte(11<<3 | protowire.Fixed64Type)
	tagTimestamp  = byte(12<<3 | protowire.BytesType)
	tagDate       = byte(13<<3 | protowire.BytesType)
)

// Rows builds a serialised ProtoRows message.
type Rows struct {
	Data []byte
	// Err is set by the first value that the API cannot carry.
	Err error
}

// Append adds one value.
func (r *Rows) Append(t *Type, v Value) { r.value(tagRowsValue, t, v) }

// open starts a nested message, with one byte for its length.
func (r *Rows) open(tag byte) int {
	r.Data = append(r.Data, tag, 0)
	return len(r.Data)
}

// close fills in the length, moving the message along if that needs more bytes.
func (r *Rows) close(start int) {
	size := len(r.Data) - start
	if size < 0x80 {
		r.Data[start-1] = byte(size)
		return
	}
	extra := protowire.SizeVarint(uint64(size)) - 1
	r.Data = append(r.Data, make([]byte, extra)...)
	copy(r.Data[start+extra:], r.Data[start:])
	binary.PutUvarint(r.Data[start-1:], uint64(size))
}

func (r *Rows) text(tag, kind byte, s string) {
	r.Data = protowire.AppendVarint(append(r.Data, tag), uint64(1+protowire.SizeBytes(len(s))))
	r.Data = protowire.AppendString(append(r.Data, kind), s)
}

// numbers writes a message whose fields are varints numbered from 1.
func (r *Rows) numbers(tag byte, fields ...int64) {
	start := r.open(tag)
	for i, n := range fields {
		r.Data = protowire.AppendVarint(append(r.Data, byte(i+1)<<3), uint64(n))
	}
	r.close(start)
}

func (r *Rows) value(tag byte, t *Type, v Value) {
	switch {
	case v.IsNull():
		r.open(tag)
	case t.Kind == KindString:
		if !utf8.ValidString(v.Text()) {
			r.Err = api.Errorf(api.OutOfRange, "A STRING in the result is not valid UTF-8")
		}
		r.text(tag, tagString, v.Text())
	case v.form == text:
		r.text(tag, tagBytes, v.Text())
	default:
		start := r.open(tag)
		r.kind(t, v)
		r.close(start)
	}
}

func (r *Rows) kind(t *Type, v Value) {
	switch t.Kind {
	case KindBool:
		r.Data = append(r.Data, tagBool, byte(v.n))
	case KindFloat32, KindFloat64:
		if v.IsNaN() || math.IsInf(v.Float(), 0) {
			r.Err = api.Errorf(api.OutOfRange, "A result cannot hold the floating point value %v", v.Float())
		}
		r.Data = protowire.AppendFixed64(append(r.Data, tagFloat), uint64(v.n))
	case KindTimestamp:
		if _, err := Timestamp(v.n); err != nil {
			r.Err = err
		}
		r.numbers(tagTimestamp, v.Time().Unix(), int64(v.Time().Nanosecond()))
	case KindDate:
		year, month, day := v.Midnight().Date()
		r.numbers(tagDate, int64(year), int64(month), int64(day))
	case KindArray, KindStruct:
		start := r.open(tagArray)
		for i, member := range v.List() {
			r.value(tagArrayValue, t.Member(i), member)
		}
		r.close(start)
	case KindMap:
		start := r.open(tagArray)
		for key, elem := range v.Entries() {
			entry, pair := r.open(tagArrayValue), r.open(tagArray)
			r.value(tagArrayValue, t.Key, key)
			r.value(tagArrayValue, t.Elem, elem)
			r.close(pair)
			r.close(entry)
		}
		r.close(start)
	default:
		r.Data = protowire.AppendVarint(append(r.Data, tagInt), uint64(v.n))
	}
}
