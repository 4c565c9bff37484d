package client_test

import (
	"context"
	"encoding/binary"
	"testing"

	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
)

// repeating sends each batch twice, as happens when a peer asks for room.
type repeating struct{ fleet.Remote }

func (r repeating) Write(ctx context.Context, table api.Table, writes []api.RowWrite, results []api.WriteResult) {
	r.Remote.Write(ctx, table, writes, results)
	r.Remote.Write(ctx, table, writes, results)
}

func TestAWriteBegunAloneAppliesOnceAtAPeer(t *testing.T) {
	p := startPeer(t, nil, func(r fleet.Remote) fleet.Remote { return repeating{r} })
	one, results := binary.BigEndian.AppendUint64(nil, 1), make([]api.WriteResult, 1)
	p.client.Write(t.Context(), p.table,
		[]api.RowWrite{{Row: []byte("r"), Mutations: []api.Mutation{{Op: api.Increment, Family: p.family, Value: one}}}}, results)
	if got := results[0]; got.Err != nil || len(got.Cells) != 1 || string(got.Cells[0].Value) != string(one) {
		t.Errorf("got %+v, want a count of 1", got)
	}
}
