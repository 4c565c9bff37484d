package dataapi_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

func TestRowSets(t *testing.T) {
	f := start(t, "c", "e")
	for _, key := range strings.Fields("a b c d e f") {
		f.put(key, set("a:q", 1, key))
	}
	for request, want := range map[string]string{
		``:                                   "a b c d e f",
		`rows {}`:                            "a b c d e f",
		`rows {row_ranges {}}`:               "a b c d e f",
		`rows {row_keys: ["f","a","f","z"]}`: "a f",
		`rows {row_keys: "b" row_ranges {start_key_closed: "d"} row_ranges {start_key_open: "a" end_key_closed: "d"}}`: "b c d e f",
		`rows {row_ranges {start_key_closed: "c" end_key_closed: "c"}}`:                                                "c",
		`rows {row_ranges {start_key_open: "c" end_key_open: ""}}`:                                                     "d e f",
		`rows {row_ranges {start_key_open: "" end_key_closed: ""}}`:                                                    "a b c d e f",
		`rows {row_ranges {end_key_open: "c"}}`:                                                                        "a b",
		`rows_limit: 3`:                                                                                                "a b c",
		`reversed: true`:                                                                                               "f e d c b a",
		`reversed: true rows_limit: 3 rows {row_ranges {end_key_open: "e"}}`:                                           "d c b",
		`rows_limit: 2 filter {value_regex_filter: "[bef]"}`:                                                           "b e",
		`rows {row_keys: ["a","d"]} filter {row_key_regex_filter: "c|d"}`:                                              "d",
	} {
		f.equal(request, f.keys(request), strings.Fields(want)...)
	}
}

func TestReadRefusals(t *testing.T) {
	f := start(t)
	const emptyRange = "Error in field 'row_ranges' : Error in element #1 : start_key must be less than end_key"
	second := func(bounds string) string { return "rows {row_ranges {} row_ranges {" + bounds + "}}" }
	for request, phrase := range map[string]string{
		second(`start_key_closed: "k" end_key_open: "k"`):                                  emptyRange,
		second(`start_key_open: "k" end_key_closed: "k"`):                                  emptyRange,
		second(`start_key_open: "k" end_key_open: "k\0"`):                                  emptyRange,
		second(`start_key_closed: "z" end_key_closed: "a"`):                                emptyRange,
		`rows {row_keys: ""}`:                                                              "Row keys must be non-empty",
		`rows {row_keys: "` + strings.Repeat("k", 4097) + `"}`:                             "at most 4096 bytes",
		`rows {` + strings.Repeat(`row_keys: "`+strings.Repeat("k", 4000)+`" `, 300) + `}`: "limit 1048576",
		`rows_limit: -1`:  "rows_limit",
		`table_name: ""`:  "must name a table",
		`table_name: "t"`: "When parsing 't'",
		`table_name: "` + instance + `/tables/-"`:                 "Invalid id for collection tables",
		`table_name: "` + table + `" materialized_view_name: "v"`: "only one",
		`table_name: "` + table + `2" rows_limit: -1`:             "rows_limit",
	} {
		f.refused(request, f.readError(request), codes.InvalidArgument, phrase)
	}
	for request, phrase := range map[string]string{
		`table_name: "` + table + `2"`:                                        "Not found: " + table + "2",
		`table_name: "` + table + `2" filter {family_name_regex_filter: "a"}`: "Not found: " + table + "2",
		`table_name: "projects/p/instances/other/tables/t"`:                   "No tables found for instance",
		`authorized_view_name: "` + table + `/authorizedViews/v"`:             "authorizedViews/v",
		`materialized_view_name: "` + instance + `/materializedViews/v"`:      "materializedViews/v",
		`app_profile_id: "nobody"`:                                            "appProfiles/nobody",
	} {
		f.refused(request, f.readError(request), codes.NotFound, phrase)
	}
}

func TestReverseScansNeedTheFeatureFlag(t *testing.T) {
	f := start(t)
	for header, code := range map[string]codes.Code{"CAE=": codes.OK, "CAE": codes.OK, "": codes.Unimplemented, "!garbage": codes.Unimplemented} {
		ctx := metadata.AppendToOutgoingContext(f.Context(), "bigtable-features", header)
		_, err := drain(f.data.ReadRows(ctx, &pb.ReadRowsRequest{TableName: table, Reversed: true}))
		f.refused(header, err, code, "")
	}
}

func TestFamiliesComeInCreationOrder(t *testing.T) {
	f := start(t)
	f.ok(f.tables.ModifyColumnFamilies(f.Context(), parse[adminpb.ModifyColumnFamiliesRequest](`name: %q modifications {id: "0" create {}}`, table)))
	f.put("k", set("0:q", 1, ""), set("b:", 1, ""), set("a:z", 1, ""), set("a:q", 1, ""), set("a:q", 2, ""))
	want := []string{"k/a:q@2=", "k/a:q@1=", "k/a:z@1=", "k/b:@1=", "k/0:q@1="}
	f.equal("forwards", f.read(""), want...)
	f.equal("reversed", f.read("reversed: true"), want...)
	for i := range want {
		page := fmt.Sprintf("filter {chain {filters {cells_per_row_offset_filter: %d} filters {cells_per_row_limit_filter: 1}}}", i)
		f.equal(page, f.read(page), want[i])
	}
}

// load writes rows of one cell through the official client.
func (f *fixture) load(rows, valueBytes int) {
	keys, mutations := make([]string, rows), make([]*bigtable.Mutation, rows)
	for i := range rows {
		keys[i], mutations[i] = fmt.Sprintf("%06d", i), bigtable.NewMutation()
		mutations[i].Set("a", "q", 1000, bytes.Repeat([]byte{'0' + byte(i%10)}, valueBytes))
	}
	failures, err := f.table.ApplyBulk(f.Context(), keys, mutations)
	if f.must(err); failures != nil {
		f.Fatal(failures)
	}
}

func TestResponsesHoldWholeRowsAndStaySmall(t *testing.T) {
	f := start(t)
	f.load(3000, 1000)
	eightfold := "filter {interleave {" + strings.Repeat("filters {} ", 8) + "}}"
	for request, want := range map[string]int{"": 3000, eightfold: 24_000} {
		responses, err := f.responses(request)
		f.must(err)
		chunks := 0
		for _, response := range responses {
			if n := len(response.Chunks); proto.Size(response) > 1<<20 || n > 0 && !response.Chunks[n-1].GetCommitRow() {
				t.Errorf("a response has %d bytes, or ends inside a row", proto.Size(response))
			}
			chunks += len(response.Chunks)
		}
		if chunks != want || len(responses) > want/50 {
			t.Errorf("%d cells came in %d responses", chunks, len(responses))
		}
	}
	rows := 0
	f.must(f.table.ReadRows(f.Context(), bigtable.InfiniteRange(""), func(r bigtable.Row) bool {
		rows++
		return r.Key() == fmt.Sprintf("%06d", 3000-rows)
	}, bigtable.ReverseScan()))
	if rows != 3000 {
		t.Errorf("the client read %d rows in order", rows)
	}
}

func TestLastScannedRowKey(t *testing.T) {
	f := start(t)
	f.load(90_000, 1) // more than the engine scans between two pauses
	for _, reversed := range []bool{false, true} {
		request := fmt.Sprintf(`reversed: %v filter {chain {filters {row_key_regex_filter: ".*[16]0000"} filters {strip_value_transformer: true}}}`, reversed)
		responses, err := f.responses(request)
		f.must(err)
		var keys []string
		for _, response := range responses {
			for _, chunk := range response.Chunks {
				keys = append(keys, string(chunk.RowKey))
			}
			if key := response.LastScannedRowKey; key != nil && len(response.Chunks) == 0 {
				keys = append(keys, string(key))
			}
		}
		if reversed {
			slices.Reverse(keys)
		}
		if len(keys) <= 2 || !slices.IsSorted(keys) || len(slices.Compact(slices.Clone(keys))) != len(keys) {
			t.Errorf("reversed %v: got keys %q", reversed, keys)
		}
	}
	responses, err := drain(f.data.ReadRows(f.Context(), parse[pb.ReadRowsRequest]("%s", aimed(`filter {value_regex_filter: "x"}`))))
	if err != nil || len(responses) > 0 {
		t.Errorf("without the flag: got %v, %v", responses, err)
	}
}

func TestReadStats(t *testing.T) {
	f := start(t)
	f.load(10, 1)
	for filter, want := range map[string][2]int64{
		`interleave {filters {} filters {}}`: {10, 20},
		`value_regex_filter: "3"`:            {1, 1},
		`block_all_filter: true`:             {0, 0},
	} {
		responses, err := f.responses("request_stats_view: REQUEST_STATS_FULL filter {" + filter + "}")
		f.must(err)
		last := len(responses) - 1
		if slices.IndexFunc(responses, func(r *pb.ReadRowsResponse) bool { return r.RequestStats != nil }) != last || last < 0 {
			t.Fatalf("%s: got %v", filter, responses)
		}
		view := responses[last].RequestStats.GetFullReadStatsView()
		s := view.ReadIterationStats
		if [2]int64{s.RowsReturnedCount, s.CellsReturnedCount} != want || s.RowsSeenCount < want[0] || s.CellsSeenCount < want[1] ||
			view.RequestLatencyStats.GetFrontendServerLatency() == nil {
			t.Errorf("%s: got %v", filter, view)
		}
	}
}

func TestLargeRows(t *testing.T) {
	f := start(t)
	value := bytes.Repeat([]byte("0123456789abcdef"), 9<<20/16)
	m := bigtable.NewMutation()
	m.Set("a", "q", 1000, value)
	f.must(f.table.Apply(f.Context(), "large\xff", m))
	f.put("a", set("a:q", 1, "small"))
	r, err := f.table.ReadRow(f.Context(), "large\xff")
	if f.must(err); !bytes.Equal(r["a"][0].Value, value) {
		t.Error("the value changed")
	}

	responses, err := f.responses("filter {interleave {" + strings.Repeat("filters {} ", 30) + "}}")
	f.refused("30 copies", err, codes.FailedPrecondition,
		"Error while reading table '"+table+`' : Read returned 270MiB from row 'large\377' which exceeds the limit of 256MiB.`)
	if got := len(cells(responses)); got != 30 {
		t.Errorf("got %d cells of the row before", got)
	}
	info := status.Convert(err).Details()[0].(*errdetails.ErrorInfo)
	if info.Reason != "LargeRowReadError" || info.Metadata["rowKeyBase64Encoded"] != base64.StdEncoding.EncodeToString([]byte("large\xff")) {
		t.Errorf("got %v", info)
	}
}

func TestSampleRowKeys(t *testing.T) {
	f := start(t, "c", "m")
	for request, want := range map[string][]string{
		``:                                  {"c", "m", ""},
		`row_range {start_key_closed: "c"}`: {"m", ""},
		`row_range {start_key_closed: "a" end_key_open: "k"}`: {"c", "k"},
		`row_range {end_key_open: "m"}`:                       {"c", "m"},
		`row_range {end_key_closed: "k"}`:                     {"c", "k"},
		`row_range {end_key_closed: "m"}`:                     {"c", "m"},
	} {
		f.equal(request, f.samples(request), want...)
	}
	f.put("z", set("a:q", 1, "v"))
	samples, err := drain(f.data.SampleRowKeys(f.Context(), &pb.SampleRowKeysRequest{TableName: table}))
	if f.must(err); samples[2].OffsetBytes <= 0 {
		t.Errorf("got %v", samples)
	}
	_, err = drain(f.data.SampleRowKeys(f.Context(), parse[pb.SampleRowKeysRequest]("%s", aimed(`row_range {start_key_closed: "b" end_key_open: "a"}`))))
	f.refused("inverted", err, codes.InvalidArgument, "start_key must be less than end_key")
}
