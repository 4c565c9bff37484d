package dataapi_test

import (
	"strings"
	"testing"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/grpc/codes"
)

func chain(filters ...string) string {
	return "chain {filters {" + strings.Join(filters, "} filters {") + "}}"
}

func interleave(filters ...string) string {
	return "interleave" + strings.TrimPrefix(chain(filters...), "chain")
}

func nested(depth int) string {
	if depth == 1 {
		return "pass_all_filter: true"
	}
	return chain(nested(depth-1), "")
}

func TestFilters(t *testing.T) {
	f := start(t)
	f.put("k", set("a:x", 2, "new"), set("a:x", 1, "old"), set("a:y", 1, "\xe9\n"), set("b:", 3, ""))
	const x2, x1, y, b = "k/a:x@2=new", "k/a:x@1=old", "k/a:y@1=\xe9\n", "k/b:@3="
	const label, sink, block, strip = `apply_label_transformer: "l-1"`, "sink: true", "block_all_filter: true", "strip_value_transformer: true"
	for filter, want := range map[string][]string{
		``:                                       {x2, x1, y, b},
		nested(20):                               {x2, x1, y, b},
		block:                                    nil,
		`row_key_regex_filter: "."`:              {x2, x1, y, b},
		`row_key_regex_filter: "k."`:             nil,
		`row_sample_filter: 0.999999999999`:      {x2, x1, y, b},
		`row_sample_filter: 0.000000000001`:      nil,
		`family_name_regex_filter: "b"`:          {b},
		`family_name_regex_filter: "[^b]"`:       {x2, x1, y},
		`family_name_regex_filter: "no.*"`:       nil,
		`column_qualifier_regex_filter: ""`:      {b},
		`column_qualifier_regex_filter: "y|"`:    {y, b},
		`value_regex_filter: ""`:                 {b},
		`value_regex_filter: "ne"`:               nil,
		`value_regex_filter: ".+"`:               {x2, x1},
		`value_regex_filter: "\xe9\\C"`:          {y},
		`value_regex_filter: "\\xe9\\\n"`:        {y},
		`column_range_filter {family_name: "a"}`: {x2, x1, y},
		`column_range_filter {family_name: "a" start_qualifier_open: "x"}`:                           {y},
		`column_range_filter {family_name: "a" start_qualifier_closed: "x" end_qualifier_open: "y"}`: {x2, x1},
		`column_range_filter {family_name: "b" end_qualifier_closed: ""}`:                            {b},
		`column_range_filter {family_name: "b" end_qualifier_open: ""}`:                              nil,
		`value_range_filter {start_value_open: "" end_value_closed: "old"}`:                          {x2, x1},
		`value_range_filter {start_value_closed: "old" end_value_open: "\xe9\n"}`:                    {x1},
		`timestamp_range_filter {start_timestamp_micros: 2000}`:                                      {x2, b},
		`timestamp_range_filter {end_timestamp_micros: 2000}`:                                        {x1, y},
		`timestamp_range_filter {start_timestamp_micros: 1001 end_timestamp_micros: 2001}`:           {x2},
		`value_bitmask_filter {mask: "\x01\x08\x00"}`:                                                {x1},
		`cells_per_row_offset_filter: 3`:                                                             {b},
		`cells_per_row_limit_filter: 2`:                                                              {x2, x1},
		`cells_per_column_limit_filter: 1`:                                                           {x2, y, b},

		chain(`cells_per_column_limit_filter: 1`, `value_regex_filter: "old"`):                             nil,
		chain(`value_regex_filter: "old"`, `cells_per_column_limit_filter: 1`):                             {x1},
		chain(`cells_per_row_limit_filter: 1`, label, strip):                                               {"k/a:x@2= l-1"},
		interleave(`family_name_regex_filter: "b"`, `value_regex_filter: "old|"`):                          {x1, b, b},
		chain(interleave("", ""), `cells_per_column_limit_filter: 2`):                                      {x2, x2, y, y, b, b},
		chain(interleave("", ""), `cells_per_row_limit_filter: 3`):                                         {x2, x2, x1},
		chain(`value_regex_filter: ".+"`, interleave("", chain(label, sink)), `value_regex_filter: "old"`): {x2 + " l-1", x1, x1 + " l-1"},
		chain(sink, block): {x2, x1, y, b},

		`condition {predicate_filter {value_regex_filter: "old"} true_filter {family_name_regex_filter: "b"}}`: {b},
		`condition {predicate_filter {value_regex_filter: "none"} true_filter {}}`:                             nil,
		`condition {predicate_filter {` + block + `} false_filter {cells_per_row_limit_filter: 1}}`:            {x2},
		`condition {true_filter {cells_per_row_limit_filter: 1} false_filter {}}`:                              {x2},
	} {
		f.equal(filter, f.read("filter {"+filter+"}"), want...)
	}

	r, err := f.table.ReadRow(f.Context(), "k", bigtable.RowFilter(
		bigtable.ChainFilters(bigtable.FamilyFilter("a"), bigtable.ColumnFilter("x"), bigtable.LatestNFilter(1), bigtable.LabelFilter("z"))))
	if f.must(err); len(r["a"]) != 1 || string(r["a"][0].Value) != "new" || r["a"][0].Labels[0] != "z" {
		t.Errorf("the client read %v", r)
	}
}

func TestFiltersAreCheckedOnAnEmptyTable(t *testing.T) {
	f := start(t)
	const label = `apply_label_transformer: "l"`
	for filter, phrase := range map[string]string{
		chain(""):                             "Chain must contain at least two RowFilters",
		"interleave {}":                       "Interleave must contain at least two RowFilters",
		chain(label, interleave("", label)):   "at most one",
		nested(21):                            "maximum depth of 20",
		"sink: false":                         "Error in field 'sink' : ",
		"pass_all_filter: false":              "Error in field 'pass_all_filter' : ",
		"block_all_filter: false":             "Error in field 'block_all_filter' : ",
		"strip_value_transformer: false":      "Error in field 'strip_value_transformer' : ",
		`row_key_regex_filter: ""`:            "argument must not be empty",
		`row_key_regex_filter: "["`:           "Error in field 'row_key_regex_filter' : ",
		`column_qualifier_regex_filter: "(" `: "Error in field 'column_qualifier_regex_filter' : ",
		`family_name_regex_filter: "(?:a)"`:   "':'",
		`family_name_regex_filter: "*"`:       "Error in field 'family_name_regex_filter' : ",
		"row_sample_filter: 0":                "between",
		"row_sample_filter: 1":                "between",
		"row_sample_filter: nan":              "between",
		"value_bitmask_filter {}":             "mask",
		"cells_per_row_offset_filter: -1":     "argument must be >= 0",
		"cells_per_row_limit_filter: 0":       "argument must be > 0",
		"cells_per_column_limit_filter: -1":   "argument must be > 0",
		`apply_label_transformer: ""`:         "apply_label_transformer",
		`apply_label_transformer: "aBc"`:      "apply_label_transformer",
		"column_range_filter {}":              "columnFamilies",

		`apply_label_transformer: "0123456789abcdef"`:                                              "apply_label_transformer",
		`value_regex_filter: "` + strings.Repeat("a", 20480) + `"`:                                 "Row filter exceeds maximum size of 20480 bytes",
		chain("block_all_filter: true", `value_regex_filter: "\xff["`):                             "Error in field 'value_regex_filter' : ",
		chain(`family_name_regex_filter: "absent"`, "sink: false"):                                 "sink",
		"condition {false_filter {" + chain("", "sink: true") + "}}":                               "sink",
		`value_range_filter {start_value_closed: "b" end_value_closed: "a"}`:                       "start_value",
		`column_range_filter {family_name: "a" start_qualifier_open: "b" end_qualifier_open: "a"}`: "start_qualifier",
	} {
		f.refused(filter, f.readError("filter {"+filter+"}"), codes.InvalidArgument, phrase)
		_, err := f.checkAndMutate(`row_key: "k" true_mutations {delete_from_row {}} predicate_filter {` + filter + "}")
		f.refused(filter, err, codes.InvalidArgument, phrase)
	}
}

func TestAFilterFollowsTheSchema(t *testing.T) {
	f := start(t)
	filters := []string{`filter {family_name_regex_filter: "new\\-one"}`, `filter {column_range_filter {family_name: "new-one"}}`}
	for _, filter := range filters {
		f.refused(filter, f.readError(filter), codes.NotFound, "Error while reading table '"+table+"' : Requested column family not found")
	}
	filters = append(filters, `filter {family_name_regex_filter: "n.*"}`, `filter {column_qualifier_regex_filter: "q"}`)
	f.equal("before", append(f.read(filters[2]), f.read(filters[3])...))
	f.ok(f.tables.ModifyColumnFamilies(f.Context(), parse[adminpb.ModifyColumnFamiliesRequest](`name: %q modifications {id: "new-one" create {}}`, table)))
	f.put("k", set("new-one:q", 1, "v"))
	for _, filter := range filters {
		f.equal(filter, f.read(filter), "k/new-one:q@1=v")
	}
}

func TestAFilterThatMultipliesCellsIsRefused(t *testing.T) {
	f := start(t)
	f.put("k", set("a:q", 1, "v"))
	doubling := strings.Split(strings.Repeat(interleave("", "")+"|", 40), "|")
	f.refused("doubling", f.readError("filter {"+chain(doubling...)+"}"), codes.FailedPrecondition, "interleaves make more than")
}
