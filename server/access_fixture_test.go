package server_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/server/credentials"
	"github.com/tepuidb/tepui/server/grants"
)

// What every secured node starts with. Table t has row r, with a cell in each
// family. The authorized view admits family open, and the SQL views show it.
const (
	theProject  = "projects/p"
	theInstance = theProject + "/instances/real"
	theCluster  = theInstance + "/clusters/real-c1"
	theTable    = theInstance + "/tables/t"
	otherTable  = theInstance + "/tables/other"
	theView     = theTable + "/authorizedViews/v"
	theLogical  = theInstance + "/logicalViews/lv"
	theSummary  = theInstance + "/materializedViews/mv"
	theBackup   = theCluster + "/backups/b"

	openValue, secretValue = "MARKED-OPEN-VALUE", "MARKED-SECRET-VALUE"
)

// secured is a durable node with credentials.
type secured struct {
	*testing.T
	node      *server.Node
	dir       string
	authority *credentials.Authority
	root      *caller
	logs      *observer.ObservedLogs
}

// caller is one holder of credentials.
type caller struct {
	credentials.Endpoint
	conn      *grpc.ClientConn
	data      pb.BigtableClient
	tables    adminpb.BigtableTableAdminClient
	instances adminpb.BigtableInstanceAdminClient
}

func (s *secured) must(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *secured) ok(_ any, err error) {
	s.Helper()
	s.must(err)
}

func (s *secured) want(code codes.Code, what string, err error) {
	if s.Helper(); status.Code(err) != code {
		s.Errorf("%s: got %v, want %v", what, err, code)
	}
}

func errOf(_ any, err error) error { return err }

func startSecured(t *testing.T) *secured {
	t.Parallel()
	s := &secured{T: t, dir: t.TempDir()}
	var err error
	s.authority, err = credentials.NewAuthority(s.path("authority"))
	s.must(err)
	s.ok(s.authority.IssueNode(s.path("node"), []string{"tepui.example"}, time.Hour))
	s.ok(s.authority.IssueClient(s.path("root"), "root", true, time.Hour))
	core, logs := observer.New(zap.DebugLevel)
	s.logs = logs
	s.node, err = server.Start(t.Context(), server.Config{
		DataDir: s.path("data"), Credentials: s.path("node"), Log: zap.New(core), Testing: server.TestingConfig{Controls: true},
	})
	s.must(err)
	t.Cleanup(func() { s.must(s.node.Close()) })
	s.root = s.from("root")
	s.populate()
	return s
}

func (s *secured) path(name string) string { return filepath.Join(s.dir, name) }

func (s *secured) populate() {
	ctx, root := s.Context(), s.root
	for _, id := range []string{"t", "other"} {
		s.ok(root.tables.CreateTable(ctx, &adminpb.CreateTableRequest{Parent: theInstance, TableId: id, Table: &adminpb.Table{
			ColumnFamilies:     map[string]*adminpb.ColumnFamily{"open": {}, "secret": {}},
			ChangeStreamConfig: &adminpb.ChangeStreamConfig{RetentionPeriod: durationpb.New(24 * time.Hour)},
		}}))
	}
	s.must(root.write(ctx, theTable, "open", openValue))
	s.must(root.write(ctx, theTable, "secret", secretValue))
	s.ok(root.tables.CreateAuthorizedView(ctx, &adminpb.CreateAuthorizedViewRequest{Parent: theTable, AuthorizedViewId: "v", AuthorizedView: viewOfFamily("open")}))
	s.ok(root.instances.CreateLogicalView(ctx, &adminpb.CreateLogicalViewRequest{
		Parent: theInstance, LogicalViewId: "lv", LogicalView: &adminpb.LogicalView{Query: "SELECT _key AS k, open['c'] AS c FROM t"},
	}))
	s.ok(root.instances.CreateMaterializedView(ctx, &adminpb.CreateMaterializedViewRequest{
		Parent: theInstance, MaterializedViewId: "mv", MaterializedView: &adminpb.MaterializedView{Query: "SELECT open['c'] AS c, COUNT(*) AS n FROM t GROUP BY c"},
	}))
	s.ok(root.tables.CreateBackup(ctx, &adminpb.CreateBackupRequest{Parent: theCluster, BackupId: "b", Backup: &adminpb.Backup{SourceTable: theTable, ExpireTime: tomorrow()}}))
}

func tomorrow() *timestamppb.Timestamp {
	return timestamppb.New(time.Now().Add(24 * time.Hour).Truncate(time.Second))
}

func viewOfFamily(family string) *adminpb.AuthorizedView {
	return &adminpb.AuthorizedView{Name: theView, AuthorizedView: &adminpb.AuthorizedView_SubsetView_{SubsetView: &adminpb.AuthorizedView_SubsetView{
		RowPrefixes:   [][]byte{{}},
		FamilySubsets: map[string]*adminpb.AuthorizedView_FamilySubsets{family: {QualifierPrefixes: [][]byte{{}}}},
	}}}
}

func (s *secured) connect(set *credentials.Set) *caller {
	node := credentials.Endpoint{Address: s.node.Addr(), Set: set}
	conn, err := node.Conn()
	s.must(err)
	s.Cleanup(func() { _ = conn.Close() })
	return &caller{node, conn, pb.NewBigtableClient(conn), adminpb.NewBigtableTableAdminClient(conn), adminpb.NewBigtableInstanceAdminClient(conn)}
}

// from uses a directory of credentials.
func (s *secured) from(name string) *caller {
	set, err := credentials.Load(s.path(name))
	s.must(err)
	return s.connect(set)
}

// bearing has no certificate. With an empty token it has only TLS.
func (s *secured) bearing(token string) *caller {
	dir := s.TempDir()
	authority, err := os.ReadFile(s.path("root/ca.crt"))
	s.must(errors.Join(err, os.WriteFile(filepath.Join(dir, "ca.crt"), authority, 0o600)))
	set, err := credentials.Load(dir)
	s.must(err)
	set.Token = token
	return s.connect(set)
}

// member makes a token, and grants pairs of a role and a resource.
func (s *secured) member(name string, grant ...string) *caller {
	token, err := grants.CreateToken.Call(s.Context(), s.root.conn, &grants.TokenRequest{Member: name})
	s.must(err)
	for ; len(grant) > 0; grant = grant[2:] {
		s.ok(grants.Grant.Call(s.Context(), s.root.conn, &grants.Binding{Member: name, Role: grant[0], Resource: grant[1]}))
	}
	return s.bearing(token.Text)
}

func (c *caller) write(ctx context.Context, target, family, value string) error {
	return c.set(ctx, target, []byte("r"), &pb.Mutation_SetCell{FamilyName: family, ColumnQualifier: []byte("c"), Value: []byte(value)})
}

func (c *caller) set(ctx context.Context, target string, key []byte, cell *pb.Mutation_SetCell) error {
	req := &pb.MutateRowRequest{TableName: target, RowKey: key, Mutations: []*pb.Mutation{{Mutation: &pb.Mutation_SetCell_{SetCell: cell}}}}
	if strings.Contains(target, "/authorizedViews/") {
		req.TableName, req.AuthorizedViewName = "", target
	}
	return errOf(c.data.MutateRow(ctx, req))
}

// textOf is a whole stream's responses.
func textOf[Response any](stream grpc.ServerStreamingClient[Response], err error) (text string, _ error) {
	for err == nil {
		var response *Response
		if response, err = stream.Recv(); err == nil {
			text += any(response).(interface{ String() string }).String()
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return text, err
}

func (c *caller) read(ctx context.Context, target string) (string, error) {
	req := &pb.ReadRowsRequest{TableName: target}
	if strings.Contains(target, "/authorizedViews/") {
		req = &pb.ReadRowsRequest{AuthorizedViewName: target}
	} else if strings.Contains(target, "/materializedViews/") {
		req = &pb.ReadRowsRequest{MaterializedViewName: target}
	}
	return textOf(c.data.ReadRows(ctx, req))
}

func (c *caller) prepare(ctx context.Context, query string) ([]byte, error) {
	prepared, err := c.data.PrepareQuery(ctx, &pb.PrepareQueryRequest{InstanceName: theInstance, Query: query})
	return prepared.GetPreparedQuery(), err
}

func (c *caller) execute(ctx context.Context, prepared []byte) (string, error) {
	return textOf(c.data.ExecuteQuery(ctx, &pb.ExecuteQueryRequest{InstanceName: theInstance, PreparedQuery: prepared}))
}

func (c *caller) query(ctx context.Context, query string) (string, error) {
	prepared, err := c.prepare(ctx, query)
	if err != nil {
		return "", err
	}
	return c.execute(ctx, prepared)
}

func (s *secured) fetch(via http.RoundTripper, method, url string) (code int, body string) {
	s.Helper()
	req, err := http.NewRequestWithContext(s.Context(), method, url, http.NoBody)
	s.must(err)
	response, err := via.RoundTrip(req)
	s.must(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	s.must(err)
	return response.StatusCode, string(data)
}
