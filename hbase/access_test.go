package hbase_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/iam/apiv1/iampb"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/hbase"
	"github.com/tepuidb/tepui/hbase/keyvalue"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/server/credentials"
)

// secured has the tables t and secret:t, and the snapshots of-t and of-secret.
// Its own connections are an administrator's.
type secured struct {
	*fixture
	dir            string
	authority      *credentials.Authority
	region, secret *pb.RegionSpecifier
}

func startSecured(t *testing.T) *secured {
	s := &secured{dir: t.TempDir()}
	s.authority = must(credentials.NewAuthority(filepath.Join(s.dir, "authority")))
	must(s.authority.IssueNode(filepath.Join(s.dir, "node"), nil, time.Hour))
	s.fixture = start(t, server.Config{Credentials: filepath.Join(s.dir, "node")})
	root := s.client("root")
	s.data, s.master = root["ClientService"], root["MasterService"]
	s.master.do("CreateNamespace", &pb.CreateNamespaceRequest{NamespaceDescriptor: &pb.NamespaceDescriptor{Name: []byte("secret")}})
	s.region, s.secret = s.create("t", "", "f"), s.create("secret:t", "secret-key", "f")
	s.load(s.region, 10, "f:q=v")
	s.master.do("Snapshot", &pb.SnapshotRequest{Snapshot: &pb.SnapshotDescription{Name: new("of-t"), Table: new("t")}})
	s.master.do("Snapshot", &pb.SnapshotRequest{Snapshot: &pb.SnapshotDescription{Name: new("of-secret"), Table: new("secret:t")}})
	return s
}

// client issues a certificate, and connects to every service with it.
func (s *secured) client(user string) map[string]*conn {
	dir := filepath.Join(s.dir, user)
	must(s.authority.IssueClient(dir, "user:"+user, user == "root", time.Hour))
	conns := map[string]*conn{}
	for service := range hbase.Methods() {
		raw := must(tls.Dial("tcp", s.address, must(credentials.Load(dir)).ClientConfig()))
		conns[service] = greet(s.t, raw, greeting(&pb.ConnectionHeader{ServiceName: &service, CellBlockCodecClass: new(keyvalue.Codec)}))
	}
	return conns
}

// grant gives users, on the default namespace, the roles that they are named after.
func (s *secured) grant(roles ...string) {
	policy := new(iampb.Policy)
	for _, role := range roles {
		policy.Bindings = append(policy.Bindings, &iampb.Binding{Role: "roles/bigtable." + role, Members: []string{"user:" + role}})
	}
	must(0, s.node.Catalog().Update(s.t.Context(), func(tx *catalog.Tx) error {
		return resource.InstancePolicies.Put(tx, server.DefaultHBaseInstance, policy)
	}))
}

func denied(err error) bool {
	return err != nil && strings.HasPrefix(err.Error(), "org.apache.hadoop.hbase.security.AccessDeniedException")
}

// need is a request, and the least role on its namespace that may make it. An empty
// role is none.
type need struct {
	role    string
	request proto.Message
}

// needs has the methods that name a table, a namespace, a snapshot or a region.
func needs(namespace, table, snapshot string, region located) map[string][]need {
	name, at, row := tableName(table), region.name, &pb.Get{Row: []byte("r")}
	multi := func(action *pb.Action) proto.Message {
		return &pb.MultiRequest{RegionAction: []*pb.RegionAction{{Region: at, Action: []*pb.Action{action}}}}
	}
	described, kept := creation(table, "", "f").TableSchema, &pb.SnapshotDescription{Name: &snapshot, Table: &table}
	return map[string][]need{
		"Get":    {{"reader", &pb.GetRequest{Region: at, Get: row}}, {"viewer", &pb.GetRequest{Region: metaRegion, Get: &pb.Get{Row: []byte(table)}}}},
		"Mutate": {{"user", &pb.MutateRequest{Region: at, Mutation: put("r", "f:q=v")}}, {"user", &pb.MutateRequest{Region: at, Mutation: increment("r", 0)}}},
		"Multi":  {{"reader", multi(&pb.Action{Get: row})}, {"user", multi(&pb.Action{Mutation: put("r", "f:q=v")})}},
		"Scan": {
			{"reader", &pb.ScanRequest{Region: at, Scan: &pb.Scan{}}},
			{"reader", &pb.ScanRequest{Region: metaRegion, Scan: &pb.Scan{StartRow: []byte(table + ",,"), StopRow: []byte(table + " ,,")}}},
		},

		"CreateTable":   {{"editor", creation(table, "", "f")}},
		"DeleteTable":   {{"editor", &pb.DeleteTableRequest{TableName: name}}},
		"EnableTable":   {{"editor", &pb.EnableTableRequest{TableName: name}}},
		"DisableTable":  {{"editor", &pb.DisableTableRequest{TableName: tableName(table + "-absent")}}},
		"truncateTable": {{"editor", &pb.TruncateTableRequest{TableName: name}}},
		"ModifyTable":   {{"editor", &pb.ModifyTableRequest{TableName: name, TableSchema: described}}},
		"AddColumn":     {{"editor", &pb.AddColumnRequest{TableName: name, ColumnFamilies: family("f")}}},
		"ModifyColumn":  {{"editor", &pb.ModifyColumnRequest{TableName: name, ColumnFamilies: family("f")}}},
		"DeleteColumn":  {{"editor", &pb.DeleteColumnRequest{TableName: name, ColumnName: []byte("f")}}},

		"GetTableDescriptors":             {{"viewer", &pb.GetTableDescriptorsRequest{TableNames: []*pb.TableName{name}}}, {"viewer", &pb.GetTableDescriptorsRequest{Namespace: &namespace}}},
		"GetTableNames":                   {{"viewer", &pb.GetTableNamesRequest{Namespace: &namespace}}},
		"GetTableState":                   {{"viewer", &pb.GetTableStateRequest{TableName: name}}},
		"GetSchemaAlterStatus":            {{"viewer", &pb.GetSchemaAlterStatusRequest{TableName: name}}},
		"ListTableDescriptorsByNamespace": {{"viewer", &pb.ListTableDescriptorsByNamespaceRequest{NamespaceName: &namespace}}},
		"ListTableNamesByNamespace":       {{"viewer", &pb.ListTableNamesByNamespaceRequest{NamespaceName: &namespace}}},

		"CreateNamespace":        {{"", &pb.CreateNamespaceRequest{NamespaceDescriptor: &pb.NamespaceDescriptor{Name: []byte(namespace)}}}},
		"ModifyNamespace":        {{"editor", &pb.ModifyNamespaceRequest{NamespaceDescriptor: &pb.NamespaceDescriptor{Name: []byte(namespace)}}}},
		"DeleteNamespace":        {{"editor", &pb.DeleteNamespaceRequest{NamespaceName: &namespace}}},
		"GetNamespaceDescriptor": {{"viewer", &pb.GetNamespaceDescriptorRequest{NamespaceName: &namespace}}},

		"Snapshot":        {{"editor", &pb.SnapshotRequest{Snapshot: &pb.SnapshotDescription{Name: new(snapshot + "-2"), Table: &table}}}},
		"IsSnapshotDone":  {{"viewer", &pb.IsSnapshotDoneRequest{Snapshot: kept}}},
		"DeleteSnapshot":  {{"editor", &pb.DeleteSnapshotRequest{Snapshot: &pb.SnapshotDescription{Name: new(snapshot + "-spare")}}}},
		"RestoreSnapshot": {{"editor", &pb.RestoreSnapshotRequest{Snapshot: &pb.SnapshotDescription{Name: &snapshot, Table: new("t")}}}},

		"SplitRegion":       {{"editor", &pb.SplitTableRegionRequest{RegionInfo: region.RegionInfo, SplitRow: []byte("5")}}},
		"TruncateRegion":    {{"user", &pb.TruncateRegionRequest{RegionInfo: region.RegionInfo}}},
		"MergeTableRegions": {{"editor", &pb.MergeTableRegionsRequest{Region: []*pb.RegionSpecifier{at}}}},
		"FlushTable":        {{"editor", &pb.FlushTableRequest{TableName: name}}},
		"ExecProcedure":     {{"editor", &pb.ExecProcedureRequest{Procedure: &pb.ProcedureDescription{Signature: new("flush-table-proc"), Instance: &table}}}},
		"FlushRegion":       {{"editor", &pb.FlushRegionRequest{Region: at}}},
		"CompactRegion":     {{"editor", &pb.CompactRegionRequest{Region: at}}},
		"GetRegionInfo":     {{"reader", &pb.GetRegionInfoRequest{Region: at}}},
		"GetRegionLoad":     {{"reader", &pb.GetRegionLoadRequest{TableName: name}}},

		"getLastMajorCompactionTimestamp":          {{"viewer", &pb.MajorCompactionTimestampRequest{TableName: name}}},
		"getLastMajorCompactionTimestampForRegion": {{"reader", &pb.MajorCompactionTimestampForRegionRequest{Region: at}}},

		"MoveRegion":         {{"", &pb.MoveRegionRequest{Region: at}}},
		"AssignRegion":       {{"", &pb.AssignRegionRequest{Region: at}}},
		"SetBalancerRunning": {{"", &pb.SetBalancerRunningRequest{On: new(true)}}},
		"Balance":            {{"", &pb.BalanceRequest{}}},
	}
}

func TestEveryMethodNeedsItsRole(t *testing.T) {
	s := startSecured(t)
	for table, name := range map[string]string{"t": "of-t-spare", "secret:t": "of-secret-spare"} {
		s.master.do("Snapshot", &pb.SnapshotRequest{Snapshot: &pb.SnapshotDescription{Name: &name, Table: &table}})
	}
	roles := []string{"stranger", "viewer", "reader", "user", "editor"}
	s.grant(roles[1:]...)
	own, foreign := needs("default", "t", "of-t", s.data.regions("t")[0]), needs("secret", "secret:t", "of-secret", s.data.regions("secret:t")[0])
	for rank, role := range roles {
		conns := s.client(role)
		for service, methods := range hbase.Methods() {
			for _, method := range methods {
				c := conns[service]
				for i, need := range own[method] {
					allowed := need.role != "" && rank >= slices.Index(roles, need.role)
					if err := c.attempt(method, need.request); denied(err) == allowed {
						t.Errorf("a %s's %s %v gives %v", role, method, need.request, err)
					}
					if err := c.attempt(method, foreign[method][i].request); !denied(err) {
						t.Errorf("a %s's %s %v gives %v", role, method, foreign[method][i].request, err)
					}
				}
				if own[method] != nil {
					continue
				}
				// Whatever else a method may be, it tells nothing of another namespace.
				c.send(method, &pb.ListTableNamesByStateRequest{IsEnabled: new(true)}, nil)
				if reply := string(c.packet()); strings.Contains(reply, "secret") || rank == 0 && !strings.Contains(reply, "AccessDeniedException") {
					t.Errorf("a %s's %s gives %q", role, method, reply)
				}
			}
		}
	}
}

func TestListsShowWhatTheCallerMaySee(t *testing.T) {
	s := startSecured(t)
	s.grant("viewer", "reader")
	reader, viewer := s.client("reader"), s.client("viewer")
	for _, c := range []struct {
		service, method string
		request         proto.Message
		want            string
	}{
		{"MasterService", "GetTableNames", &pb.GetTableNamesRequest{}, "default\x12\x01t"},
		{"MasterService", "GetTableDescriptors", &pb.GetTableDescriptorsRequest{}, "default\x12\x01t"},
		{"MasterService", "ListNamespaces", &pb.EmptyMsg{}, "default"},
		{"MasterService", "GetCompletedSnapshots", &pb.EmptyMsg{}, "of-t"},
		{"MasterService", "GetClusterStatus", &pb.EmptyMsg{}, string(s.region.Value)},
		{"AdminService", "GetRegionLoad", &pb.EmptyMsg{}, string(s.region.Value)},
		{"ClientService", "Scan", &pb.ScanRequest{Region: metaRegion, Scan: &pb.Scan{}, NumberOfRows: new(uint32(100))}, string(s.region.Value)},
		{"ClientService", "Scan", &pb.ScanRequest{Region: s.data.regions("hbase:namespace")[0].name, Scan: &pb.Scan{}, NumberOfRows: new(uint32(100))}, "default"},
	} {
		reader[c.service].send(c.method, c.request, nil)
		if reply := string(reader[c.service].packet()); strings.Contains(reply, "secret") || !strings.Contains(reply, c.want) {
			t.Errorf("%s gives %q", c.method, reply)
		}
	}
	if found := regionsIn(must(viewer["ClientService"].scanRegion(metaRegion, &pb.Scan{StartRow: []byte("s")}, 100, nil))); len(found) > 0 {
		t.Errorf("a viewer sees the regions %v", found)
	}
	for _, table := range []string{"secret:t", "secret:absent"} {
		lookup := &pb.Scan{StartRow: []byte(table + ",z,:"), StopRow: []byte(table), Reversed: new(true)}
		found := regionsIn(must(reader["ClientService"].scanRegion(metaRegion, lookup, 100, nil)))
		if _, err := reader["ClientService"].get(found[0].name, &pb.Get{Row: []byte("z")}); len(found) != 1 || len(found[0].StartKey) > 0 || !denied(err) {
			t.Errorf("a lookup in %s finds %v, where a Get gives %v", table, found, err)
		}
	}
}

func TestANameCannotReachIntoAnotherNamespace(t *testing.T) {
	s := startSecured(t)
	s.grant("editor")
	name := &pb.TableName{Namespace: []byte("default"), Qualifier: []byte("default:secret:t")}
	master := s.client("editor")["MasterService"]
	wantThrown(t, master.try("DisableTable", &pb.DisableTableRequest{TableName: name}), "TableNotFoundException", "secret:t")
	flush := &pb.ProcedureDescription{Signature: new("flush-table-proc"), Instance: new("default:secret:t")}
	wantThrown(t, master.try("ExecProcedure", &pb.ExecProcedureRequest{Procedure: flush}), "TableNotFoundException", "secret:t")
}

func TestAnOpenScannerIsItsOwnersWhileTheRoleLasts(t *testing.T) {
	s := startSecured(t)
	s.grant("reader", "user")
	owner, other := s.client("reader")["ClientService"], s.client("user")["ClientService"]
	var opened pb.ScanResponse
	must(owner.call("Scan", &pb.ScanRequest{Region: s.region, Scan: &pb.Scan{}}, &opened))
	next := &pb.ScanRequest{ScannerId: opened.ScannerId}
	wantThrown(t, other.try("Scan", next), "AccessDeniedException", "user:user")
	wantKeys(t, must(owner.call("Scan", next, &opened)), []string{"001"})
	s.grant()
	wantThrown(t, owner.try("Scan", next), "AccessDeniedException", "readRows")
}

func TestThePortDemandsACertificate(t *testing.T) {
	s := startSecured(t)
	_, _, err := dial(t, s.address, "MasterService").receive(new(pb.EmptyMsg))
	wantThrown(t, err, "BadAuthException", "client certificate")

	session := sized(make([]byte, 28))
	trusting := must(credentials.Load(filepath.Join(s.dir, "root"))).ClientConfig()
	greet(t, must(tls.Dial("tcp", s.address, trusting)), session).packet()
	anonymous := trusting.Clone()
	anonymous.Certificates, anonymous.GetClientCertificate = nil, nil
	secured := must(tls.Dial("tcp", s.address, anonymous))
	defer secured.Close()
	fmt.Fprintf(secured, "%s", session)
	for _, c := range []io.Reader{secured, dialRaw(t, s.address, session)} {
		if reply, _ := io.ReadAll(c); len(reply) > 0 {
			t.Errorf("ZooKeeper answers %q", reply)
		}
	}
}
