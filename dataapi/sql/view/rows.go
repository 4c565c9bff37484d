package view

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/filter"
)

// errUnstorable leaves a source row or a group out of the view.
var errUnstorable = api.Errorf(api.OutOfRange, "a materialized view cannot store this result")

// leftOut reports whether a failure comes from the data, and so will not pass.
func leftOut(err error) bool {
	kind := api.KindOf(err)
	return kind == api.OutOfRange || kind == api.Invalid || kind == api.Exhausted
}

// rowFormat turns results into the rows of a view's table.
//
// An address is the part of that table which is replaced as a unit: a row's
// key, followed in a Versioned view by eight bytes of timestamp.
type rowFormat struct {
	*plan.Layout
	outputs []plan.Output
	// families has an element for each column.
	families []cell.FamilyID
	// marker is the empty cell that every row has.
	marker api.Mutation
	// hasColumns tests a row for any cell but that.
	hasColumns api.Program
}

func newRowFormat(q *plan.Query, table *catalog.Table) (f *rowFormat, err error) {
	f = &rowFormat{Layout: q.Layout, outputs: q.Outputs, families: make([]cell.FamilyID, len(q.Outputs))}
	f.marker = api.Mutation{Op: api.SetCell, Family: table.Family(plan.DefaultFamily).ID}
	for i, c := range f.Columns {
		if c.Family != "" {
			f.families[i] = table.Family(c.Family).ID
		}
	}
	var ids []cell.FamilyID
	for _, family := range table.Families {
		ids = append(ids, family.ID)
	}
	f.hasColumns, err = filter.Compile(filter.Filter{Op: filter.Chain, Children: []filter.Filter{
		{Op: filter.RowLimit, Count: 2}, {Op: filter.RowOffset, Count: 1},
	}}, ids)
	return f, err
}

func storable(kind value.Kind, v value.Value) bool {
	return kind != value.KindFloat32 && kind != value.KindFloat64 || !v.IsNaN() && !math.IsInf(v.Float(), 0)
}

func (f *rowFormat) timestamp(slots []value.Value) (int64, error) {
	if f.Timestamp < 0 {
		return 0, nil
	}
	v := slots[f.outputs[f.Timestamp].Slot]
	if v.IsNull() || v.Int() < 0 || v.Int()%int64(cell.Millis) != 0 {
		return 0, errUnstorable
	}
	return cell.Millis.Floor(v.Int()), nil
}

// address needs only the slots that the view is grouped or ordered by.
func (f *rowFormat) address(slots []value.Value) (string, error) {
	parts := make([]value.Value, len(f.KeyColumns))
	for part, i := range f.KeyColumns {
		if parts[part] = slots[f.outputs[i].Slot]; !storable(f.Columns[i].Kind, parts[part]) {
			return "", errUnstorable
		}
	}
	key := parts[0].Bytes()
	if f.Key != nil {
		key = f.Key.Encode(parts)
	}
	if len(key) == 0 || len(key) > cell.MaxKeyBytes {
		return "", errUnstorable
	}
	if !f.Versioned {
		return string(key), nil
	}
	timestamp, err := f.timestamp(slots)
	return string(binary.BigEndian.AppendUint64(slices.Clip(key), uint64(timestamp))), err
}

// cells sets the cells of one result. They borrow nothing.
func (f *rowFormat) cells(slots []value.Value) (cells []api.Mutation, err error) {
	timestamp, err := f.timestamp(slots)
	set := func(i int, qualifier string, v value.Value) {
		if !storable(f.Columns[i].Kind, v) {
			err = errUnstorable
		}
		if !v.IsNull() {
			cells = append(cells, api.Mutation{
				Op: api.SetCell, Family: f.families[i], Qualifier: []byte(qualifier), Timestamp: timestamp, Value: cellBytes(f.Columns[i].Kind, v),
			})
		}
	}
	for i, c := range f.Columns {
		if v := slots[f.outputs[i].Slot]; c.Map {
			for key, elem := range v.Entries() {
				set(i, key.Text(), elem)
			}
		} else if c.Family != "" {
			set(i, c.Qualifier, v)
		}
	}
	if err == nil && len(cells) == 0 && f.Timestamp >= 0 {
		return nil, nil // there is no cell to bear the timestamp
	}
	return append(cells, f.marker), err
}

func cellBytes(kind value.Kind, v value.Value) []byte {
	switch kind {
	case value.KindBool:
		return []byte{byte(v.Int())}
	case value.KindInt64, value.KindTimestamp:
		return binary.BigEndian.AppendUint64(nil, uint64(v.Int()))
	case value.KindFloat32:
		return binary.BigEndian.AppendUint32(nil, math.Float32bits(float32(v.Float())))
	case value.KindFloat64:
		return binary.BigEndian.AppendUint64(nil, math.Float64bits(v.Float()))
	}
	return []byte(v.Text())
}

// replace appends the writes that leave an address with the given cells only.
func (f *rowFormat) replace(writes []api.RowWrite, address string, cells []api.Mutation) []api.RowWrite {
	deleteRow := []api.Mutation{{Op: api.DeleteRow}}
	if !f.Versioned {
		return append(writes, api.RowWrite{Row: []byte(address), Mutations: append(deleteRow, cells...)})
	}
	split := len(address) - 8
	write := api.RowWrite{Row: []byte(address[:split])}
	timestamp := int64(binary.BigEndian.Uint64([]byte(address[split:])))
	for i, c := range f.Columns {
		if c.Family != "" {
			write.Mutations = append(write.Mutations, api.Mutation{
				Op: api.DeleteColumn, Family: f.families[i], Qualifier: []byte(c.Qualifier), Span: cell.Span{Min: timestamp, Max: timestamp},
			})
		}
	}
	write.Mutations = append(write.Mutations, cells...)
	if writes = append(writes, write); len(cells) > 0 {
		return writes
	}
	return append(writes, api.RowWrite{Row: write.Row, Condition: &api.Condition{Test: f.hasColumns, Otherwise: deleteRow}})
}
