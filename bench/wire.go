package main

import (
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tepuidb/tepui/internal/rpc"
)

// The hot calls are written and read as protobuf wire bytes, because building a
// struct for each cell would cost the client more than the server spends.

// request is an encoded message, in one piece or several.
type request [][]byte

// EncodeWire implements rpc.Encoder.
func (r request) EncodeWire() (mem.BufferSlice, error) {
	buffers := make(mem.BufferSlice, len(r))
	for i, piece := range r {
		buffers[i] = mem.SliceBuffer(piece)
	}
	return buffers, nil
}

// response hands each message to check, and keeps its verdict from gRPC, which
// would turn it into a status.
type response struct {
	check func(message []byte) error
	err   error
}

// DecodeWire implements rpc.Decoder.
func (r *response) DecodeWire(data mem.BufferSlice) error {
	buffer := data.MaterializeToBuffer(rpc.Buffers)
	defer buffer.Free()
	r.err = r.check(buffer.ReadOnlyData())
	return nil
}

func appendBytes(b []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, field, protowire.BytesType), value)
}

func appendString(b []byte, field protowire.Number, value string) []byte {
	return protowire.AppendString(protowire.AppendTag(b, field, protowire.BytesType), value)
}

func appendVarint(b []byte, field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), value)
}

// fields walks the fields of a message.
type fields struct {
	rest      []byte
	malformed bool

	// The current field has a number and, by its type, bytes or a varint.
	number protowire.Number
	bytes  []byte
	varint uint64
}

func (f *fields) next() bool {
	if len(f.rest) == 0 {
		return false
	}
	// Most fields of a scan are short bytes, whose tag and length take a byte each.
	if b := f.rest; len(b) > 1 && b[0]&0x87 == byte(protowire.BytesType) && int(b[1]) < min(0x80, len(b)-1) {
		end := 2 + int(b[1])
		f.number, f.bytes, f.varint, f.rest = protowire.Number(b[0]>>3), b[2:end], 0, b[end:]
		return true
	}
	number, kind, n := protowire.ConsumeTag(f.rest)
	if n >= 0 {
		f.number, f.rest, f.bytes, f.varint = number, f.rest[n:], nil, 0
		switch kind {
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(f.rest)
		case protowire.VarintType:
			f.varint, n = protowire.ConsumeVarint(f.rest)
		default:
			n = protowire.ConsumeFieldValue(number, kind, f.rest)
		}
	}
	if f.malformed = n < 0; f.malformed {
		return false
	}
	f.rest = f.rest[n:]
	return true
}

func (f *fields) err() error {
	if f.malformed {
		return wrong("malformed message")
	}
	return nil
}

// find follows a path of field numbers down through nested messages. A field
// that is absent has the zero value.
func find(message []byte, path ...protowire.Number) (found fields) {
	for _, number := range path {
		found = fields{}
		for f := (fields{rest: message}); f.next(); {
			if f.number == number {
				found = f
				break
			}
		}
		message = found.bytes
	}
	return found
}

// appendSetCell appends, as the given field, a Mutation that sets one cell.
func (s *shape) appendSetCell(b []byte, field protowire.Number, row rowID, column, version int) []byte {
	const setCell, familyName, qualifier, timestamp, valueField = 1, 1, 2, 3, 4
	var headSpace [48]byte
	var nameSpace [8]byte
	head := appendBytes(headSpace[:0], familyName, s.appendFamily(nameSpace[:0], column))
	head = appendBytes(head, qualifier, appendQualifier(nameSpace[:0], column))
	head = appendVarint(head, timestamp, timestampMicros(version))
	value := s.value(nil, row, column, version)
	size := len(head) + protowire.SizeTag(valueField) + protowire.SizeBytes(len(value))

	b = protowire.AppendTag(b, field, protowire.BytesType)
	b = protowire.AppendVarint(b, uint64(protowire.SizeTag(setCell)+protowire.SizeBytes(size)))
	b = protowire.AppendTag(b, setCell, protowire.BytesType)
	b = protowire.AppendVarint(b, uint64(size))
	return appendBytes(append(b, head...), valueField, value)
}

// batch is the encoded entries of a MutateRowsRequest.
type batch struct {
	entries []byte
	rows    int
}

// batchOf sets every cell of the rows that order gives for from up to to.
func (s *shape) batchOf(order func(int) rowID, from, to int) batch {
	const entries, rowKey, mutations = 2, 1, 2
	var b, key, entry []byte
	for i := from; i < to; i++ {
		row := order(i)
		key = s.appendKey(key[:0], row)
		entry = appendBytes(entry[:0], rowKey, key)
		for cell := range s.columns * s.versions {
			entry = s.appendSetCell(entry, mutations, row, cell/s.versions, cell%s.versions)
		}
		if b == nil {
			b = make([]byte, 0, (to-from)*(len(entry)+8))
		}
		b = appendBytes(b, entries, entry)
	}
	return batch{b, to - from}
}
