package dataapi_test

import (
	"bytes"
	"slices"
	"testing"

	"cloud.google.com/go/bigtable"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

func TestLargeRowsReachPythonInPieces(t *testing.T) {
	f := start(t)
	for key, sizes := range map[string][]int{
		"1 small":  {10},
		"2 one":    {5 << 20},
		"3 mixed":  {0, 1<<20 - 20, 0, 1, 2 << 20, 0},
		"4 many":   slices.Repeat([]int{5000}, 1000),
		"5 little": {10},
	} {
		m := bigtable.NewMutation()
		for i, size := range sizes {
			m.Set([]string{"a", "b"}[i%2], string(rune('a'+i%3)), bigtable.Timestamp(i*1000), bytes.Repeat([]byte("0123456"), size)[:size])
		}
		f.must(f.table.Apply(f.Context(), key, m))
	}
	const request = `filter {apply_label_transformer: "l"}`
	ctx := metadata.AppendToOutgoingContext(f.Context(), "x-goog-api-client", "gl-python/3.11.7 grpc/1.86.1")
	pieces, err := drain(f.data.ReadRows(ctx, parse[pb.ReadRowsRequest]("%s", aimed(request))))
	f.must(err)
	var joined []*pb.ReadRowsResponse_CellChunk
	var open *pb.ReadRowsResponse_CellChunk
	for _, response := range pieces {
		if size := proto.Size(response); size > 1<<20+100 {
			t.Errorf("a response has %d bytes", size)
		}
		for _, chunk := range response.Chunks {
			if open == nil {
				open, joined = chunk, append(joined, chunk)
			} else {
				if open.GetCommitRow() || chunk.TimestampMicros != 0 || chunk.Labels != nil || chunk.Qualifier != nil {
					t.Fatalf("%.100v goes on with %.100v", open, chunk)
				}
				open.Value, open.RowStatus = append(open.Value, chunk.Value...), chunk.RowStatus
			}
			if chunk.ValueSize == 0 {
				if open != chunk && int(open.ValueSize) != len(open.Value) {
					t.Errorf("a value of %d bytes was announced as %d", len(open.Value), open.ValueSize)
				}
				open.ValueSize, open = 0, nil
			}
		}
	}

	wholeRows, err := f.responses(request)
	f.must(err)
	var want []*pb.ReadRowsResponse_CellChunk
	for _, response := range wholeRows {
		if want = append(want, response.Chunks...); !want[len(want)-1].GetCommitRow() {
			t.Error("another client got a response that ends inside a row")
		}
	}
	if !slices.EqualFunc(joined, want, func(a, b *pb.ReadRowsResponse_CellChunk) bool { return proto.Equal(a, b) }) {
		t.Error("the pieces do not make up the rows")
	}
}
