package wire

import (
	"unicode/utf8"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// Kind is which mutation or rule a Mutation is. Zero is none.
type Kind uint8

// The kinds of mutation, numbered as their fields are, and then those of rule.
const (
	SetCell Kind = iota + 1
	DeleteFromColumn
	DeleteFromFamily
	DeleteFromRow
	AddToCell
	MergeToCell

	AppendValue
	IncrementAmount
)

// Mutation is a Mutation or a ReadModifyWriteRule.
type Mutation struct {
	Kind   Kind
	Origin bigtablepb.Mutation_TimestampOrigin
	Family []byte
	// Qualifier and Timestamp are not those of AddToCell and MergeToCell.
	Qualifier []byte
	// Timestamp is also the start of DeleteFromColumn's range, up to End.
	Timestamp, End int64
	Value          []byte
	Amount         int64
	// Operands is set for AddToCell and MergeToCell.
	Operands *Operands
}

// Operands are the typed fields of AddToCell and MergeToCell.
type Operands struct{ Qualifier, Timestamp, Input Value }

// ValueKind is the number of the field that a Value has. Zero is NULL.
type ValueKind uint8

// The kinds of Value that a mutation can use.
const (
	NullValue    ValueKind = 0
	BytesValue   ValueKind = 2
	StringValue  ValueKind = 3
	IntValue     ValueKind = 6
	RawValue     ValueKind = 8
	RawTimestamp ValueKind = 9
)

// Value is a Value, with the contents only of the kinds named above.
type Value struct {
	Kind  ValueKind
	Bytes []byte
	Int   int64
}

// TakeMutation decodes the next element of a list of mutations into m.
func (l *List) TakeMutation(m *Mutation) error {
	*m = Mutation{}
	b := l.take()
	if setCell, rest, ok := short(b, byte(SetCell)); ok {
		if m.Kind, b = SetCell, rest; !m.decodeSetCell(setCell) {
			return ErrMalformed
		}
	}
	if len(b) == 0 {
		return nil
	}
	f := new(fields).of(b)
	for f.next() {
		if f.tag == 7<<3|varint {
			m.Origin = bigtablepb.Mutation_TimestampOrigin(f.number)
		}
		if f.tag&7 != delimited || f.tag>>3 > uint64(MergeToCell) {
			continue
		}
		kind := Kind(f.tag >> 3)
		if m.Kind != kind && m.Kind != 0 {
			*m = Mutation{Origin: m.Origin}
		}
		m.Kind = kind
		if kind >= AddToCell {
			f.check(m.decodeAggregate(f.bytes()))
		} else {
			f.check(m.decodePlain(f.bytes()))
		}
	}
	return f.err()
}

// decodeSetCell takes the fields that come in the order in which clients write
// them, and leaves any others to decodePlain. A bulk load is mostly these.
func (m *Mutation) decodeSetCell(b []byte) bool {
	m.Family, b, _ = short(b, 1)
	m.Qualifier, b, _ = short(b, 2)
	if len(b) > 0 && b[0] == byte(3<<3|varint) {
		timestamp, n := protowire.ConsumeVarint(b[1:])
		if n < 0 {
			return false
		}
		m.Timestamp, b = int64(timestamp), b[1+n:]
	}
	m.Value, b, _ = short(b, 4)
	return utf8.Valid(m.Family) && (len(b) == 0 || m.decodePlain(b))
}

func (m *Mutation) decodePlain(b []byte) bool {
	f := new(fields).of(b)
	for f.next() {
		switch {
		case f.tag == 1<<3|delimited && m.Kind != DeleteFromRow:
			m.Family = f.text()
		case f.tag == 2<<3|delimited && m.Kind <= DeleteFromColumn:
			m.Qualifier = f.bytes()
		case f.tag == 3<<3|varint && m.Kind == SetCell:
			m.Timestamp = int64(f.number)
		case f.tag == 4<<3|delimited && m.Kind == SetCell:
			m.Value = f.bytes()
		case f.tag == 3<<3|delimited && m.Kind == DeleteFromColumn:
			f.check(m.decodeTimeRange(f.bytes()))
		}
	}
	return !f.bad
}

func (m *Mutation) decodeTimeRange(b []byte) bool {
	f := new(fields).of(b)
	for f.next() {
		switch f.tag {
		case 1<<3 | varint:
			m.Timestamp = int64(f.number)
		case 2<<3 | varint:
			m.End = int64(f.number)
		}
	}
	return !f.bad
}

func (m *Mutation) decodeAggregate(b []byte) bool {
	if m.Operands == nil {
		m.Operands = new(Operands)
	}
	f := new(fields).of(b)
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			m.Family = f.text()
		case 2<<3 | delimited:
			f.check(m.Operands.Qualifier.decode(f.bytes()))
		case 3<<3 | delimited:
			f.check(m.Operands.Timestamp.decode(f.bytes()))
		case 4<<3 | delimited:
			f.check(m.Operands.Input.decode(f.bytes()))
		}
	}
	return !f.bad
}

// maxNestedBytes bounds the parts of a Value that no mutation has a use for,
// whose decoding would take many times their size.
const maxNestedBytes = 16 << 10

func (v *Value) decode(b []byte) bool {
	f := new(fields).of(b)
	for f.next() {
		kind := ValueKind(f.tag >> 3)
		switch f.tag {
		case 2<<3 | delimited, 8<<3 | delimited:
			*v = Value{Kind: kind, Bytes: f.bytes()}
		case 3<<3 | delimited:
			*v = Value{Kind: kind, Bytes: f.text()}
		case 6<<3 | varint, 9<<3 | varint:
			*v = Value{Kind: kind, Int: int64(f.number)}
		case 10<<3 | varint, 11<<3 | fixed64:
			*v = Value{Kind: kind}
		case 4<<3 | delimited, 12<<3 | delimited, 13<<3 | delimited:
			*v = Value{Kind: kind}
			fallthrough
		case 7<<3 | delimited:
			field := f.whole()
			f.check(len(field) <= maxNestedBytes && proto.Unmarshal(field, new(bigtablepb.Value)) == nil)
		}
	}
	return !f.bad
}

// TakeRule decodes the next element of a list of ReadModifyWriteRules into m.
func (l *List) TakeRule(m *Mutation) error {
	*m = Mutation{}
	f := new(fields).of(l.take())
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			m.Family = f.text()
		case 2<<3 | delimited:
			m.Qualifier = f.bytes()
		case 3<<3 | delimited:
			m.Kind, m.Value, m.Amount = AppendValue, f.bytes(), 0
		case 4<<3 | varint:
			m.Kind, m.Value, m.Amount = IncrementAmount, nil, int64(f.number)
		}
	}
	return f.err()
}
