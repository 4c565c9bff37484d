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

// fields steps through a message. It moves by offsets, which cost less to store
// than slices do.
type fields struct {
	message []byte
	// The field just read starts at start and ends at end. A delimited field's
	// value starts at value.
	start, value, end int
	bad               bool

	tag    uint64
	number uint64 // the value of a varint field
}

// of readies a zero fields in place. A literal would be built and then copied.
func (f *fields) of(message []byte) *fields {
	f.message = message
	return f
}

func (f *fields) next() bool {
	b, at := f.message, f.end
	if at >= len(b) {
		return false
	}
	if f.start = at; at+1 < len(b) {
		if tag, end := b[at], at+2+int(b[at+1]); tag&0x87 == byte(delimited) && tag >= 1<<3 && b[at+1] < 0x80 && end <= len(b) {
			f.tag, f.value, f.end = uint64(tag), at+2, end
			return true
		}
	}
	return f.nextLong()
}

func (f *fields) nextLong() bool {
	rest := f.message[f.end:]
	tag, tagBytes := uint64(rest[0]), 1
	if tag >= 0x80 {
		tag, tagBytes = protowire.ConsumeVarint(rest)
	}
	if tagBytes < 0 || tag>>3 < 1 || tag>>3 > uint64(protowire.MaxValidNumber) {
		f.check(false)
		return false
	}
	var value []byte
	var n int
	switch rest = rest[tagBytes:]; tag & 7 {
	case varint:
		f.number, n = protowire.ConsumeVarint(rest)
	case delimited:
		value, n = protowire.ConsumeBytes(rest)
	default:
		n = protowire.ConsumeFieldValue(protowire.Number(tag>>3), protowire.Type(tag&7), rest)
	}
	if n < 0 {
		f.check(false)
		return false
	}
	f.tag, f.end = tag, f.end+tagBytes+n
	f.value = f.end - len(value)
	return true
}

// short splits off the first field of b, if it has the given number and under 128
// bytes. It is small enough to be inlined, which next is not.
func short(b []byte, number byte) (value, rest []byte, ok bool) {
	if len(b) >= 2 && b[0] == number<<3|byte(delimited) {
		if end := 2 + int(b[1]); end < 2+0x80 && end <= len(b) {
			return b[2:end:end], b[end:], true
		}
	}
	return nil, b, false
}

// bytes is the value of a delimited field.
func (f *fields) bytes() []byte { return f.message[f.value:f.end:f.end] }

// whole is the field with its tag.
func (f *fields) whole() []byte { return f.message[f.start:f.end:f.end] }

// check ends the message as malformed unless ok.
func (f *fields) check(ok bool) {
	if !ok {
		f.bad, f.end = true, len(f.message)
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
	b := f.bytes()
	f.check(utf8.Valid(b))
	return b
}

// mergedWith is a message field left encoded, given its earlier occurrences.
func (f *fields) mergedWith(earlier []byte) []byte {
	inner := new(fields).of(f.bytes())
	for inner.next() {
	}
	f.check(!inner.bad)
	if earlier == nil {
		return f.bytes()
	}
	return append(earlier, f.bytes()...)
}

// merge leaves a part of the message to the generated code.
func (f *fields) merge(b []byte, m proto.Message) {
	f.check(proto.UnmarshalOptions{Merge: true}.Unmarshal(b, m) == nil)
}

// List is a repeated field whose elements are decoded as they are taken, so
// that their number can be refused before they cost any memory.
type List struct {
	// Count and Bytes are the number and the size of the elements.
	Count, Bytes int

	tag       uint64
	enclosing fields // just before the next element
}

// add notes the field that f has just read.
func (l *List) add(f *fields) {
	if l.Count == 0 {
		l.tag, l.enclosing.message, l.enclosing.end = f.tag, f.message, f.start
	}
	l.Count, l.Bytes = l.Count+1, l.Bytes+f.end-f.value
}

func (l *List) take() []byte {
	for f := &l.enclosing; f.next(); {
		if f.tag == l.tag {
			return f.bytes()
		}
	}
	return nil
}
