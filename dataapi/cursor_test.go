package dataapi

import (
	"slices"
	"testing"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"pgregory.net/rapid"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

type recorder struct {
	grpc.ServerStream
	changes []*dataChange
}

func (r *recorder) Send(response *bigtablepb.ReadChangeStreamResponse) error {
	r.changes = append(r.changes, response.GetDataChange())
	return nil
}

// After a merge, the halves may be at different places and share sequences. A
// server cannot be made to do that on demand, so this feeds a stream directly.
func TestEveryTokenResumesExactly(t *testing.T) {
	schema := &catalog.Table{Unit: cell.Millis}
	mutations := []api.Mutation{{Op: api.DeleteFamily, Family: schema.AddFamily("a").ID}}
	rapid.Check(t, func(t *rapid.T) {
		var all []api.Change
		for sequence := range cell.Sequence(5) {
			for _, row := range []string{"a", "b", "x", "y"} {
				if rapid.Bool().Draw(t, "changed") {
					all = append(all, api.Change{Sequence: sequence + 1, Row: []byte(row), Mutations: mutations})
				}
			}
		}
		read := func(from cursor) []*dataChange {
			sink := new(recorder)
			c := changeStream{feed: &feed{target: &target{table: schema}}, stream: sink, end: 10, cursor: from}
			unread := slices.DeleteFunc(slices.Clone(all), func(change api.Change) bool { return change.Sequence <= from.after() })
			if _, err := c.deliver(&api.ChangesResult{Changes: unread, Resume: 5}); err != nil {
				t.Fatal(err)
			}
			return sink.changes
		}
		left, right := cell.Sequence(rapid.IntRange(0, 5).Draw(t, "left")), cell.Sequence(rapid.IntRange(0, 5).Draw(t, "right"))
		delivered := read(cursor{
			{cell.Range{End: []byte("m")}, position{Sequence: left}},
			{cell.Range{Start: []byte("m")}, position{Sequence: right}},
		})
		want := slices.DeleteFunc(slices.Clone(all), func(change api.Change) bool {
			return change.Row[0] < 'm' && change.Sequence <= left || change.Row[0] > 'm' && change.Sequence <= right
		})
		same := func(got *dataChange, want api.Change) bool {
			return string(got.RowKey) == string(want.Row) && got.CommitTimestamp.AsTime().Equal(want.Sequence.Time())
		}
		if !slices.EqualFunc(delivered, want, same) {
			t.Fatalf("got %v, want %v", delivered, want)
		}
		for i, change := range delivered {
			resumed, ok := parseToken(change.Token)
			if rest := read(resumed.Cursor); !ok || !slices.EqualFunc(rest, want[i+1:], same) {
				t.Fatalf("after %v: got %v, want %v", change, rest, want[i+1:])
			}
		}
	})
}
