package seed_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/server/transfer"
	"github.com/tepuidb/tepui/storage/cell"
)

func largeSeed(t *testing.T, rows int) string {
	var text strings.Builder
	text.WriteString("project: demo\ninstance: local\ntables:\n  small:\n  large:\n    families: {f: }\n    rows:\n")
	for i := range rows {
		fmt.Fprintf(&text, "    - {key: r%d, cells: {f: {q: v}}}\n", i)
	}
	return write(t, "s.yaml", text.String())
}

func TestAnEarlyClientWaitsForTheSeed(t *testing.T) {
	listener := must[net.Listener](t)(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	conn := must[*grpc.ClientConn](t)(grpc.NewClient("passthrough:///"+listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	path, started := largeSeed(t, 3000), make(chan error, 1)
	go func() {
		_, err := start(t, server.Config{Listener: listener}, path)
		started <- err
	}()
	counts, err := transfer.Export(t.Context(), conn, tablePrefix+"large", new(strings.Builder))
	if startErr := <-started; startErr != nil || err != nil || counts.Rows != 3000 {
		t.Errorf("read %+v: %v, %v", counts, err, startErr)
	}
}

func TestEachSeededTableCountsTowardsTheLimit(t *testing.T) {
	node := must[*server.Node](t)(start(t, server.Config{}, largeSeed(t, 1)))
	snapshot := must[*catalog.Snapshot](t)(node.Catalog().Snapshot(t.Context()))
	if count, err := resource.CountTables(snapshot, "projects/demo/instances/local"); count != 2 || err != nil {
		t.Errorf("the instance counts %d tables, want 2: %v", count, err)
	}
}

func TestAKilledLoadLeavesNothing(t *testing.T) {
	config := server.Config{DataDir: t.TempDir()}
	node := must[*server.Node](t)(start(t, config))
	draft := &catalog.Table{Name: "projects/(seeding " + node.ID() + ")/instances/draft-0/tables/t", Unit: cell.Millis}
	must[*catalog.Table](t)(node.Tables().Create(t.Context(), draft, nil, nil))
	_ = node.Abandon()
	if left := names(t, must[*server.Node](t)(start(t, config))); len(left) > 0 {
		t.Errorf("%q were left behind", left)
	}
}
