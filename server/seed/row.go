package seed

import (
	"encoding/binary"
	"slices"
	"time"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"go.yaml.in/yaml/v3"
)

type row struct {
	place
	key   []byte
	cells []cell
}

type cell struct {
	place
	version
	value []byte
	// input takes the place of value in an aggregate family.
	input *int64
}

// version is what tells a cell from the others of its row.
type version struct {
	family, qualifier string
	// micros counts from the time of loading if relative, and else from 1970.
	micros   int64
	relative bool
}

var (
	forms    = []string{"text", "int64", "hex", "base64"}
	times    = []string{"timestamp", "timestamp_micros", "age"}
	cellKeys = slices.Concat(forms, times)
)

// bytes is a scalar's text, or a mapping that has one of the forms.
func (n node) bytes() []byte {
	if n.is(yaml.MappingNode) {
		return n.fields(forms...).bytes()
	}
	return []byte(n.text())
}

func (f fields) bytes() []byte {
	switch form, value := f.oneOf(forms...); form {
	case "text":
		return []byte(value.text())
	case "int64":
		return binary.BigEndian.AppendUint64(nil, uint64(value.integer(64)))
	case "hex":
		return value.hex()
	case "base64":
		return value.base64()
	}
	f.failf("one of text, int64, hex and base64 is missing")
	return nil
}

func (t *table) readRow(n node) row {
	f := n.fields("key", "cells")
	r := row{place: n.place, key: f.need("key").bytes()}
	for family, columns := range f.need("cells").entries("family names") {
		if _, ok := t.families[family]; !ok {
			columns.failf("the table has no family %.80q", family)
		} else if columns.empty() {
			columns.failf("the family %q has no cell", family)
		}
		// Only this form lets JSON give a binary qualifier.
		if columns.is(yaml.SequenceNode) {
			for n := range columns.items("cells") {
				f := n.fields(append([]string{"qualifier"}, cellKeys...)...)
				r.cells = append(r.cells, t.readCell(family, string(f.need("qualifier").bytes()), f))
			}
			continue
		}
		for qualifier, column := range columns.entries("qualifiers") {
			for _, n := range column.versions() {
				r.cells = append(r.cells, t.readCell(family, qualifier, t.cellFields(family, n)))
			}
		}
	}
	lines := map[version]int{}
	for _, c := range r.cells {
		if line, ok := lines[c.version]; ok && t.families[c.family].GetValueType().GetAggregateType().GetHllppUniqueCount() == nil {
			node{reader: n.reader, place: c.place}.failf("%s:%.80s already has a cell at this time, on line %d; give each version a timestamp or an age", c.family, c.qualifier, line)
		}
		lines[c.version] = c.line
	}
	return r
}

// versions is a column's one cell, or its list of them.
func (n node) versions() []node {
	if !n.is(yaml.SequenceNode) {
		return []node{n}
	}
	if len(n.Content) == 0 {
		n.failf("the column has no cell")
	}
	return slices.Collect(n.items("cells"))
}

func (t *table) aggregates(family string) bool { return t.families[family].GetValueType() != nil }

// cellFields spells out a cell that is just a scalar.
func (t *table) cellFields(family string, n node) fields {
	switch {
	case n.is(yaml.MappingNode):
		return n.fields(cellKeys...)
	case t.aggregates(family):
		return fields{n, map[string]node{"int64": n}}
	}
	return fields{n, map[string]node{"text": n}}
}

func (t *table) readCell(family, qualifier string, f fields) cell {
	c := cell{place: f.place, version: version{family: family, qualifier: qualifier, relative: true}, value: f.bytes()}
	if t.aggregates(family) {
		c.input = new(f.need("int64").integer(64))
	}
	switch form, value := f.oneOf(times...); form {
	case "timestamp":
		c.micros, c.relative = value.micros(), false
	case "timestamp_micros":
		if c.micros, c.relative = value.integer(64), false; c.micros < 0 {
			value.failf("a timestamp cannot be negative") // the API would take -1 for now
		}
	case "age":
		c.micros = -value.duration().Microseconds()
	}
	return c
}

func (c *cell) mutation(now time.Time) *bigtablepb.Mutation {
	micros := c.micros
	if c.relative {
		micros += now.Truncate(time.Millisecond).UnixMicro()
	}
	if c.input == nil {
		return &bigtablepb.Mutation{Mutation: &bigtablepb.Mutation_SetCell_{SetCell: &bigtablepb.Mutation_SetCell{
			FamilyName: c.family, ColumnQualifier: []byte(c.qualifier), TimestampMicros: micros, Value: c.value,
		}}}
	}
	return &bigtablepb.Mutation{Mutation: &bigtablepb.Mutation_AddToCell_{AddToCell: &bigtablepb.Mutation_AddToCell{
		FamilyName:      c.family,
		ColumnQualifier: &bigtablepb.Value{Kind: &bigtablepb.Value_RawValue{RawValue: []byte(c.qualifier)}},
		Timestamp:       &bigtablepb.Value{Kind: &bigtablepb.Value_RawTimestampMicros{RawTimestampMicros: micros}},
		Input:           &bigtablepb.Value{Kind: &bigtablepb.Value_IntValue{IntValue: *c.input}},
	}}}
}
