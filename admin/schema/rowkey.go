package schema

import (
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/coord/catalog"
)

const (
	maxDelimiterBytes    = 50
	maxRowKeySchemaBytes = 64 << 10
)

// CheckRowKey checks a row key schema, which may be nil, against a table's families.
func CheckRowKey(schema *adminpb.Type_Struct, table *catalog.Table) error {
	if schema == nil {
		return nil
	}
	if proto.Size(schema) > maxRowKeySchemaBytes {
		return badRowKey("must serialize to at most %d bytes", maxRowKeySchemaBytes)
	}
	switch encoding := schema.GetEncoding().GetEncoding().(type) {
	case nil:
		return badRowKey("Missing encoding for STRUCT")
	case *adminpb.Type_Struct_Encoding_Singleton_:
		if len(schema.Fields) != 1 {
			return badRowKey("singleton encoding needs exactly one field, but got %d", len(schema.Fields))
		}
	case *adminpb.Type_Struct_Encoding_DelimitedBytes_:
		if n := len(encoding.DelimitedBytes.GetDelimiter()); n < 1 || n > maxDelimiterBytes {
			return badRowKey("the delimiter must have 1 to %d bytes, but has %d", maxDelimiterBytes, n)
		}
	}
	taken := map[string]string{"_key": "is reserved", "_timestamp": "is reserved", "": "is empty"}
	for _, family := range table.Families {
		taken[family.Name] = "is also that of a column family"
	}
	for _, field := range schema.Fields {
		if reason, ok := taken[field.GetFieldName()]; ok {
			return badRowKey("the field name '%.128s' %s", field.GetFieldName(), reason)
		}
		taken[field.FieldName] = "is used twice"
		if !isScalar(field.Type) {
			return badRowKey("field '%.128s' needs a scalar type, not %s", field.FieldName, kindOf(field.Type))
		}
		if !hasEncoding(field.Type) {
			return badRowKey("Missing encoding for the %s of field '%.128s'", kindOf(field.Type), field.FieldName)
		}
	}
	return nil
}

// hasEncoding is false for the scalar types that cannot be given an encoding.
func hasEncoding(t *adminpb.Type) bool {
	return t.GetBytesType().GetEncoding().GetEncoding() != nil ||
		t.GetStringType().GetEncoding().GetEncoding() != nil ||
		t.GetInt64Type().GetEncoding().GetEncoding() != nil ||
		t.GetTimestampType().GetEncoding().GetUnixMicrosInt64().GetEncoding() != nil
}

// CheckRowKeyChange allows a schema to be added or removed, but not edited.
func CheckRowKeyChange(from, to *adminpb.Type_Struct, ignoreWarnings bool) error {
	switch {
	case from == nil || proto.Equal(from, to):
		return nil
	case to != nil:
		return invalid("Row key schema in-place modification is not allowed.")
	case !ignoreWarnings:
		return invalid("Row key schema cannot be cleared without setting ignore_warnings to true.")
	}
	return nil
}

func badRowKey(format string, args ...any) error {
	return invalid("Error in field 'row_key_schema' : "+format, args...)
}
