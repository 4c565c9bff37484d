package ipc

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxFields limits the fields of a request's message, nested ones included. A
// field of two bytes can take a hundred times that once it is decoded.
const maxFields = 1 << 20

// countFields stops at malformed bytes, which decoding will report, and soon
// after maxFields. No request's type contains itself, so it never goes deep.
func countFields(encoded []byte, message protoreflect.MessageDescriptor) (count int) {
	for len(encoded) > 0 && count <= maxFields {
		number, kind, n := protowire.ConsumeField(encoded)
		if n < 0 {
			break
		}
		if field := message.Fields().ByNumber(number); field != nil && field.Message() != nil && kind == protowire.BytesType {
			_, _, tagBytes := protowire.ConsumeTag(encoded)
			nested, _ := protowire.ConsumeBytes(encoded[tagBytes:])
			count += countFields(nested, field.Message())
		}
		count, encoded = count+1, encoded[n:]
	}
	return count
}
