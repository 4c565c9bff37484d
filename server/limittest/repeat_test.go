package limittest

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"

	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/tablet/api"
)

// lossy is a connection that breaks once lose says so of what it has received.
type lossy struct {
	net.Conn
	received int
	lose     func(received int) bool
}

func (c *lossy) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if c.received += n; c.lose(c.received) {
		c.Close()
		return 0, net.ErrClosed
	}
	return n, err
}

// The repeat of the append finds its first outcome in a file, and needs room to read it.
func TestAWriteThatWaitsForRoomAfterALostReplyAppliesOnce(t *testing.T) {
	const size = 2 * room.FreeBytes
	node := startNode(t, server.Config{DataDir: t.TempDir()})
	var lost atomic.Bool
	lose := func(received int) bool {
		if received < size/2 || lost.Swap(true) {
			return false
		}
		if err := node.Control().Flush(t.Context(), table); err != nil {
			t.Error(err)
		}
		return true
	}
	gateway := startNode(t, server.Config{Gateway: true, Seeds: []string{node.Addr()}, Dial: func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := rpc.DialTCP(ctx, address)
		return &lossy{Conn: conn, lose: lose}, err
	}})
	c := connect(t, gateway.Addr())
	c.do(createTable("t"))
	replied := c.do(&pb.ReadModifyWriteRowRequest{TableName: table, RowKey: []byte("r"), Rules: []*pb.ReadModifyWriteRule{
		{FamilyName: "f", Rule: &pb.ReadModifyWriteRule_AppendValue{AppendValue: make([]byte, size)}},
	}})
	if stored := c.do(read(nil)); !lost.Load() || replied/size != 1 || stored/size != 1 {
		t.Errorf("an append of %d bytes gave %d and left %d; a reply was lost: %t", size, replied, stored, lost.Load())
	}
}

// The HBase port sends batches of writes that read, under a claim.
func TestABatchThatWaitsForRoomHoldsNoRowAndKeepsItsOrder(t *testing.T) {
	const size = 2 * room.FreeBytes
	node := startNode(t, server.Config{})
	c := connect(t, node.Addr())
	c.do(createTable("t"))
	c.do(write("large", "q", make([]byte, size)))
	snapshot, err := node.Catalog().Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	schema := snapshot.Table(table)
	appendTo := func(row, text string) api.RowWrite {
		return api.RowWrite{Row: []byte(row), Mutations: []api.Mutation{
			{Op: api.Append, Family: schema.Family("f").ID, Qualifier: []byte("q"), Value: []byte(text)},
		}}
	}
	pool := new(room.Pool)
	hog := &room.Claim{Pool: pool}
	if err := hog.Grow(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	writes := []api.RowWrite{appendTo("small", "a"), appendTo("large", "b"), appendTo("small", "c"), appendTo("large", "d")}
	results := make([]api.WriteResult, len(writes))
	var writing sync.WaitGroup
	writing.Go(func() {
		node.Tables().Client.Write(room.WithClaim(t.Context(), &room.Claim{Pool: pool}), api.Table{ID: schema.ID}, writes, results)
	})
	for !hog.InTheWay() {
		time.Sleep(time.Millisecond)
	}
	c.do(write("large", "other", nil))
	hog.Release()
	writing.Wait()
	for i, want := range []string{"a", "b", "ac", "bd"} {
		if results[i].Err != nil || string(bytes.TrimLeft(results[i].Cells[0].Value, "\x00")) != want {
			t.Errorf("write %d did not leave %q: %v", i, want, results[i].Err)
		}
	}
}
