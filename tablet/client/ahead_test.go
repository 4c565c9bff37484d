package client_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
)

// counting counts the calls that read.
type counting struct {
	fleet.Remote
	calls *atomic.Int64
}

func (c counting) Read(ctx context.Context, req *api.BatchRequest, sink api.RowSink) (api.Batch, error) {
	c.calls.Add(1)
	return c.Remote.Read(ctx, req, sink)
}

func (c counting) ReadAhead(ctx context.Context, req *api.BatchRequest, windows []cell.Range) fleet.Fetched {
	c.calls.Add(1)
	return c.Remote.ReadAhead(ctx, req, windows)
}

// collected is a sink that checks each value against its key.
type collected struct{ keys []string }

func (c *collected) Row(row *cell.Row) error {
	if value := row.Cells[0].Value; bytes.Count(value, row.Key)*len(row.Key) != len(value) {
		return fmt.Errorf("row %s has another's value", row.Key)
	}
	c.keys = append(c.keys, string(row.Key))
	return nil
}

func (*collected) Pause([]byte) error { return nil }

func TestReadsThatLookAheadGetEachRowOnceInOrder(t *testing.T) {
	const rows, tablets = 600, 30
	key := func(i int) []byte { return fmt.Appendf(nil, "%04d", i) }
	var splits [][]byte
	for i := 1; i < tablets; i++ {
		splits = append(splits, key(i*rows/tablets))
	}
	var calls atomic.Int64
	p := startPeer(t, splits, func(r fleet.Remote) fleet.Remote { return counting{r, &calls} })
	var watching sync.WaitGroup
	watching.Go(func() { p.directory.Watch(t.Context()) })
	t.Cleanup(watching.Wait)
	for p.directory.Alone() {
		time.Sleep(time.Millisecond)
	}

	// Rows at multiples of 20 are small. Others fill batches, and one needs room.
	random := rand.New(rand.NewPCG(1, 1))
	writes, results := make([]api.RowWrite, rows), make([]api.WriteResult, rows)
	for i := range writes {
		repeats := 1 + i%20*random.IntN(2)*random.IntN(2000)
		if i == 333 {
			repeats = 600_000
		}
		writes[i] = api.RowWrite{Row: key(i), Mutations: []api.Mutation{{Op: api.SetCell, Family: p.family, Value: bytes.Repeat(key(i), repeats)}}}
	}
	p.client.Write(t.Context(), p.table, writes, results)
	check := func(set []cell.Range, reverse bool) {
		t.Helper()
		var got collected
		var want []string
		for i := range rows {
			if cell.InSet(set, key(i)) {
				want = append(want, string(key(i)))
			}
		}
		if reverse {
			slices.Reverse(want)
		}
		if _, err := p.client.Read(t.Context(), &api.ReadRequest{Table: p.table, Ranges: set, Reverse: reverse}, &got); err != nil || !slices.Equal(got.keys, want) {
			t.Fatalf("%s, reversed %t: got %v, %v", set, reverse, got.keys, err)
		}
	}

	var oneOfEach []cell.Range
	for i := 0; i < rows; i += rows / tablets {
		oneOfEach = append(oneOfEach, cell.Only(key(i)))
	}
	calls.Store(0)
	if check(oneOfEach, false); calls.Load() != 1 {
		t.Errorf("a key from each tablet of one server took %d calls", calls.Load())
	}
	for round := range 60 {
		var set []cell.Range
		for range 1 + random.IntN(200) {
			if start := random.IntN(rows); random.IntN(30) > 0 {
				set = append(set, cell.Only(key(start)))
			} else {
				set = append(set, cell.Range{Start: key(start), End: key(start + random.IntN(100))})
			}
		}
		// The client's locations go out of date.
		if round%6 == 5 {
			if err := p.Tables().Split(t.Context(), p.table.ID, key(random.IntN(rows))); err != nil {
				t.Fatal(err)
			}
		}
		check(cell.Union(set), round%4 > 1)
	}
}
