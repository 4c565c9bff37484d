package hbase

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	_ "github.com/tepuidb/tepui/hbase/pb" // registers the descriptors
)

const ourPackage, theirPackage = "tepui.hbase", "hbase.pb"

// TestProtoFiles checks every message and enum of ours against the one of the same
// name in HBase's jar. Ours may leave out optional fields and enum values.
func TestProtoFiles(t *testing.T) {
	c := protoChecker{t: t, theirs: hbaseDescriptors(t)}
	protoregistry.GlobalFiles.RangeFilesByPackage(ourPackage, func(file protoreflect.FileDescriptor) bool {
		c.check(file)
		return true
	})
	if c.fields == 0 {
		t.Error("no field was compared")
	}
	t.Logf("compared %d fields", c.fields)
}

func hbaseDescriptors(t *testing.T) *protoregistry.Files {
	path := filepath.Join(t.TempDir(), "descriptors")
	output(t, java(t, "Descriptors", path))
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(data, &set); err != nil {
		t.Fatal(err)
	}
	// The jar's files import Google's own, which it does not hold.
	files, err := protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(&set)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

type protoChecker struct {
	t      *testing.T
	theirs *protoregistry.Files
	fields int
}

// scope is a file or a message.
type scope interface {
	Messages() protoreflect.MessageDescriptors
	Enums() protoreflect.EnumDescriptors
}

func (c *protoChecker) check(ours scope) {
	for i := range ours.Enums().Len() {
		enum := ours.Enums().Get(i)
		if theirs, ok := c.counterpart(enum).(protoreflect.EnumDescriptor); ok {
			c.checkEnum(enum, theirs)
		}
	}
	for i := range ours.Messages().Len() {
		message := ours.Messages().Get(i)
		if theirs, ok := c.counterpart(message).(protoreflect.MessageDescriptor); ok {
			c.checkMessage(message, theirs)
		}
		c.check(message)
	}
}

func (c *protoChecker) counterpart(ours protoreflect.Descriptor) protoreflect.Descriptor {
	theirs, err := c.theirs.FindDescriptorByName(protoreflect.FullName(theirPackage + "." + shortName(ours)))
	if err != nil {
		c.t.Errorf("HBase has no %s", shortName(ours))
	}
	return theirs
}

func (c *protoChecker) checkEnum(ours, theirs protoreflect.EnumDescriptor) {
	for i := range ours.Values().Len() {
		value := ours.Values().Get(i)
		if their := theirs.Values().ByName(value.Name()); their == nil || their.Number() != value.Number() {
			c.t.Errorf("HBase's %s has no %s = %d", shortName(ours), value.Name(), value.Number())
		}
	}
}

func (c *protoChecker) checkMessage(ours, theirs protoreflect.MessageDescriptor) {
	for i := range ours.Fields().Len() {
		field := ours.Fields().Get(i)
		c.fields++
		if got, want := declaration(field), declaration(theirs.Fields().ByNumber(field.Number())); got != want {
			c.t.Errorf("%s field %d is %q, and HBase's is %q", shortName(ours), field.Number(), got, want)
		}
	}
	for i := range theirs.RequiredNumbers().Len() {
		if number := theirs.RequiredNumbers().Get(i); ours.Fields().ByNumber(number) == nil {
			c.t.Errorf("%s lacks %q", shortName(ours), declaration(theirs.Fields().ByNumber(number)))
		}
	}
}

// declaration is all that a field's encoding and meaning depend on.
func declaration(field protoreflect.FieldDescriptor) string {
	if field == nil {
		return "absent"
	}
	kind := field.Kind().String()
	switch {
	case field.Message() != nil:
		kind = shortName(field.Message())
	case field.Enum() != nil:
		kind = shortName(field.Enum())
	}
	return fmt.Sprintf("%s %s %s, default %v, packed %t", field.Cardinality(), kind, field.Name(), field.Default(), field.IsPacked())
}

func shortName(d protoreflect.Descriptor) string {
	return strings.TrimPrefix(string(d.FullName()), string(d.ParentFile().Package())+".")
}
