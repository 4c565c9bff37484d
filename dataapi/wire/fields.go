// Package wire reads and writes the bytes of the Data API's hot messages without
// building protobuf structs.
//
// A decoded request points into the bytes that it came from. Its meaning is the
// one that the generated code gives those bytes: a later scalar wins, repeated
// messages merge, and unknown fields are skipped.
package wire

import (
	"errors"
	"slices"
	"unicode/utf8"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// ErrMalformed is the error for bytes that are not the message expected.
var ErrMalformed = errors.New("malformed message")

// Request receives any message as bytes, reusing its memory. Decoding comes
// later, because gRPC would report a failure of it as INTERNAL.
type Request []byte

// DecodeWire implements rpc.Decoder.
func (r *Request) DecodeWire(data mem.BufferSlice) error {
	n := data.Len()
	*r = slices.Grow((*r)[:0], n)[:n]
	data.CopyTo(*r)
	return nil
}

// A tag is a field's number<<3 with one of these wire types.
const (
	varint    = uint64(protowire.VarintType)
	fixed64   = uint64(protowire.Fixed64Type)
	delimited = uint64(protowire.BytesType)
)

// fields steps through a message.
type fields struct {
	rest []byte
	bad  bool

	tag    uint64
	number uint64 // the value of a varint field
	bytes  []byte // the value of a delimited field
}

func (f *fields) next() bool {
	b := f.rest
	if len(b) == 0 {
		return false
	}
	if len(b) >= 2 && b[0]&0x87 == byte(delimited) && b[0] >= 1<<3 && b[1] < 0x80 && int(b[1]) <= len(b)-2 {
		end := 2 + int(b[1])
		f.tag, f.bytes, f.rest = uint64(b[0]), b[2:end:end], b[end:]
		return true
	}
	return f.nextLong()
}

func (f *fields) nextLong() bool {
	tag, n := protowire.ConsumeVarint(f.rest)
	if n < 0 || tag>>3 < 1 || tag>>3 > uint64(protowire.MaxValidNumber) {
		f.check(false)
		return false
	}
	f.tag, f.rest = tag, f.rest[n:]
	switch tag & 7 {
	case varint:
		f.number, n = protowire.ConsumeVarint(f.rest)
	case delimited:
		f.bytes, n = protowire.ConsumeBytes(f.rest)
		f.bytes = slices.Clip(f.bytes)
	default:
		n = protowire.ConsumeFieldValue(protowire.Number(tag>>3), protowire.Type(tag&7), f.rest)
	}
	if n < 0 {
		f.check(false)
		return false
	}
	f.rest = f.rest[n:]
	return true
}

// check ends the message as malformed unless ok.
func (f *fields) check(ok bool) {
	if !ok {
		f.bad, f.rest = true, nil
	}
}

func (f *fields) err() error {
	if f.bad {
		return ErrMalformed
	}
	return nil
}

// text is the value of a string field.
func (f *fields) text() []byte {
	f.check(utf8.Valid(f.bytes))
	return f.bytes
}

// mergedWith is a message field left encoded, given its earlier occurrences.
func (f *fields) mergedWith(earlier []byte) []byte {
	inner := fields{rest: f.bytes}
	for inner.next() {
	}
	f.check(!inner.bad)
	if earlier == nil {
		return f.bytes
	}
	return append(earlier, f.bytes...)
}

// mergeInto leaves a message field to the generated code.
func (f *fields) mergeInto(m proto.Message) {
	f.check(proto.UnmarshalOptions{Merge: true}.Unmarshal(f.bytes, m) == nil)
}

// List is a repeated field whose elements are decoded as they are taken, so
// that their number can be refused before they cost any memory.
type List struct {
	// Count and Bytes are the number and the size of the elements.
	Count, Bytes int

	tag  uint64
	rest []byte // the enclosing message, from the next element on
}

// add notes the field that f has just read from the start of at.
func (l *List) add(f *fields, at []byte) {
	if l.Count == 0 {
		l.tag, l.rest = f.tag, at
	}
	l.Count, l.Bytes = l.Count+1, l.Bytes+len(f.bytes)
}

func (l *List) take() []byte {
	f := fields{rest: l.rest}
	for f.next() {
		if f.tag == l.tag {
			l.rest = f.rest
			return f.bytes
		}
	}
	return nil
}
