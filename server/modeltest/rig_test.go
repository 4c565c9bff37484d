package modeltest

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/storage/store/dirstore"
	"github.com/tepuidb/tepui/storage/store/storetest"
)

const (
	instanceName = "projects/p/instances/i"
	tableName    = instanceName + "/tables/t"
)

// rig is a node on a simulated disk, with a clock that moves only when told.
type rig struct {
	t      *testing.T
	ctx    context.Context
	config server.Config
	clock  atomic.Int64

	node  *server.Node
	conn  *grpc.ClientConn
	data  pb.BigtableClient
	admin adminpb.BigtableTableAdminClient
}

func newRig(t *testing.T, config server.Config) *rig {
	r := &rig{t: t, config: config}
	features, err := proto.Marshal(&pb.FeatureFlags{ReverseScans: true})
	r.must(err)
	r.ctx = metadata.AppendToOutgoingContext(t.Context(), "bigtable-features", base64.URLEncoding.EncodeToString(features))
	r.clock.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	r.config.Now, r.config.CoordState = r.now, coord.NewMemoryState()
	r.config.Store, err = dirstore.OpenFS(storetest.NewDisk(), "/store")
	r.must(err)
	r.start()
	t.Cleanup(func() { r.stop((*server.Node).Abandon) })
	return r
}

func (r *rig) now() time.Time { return time.Unix(0, r.clock.Load()) }

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) start() {
	var err error
	r.node, err = server.Start(r.ctx, r.config)
	r.must(err)
	r.conn, err = grpc.NewClient(r.node.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	r.must(err)
	r.data, r.admin = pb.NewBigtableClient(r.conn), adminpb.NewBigtableTableAdminClient(r.conn)
}

func (r *rig) stop(how func(*server.Node) error) {
	_ = r.conn.Close() // a second close fails, harmlessly
	r.must(how(r.node))
}

func (r *rig) createTable(families map[string]*adminpb.ColumnFamily) {
	_, err := r.admin.CreateTable(r.ctx, &adminpb.CreateTableRequest{Parent: instanceName, TableId: "t", Table: &adminpb.Table{ColumnFamilies: families}})
	r.must(err)
}

func (r *rig) table() *catalog.Table {
	snapshot, err := r.node.Catalog().Snapshot(r.ctx)
	r.must(err)
	return snapshot.Table(tableName)
}

func (r *rig) alter(change func(*catalog.Table)) {
	r.must(r.node.Catalog().Update(r.ctx, func(tx *catalog.Tx) error {
		table := tx.Table(tableName).Clone()
		change(table)
		return tx.PutTable(table)
	}))
}

func (r *rig) read(req *pb.ReadRowsRequest) (rows []modelRow) {
	r.t.Helper()
	stream, err := r.data.ReadRows(r.ctx, req)
	r.must(err)
	var c modelCell
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return rows
		}
		r.must(err)
		for _, chunk := range response.Chunks {
			if len(chunk.RowKey) > 0 {
				rows = append(rows, modelRow{key: string(chunk.RowKey)})
			}
			if chunk.FamilyName != nil {
				c.family = chunk.FamilyName.Value
			}
			if chunk.Qualifier != nil {
				c.qualifier = string(chunk.Qualifier.Value)
			}
			if c.micros, c.value, c.label = chunk.TimestampMicros, string(chunk.Value), ""; len(chunk.Labels) > 0 {
				c.label = chunk.Labels[0]
			}
			rows[len(rows)-1].cells = append(rows[len(rows)-1].cells, c)
		}
	}
}
