package client_test

import (
	"context"
	"testing"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/client"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/remote"
)

// peer is a node with one table, and a client that reaches it as another process would.
type peer struct {
	*server.Node
	table  api.Table
	family cell.FamilyID
	// directory has heard of no peer until it is told to Watch.
	directory *fleet.Directory
	client    *client.Client
}

func startPeer(t *testing.T, splits [][]byte, wrap func(fleet.Remote) fleet.Remote) *peer {
	node, err := server.Start(t.Context(), server.Config{DataDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	pool := rpc.NewPool(rpc.DialTCP)
	t.Cleanup(func() {
		pool.Close()
		if err := node.Close(); err != nil {
			t.Error(err)
		}
	})
	table := &catalog.Table{Name: "t", Unit: cell.Micros}
	family := table.AddFamily("f").ID
	if table, err = node.Tables().Create(t.Context(), table, splits, nil); err != nil {
		t.Fatal(err)
	}
	coordinator := node.Tables().Client.Metadata.Coord
	directory := fleet.NewDirectory(coordinator, func(alive context.Context, _ string) (fleet.Remote, error) {
		r, err := remote.Dialer(pool)(alive, node.Addr())
		return wrap(r), err
	})
	return &peer{node, api.Table{ID: table.ID}, family, directory, client.New(coordinator, node.Catalog(), directory)}
}
