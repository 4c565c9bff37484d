// Package wire reads and writes the fields that Tepui's binary records are
// made of: varints and length-prefixed bytes.
package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed is what a Reader reports for bytes that end too soon.
var ErrMalformed = errors.New("malformed record")

// AppendBytes appends a length and the bytes.
func AppendBytes(b, field []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}

// AppendBool appends one byte.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// Reader takes fields off the front of a record. After a failure every field
// reads as zero, so a caller checks Err once, at the end.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads record, whose memory the fields share.
func NewReader(record []byte) Reader { return Reader{rest: record} }

// More reports whether any bytes remain.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Err reports whether a field was cut short.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

func (r *Reader) fail() { r.rest, r.failed = nil, true }

// Uint reads an unsigned varint.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Int reads a signed varint.
func (r *Reader) Int() int64 {
	v := r.Uint()
	return int64(v>>1) ^ -int64(v&1)
}

// Bool reads what AppendBool wrote.
func (r *Reader) Bool() bool { return r.Uint() != 0 }

// Count reads a number of items that follow, each of at least one byte, so
// that it is safe to allocate that many.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.fail()
		return 0
	}
	return int(n)
}

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

// Rest reads all that remains.
func (r *Reader) Rest() []byte {
	rest := r.rest
	r.rest = nil
	return rest
}
