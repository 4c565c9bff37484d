package resource

import (
	"encoding/json"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/coord"
)

// codec stores a T as a protobuf message and, if T has more, the rest as JSON:
//
//	| length varint | message | JSON |
type codec[T any] struct {
	// parts finds the message of a T, making it if need be, and the rest.
	parts   func(*T) (message proto.Message, hasRest bool)
	decoded coord.Decoded[T]
}

// message is a pointer to the generated struct M.
type message[M any] interface {
	*M
	proto.Message
}

func recordCodec[T, M any, P message[M]](field func(*T) *P) *codec[T] {
	return &codec[T]{parts: func(record *T) (proto.Message, bool) {
		m := field(record)
		if *m == nil {
			*m = new(M)
		}
		return *m, true
	}}
}

func (c *codec[T]) encode(value *T) ([]byte, error) {
	m, hasRest := c.parts(value)
	wire, err := proto.Marshal(m)
	if err != nil {
		return nil, err
	}
	data := protowire.AppendBytes(nil, wire)
	if !hasRest {
		return data, nil
	}
	rest, err := json.Marshal(value)
	return append(data, rest...), err
}

func (c *codec[T]) decode(data []byte) *T {
	return c.decoded.Of(data, func() *T {
		value := new(T)
		m, hasRest := c.parts(value)
		wire, n := protowire.ConsumeBytes(data)
		err := errors.Join(protowire.ParseError(n), proto.Unmarshal(wire, m))
		if err == nil && hasRest {
			err = json.Unmarshal(data[n:], value)
		}
		if err != nil {
			// coord checksums what it stores, so only a bug can bring this about.
			panic(fmt.Sprintf("stored %T: %v", value, err))
		}
		return value
	})
}
