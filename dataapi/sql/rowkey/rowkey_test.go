package rowkey

import (
	"bytes"
	"encoding/hex"
	"math"
	"slices"
	"testing"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/storage/cell"
)

func TestKnownKeys(t *testing.T) {
	text, number := Field{Kind: value.KindBytes, Nullable: true}, Field{Kind: value.KindInt64, Nullable: true}
	plain := Field{Kind: value.KindString}
	for want, key := range map[string]struct {
		fields []Field
		values []value.Value
	}{
		"0000":                 {[]Field{text}, []value.Value{value.Null()}},
		"00ff":                 {[]Field{text}, []value.Value{value.Text("")}},
		"00ff00ff":             {[]Field{text}, []value.Value{value.Text("\x00")}},
		"00ff61":               {[]Field{text}, []value.Value{value.Text("\x00a")}},
		"80":                   {[]Field{number}, []value.Value{value.Int(0)}},
		"7f":                   {[]Field{number}, []value.Value{value.Int(-1)}},
		"c040":                 {[]Field{number}, []value.Value{value.Int(64)}},
		"c10e":                 {[]Field{number}, []value.Value{value.Int(270)}},
		"c100ff":               {[]Field{number}, []value.Value{value.Int(256)}},
		"ffc07fffffffffffffff": {[]Field{number}, []value.Value{value.Int(math.MaxInt64)}},
		"74370001000000017031": {[]Field{text, number, text}, []value.Value{value.Text("t7"), value.Null(), value.Text("p1")}},
		"0000000142":           {[]Field{plain, plain, plain}, []value.Value{value.Text(""), value.Text("B"), value.Text("")}},
	} {
		s := &Schema{Encoding: OrderedCode, Fields: key.fields}
		encoded, decoded := s.Encode(key.values), make([]value.Value, len(key.fields))
		if err := s.Decode(encoded, decoded); hex.EncodeToString(encoded) != want || err != nil || slices.CompareFunc(decoded, key.values, value.Compare) != 0 {
			t.Errorf("want %s, got %x, which decodes as %v, %v", want, encoded, decoded, err)
		}
	}
}

func TestMalformedKeys(t *testing.T) {
	fields := []Field{{Kind: value.KindString}, {Kind: value.KindInt64}}
	ordered, delimited := &Schema{Encoding: OrderedCode, Fields: fields}, &Schema{Encoding: Delimited, Delimiter: []byte("#"), Fields: fields}
	for key, s := range map[string]*Schema{
		"a": ordered, "a\x00b\x00\x01\x80": ordered, "\xff\x00\x01\x80": ordered, "a\x00\x01\xc0\x01": ordered,
		"a\x00\x01\x80\x00\x01b": ordered, "\x00\x01\x80": ordered, "b": delimited, "a#\x80#": delimited,
	} {
		if s.Decode([]byte(key), make([]value.Value, 2)) == nil {
			t.Errorf("%q decodes", key)
		}
	}
}

func TestNullOptionsNewerThanTheProtos(t *testing.T) {
	raw, utf8 := new(adminpb.Type_Bytes_Encoding_Raw), new(adminpb.Type_String_Encoding_Utf8Bytes)
	if proto.Unmarshal([]byte{1 << 3, 1}, raw) != nil || proto.Unmarshal([]byte{1<<3 | 2, 1, '~'}, utf8) != nil {
		t.Fatal("bad encodings")
	}
	s := FromAdmin(&adminpb.Type_Struct{Fields: []*adminpb.Type_Struct_Field{
		{Type: &adminpb.Type{Kind: &adminpb.Type_BytesType{BytesType: &adminpb.Type_Bytes{
			Encoding: &adminpb.Type_Bytes_Encoding{Encoding: &adminpb.Type_Bytes_Encoding_Raw_{Raw: raw}},
		}}}},
		{Type: &adminpb.Type{Kind: &adminpb.Type_StringType{StringType: &adminpb.Type_String{
			Encoding: &adminpb.Type_String_Encoding{Encoding: &adminpb.Type_String_Encoding_Utf8Bytes_{Utf8Bytes: utf8}},
		}}}},
	}})
	want := []Field{{Kind: value.KindBytes, Nullable: true}, {Kind: value.KindString, Nullable: true, Escape: '~'}}
	if !slices.Equal(s.Fields, want) {
		t.Errorf("got %v", s.Fields)
	}
}

func drawValue(t *rapid.T, f Field) value.Value {
	switch f.Kind {
	case value.KindInt64:
		return value.Int(rapid.OneOf(rapid.Int64(), rapid.Int64Range(-2, 2)).Draw(t, "integer"))
	case value.KindFloat64:
		return value.Float(rapid.Float64().Draw(t, "float"))
	}
	return value.Bytes(rapid.SliceOfN(rapid.SampledFrom([]byte("\x00\x01\"$a\xff")), 0, 3).Draw(t, "bytes"))
}

func TestKeysDecodeSortAndLieInTheirRanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kinds := []Field{{Kind: value.KindBytes}, {Kind: value.KindBytes, Nullable: true}}
		s := &Schema{Encoding: Delimited, Delimiter: []byte("#")}
		if rapid.Bool().Draw(t, "ordered") {
			s = &Schema{Encoding: OrderedCode}
			kinds = append(kinds, Field{Kind: value.KindInt64}, Field{Kind: value.KindInt64, BigEndian: true}, Field{Kind: value.KindFloat64})
		}
		s.Fields = rapid.SliceOfN(rapid.SampledFrom(kinds), 1, 3).Draw(t, "fields")
		for range 20 {
			// Two keys agree up to a field, in which the second's value bounds the first's.
			at := rapid.IntRange(0, len(s.Fields)-1).Draw(t, "at")
			var own, other []value.Value
			box := make([]cell.Range, len(s.Fields))
			for i, f := range s.Fields {
				own, other = append(own, drawValue(t, f)), append(other, drawValue(t, f))
				if i < at {
					other[i], box[i] = own[i], f.Between(Bound{Value: own[i]}, Bound{Value: own[i]})[0]
				}
			}
			key, decoded, order := s.Encode(own), make([]value.Value, len(own)), value.Compare(own[at], other[at])
			if err := s.Decode(key, decoded); err != nil || slices.CompareFunc(own, decoded, value.Compare) != 0 {
				t.Fatalf("%x decodes wrongly: %v", key, err)
			}
			if order != 0 && s.Sorted(at) && bytes.Compare(key, s.Encode(other)) != order {
				t.Fatalf("%x and %x are out of order", key, s.Encode(other))
			}
			bounds := [2]Bound{{Value: own[at]}, {Value: own[at]}}
			if order != 0 {
				bounds[(1-order)/2] = Bound{other[at], true}
				if rapid.Bool().Draw(t, "unbounded") {
					bounds[(1+order)/2] = Bound{}
				}
			}
			if !slices.ContainsFunc(s.Fields[at].Between(bounds[0], bounds[1]), func(r cell.Range) bool {
				box[at] = r
				return s.Range(box).Contains(key)
			}) {
				t.Fatalf("%x lies outside its range", key)
			}
		}
	})
}
