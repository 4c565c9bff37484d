package dataapi_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

func setAt(micros int64, rest string) string {
	return fmt.Sprintf(`{set_cell {family_name: "a" column_qualifier: "q" timestamp_micros: %d} %s}`, micros, rest)
}

func deleteRange(start, end int) string {
	return fmt.Sprintf(`{delete_from_column {family_name: "a" column_qualifier: "q"
		time_range {start_timestamp_micros: %d end_timestamp_micros: %d}}}`, start, end)
}

const deleteRow = "{delete_from_row {}}"

func deleteFamily(name string) string {
	return fmt.Sprintf("{delete_from_family {family_name: %q}}", name)
}

func TestMutationsApplyInOrder(t *testing.T) {
	f := start(t)
	for _, step := range []struct{ mutations, want []string }{
		{[]string{deleteRow, deleteFamily("a"), deleteRange(0, 0)}, nil},
		{[]string{set("a:q", 0, "x"), set("a:q", 0, "y")}, []string{"k/a:q@0=y"}},
		{[]string{set("a:q", 1, ""), set("a:q", 2, ""), set("a:q", 3, ""), deleteRange(1000, 3000)}, []string{"k/a:q@3=", "k/a:q@0=y"}},
		{[]string{deleteRange(1000, 0), set("a:q", 2, "older")}, []string{"k/a:q@2=older", "k/a:q@0=y"}},
		{[]string{set("b:q", 1, ""), deleteFamily("a")}, []string{"k/b:q@1="}},
		{[]string{deleteRow, setAt(1999, "timestamp_origin: CLIENT_AUTO_GENERATED")}, []string{"k/a:q@1="}},
		{[]string{setAt(9223372036854775000, ""), deleteRange(0, 2000)}, []string{"k/a:q@9223372036854775="}},
		{[]string{deleteRange(0, 0)}, nil},
	} {
		f.put("k", step.mutations...)
		f.equal(fmt.Sprint(step.mutations), f.read(""), step.want...)
	}
}

func TestServerTimeIsOnePerRequest(t *testing.T) {
	f := start(t, "5")
	before := f.now().Truncate(time.Millisecond).UnixMicro()
	var rows []string
	for i := range 1000 {
		rows = append(rows, row(fmt.Sprint(i), setAt(-1, "")))
	}
	_, err := f.mutateRows(entries(rows...))
	f.must(err)
	f.put("last", setAt(-1, ""))
	responses, err := f.responses("")
	f.must(err)
	chunks := responses[0].Chunks
	for i, c := range chunks {
		if at := c.TimestampMicros; at < before || at > f.now().UnixMicro() || at%1000 != 0 || i < 1000 && at != chunks[0].TimestampMicros {
			t.Fatalf("cell %d is %v, and the first %v", i, c, chunks[0])
		}
	}
}

func TestARefusedWriteChangesNothing(t *testing.T) {
	f := start(t)
	const granularity = "Timestamp granularity mismatch. Expected a multiple of 1000 (millisecond granularity), but got 1001."
	const mismatch, noFamily = "Column family type mismatch", "Requested column family not found."
	first := map[string]string{
		"{}":             "No kind",
		setAt(1001, ""):  granularity,
		setAt(-1000, ""): "negative",
		setAt(1001, "timestamp_origin: USER_SPECIFIED"):                        granularity,
		deleteRange(0, 1001):                                                   granularity,
		deleteRange(2000, 1000):                                                "must be less than",
		deleteRange(1000, 1000):                                                "must be less than",
		deleteRange(-1000, 0):                                                  "negative",
		set("bad name:q", 1, ""):                                               "Invalid id for collection columnFamilies",
		deleteFamily(""):                                                       "Invalid id for collection columnFamilies",
		set("a:"+strings.Repeat("q", 16385), 1, ""):                            "at most 16384 bytes",
		aggregate("add_to_cell", "sum", `raw_value: "x"`):                      "Error in field 'input' : must use `int_value`",
		aggregate("add_to_cell", "uniq", `float_value: 1`):                     "Error in field 'input' : must use",
		aggregate("merge_to_cell", "sum", `int_value: 1`):                      "Error in field 'input' : must use `bytes_value`",
		`{add_to_cell {family_name: "sum"}}`:                                   "must use `raw_value`",
		strings.Replace(add("sum", 1), "micros: 0", "micros: -1", 1):           "negative",
		strings.Replace(add("sum", 1), "micros: 0", "micros: 1001", 1):         granularity,
		strings.Replace(add("sum", 1), "raw_timestamp_micros", "int_value", 1): "must use `raw_timestamp_micros`",
	}
	second := map[string]string{
		set("none:q", 1, ""):                                          noFamily,
		deleteFamily("none"):                                          noFamily,
		add("none", 1):                                                noFamily,
		`{delete_from_column {family_name: "none"}}`:                  noFamily,
		set("sum:q", 1, "12345678"):                                   mismatch,
		add("a", 1):                                                   mismatch,
		aggregate("merge_to_cell", "a", ""):                           mismatch,
		aggregate("merge_to_cell", "sum", `bytes_value: "123"`):       mismatch,
		aggregate("merge_to_cell", "max", `bytes_value: "123456789"`): mismatch,
		aggregate("merge_to_cell", "uniq", `bytes_value: "junk"`):     "invalid HLL++ sketch",
	}
	good := set("b:q", 1, "v")
	conditional := func(chosen, other string) error {
		_, err := f.checkAndMutate(fmt.Sprintf(`row_key: "k" false_mutations: [%s] true_mutations: [%s]`, chosen, other))
		return err
	}
	for bad, phrase := range first {
		f.refused(bad, f.mutate(row("k", good, bad)), codes.InvalidArgument, phrase)
		_, err := f.mutateRows(entries(row("j", set("none:q", 1, "")), row("k", bad, good)))
		f.refused(bad, err, codes.InvalidArgument,
			"Error in field 'Entry list' : Error in element #1 : Error in field 'Mutation list' : Error in element #0 : ")
		f.refused(bad, conditional(good, bad), codes.InvalidArgument, "Error in field 'true mutation list' : Error in element #0 : ")
	}
	for bad, phrase := range second {
		code := codes.InvalidArgument
		if phrase == noFamily {
			code = codes.NotFound
		}
		f.refused(bad, f.mutate(row("k", good, bad)), code, phrase)
		outcomes, err := f.mutateRows(entries(row("j", good), row("k", good, bad)))
		f.must(err)
		for i, key := range []string{"j", "k"} {
			f.refused(bad, outcomes[i], code, "Error while mutating the row '"+key+"' ("+table+") : ")
		}
		f.refused(bad, conditional(good+","+bad, good), code, phrase)
		f.must(conditional(deleteRow, bad))
	}
	f.equal("afterwards", f.read(""))
}

func TestEmptyAndOversizedWrites(t *testing.T) {
	f := start(t)
	errorOf := func(_ any, err error) error { return err }
	for phrase, errs := range map[string][]error{
		"No mutations provided": {
			f.mutate(row("k")), errorOf(f.mutateRows("")), errorOf(f.mutateRows(entries(row("j", deleteRow), row("k")))),
			errorOf(f.checkAndMutate(`row_key: "k"`)), errorOf(f.modify(`row_key: "k"`)),
		},
		"Row keys must be non-empty": {
			f.mutate(row("", deleteRow)), errorOf(f.mutateRows(entries(row("", deleteRow)))),
			errorOf(f.checkAndMutate("true_mutations " + deleteRow)), errorOf(f.modify(`rules {family_name: "a" increment_amount: 1}`)),
		},
		"at most 4096 bytes": {f.mutate(row(strings.Repeat("k", 4097), deleteRow))},
		"No kind":            {errorOf(f.modify(`row_key: "k" rules {family_name: "a"}`))},
	} {
		for i, err := range errs {
			f.refused(fmt.Sprint("call ", i), err, codes.InvalidArgument, phrase)
		}
	}
	f.put(strings.Repeat("k", 4096), set("a:"+strings.Repeat("q", 16384), 1, ""))
	f.refused("missing table", errorOf(f.mutateRows(`table_name: "`+table+`2" `+entries(row("k", deleteRow)))), codes.NotFound, "Not found")

	many := func(n int) []*pb.Mutation {
		return slices.Repeat([]*pb.Mutation{parse[pb.Mutation]("delete_from_row {}")}, n)
	}
	entry := &pb.MutateRowsRequest_Entry{RowKey: []byte("k"), Mutations: many(40_000)}
	f.refused("MutateRows", errorOf(drain(f.data.MutateRows(f.Context(), &pb.MutateRowsRequest{
		TableName: table, Entries: []*pb.MutateRowsRequest_Entry{entry, entry, entry, entry},
	}))), codes.InvalidArgument, "Too many mutations: 160000 provided; limit 100000")
	f.refused("MutateRow", errorOf(f.data.MutateRow(f.Context(), &pb.MutateRowRequest{
		TableName: table, RowKey: []byte("k"), Mutations: many(100_001),
	})), codes.InvalidArgument, "Too many mutations: 100001 provided; limit 100000")
	f.ok(f.data.CheckAndMutateRow(f.Context(), &pb.CheckAndMutateRowRequest{
		TableName: table, RowKey: []byte("k"), TrueMutations: many(100_000), FalseMutations: many(100_000),
	}))

	m := bigtable.NewMutation()
	m.Set("a", "q", 0, make([]byte, 100<<20+1))
	f.refused("a huge value", f.table.Apply(f.Context(), "k", m), codes.InvalidArgument, "at most 104857600 bytes")
}

func TestMutateRowsKeepsOrderAndReportsEveryEntry(t *testing.T) {
	f := start(t, "b")
	var rows []string
	for i := range 40_000 {
		rows = append(rows, row("abc"[i%3:][:1], set("a:q", 1, fmt.Sprint(i))))
	}
	outcomes, err := f.mutateRows(entries(rows...))
	if f.must(err); len(outcomes) != len(rows) || slices.ContainsFunc(outcomes, func(err error) bool { return err != nil }) {
		t.Errorf("got %d outcomes, or a failure", len(outcomes))
	}
	f.equal("rows", f.read(""), "a/a:q@1=39999", "b/a:q@1=39997", "c/a:q@1=39998")
}

func TestCheckAndMutateRow(t *testing.T) {
	f := start(t)
	for i, step := range []struct {
		request string
		matched bool
		want    string
	}{
		{"true_mutations " + deleteRow + " false_mutations " + set("a:q", 1, "first"), false, "k/a:q@1=first"},
		{"false_mutations " + deleteRow, true, "k/a:q@1=first"},
		{`predicate_filter {value_regex_filter: "other"} true_mutations ` + deleteRow, false, "k/a:q@1=first"},
		{`predicate_filter {value_regex_filter: "f.*"} true_mutations ` + set("a:q", 1, "second"), true, "k/a:q@1=second"},
		{`predicate_filter {row_key_regex_filter: "j"} false_mutations ` + set("a:q", 1, "third"), false, "k/a:q@1=third"},
	} {
		matched, err := f.checkAndMutate(`row_key: "k" ` + step.request)
		if f.must(err); matched != step.matched {
			t.Errorf("step %d: matched is %v", i, matched)
		}
		f.equal(step.request, f.read(""), step.want)
	}
	_, err := f.checkAndMutate(`row_key: "k" predicate_filter {family_name_regex_filter: "none"} false_mutations ` + deleteRow)
	f.refused("unknown family", err, codes.NotFound, "Requested column family not found")
}

func TestReadModifyWriteRow(t *testing.T) {
	f := start(t)
	const future = 4_000_000_000_000
	f.put("k", set("a:n", future, "\x7f\xff\xff\xff\xff\xff\xff\xff"), set("a:empty", future, ""), set("b:s", future, "1"), set("b:s", 1, "old"))
	got, err := f.modify(`row_key: "k" rules {family_name: "b" column_qualifier: "s" append_value: "2"}
		rules {family_name: "a" column_qualifier: "n" increment_amount: 1}
		rules {family_name: "a" column_qualifier: "empty" increment_amount: -1}
		rules {family_name: "b" column_qualifier: "s" append_value: "3"}`)
	want := parse[pb.Row](`key: "k" families {name: "a"
			columns {qualifier: "empty" cells {timestamp_micros: %[1]d value: "\xff\xff\xff\xff\xff\xff\xff\xff"}}
			columns {qualifier: "n" cells {timestamp_micros: %[1]d value: "\x80\0\0\0\0\0\0\0"}}}
		families {name: "b" columns {qualifier: "s" cells {timestamp_micros: %[1]d value: "123"}}}`, int64(future)*1000)
	if f.must(err); !proto.Equal(got, want) {
		t.Errorf("got %v", got)
	}

	before := f.read("")
	then := func(rule string) error {
		_, err := f.modify(`row_key: "k" rules {family_name: "a" append_value: "x"} rules {` + rule + "}")
		return err
	}
	f.refused("short value", then(`family_name: "b" column_qualifier: "s" increment_amount: 1`), codes.FailedPrecondition,
		"Cannot increment value '123' (family=b, qualifier=s). The increment operation can only be performed on 64-bit values")
	f.refused("unknown family", then(`family_name: "none" increment_amount: 1`), codes.NotFound, "Requested column family not found")
	f.refused("aggregate", then(`family_name: "sum" increment_amount: 1`), codes.InvalidArgument, "Column family type mismatch")
	f.equal("afterwards", f.read(""), before...)

	rules := bigtable.NewReadModifyWrite()
	rules.Increment("a", "n", 5)
	rules.Increment("a", "n", 2)
	r, err := f.table.ApplyReadModifyWrite(f.Context(), "fresh", rules)
	if f.must(err); len(r["a"]) != 1 || string(r["a"][0].Value) != int64Bytes(7) || f.now().Sub(r["a"][0].Timestamp.Time()).Abs() > time.Hour {
		t.Errorf("the client got %v", r)
	}
}

func TestMicrosecondTables(t *testing.T) {
	f := start(t)
	f.ok(f.tables.CreateTable(f.Context(), parse[adminpb.CreateTableRequest](
		`parent: %q table_id: "t2" table {granularity: MICROS column_families {key: "a" value {}}}`, instance)))
	name := `table_name: "` + table + `2" `
	write := name + row("k", setAt(1001, ""), setAt(1002, ""), deleteRange(1002, 1003))
	f.refused("write", f.mutate(write), codes.FailedPrecondition, "microsecond_timestamp")
	f.refused("read", f.readError(name), codes.FailedPrecondition, "microsecond_timestamp")

	ctx := metadata.NewOutgoingContext(f.Context(), featureHeader(&pb.FeatureFlags{MicrosecondTimestamp: true}))
	f.ok(f.data.MutateRow(ctx, parse[pb.MutateRowRequest]("%s", write)))
	responses, err := drain(f.data.ReadRows(ctx, parse[pb.ReadRowsRequest]("%s", name)))
	f.must(err)
	f.equal("with the flag", cells(responses), "k/a:q@1.001=")
}
