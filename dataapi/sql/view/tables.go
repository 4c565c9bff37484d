package view

import (
	"context"
	"errors"
	"slices"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// fenced is a table as its present writer sees it.
type fenced struct {
	data  api.Data
	table api.Table
	fence cell.FamilyID
}

// write applies all the writes. If it fails, some may have been applied.
func (t *fenced) write(ctx context.Context, writes []api.RowWrite) error {
	if len(writes) == 0 {
		return nil
	}
	proof := api.Mutation{Op: api.DeleteColumn, Family: t.fence}
	for i := range writes {
		if w := &writes[i]; w.Condition == nil {
			w.Mutations = append(w.Mutations, proof)
		} else {
			w.Condition.Otherwise = append(w.Condition.Otherwise, proof)
		}
	}
	results := make([]api.WriteResult, len(writes))
	t.data.Write(ctx, t.table, writes, results)
	for _, result := range results {
		if result.Err != nil {
			return result.Err
		}
	}
	return nil
}

// The rows of the state table, or their prefixes.
const (
	progressRow  = "p"
	sourcePrefix = "s"
	groupPrefix  = "g"
	nodePrefix   = "n"
)

// stateTable maps keys to values, one in each row.
type stateTable struct {
	*fenced
	family cell.FamilyID
	// nodes counts the ids that this writer has given out.
	nodes uint64
}

// put sets a key's value, or deletes the key if the value is empty.
func (t *stateTable) put(key string, data []byte) api.RowWrite {
	mutation := api.Mutation{Op: api.SetCell, Family: t.family, Value: data}
	if len(data) == 0 {
		mutation.Op = api.DeleteColumn
	}
	return api.RowWrite{Row: []byte(key), Mutations: append(make([]api.Mutation, 0, 2), mutation)}
}

func (t *stateTable) get(ctx context.Context, keys []string) (map[string][]byte, error) {
	ranges, found := make([]cell.Range, len(keys)), make(map[string][]byte, len(keys))
	for i, key := range keys {
		ranges[i] = cell.Only([]byte(key))
	}
	err := read(ctx, t.data, &api.ReadRequest{Table: t.table, Ranges: cell.Union(ranges)}, func(row *cell.Row) error {
		found[string(row.Key)] = slices.Clone(row.Cells[0].Value)
		return nil
	})
	return found, err
}

// errEnough ends a read early.
var errEnough = errors.New("enough rows")

type rowFunc func(*cell.Row) error

func (f rowFunc) Row(row *cell.Row) error { return f(row) }
func (rowFunc) Pause([]byte) error        { return nil }

func read(ctx context.Context, data api.Data, req *api.ReadRequest, visit rowFunc) error {
	if len(req.Ranges) == 0 {
		return nil
	}
	if _, err := data.Read(ctx, req, visit); !errors.Is(err, errEnough) {
		return err
	}
	return nil
}
