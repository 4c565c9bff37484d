package rowkey

import (
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// FromAdmin converts a row key schema that the admin API has accepted. It
// returns nil for one without fields.
func FromAdmin(schema *adminpb.Type_Struct) *Schema {
	if len(schema.GetFields()) == 0 {
		return nil
	}
	s := &Schema{Delimiter: schema.GetEncoding().GetDelimitedBytes().GetDelimiter()}
	switch {
	case len(s.Delimiter) > 0:
		s.Encoding = Delimited
	case schema.GetEncoding().GetOrderedCodeBytes() != nil:
		s.Encoding = OrderedCode
	}
	for _, field := range schema.Fields {
		f := Field{Name: field.FieldName, Kind: value.KindBytes}
		switch t := field.GetType().GetKind().(type) {
		case *adminpb.Type_BytesType:
			flag := nullOption(t.BytesType.GetEncoding().GetRaw())
			f.Nullable = len(flag) == 1 && flag[0] == 1
		case *adminpb.Type_StringType:
			f.Kind = value.KindString
			if char, _ := protowire.ConsumeBytes(nullOption(t.StringType.GetEncoding().GetUtf8Bytes())); len(char) == 1 {
				f.Nullable, f.Escape = true, char[0]
			}
		case *adminpb.Type_Int64Type:
			f.Kind, f.BigEndian = value.KindInt64, t.Int64Type.GetEncoding().GetOrderedCodeBytes() == nil
		case *adminpb.Type_TimestampType:
			f.Kind, f.BigEndian = value.KindTimestamp, t.TimestampType.GetEncoding().GetUnixMicrosInt64().GetOrderedCodeBytes() == nil
		}
		s.Fields = append(s.Fields, f)
	}
	return s
}

// nullOption is the wire value of escape_nulls or null_escape_char. Each is the
// only field of its message, and newer than the generated code.
func nullOption(encoding proto.Message) []byte {
	unknown := encoding.ProtoReflect().GetUnknown()
	if number, _, size := protowire.ConsumeTag(unknown); number == 1 {
		return unknown[size:]
	}
	return nil
}
