// Package seed loads tables and rows from YAML or JSON files into a cluster.
//
// It checks only the form of a file. What the file says becomes requests to the
// public APIs, which apply their own rules; their errors are given its lines.
package seed

import (
	"fmt"
	"strings"
	"unicode"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tepuidb/tepui/coord/resource"
)

// Seed is the content of some files. It can be loaded any number of times.
type Seed struct{ tables []*table }

type table struct {
	place
	name        resource.Name
	granularity adminpb.Table_TimestampGranularity
	splits      []*adminpb.CreateTableRequest_Split
	families    map[string]family
	rows        []row
}

type family struct {
	place
	*adminpb.ColumnFamily
}

// Read parses seed files.
func Read(paths ...string) (*Seed, error) {
	s, places := new(Seed), map[string]place{}
	for _, path := range paths {
		tables, err := readFile(path)
		if err != nil {
			return nil, err
		}
		for _, t := range tables {
			if first, ok := places[t.name.Full]; ok {
				return nil, t.errorf("the table %s is also at %s:%d", t.name.ID, first.file, first.line)
			}
			places[t.name.Full] = t.place
		}
		s.tables = append(s.tables, tables...)
	}
	return s, nil
}

func readFile(path string) (tables []*table, err error) {
	documents, err := readDocuments(path)
	if err != nil {
		return nil, err
	}
	root := node{reader: new(reader), place: place{file: path}}
	for _, raw := range documents {
		document := root.child(raw)
		if document.empty() {
			continue
		}
		f := document.fields("project", "instance", "tables")
		instance := resource.InstanceName.Join("projects/"+f.need("project").text(), f.need("instance").text())
		if _, err := resource.InstanceName.Parse(instance); err != nil {
			document.failf("%s", status.Convert(err).Message())
		}
		if strings.ContainsFunc(instance, unicode.IsSpace) {
			document.failf("the name %q has a space in it", instance)
		}
		for id, n := range f.need("tables").entries("table names") {
			tables = append(tables, readTable(instance, id, n))
		}
	}
	if root.reader.err == nil && len(tables) == 0 {
		return nil, fmt.Errorf("%s: the file has no table", path)
	}
	return tables, root.reader.err
}

func readTable(instance, id string, n node) *table {
	t := &table{place: n.place, families: map[string]family{}}
	var err error
	if t.name, err = resource.TableName.Child(instance, id); err != nil {
		n.failf("%s", status.Convert(err).Message())
	}
	f := n.fields("families", "granularity", "splits", "rows")
	unit := f.get("granularity").keyword("millis", "micros")
	t.granularity = adminpb.Table_TimestampGranularity(adminpb.Table_TimestampGranularity_value[strings.ToUpper(unit)])
	for key := range f.get("splits").items("row keys") {
		t.splits = append(t.splits, &adminpb.CreateTableRequest_Split{Key: key.bytes()})
	}
	for name, n := range f.get("families").entries("family names") {
		t.families[name] = readFamily(n)
	}
	lines := map[string]int{}
	for n := range f.get("rows").items("rows") {
		r := t.readRow(n)
		if line, ok := lines[string(r.key)]; ok {
			n.failf("the row %.80q is also on line %d", r.key, line)
		}
		lines[string(r.key)], t.rows = n.line, append(t.rows, r)
	}
	return t
}

func readFamily(n node) family {
	f := n.fields("gc", "aggregate")
	described := &adminpb.ColumnFamily{}
	if rule := f.get("gc"); !rule.absent() {
		described.GcRule = readRule(rule)
	}
	aggregate := &adminpb.Type_Aggregate{InputType: &adminpb.Type{Kind: &adminpb.Type_Int64Type{Int64Type: &adminpb.Type_Int64{
		Encoding: &adminpb.Type_Int64_Encoding{Encoding: &adminpb.Type_Int64_Encoding_BigEndianBytes_{BigEndianBytes: &adminpb.Type_Int64_Encoding_BigEndianBytes{}}},
	}}}}
	switch f.get("aggregate").keyword("sum", "min", "max", "hll") {
	case "sum":
		aggregate.Aggregator = &adminpb.Type_Aggregate_Sum_{Sum: &adminpb.Type_Aggregate_Sum{}}
	case "min":
		aggregate.Aggregator = &adminpb.Type_Aggregate_Min_{Min: &adminpb.Type_Aggregate_Min{}}
	case "max":
		aggregate.Aggregator = &adminpb.Type_Aggregate_Max_{Max: &adminpb.Type_Aggregate_Max{}}
	case "hll":
		aggregate.Aggregator = &adminpb.Type_Aggregate_HllppUniqueCount{HllppUniqueCount: &adminpb.Type_Aggregate_HyperLogLogPlusPlusUniqueCount{}}
	}
	if aggregate.Aggregator != nil {
		described.ValueType = &adminpb.Type{Kind: &adminpb.Type_AggregateType{AggregateType: aggregate}}
	}
	return family{n.place, described}
}

func readRule(n node) *adminpb.GcRule {
	kinds := []string{"max_versions", "max_age", "union", "intersection"}
	f := n.fields(kinds...)
	if len(f.values) != 1 {
		n.failf("a rule has one of %s; list several under union (any collects) or intersection (all must)", strings.Join(kinds, ", "))
	}
	kind, value := f.oneOf(kinds...)
	switch kind {
	case "max_versions":
		return &adminpb.GcRule{Rule: &adminpb.GcRule_MaxNumVersions{MaxNumVersions: int32(value.integer(32))}}
	case "max_age":
		return &adminpb.GcRule{Rule: &adminpb.GcRule_MaxAge{MaxAge: durationpb.New(value.duration())}}
	}
	var members []*adminpb.GcRule
	for member := range value.items("rules") {
		members = append(members, readRule(member))
	}
	if len(members) == 0 {
		value.failf("the %s has no rule", kind)
	}
	if kind == "union" {
		return &adminpb.GcRule{Rule: &adminpb.GcRule_Union_{Union: &adminpb.GcRule_Union{Rules: members}}}
	}
	return &adminpb.GcRule{Rule: &adminpb.GcRule_Intersection_{Intersection: &adminpb.GcRule_Intersection{Rules: members}}}
}
