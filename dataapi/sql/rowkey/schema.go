// Package rowkey encodes and decodes structured row keys, and turns conditions
// on their fields into ranges of keys.
package rowkey

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// Encoding is how a key joins its fields.
type Encoding uint8

// The encodings of a struct.
const (
	// Singleton is the only field as it is.
	Singleton Encoding = iota
	// Delimited joins the fields with the schema's delimiter.
	Delimited
	// OrderedCode joins the fields with 00 01 and writes 00 within them as
	// 00 FF. It drops empty fields from the end, and writes others as 00 00.
	OrderedCode
)

const (
	separator   = "\x00\x01"
	emptyField  = "\x00\x00"
	escapedZero = "\x00\xff"
)

// Schema is the structure of a table's keys.
type Schema struct {
	Encoding  Encoding
	Delimiter []byte `json:",omitempty"`
	Fields    []Field
}

// Sorted reports whether keys that agree on the fields before i sort by field i.
func (s *Schema) Sorted(i int) bool {
	return s.Fields[i].Sorted() && (s.Encoding != Delimited || i == len(s.Fields)-1)
}

// Encode makes the key that has these values in its fields.
func (s *Schema) Encode(values []value.Value) []byte {
	parts := make([][]byte, len(values))
	for i, v := range values {
		parts[i] = s.Fields[i].Encode(v)
	}
	if s.Encoding != OrderedCode {
		return bytes.Join(parts, s.Delimiter)
	}
	return joinOrdered(trimEmpty(parts))
}

func trimEmpty(parts [][]byte) [][]byte {
	for len(parts) > 1 && len(parts[len(parts)-1]) == 0 {
		parts = parts[:len(parts)-1]
	}
	return parts
}

func joinOrdered(parts [][]byte) []byte {
	var key []byte
	for i, part := range parts {
		if i > 0 {
			key = append(key, separator...)
		}
		if len(part) == 0 {
			key = append(key, emptyField...)
		}
		for _, b := range part {
			if key = append(key, b); b == 0 {
				key = append(key, escapedZero[1])
			}
		}
	}
	return key
}

// Decode fills one value for each field. The values may borrow from key.
func (s *Schema) Decode(key []byte, values []value.Value) error {
	rest, more := key, true
	for i := range s.Fields {
		var part []byte
		var err error
		switch {
		case s.Encoding == Singleton:
			part, more = rest, false
		case s.Encoding == Delimited && !more:
			err = errors.New("the key ends before it")
		case s.Encoding == Delimited:
			part, rest, more = bytes.Cut(rest, s.Delimiter)
		case more:
			part, rest, more, err = cutOrdered(rest)
		}
		if err == nil && more && i == len(s.Fields)-1 {
			err = errors.New("the key goes on after it")
		}
		if err == nil {
			values[i], err = s.Fields[i].decode(part)
		}
		if err != nil {
			return api.Errorf(api.OutOfRange, "Row key %q does not match the row key schema: field %s: %v", key, s.Fields[i].Name, err)
		}
	}
	return nil
}

// cutOrdered splits off and unescapes the first field of an OrderedCode key.
func cutOrdered(key []byte) (part, rest []byte, more bool, err error) {
	part, rest, more = bytes.Cut(key, []byte(separator))
	zeros := bytes.Count(part, []byte{0})
	switch {
	case string(part) == emptyField:
		part = nil
	case len(part) == 0 || zeros != bytes.Count(part, []byte(escapedZero)):
		err = fmt.Errorf("invalid escaping in %q", part)
	case zeros > 0:
		part = bytes.ReplaceAll(part, []byte(escapedZero), []byte{0})
	}
	return part, rest, more, err
}

// Range holds every key whose leading fields' encodings lie in the given
// ranges, none of which is empty. It is as tight as one range can be.
func (s *Schema) Range(fields []cell.Range) cell.Range {
	var fixed [][]byte
	for len(fixed) < len(fields)-1 && fields[len(fixed)].Single() {
		fixed = append(fixed, fields[len(fixed)].Start)
	}
	next := fields[len(fixed)]
	switch s.Encoding {
	case OrderedCode:
		return s.orderedRange(fixed, next)
	case Delimited:
		return s.delimitedRange(fixed, next)
	}
	return next
}

func (s *Schema) orderedRange(fixed [][]byte, next cell.Range) cell.Range {
	with := func(part []byte) [][]byte { return append(slices.Clip(fixed), part) }
	r := cell.Range{Start: joinOrdered(trimEmpty(with(next.Start)))}
	switch {
	case len(next.End) > 0:
		r.End = joinOrdered(with(next.End))
	case len(fixed) > 0:
		r.End = cell.Prefix(append(joinOrdered(fixed), separator...)).End
	case len(next.Start) == 0:
		r.Start = nil // keys that do not decode are still to be met
	}
	return r
}

func (s *Schema) delimitedRange(fixed [][]byte, next cell.Range) cell.Range {
	prefix := bytes.Join(append(fixed, nil), s.Delimiter)
	last := len(fixed) == len(s.Fields)-1
	r := cell.Range{Start: slices.Concat(prefix, next.Start), End: slices.Concat(prefix, next.End)}
	// A smaller field that is a prefix of the end is followed by the delimiter,
	// which can carry its key past the end.
	low := slices.IndexFunc(next.End, func(b byte) bool { return b <= s.Delimiter[0] })
	switch {
	case len(next.End) == 0:
		r.End = cell.Prefix(prefix).End
	case last:
	case next.Single():
		r = cell.Prefix(slices.Concat(r.Start, s.Delimiter))
	case low >= 0:
		r.End = cell.Prefix(slices.Concat(prefix, next.End[:low], s.Delimiter[:1])).End
	}
	return r
}
