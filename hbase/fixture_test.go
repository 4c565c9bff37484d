package hbase_test

import (
	"net"
	"strings"
	"testing"

	"cloud.google.com/go/bigtable"
	"go.uber.org/goleak"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/storage/store/memstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

type fixture struct {
	t            *testing.T
	node         *server.Node
	address      string
	data, master *conn
}

func startNode(t *testing.T, config server.Config) *server.Node {
	node := must(server.Start(t.Context(), config))
	t.Cleanup(func() {
		if err := node.Close(); err != nil {
			t.Error(err)
		}
	})
	return node
}

func start(t *testing.T, config server.Config) *fixture {
	config.HBase.Listener = must(net.Listen("tcp", "127.0.0.1:0"))
	f := &fixture{t: t, node: startNode(t, config), address: config.HBase.Listener.Addr().String()}
	if config.Credentials == "" {
		f.data, f.master = dial(t, f.address, "ClientService"), dial(t, f.address, "MasterService")
	}
	return f
}

// nearAndFar runs a test with the tablets in the process that has the HBase port,
// and in another, where every row program has to be encoded.
func nearAndFar(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run("near", func(t *testing.T) { test(t, start(t, server.Config{})) })
	t.Run("far", func(t *testing.T) {
		node := startNode(t, server.Config{Store: memstore.New(), CoordState: coord.NewMemoryState()})
		test(t, start(t, server.Config{Gateway: true, Seeds: []string{node.Addr()}}))
	})
}

func tableName(text string) *pb.TableName { return schema.ParseName(text).Message() }

// family takes "name ATTRIBUTE=value ...".
func family(text string) *pb.ColumnFamilySchema {
	words := strings.Fields(text)
	f := &pb.ColumnFamilySchema{Name: []byte(words[0])}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		f.Attributes = append(f.Attributes, &pb.BytesBytesPair{First: []byte(name), Second: []byte(value)})
	}
	return f
}

func creation(name, splits string, families ...string) *pb.CreateTableRequest {
	req := &pb.CreateTableRequest{TableSchema: &pb.TableSchema{TableName: tableName(name)}}
	for _, key := range strings.Fields(splits) {
		req.SplitKeys = append(req.SplitKeys, []byte(key))
	}
	for _, text := range families {
		req.TableSchema.ColumnFamilies = append(req.TableSchema.ColumnFamilies, family(text))
	}
	return req
}

// create returns the table's first region.
func (f *fixture) create(name, splits string, families ...string) *pb.RegionSpecifier {
	f.master.do("CreateTable", creation(name, splits, families...))
	return f.data.regions(name)[0].name
}

func (f *fixture) write(region *pb.RegionSpecifier, mutations ...*pb.MutationProto) {
	f.t.Helper()
	action := &pb.RegionAction{Region: region}
	for _, m := range mutations {
		action.Action = append(action.Action, &pb.Action{Mutation: m})
	}
	if err := f.data.attempt("Multi", &pb.MultiRequest{RegionAction: []*pb.RegionAction{action}}); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) row(region *pb.RegionSpecifier, key string) []*pb.Cell {
	return must(f.data.get(region, &pb.Get{Row: []byte(key), MaxVersions: new(uint32(100))}))
}

func (f *fixture) stored(id string) *catalog.Table {
	return must(f.node.Catalog().Snapshot(f.t.Context())).Table(server.DefaultHBaseInstance + "/tables/" + id)
}

// bigtable is the official clients for an instance of the HBase port's project.
func (f *fixture) bigtable(instance string) (*bigtable.Client, *bigtable.AdminClient) {
	conn := must(grpc.NewClient(f.node.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	options := []option.ClientOption{option.WithGRPCConn(conn), option.WithoutAuthentication()}
	config := bigtable.ClientConfig{MetricsProvider: bigtable.NoopMetricsProvider{}}
	client := must(bigtable.NewClientWithConfig(f.t.Context(), "hbase", instance, config, options...))
	f.t.Cleanup(func() { client.Close() })
	return client, must(bigtable.NewAdminClient(f.t.Context(), "hbase", instance, options...))
}
