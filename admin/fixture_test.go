package admin_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tepuidb/tepui/server"
)

const (
	day      = 24 * time.Hour
	project  = "projects/p"
	instance = project + "/instances/dev"
)

// abbreviations keep the requests in tests short. Instance dev appears on first
// use, and instance made-up is created by fixture.createInstance.
var abbreviations = strings.NewReplacer(
	"$P", project, "$I", instance, "$T", instance+"/tables/t", "$C", instance+"/clusters/dev-c1",
	"$M", project+"/instances/made-up", "$Z", project+"/locations",
)

// fixture is a real server with a clock that tests can move.
type fixture struct {
	testing.TB
	ctx    context.Context
	config server.Config
	ahead  atomic.Int64
	node   *server.Node
	conn   *grpc.ClientConn
}

func start(t *testing.T) *fixture { return startIn(t, "") }

func startIn(t *testing.T, dataDir string) *fixture {
	t.Parallel()
	return newFixture(t, dataDir)
}

func newFixture(t testing.TB, dataDir string) *fixture {
	f := &fixture{TB: t, ctx: t.Context()}
	f.config = server.Config{DataDir: dataDir, Now: f.now}
	f.open()
	t.Cleanup(f.stop)
	return f
}

func (f *fixture) open() {
	var err error
	f.node, err = server.Start(f.ctx, f.config)
	f.must(err)
	f.conn, err = grpc.NewClient(f.node.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	f.must(err)
}

func (f *fixture) stop() {
	f.must(f.conn.Close())
	f.must(f.node.Close())
}

func (f *fixture) restart() {
	f.stop()
	f.open()
}

func (f *fixture) now() time.Time          { return time.Now().Add(time.Duration(f.ahead.Load())) }
func (f *fixture) advance(d time.Duration) { f.ahead.Add(int64(d)) }

// in is the text of a timestamp so far from now.
func (f *fixture) in(d time.Duration) string {
	return "{" + prototext.Format(timestamppb.New(f.now().Add(d).Truncate(time.Second))) + "}"
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// eventually waits for work that the server does in the background.
func (f *fixture) eventually(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

// The official clients, for instance dev.

func (f *fixture) adminClient() *bigtable.AdminClient {
	client, err := bigtable.NewAdminClient(f.ctx, "p", "dev", option.WithGRPCConn(f.conn), option.WithoutAuthentication())
	f.must(err)
	return client
}

func (f *fixture) dataClient(instanceID, profile string) *bigtable.Client {
	config := bigtable.ClientConfig{AppProfile: profile, MetricsProvider: bigtable.NoopMetricsProvider{}}
	client, err := bigtable.NewClientWithConfig(f.ctx, "p", instanceID, config, option.WithGRPCConn(f.conn), option.WithoutAuthentication())
	f.must(err)
	return client
}

func (f *fixture) table(id string) *bigtable.Table { return f.dataClient("dev", "").Open(id) }

// put writes a cell of family f in each row, whose value is the row's key.
func (f *fixture) put(table *bigtable.Table, keys ...string) {
	f.Helper()
	for _, key := range keys {
		m := bigtable.NewMutation()
		m.Set("f", "q", bigtable.Time(f.now()).TruncateToMilliseconds(), []byte(key))
		f.must(table.Apply(f.ctx, key, m))
	}
}

// wantRows checks the values of all of a table's cells.
func (f *fixture) wantRows(table *bigtable.Table, want string) {
	f.Helper()
	var values []string
	f.must(table.ReadRows(f.ctx, bigtable.InfiniteRange(""), func(row bigtable.Row) bool {
		for _, item := range row["f"] {
			values = append(values, string(item.Value))
		}
		return true
	}))
	if got := strings.Join(values, " "); got != want {
		f.Errorf("the table holds %q, want %q", got, want)
	}
}

// Raw calls, with their messages in text form.

var adminServices = []protoreflect.ServiceDescriptor{
	adminpb.File_google_bigtable_admin_v2_bigtable_table_admin_proto.Services().Get(0),
	adminpb.File_google_bigtable_admin_v2_bigtable_instance_admin_proto.Services().Get(0),
	longrunningpb.File_google_longrunning_operations_proto.Services().Get(0),
}

// method finds an RPC in the first service that has it, unless its name is
// given with the service's, as in "BigtableInstanceAdmin.GetIamPolicy".
func (f *fixture) method(rpc string) protoreflect.MethodDescriptor {
	for _, service := range adminServices {
		if m := service.Methods().ByName(protoreflect.Name(strings.TrimPrefix(rpc, string(service.Name())+"."))); m != nil {
			return m
		}
	}
	f.Fatalf("there is no RPC %s", rpc)
	return nil
}

func pathOf(m protoreflect.MethodDescriptor) string {
	return "/" + string(m.Parent().FullName()) + "/" + string(m.Name())
}

func (f *fixture) parse(descriptor protoreflect.MessageDescriptor, text string) proto.Message {
	f.Helper()
	messageType, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.FullName())
	f.must(err)
	m := messageType.New().Interface()
	f.must(prototext.Unmarshal([]byte(abbreviations.Replace(text)), m))
	return m
}

func (f *fixture) try(rpc, request string) (proto.Message, error) {
	f.Helper()
	m := f.method(rpc)
	response := f.parse(m.Output(), "")
	return response, f.conn.Invoke(f.ctx, pathOf(m), f.parse(m.Input(), request), response)
}

// call makes a call that must succeed. For an operation, it checks that the
// operation is done and can be fetched, and returns its response.
func (f *fixture) call(rpc, request string) proto.Message {
	f.Helper()
	response, err := f.try(rpc, request)
	if err != nil {
		f.Fatalf("%s(%.300s): %v", rpc, request, err)
	}
	op, ok := response.(*longrunningpb.Operation)
	if !ok || f.method(rpc).Parent().Name() == "Operations" {
		return response
	}
	stored, err := f.try("GetOperation", `name: "`+op.Name+`"`)
	if err != nil || !op.Done || !proto.Equal(stored, op) {
		f.Errorf("%s returned %v, but GetOperation gives %v, %v", rpc, op, stored, err)
	}
	// The API's own annotation says which types the operation must hold.
	info := proto.GetExtension(f.method(rpc).Options(), longrunningpb.E_OperationInfo).(*longrunningpb.OperationInfo)
	if !strings.HasSuffix(op.Metadata.GetTypeUrl(), "."+info.MetadataType) || !strings.HasSuffix(op.GetResponse().GetTypeUrl(), "."+info.ResponseType) {
		f.Errorf("%s returned %v, want the types of %v", rpc, op, info)
	}
	response, err = op.GetResponse().UnmarshalNew()
	f.must(err)
	return response
}

// want checks a whole response, but for the fields that differ from run to run.
func (f *fixture) want(rpc, request, response string) {
	f.Helper()
	got := f.call(rpc, request)
	clearVolatile(got.ProtoReflect())
	if want := f.parse(got.ProtoReflect().Descriptor(), response); !proto.Equal(got, want) {
		f.Errorf("%s(%.300s):\n got %v\nwant %v", rpc, request, got, want)
	}
}

func clearVolatile(m protoreflect.Message) {
	for field, value := range m.Range {
		switch name := field.Name(); {
		case name == "etag" || name == "size_bytes" || strings.HasSuffix(string(name), "_time"):
			m.Clear(field)
		case field.Message() == nil || field.IsMap():
		case field.IsList():
			for i := range value.List().Len() {
				clearVolatile(value.List().Get(i).Message())
			}
		default:
			clearVolatile(value.Message())
		}
	}
}

// refuse checks that a call fails with a code, and a message that holds phrase.
func (f *fixture) refuse(code codes.Code, phrase, rpc, request string) {
	f.Helper()
	_, err := f.try(rpc, request)
	if s := status.Convert(err); s.Code() != code || !strings.Contains(s.Message(), abbreviations.Replace(phrase)) {
		f.Errorf("%s(%.300s):\n got %v\nwant %v with %q", rpc, request, err, code, phrase)
	}
}

func (f *fixture) invalid(phrase, rpc, request string) {
	f.Helper()
	f.refuse(codes.InvalidArgument, phrase, rpc, request)
}

// ids lists one page, as the last parts of the items' names, and the next token.
func (f *fixture) ids(rpc, request string) (ids, next string) {
	f.Helper()
	response := f.call(rpc, request).ProtoReflect()
	fields := response.Descriptor().Fields()
	var all []string
	for i, items := 0, response.Get(fields.Get(0)).List(); i < items.Len(); i++ {
		name := items.Get(i).Message().Interface().(interface{ GetName() string }).GetName()
		all = append(all, name[strings.LastIndexByte(name, '/')+1:])
	}
	return strings.Join(all, " "), response.Get(fields.ByName("next_page_token")).String()
}

// wantPages follows a list to its end. Pages are separated by " | " in want.
func (f *fixture) wantPages(rpc, request, want string) {
	f.Helper()
	got, next := f.ids(rpc, request)
	for next != "" {
		var page string
		page, next = f.ids(rpc, request+` page_token: "`+next+`"`)
		got += " | " + page
	}
	if got != want {
		f.Errorf("%s(%s) lists %q, want %q", rpc, request, got, want)
	}
}

func (f *fixture) etag(rpc, name string) string {
	f.Helper()
	return f.call(rpc, `name: "`+name+`"`).(interface{ GetEtag() string }).GetEtag()
}

// createTable makes a table with family f, and whatever else is given.
func (f *fixture) createTable(parent, id, more string) {
	f.Helper()
	f.call("CreateTable", `parent: "`+parent+`" table_id: "`+id+`" table { column_families { key: "f" } `+more+` }`)
}

// createInstance makes $M, with cluster-a and whatever else is given for it.
func (f *fixture) createInstance(moreInstance, moreCluster string) {
	f.Helper()
	f.call("CreateInstance", `parent: "$P" instance_id: "made-up" instance { display_name: "Made" `+moreInstance+` }
		clusters { key: "cluster-a" value { location: "$Z/us-east1-a" `+moreCluster+` } }`)
}

func (f *fixture) addCluster() {
	f.Helper()
	f.call("CreateCluster", `parent: "$M" cluster_id: "cluster-b" cluster { location: "$Z/us-east1-b" }`)
}

func (f *fixture) createBackup(cluster, id, table string, lifetime time.Duration) {
	f.Helper()
	f.call("CreateBackup", `parent: "`+cluster+`" backup_id: "`+id+`" backup { source_table: "`+table+`" expire_time `+f.in(lifetime)+` }`)
}

// updateTable is the request that changes one path of table t.
func updateTable(path, fields string) string {
	return `table { name: "$T" ` + fields + ` } update_mask { paths: "` + path + `" }`
}
