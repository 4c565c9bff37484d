package wire

import (
	"bytes"
	"slices"
	"testing"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
	"pgregory.net/rapid"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
)

var table = &catalog.Table{Unit: cell.Millis, Families: []catalog.Family{{ID: 8, Name: "a"}, {ID: 10, Name: "family"}}}

// drawBytes favours the lengths at which a length's own encoding grows.
func drawBytes(t *rapid.T) []byte {
	length := rapid.OneOf(rapid.IntRange(0, 1), rapid.IntRange(95, 130), rapid.IntRange(16_350, 16_390)).Draw(t, "length")
	return bytes.Repeat([]byte{'x'}, length)
}

func drawCells(t *rapid.T, families ...cell.FamilyID) []cell.Cell {
	cells := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) cell.Cell {
		return cell.Cell{
			Family:    rapid.SampledFrom(families).Draw(t, "family"),
			Qualifier: drawBytes(t),
			Timestamp: rapid.Int64Range(0, 1<<50).Draw(t, "timestamp"),
			Value:     drawBytes(t),
			Label:     rapid.SampledFrom([]string{"", "label"}).Draw(t, "label"),
		}
	}), 1, 6).Draw(t, "cells")
	slices.SortFunc(cells, func(a, b cell.Cell) int { return cell.Compare(&a, &b) })
	return cells
}

func expectBytes(t rapid.TB, response *Response, want proto.Message) {
	buffers, _ := response.EncodeWire()
	defer buffers.Free()
	if wantBytes, _ := proto.Marshal(want); !bytes.Equal(buffers.Materialize(), wantBytes) {
		t.Fatalf("got %.200x, want %.200x", buffers.Materialize(), wantBytes)
	}
}

func TestReadRowsResponse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var response Response
		var chunks Chunks
		want := new(pb.ReadRowsResponse)
		for range 3 {
			row := cell.Row{Key: append(drawBytes(t), 'k'), Cells: drawCells(t, 8, 9, 10)}
			known := slices.DeleteFunc(slices.Clone(row.Cells), func(c cell.Cell) bool { return c.Family == 9 })
			for i, c := range known {
				chunk := &pb.ReadRowsResponse_CellChunk{TimestampMicros: c.Timestamp * 1000, Value: c.Value}
				if i == 0 {
					chunk.RowKey = row.Key
				}
				if i == 0 || known[i-1].Family != c.Family {
					chunk.FamilyName = wrapperspb.String(table.FamilyByID(c.Family).Name)
				}
				if chunk.FamilyName != nil || !bytes.Equal(known[i-1].Qualifier, c.Qualifier) {
					chunk.Qualifier = wrapperspb.Bytes(c.Qualifier)
				}
				if c.Label != "" {
					chunk.Labels = []string{c.Label}
				}
				if i == len(known)-1 {
					chunk.RowStatus = &pb.ReadRowsResponse_CellChunk_CommitRow{CommitRow: true}
				}
				want.Chunks = append(want.Chunks, chunk)
			}
			before := response.Len()
			size, cells := chunks.Measure(table, &row)
			if cells > 0 {
				response.AddRow(&chunks)
			}
			if cells != len(known) || size != response.Len()-before {
				t.Fatalf("measured %d cells in %d bytes, want %d in %d", cells, size, len(known), response.Len()-before)
			}
		}
		expectBytes(t, &response, want)
	})
}

func TestMutateRowsResponse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var response Response
		want := new(pb.MutateRowsResponse)
		for _, index := range rapid.SliceOf(rapid.IntRange(0, 100_000)).Draw(t, "indexes") {
			var outcome *status.Status
			entry := &pb.MutateRowsResponse_Entry{Index: int64(index), Status: status.New(codes.OK, "").Proto()}
			if rapid.Bool().Draw(t, "failed") {
				outcome = status.New(codes.NotFound, string(drawBytes(t)))
				entry.Status = outcome.Proto()
			}
			response.AddEntry(index, outcome)
			want.Entries = append(want.Entries, entry)
		}
		expectBytes(t, &response, want)
	})
}

func TestReadModifyWriteRowResponse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cells, want := drawCells(t, 8, 10), &pb.Row{Key: drawBytes(t)}
		for i, c := range cells {
			if i == 0 || cells[i-1].Family != c.Family {
				want.Families = append(want.Families, &pb.Family{Name: table.FamilyByID(c.Family).Name})
			}
			family := want.Families[len(want.Families)-1]
			family.Columns = append(family.Columns, &pb.Column{
				Qualifier: c.Qualifier, Cells: []*pb.Cell{{TimestampMicros: c.Timestamp * 1000, Value: c.Value}},
			})
		}
		var response Response
		response.SetRow(table, want.Key, cells)
		expectBytes(t, &response, &pb.ReadModifyWriteRowResponse{Row: want})
	})
}

func TestCheckAndMutateRowResponse(t *testing.T) {
	var response Response
	expectBytes(t, &response, &pb.CheckAndMutateRowResponse{})
	response.SetMatched()
	expectBytes(t, &response, &pb.CheckAndMutateRowResponse{PredicateMatched: true})
}
