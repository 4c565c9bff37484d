package metadata

import (
	"context"
	"maps"
	"slices"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// fakeData is METADATA in a map. Like the real one it is atomic for one row only.
type fakeData struct {
	api.Data
	rows map[string][]byte
	// step runs before each row is read or written. If it returns false, the call
	// fails without effect.
	step func() bool
}

var errStopped = api.Errorf(api.Unavailable, "stopped")

// tableOn is one actor's way into shared rows.
func tableOn(rows map[string][]byte, step func() bool) *Table {
	return &Table{Data: &fakeData{rows: rows, step: step}}
}

func always() bool { return true }

func (f *fakeData) row(key string) *cell.Row {
	row := &cell.Row{Key: []byte(key)}
	if value, ok := f.rows[key]; ok {
		row.Cells = []cell.Cell{{Value: value}}
	}
	return row
}

func (f *fakeData) Read(_ context.Context, req *api.ReadRequest, sink api.RowSink) (api.ReadStats, error) {
	for rest := req.Ranges[0]; f.step(); {
		keys := slices.Sorted(maps.Keys(f.rows))
		i := slices.IndexFunc(keys, func(key string) bool { return rest.Contains([]byte(key)) })
		if i < 0 {
			return api.ReadStats{}, nil
		}
		if err := sink.Row(f.row(keys[i])); err != nil {
			return api.ReadStats{}, err
		}
		rest.Start = cell.Successor([]byte(keys[i]))
	}
	return api.ReadStats{}, errStopped
}

func (f *fakeData) Write(_ context.Context, _ api.Table, writes []api.RowWrite, results []api.WriteResult) {
	for i, w := range writes {
		if !f.step() {
			results[i].Err = errStopped
			continue
		}
		row, mutations := f.row(string(w.Row)), w.Mutations
		if len(row.Cells) > 0 {
			results[i].Err = w.Condition.Test.Start().Run(row)
		}
		if results[i].Matched = len(row.Cells) > 0; !results[i].Matched {
			mutations = w.Condition.Otherwise
		}
		for _, m := range mutations {
			f.rows[string(w.Row)] = m.Value
		}
	}
}
