package remote

import (
	"bytes"
	"testing"

	"github.com/tepuidb/tepui/internal/fuzztest"
	"github.com/tepuidb/tepui/internal/wire"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/filter"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// FuzzMessage reads its input as each binary message between nodes.
func FuzzMessage(f *testing.F) {
	programs := Programs{filter.Kind: filter.Decode, metadata.ProgramKind: metadata.DecodeProgram}
	test, err := filter.Compile(filter.Filter{Op: filter.Qualifier, Bytes: []byte("a.*")}, nil)
	if err != nil {
		f.Fatal(err)
	}
	cells := []cell.Cell{{Family: 8, Qualifier: []byte("q"), Timestamp: 1, Value: []byte("v"), Label: "l"}}
	mutations := []api.Mutation{{Family: 8, Qualifier: []byte("q"), Value: []byte("v")}, {Op: api.DeleteColumn, Family: 8}}
	writes, _ := encodeWrites(api.Table{ID: 9}, []api.RowWrite{
		{Row: []byte("a"), ID: []byte("id"), Mutations: mutations},
		{Row: []byte("b"), Condition: &api.Condition{Test: test, Otherwise: mutations}},
	})
	read, _ := encodeRead(&api.BatchRequest{ReadRequest: api.ReadRequest{Ranges: []cell.Range{{End: []byte("z")}}, Program: test}}, []cell.Range{{End: []byte("m")}, {Start: []byte("m")}})
	rows := api.RowBuffer{Bytes: startBatch(nil)}
	_ = rows.Row(&cell.Row{Key: []byte("a"), Cells: cells}) // it cannot fail
	for _, message := range [][]byte{
		writes, read, endBatch(rows.Bytes, 0, api.Batch{More: true, LastScanned: []byte("a")}, nil),
		encodeResults([]api.WriteResult{{Cells: cells}, {Err: api.Errorf(api.Invalid, "no")}}),
		encodeChanges(&api.ChangesResult{Changes: []api.Change{{Row: []byte("a"), Mutations: mutations}}}, nil),
	} {
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		fuzztest.LimitAllocation(t, len(message), 64<<20)
		if table, writes, err := programs.decodeWrites(message); err == nil {
			first, _ := encodeWrites(table, writes)
			table, writes, err = programs.decodeWrites(first)
			if second, _ := encodeWrites(table, writes); err != nil || !bytes.Equal(first, second) {
				t.Errorf("%x comes back as %x (%v)", first, second, err)
			}
		}
		// The rest must only return.
		_, _, _ = programs.decodeRead(message)
		_, _ = decodeChanges(message)
		_ = decodeResults(message, make([]api.WriteResult, 2))
		fetched, _ := readBatch(new(wire.NewReader(message)))
		_ = fetched.Rows.Replay(new(api.RowBuffer))
	})
}
