package dataapi

import (
	"cmp"
	"encoding/binary"
	"slices"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/dataapi/wire"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/aggregate/hll"
	"github.com/tepuidb/tepui/tablet/api"
)

// serverTime is the timestamp that asks for the time of the write.
const serverTime = -1

// translator checks mutations and puts them in the engine's terms.
//
// The service checks in two phases. A fault that the request alone shows comes
// back as an error at once; one that needs the schema is only noted, since a
// fault of the first kind anywhere in the request comes before it.
type translator struct {
	*service
	*target
	// now, unless zero, is the one server time of a request for many rows.
	now int64

	mutations []api.Mutation
	numbers   []byte
	// last is the family found last, which is often the next one wanted.
	last *catalog.Family
	// current is the list being translated.
	current translated
}

// translated is a list of mutations to one row.
type translated struct {
	mutations []api.Mutation
	// fault is the first that the schema shows.
	fault       error
	outsideView bool
	aggregates  bool
}

// absentFamily stands in for one that the table lacks.
var absentFamily = &catalog.Family{}

func (t *translator) start(s *service, target *target) {
	*t = translator{service: s, target: target, mutations: t.mutations[:0], numbers: t.numbers[:0]}
}

func (t *translator) note(fault error) { t.current.fault = cmp.Or(t.current.fault, fault) }

// The names that the service's errors give to lists.
const (
	mutationList = "Mutation list"
	ruleList     = "rules"
)

// list translates a list of mutations or rules, whose count has been checked.
func (t *translator) list(name string, row []byte, list wire.List) (translated, error) {
	if list.Bytes > maxMutationBytes {
		return translated{}, inField(name, invalid("A row's mutations have %d bytes; limit %d", list.Bytes, maxMutationBytes))
	}
	t.current = translated{outsideView: t.view != nil && !cell.InSet(t.view.rows, row)}
	start := len(t.mutations)
	t.mutations = slices.Grow(t.mutations, list.Count)
	var in wire.Mutation
	for i := range list.Count {
		var err error
		if name == ruleList {
			err = list.TakeRule(&in)
		} else {
			err = list.TakeMutation(&in)
		}
		if err == nil {
			err = t.add(&in)
		}
		if err != nil {
			return translated{}, inElement(name, i, err)
		}
	}
	t.current.mutations = slices.Clip(t.mutations[start:])
	return t.current, nil
}

func (t *translator) add(in *wire.Mutation) (err error) {
	if in.Kind == 0 {
		return invalid("No kind of mutation or rule is set")
	}
	family := absentFamily
	if in.Kind != wire.DeleteFromRow {
		if family, err = t.family(in.Family); err != nil {
			return err
		}
	}
	t.mutations = append(t.mutations, api.Mutation{})
	m := &t.mutations[len(t.mutations)-1]
	m.Family, m.Qualifier, m.Value = family.ID, in.Qualifier, in.Value
	switch in.Kind {
	case wire.SetCell:
		m.Op, err = api.SetCell, t.setTimestamp(m, in)
	case wire.DeleteFromColumn:
		m.Op, err = api.DeleteColumn, t.setSpan(m, in)
	case wire.DeleteFromFamily:
		m.Op = api.DeleteFamily
	case wire.DeleteFromRow:
		m.Op = api.DeleteRow
	case wire.AddToCell, wire.MergeToCell:
		m.Op, err = api.Merge, t.setOperands(m, in, family.Aggregate)
	case wire.AppendValue:
		m.Op = api.Append
	case wire.IncrementAmount:
		m.Op, m.Value = api.Increment, t.bigEndian(in.Amount)
	}
	switch {
	case err != nil:
		return err
	case len(m.Qualifier) > maxQualifierBytes:
		return invalid("Column qualifiers must be at most %d bytes, but found %d", maxQualifierBytes, len(m.Qualifier))
	case len(m.Value) > cell.MaxValueBytes:
		return invalid("Cell values must be at most %d bytes, but found %d", cell.MaxValueBytes, len(m.Value))
	case family.Aggregate != catalog.Plain && (m.Op == api.SetCell || m.Op == api.Append || m.Op == api.Increment):
		t.note(errFamilyType)
	}
	if t.view != nil && !t.view.admitsMutation(m) {
		t.current.outsideView = true
	}
	if m.Op == api.Merge && len(m.Value) == 0 { // it does nothing, and makes no cell
		t.mutations = t.mutations[:len(t.mutations)-1]
	}
	return nil
}

func (t *translator) family(name []byte) (*catalog.Family, error) {
	if t.last == nil || t.last.Name != string(name) {
		t.last = t.table.Family(string(name))
	}
	if t.last != nil {
		return t.last, nil
	}
	t.note(errNoFamily)
	return absentFamily, checkFamilyName(string(name))
}

func (t *translator) bigEndian(v int64) []byte {
	start := len(t.numbers)
	t.numbers = binary.BigEndian.AppendUint64(t.numbers, uint64(v))
	return slices.Clip(t.numbers[start:])
}

// timestamp converts microseconds to the table's unit.
func (t *translator) timestamp(micros int64, origin bigtablepb.Mutation_TimestampOrigin) (int64, error) {
	if micros < 0 {
		return 0, invalid("Timestamp must not be negative, but got %d.", micros)
	}
	steps := t.table.Unit.Floor(micros)
	if steps*int64(t.table.Unit) != micros && origin != bigtablepb.Mutation_CLIENT_AUTO_GENERATED {
		return 0, invalid("Timestamp granularity mismatch. Expected a multiple of 1000 (millisecond granularity), but got %d.", micros)
	}
	return steps, nil
}

func (t *translator) setTimestamp(m *api.Mutation, in *wire.Mutation) (err error) {
	if in.Timestamp == serverTime {
		m.Timestamp, m.ServerTime = t.now, t.now == 0
		return nil
	}
	m.Timestamp, err = t.timestamp(in.Timestamp, in.Origin)
	return err
}

func (t *translator) setSpan(m *api.Mutation, in *wire.Mutation) error {
	_, startErr := t.timestamp(in.Timestamp, in.Origin)
	_, endErr := t.timestamp(in.End, in.Origin)
	err := cmp.Or(startErr, endErr)
	if err == nil && in.End != 0 && in.Timestamp >= in.End {
		err = invalid("start_timestamp_micros must be less than end_timestamp_micros")
	}
	m.Span = spanOf(t.table.Unit, in.Timestamp, in.End)
	return inField("time_range", err)
}

// setOperands fills in an AddToCell or a MergeToCell. Both become a state to
// merge, which is left empty if there is nothing to do.
func (t *translator) setOperands(m *api.Mutation, in *wire.Mutation, aggregate catalog.Aggregate) (err error) {
	operands := in.Operands
	if operands.Qualifier.Kind != wire.RawValue {
		return inField("column_qualifier", invalid("must use `raw_value`"))
	}
	if operands.Timestamp.Kind != wire.RawTimestamp {
		return inField("timestamp", invalid("must use `raw_timestamp_micros`"))
	}
	m.Qualifier = operands.Qualifier.Bytes
	if m.Timestamp, err = t.timestamp(operands.Timestamp.Int, in.Origin); err != nil {
		return inField("timestamp", err)
	}
	t.current.aggregates = true
	if aggregate == catalog.Plain {
		t.note(errFamilyType)
	}
	if in.Kind == wire.AddToCell {
		m.Value, err = t.stateOf(operands.Input, aggregate)
	} else {
		m.Value, err = t.checkState(operands.Input, aggregate)
	}
	return inField("input", err)
}

// stateOf is the state of a cell that has been given just one input.
func (t *translator) stateOf(input wire.Value, aggregate catalog.Aggregate) ([]byte, error) {
	// With no table, the missing table is the fault to report.
	if aggregate != catalog.HLL && t.err == nil {
		if input.Kind != wire.IntValue && input.Kind != wire.NullValue {
			return nil, invalid("must use `int_value`")
		}
		return t.bigEndian(input.Int), nil
	}
	sketch := hll.New()
	switch input.Kind {
	case wire.NullValue:
		return nil, nil
	case wire.IntValue:
		sketch.AddInt64(input.Int)
	case wire.BytesValue, wire.StringValue, wire.RawValue:
		sketch.AddBytes(input.Bytes)
	default:
		return nil, invalid("must use `int_value`, `bytes_value` or `string_value`")
	}
	return sketch.Marshal(), nil
}

func (t *translator) checkState(input wire.Value, aggregate catalog.Aggregate) ([]byte, error) {
	switch input.Kind {
	case wire.NullValue, wire.BytesValue:
	case wire.RawValue: // what the Go and Java clients send
		t.warnRawMerge()
	default:
		return nil, invalid("must use `bytes_value`")
	}
	switch state := input.Bytes; {
	case len(state) == 0:
	case aggregate == catalog.HLL:
		if _, err := hll.Parse(state); err != nil {
			t.note(invalid("%v: %v", errFamilyType, err))
		}
	case len(state) != 8:
		t.note(errFamilyType)
	}
	return input.Bytes, nil
}

// identify makes a write safe to repeat, if it asks to be and needs to be. A
// replay of anything but an aggregate is applied again, as the service does.
func (t *translator) identify(write *api.RowWrite, id *bigtablepb.Idempotency, aggregates bool) (expired bool, err error) {
	if id == nil {
		return false, nil
	}
	if n := len(id.Token); n < minTokenBytes || n > maxTokenBytes {
		return false, inField("idempotency", invalid("token must have %d to %d bytes, but found %d", minTokenBytes, maxTokenBytes, n))
	}
	if aggregates {
		write.ID, write.IDLifetime = id.Token, tokenLifetime
	}
	first := id.StartTime
	return (first.GetSeconds() != 0 || first.GetNanos() != 0) && t.Now().Sub(first.AsTime()) > tokenLifetime, nil
}

var errTokenExpired = api.Errorf(api.Precondition,
	"The idempotency start_time is over %v old, so an earlier attempt might be applied twice", tokenLifetime)

// fixServerTime gives all of a request's rows one server time.
func (t *translator) fixServerTime() { t.now = t.table.Unit.Floor(t.Now().UnixMicro()) }
