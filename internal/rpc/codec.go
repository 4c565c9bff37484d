// Package rpc carries Tepui's own messages over gRPC, beside the protobuf
// messages of the public APIs, without generated code.
package rpc

import (
	"encoding/json"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// Encoder is a message that writes its own bytes. gRPC frees the buffers once
// they are sent, which may be after the sending call has returned.
type Encoder interface {
	EncodeWire() (mem.BufferSlice, error)
}

// Decoder is a message that reads its own bytes. gRPC frees the buffers when
// DecodeWire returns, so it copies or references what it keeps. gRPC reports
// an error from it as INTERNAL.
type Decoder interface {
	DecodeWire(data mem.BufferSlice) error
}

// Codec is the gRPC codec of every Tepui server and peer connection. Hot
// messages encode themselves, protobuf messages are left to gRPC, and the rest,
// the control plane's plain structs, travel as JSON.
type Codec struct{}

var protobuf = encoding.GetCodecV2(protocodec.Name)

// Name is that of the protobuf codec, which this one stands in for.
func (Codec) Name() string { return protocodec.Name }

// Marshal implements encoding.CodecV2.
func (Codec) Marshal(v any) (mem.BufferSlice, error) {
	switch m := v.(type) {
	case Encoder:
		return m.EncodeWire()
	case proto.Message:
		return protobuf.Marshal(m)
	}
	data, err := json.Marshal(v)
	return mem.BufferSlice{mem.SliceBuffer(data)}, err
}

// Unmarshal implements encoding.CodecV2.
func (Codec) Unmarshal(data mem.BufferSlice, v any) error {
	switch m := v.(type) {
	case Decoder:
		return m.DecodeWire(data)
	case proto.Message:
		return protobuf.Unmarshal(data, m)
	}
	return json.Unmarshal(data.Materialize(), v)
}
