package schema

import (
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

func protoOutline(descriptors []byte) (outline, error) {
	set := new(descriptorpb.FileDescriptorSet)
	if err := proto.Unmarshal(descriptors, set); err != nil || len(set.File) == 0 {
		return nil, invalid("Error in field 'proto_descriptors' : must be a serialized FileDescriptorSet with at least one file")
	}
	files, err := protodesc.NewFiles(set)
	if err != nil {
		return nil, invalid("Error in field 'proto_descriptors' : %.400s", err)
	}
	o := outline{}
	for file := range files.RangeFiles {
		o.addProtoTypes(file)
	}
	return o, nil
}

// protoScope is a file or a message.
type protoScope interface {
	Messages() protoreflect.MessageDescriptors
	Enums() protoreflect.EnumDescriptors
}

func (o outline) addProtoTypes(scope protoScope) {
	for i := range scope.Enums().Len() {
		enum := scope.Enums().Get(i)
		for j := range enum.Values().Len() {
			value := enum.Values().Get(j)
			o[fmt.Sprintf("value %s of enum %s", value.Name(), enum.FullName())] = element{shape: fmt.Sprint(value.Number())}
		}
	}
	for i := range scope.Messages().Len() {
		message := scope.Messages().Get(i)
		owner := "message " + string(message.FullName())
		o[owner] = element{}
		for j := range message.Fields().Len() {
			field := message.Fields().Get(j)
			e := element{shape: fmt.Sprintf("%d %t %s", field.Number(), field.Cardinality() == protoreflect.Repeated, protoFieldType(field))}
			if field.Cardinality() == protoreflect.Required {
				e.requiredIn = owner
			}
			o["field "+string(field.FullName())] = e
		}
		o.addProtoTypes(message)
	}
}

func protoFieldType(field protoreflect.FieldDescriptor) string {
	switch {
	case field.Message() != nil:
		return string(field.Message().FullName())
	case field.Enum() != nil:
		return string(field.Enum().FullName())
	}
	return field.Kind().String()
}
