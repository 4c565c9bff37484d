package hll

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// The fields of ZetaSketch's outer message, and of the state nested in it.
const (
	fieldType      = 1
	fieldAdded     = 2
	fieldVersion   = 3
	fieldValueType = 4
	fieldState     = 112

	fieldEntries         = 2
	fieldPrecision       = 3
	fieldSparsePrecision = 4
	fieldRegisters       = 5
	fieldDeltas          = 6
)

const (
	typeHLL         = 112
	encodingVersion = 2

	minPrecision, maxPrecision, maxSparsePrecision = 4, 24, 25
)

// Marshal encodes the sketch into new memory.
func (s *Sketch) Marshal() []byte {
	s.flush()
	var scratch [32]byte
	state := appendNumber(scratch[:0], fieldEntries, uint64(s.entries))
	state = appendNumber(state, fieldPrecision, uint64(s.precision.dense))
	state = appendNumber(state, fieldSparsePrecision, uint64(s.precision.sparse))
	field, data := protowire.Number(fieldDeltas), s.deltas
	if s.registers != nil {
		field, data = fieldRegisters, s.registers
	}
	if len(data) > 0 {
		state = appendLength(state, field, len(data))
	}

	head := appendNumber(make([]byte, 0, 80), fieldType, typeHLL)
	// The count is a required field, so it is written even when zero.
	head = protowire.AppendVarint(protowire.AppendTag(head, fieldAdded, protowire.VarintType), uint64(s.added))
	head = appendNumber(head, fieldVersion, encodingVersion)
	head = appendNumber(head, fieldValueType, s.valueType)
	head = appendLength(head, fieldState, len(state)+len(data))
	return bytes.Join([][]byte{head, state, data}, nil)
}

func appendNumber(b []byte, field protowire.Number, value uint64) []byte {
	if value == 0 {
		return b
	}
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), value)
}

func appendLength(b []byte, field protowire.Number, length int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.BytesType), uint64(length))
}

// Parse decodes and checks a sketch, and keeps none of its bytes. It takes
// memory in proportion to their number, whatever they claim.
func Parse(encoded []byte) (*Sketch, error) {
	s, err := view(encoded)
	if err == nil {
		err = s.checkContents()
	}
	if err != nil {
		return nil, fmt.Errorf("invalid HLL++ sketch: %w", err)
	}
	s.registers, s.deltas = slices.Clone(s.registers), slices.Clone(s.deltas)
	return s, nil
}

// Fold merges two encoded sketches into new memory. The state is nil, or came
// from Marshal or Fold. Only the input's contents are checked, so that a small
// input costs little more than copying the state.
func Fold(state, input []byte) ([]byte, error) {
	other, err := Parse(input)
	if err != nil {
		return nil, err
	}
	if state == nil {
		return other.Marshal(), nil
	}
	s, err := view(state)
	if err != nil {
		return nil, fmt.Errorf("invalid stored HLL++ sketch: %w", err)
	}
	if s.registers == nil || s.precision != other.precision {
		s.registers = slices.Clone(s.registers)
		s.Merge(other)
		return s.Marshal(), nil
	}
	// The registers end the encoding, so they can be raised in the copy.
	s.count(other.added, other.valueType)
	merged := s.Marshal()
	s.registers = merged[len(merged)-len(s.registers):]
	s.absorb(other)
	return merged, nil
}

// message is the low-numbered fields of a message, and the nested state.
type message struct {
	numbers [fieldDeltas + 1]uint64
	bytes   [fieldDeltas + 1][]byte
	state   []byte
}

func parseMessage(b []byte) (m message, err error) {
	for len(b) > 0 {
		field, kind, n := protowire.ConsumeField(b)
		if n < 0 {
			return m, errors.New("it is not a protocol buffer")
		}
		value := b[:n]
		_, _, tagLength := protowire.ConsumeTag(value)
		value, b = value[tagLength:], b[n:]
		switch {
		case field == fieldState && kind == protowire.BytesType:
			m.state, _ = protowire.ConsumeBytes(value)
		case field > fieldDeltas:
		case kind == protowire.BytesType:
			m.bytes[field], _ = protowire.ConsumeBytes(value)
		case kind == protowire.VarintType:
			m.numbers[field], _ = protowire.ConsumeVarint(value)
		}
	}
	return m, nil
}

// view decodes a sketch that shares the encoding's memory, and checks all but
// its registers' and entries' values.
func view(encoded []byte) (*Sketch, error) {
	outer, err := parseMessage(encoded)
	if err != nil {
		return nil, err
	}
	inner, err := parseMessage(outer.state)
	if err != nil {
		return nil, err
	}
	dense, sparse := inner.numbers[fieldPrecision], inner.numbers[fieldSparsePrecision]
	registers, deltas := inner.bytes[fieldRegisters], inner.bytes[fieldDeltas]
	switch {
	case outer.numbers[fieldType] != typeHLL:
		return nil, fmt.Errorf("its aggregator type is %d, not %d", outer.numbers[fieldType], typeHLL)
	case outer.numbers[fieldVersion] != encodingVersion:
		return nil, fmt.Errorf("its encoding version is %d, not %d", outer.numbers[fieldVersion], encodingVersion)
	case int64(outer.numbers[fieldAdded]) < 0:
		return nil, errors.New("its count of values is negative")
	case dense < minPrecision || dense > maxPrecision:
		return nil, fmt.Errorf("its precision is %d, not %d to %d", dense, minPrecision, maxPrecision)
	case sparse != 0 && (sparse < dense || sparse > maxSparsePrecision):
		return nil, fmt.Errorf("its sparse precision is %d, not %d to %d", sparse, dense, maxSparsePrecision)
	case len(registers) > 0 && len(registers) != 1<<dense:
		return nil, fmt.Errorf("it has %d registers, not %d", len(registers), 1<<dense)
	case len(deltas) > 0 && (sparse == 0 || len(registers) > 0):
		return nil, errors.New("it is dense, yet has sparse entries")
	}
	s := &Sketch{
		precision: precision{uint8(dense), uint8(sparse)},
		valueType: outer.numbers[fieldValueType],
		added:     int64(outer.numbers[fieldAdded]),
	}
	if len(registers) > 0 {
		s.registers = registers
	} else {
		s.deltas, s.entries = deltas, int(inner.numbers[fieldEntries])
	}
	return s, nil
}

func (s *Sketch) checkContents() error {
	p := s.precision
	if s.registers != nil && slices.Max(s.registers) > rankOf(0, p.dense) {
		return errors.New("a register is out of range")
	}
	var last uint32
	count := 0
	for rest := s.deltas; len(rest) > 0; count++ {
		delta, n := binary.Uvarint(rest)
		if n <= 0 || delta >= uint64(p.flag())<<1 {
			return errors.New("its sparse entries are cut short or out of range")
		}
		entry := last + uint32(delta)
		if entry != p.entryOf(p.hashOf(entry)) || count > 0 && p.slot(entry) <= p.slot(last) {
			return fmt.Errorf("sparse entry %d is impossible or repeated", count)
		}
		last, rest = entry, rest[n:]
	}
	if count != s.entries {
		return fmt.Errorf("it has %d sparse entries, not the %d that it declares", count, s.entries)
	}
	return nil
}
