package schema_test

import (
	"strings"
	"testing"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/tepuidb/tepui/admin/schema"
)

// bundle takes an Avro schema, or the body of a file descriptor as text.
func bundle(t *testing.T, text string) *adminpb.SchemaBundle {
	t.Helper()
	if !strings.HasPrefix(text, "message_type") {
		return &adminpb.SchemaBundle{Type: &adminpb.SchemaBundle_AvroSchema{AvroSchema: &adminpb.AvroSchema{JsonSchemas: []string{text}}}}
	}
	set := new(descriptorpb.FileDescriptorSet)
	if err := prototext.Unmarshal([]byte(`file { name: "a.proto" package: "p" `+text+`}`), set); err != nil {
		t.Fatal(err)
	}
	wire, err := proto.Marshal(set)
	if err != nil {
		t.Fatal(err)
	}
	return &adminpb.SchemaBundle{Type: &adminpb.SchemaBundle_ProtoSchema{ProtoSchema: &adminpb.ProtoSchema{ProtoDescriptors: wire}}}
}

func TestBundleChanges(t *testing.T) {
	const (
		message = `message_type { name: "M" field { name: "a" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING } ` +
			`enum_type { name: "E" value { name: "X" number: 0 } value { name: "Y" number: 1 } } }`
		record = `{"type": "record", "name": "R", "namespace": "n", "fields": [{"name": "a", "type": "string"},` +
			`{"name": "next", "type": ["null", "R"]}, {"name": "e", "type": {"type": "enum", "name": "E", "symbols": ["X", "Y"]}},` +
			`{"name": "m", "type": {"type": "map", "values": {"type": "array", "items": {"type": "fixed", "name": "F", "size": 4}}}}]}`
	)
	for _, c := range []struct {
		from, old, replacement string
		want                   codes.Code
	}{
		{message, `enum_type`, `field { name: "b" number: 2 label: LABEL_OPTIONAL type: TYPE_INT64 } enum_type`, codes.OK},
		{message, `enum_type`, `field { name: "b" number: 2 label: LABEL_REQUIRED type: TYPE_INT64 } enum_type`, codes.FailedPrecondition},
		{message, `TYPE_STRING`, `TYPE_INT64`, codes.FailedPrecondition},
		{message, `LABEL_OPTIONAL`, `LABEL_REPEATED`, codes.FailedPrecondition},
		{message, `"M"`, `"N"`, codes.FailedPrecondition},
		{message, `value { name: "Y" number: 1 }`, ``, codes.FailedPrecondition},
		{message, `TYPE_STRING`, `TYPE_MESSAGE type_name: ".p.Missing"`, codes.InvalidArgument},
		{message, message, record, codes.InvalidArgument},
		{record, `"fields": [`, `"fields": [{"name": "b", "type": "int", "default": 0},`, codes.OK},
		{record, `"Y"`, `"Y", "Z"`, codes.OK},
		{record, `"fields": [`, `"fields": [{"name": "b", "type": "int"},`, codes.FailedPrecondition},
		{record, `"string"`, `"long"`, codes.FailedPrecondition},
		{record, `, "Y"`, ``, codes.FailedPrecondition},
		{record, `"size": 4`, `"size": 8`, codes.FailedPrecondition},
		{record, `"string"`, `"Missing"`, codes.InvalidArgument},
		{record, `"name": "E"`, `"name": "R"`, codes.InvalidArgument},
		{record, `"symbols"`, `"values"`, codes.InvalidArgument},
		{record, `"string"`, strings.Repeat("[", 100) + strings.Repeat("]", 100), codes.InvalidArgument},
		{record, record, `{`, codes.InvalidArgument},
	} {
		from, to := bundle(t, c.from), bundle(t, strings.Replace(c.from, c.old, c.replacement, 1))
		if err := schema.CheckBundleChange(from, to, false); status.Code(err) != c.want {
			t.Errorf("%.40s to %.60s: got %v, want %v", c.old, c.replacement, err, c.want)
		}
		if err := schema.CheckBundleChange(from, to, true); (err == nil) != (c.want != codes.InvalidArgument) {
			t.Errorf("%.40s to %.60s, ignoring warnings: got %v", c.old, c.replacement, err)
		}
	}
}
