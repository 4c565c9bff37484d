package admin_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
)

// operate makes an operation on a table, and returns the request that names it.
func (f *fixture) operate(table string) string {
	f.Helper()
	op, err := f.try("UpdateTable", `table { name: "`+table+`" } update_mask { paths: "deletion_protection" }`)
	f.must(err)
	return `name: "` + op.(*longrunningpb.Operation).Name + `"`
}

func (f *fixture) countOperations(under string) (n int) {
	f.Helper()
	for token := ""; ; {
		ids, next := f.ids("ListOperations", `name: "`+under+`" page_size: 300 page_token: "`+token+`"`)
		if n, token = n+len(strings.Fields(ids)), next; next == "" {
			return n
		}
	}
}

func TestOperations(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "")
	f.createTable("$I", "t2", "")
	first, second := f.operate("$T"), f.operate("$T2")
	for under, want := range map[string]int{"": 2, "operations/$P": 2, "$I": 2, "operations/$T": 1, "operations/$P2": 0} {
		if got := f.countOperations(under); got != want {
			t.Errorf("there are %d operations under %q, want %d", got, under, want)
		}
	}
	f.refuse(codes.Unimplemented, "filter", "ListOperations", `filter: "done:true"`)

	f.call("CancelOperation", first)
	if op := f.call("WaitOperation", first).(*longrunningpb.Operation); op.GetResponse() == nil {
		t.Errorf("an operation that was cancelled once done is %v", op)
	}
	f.call("DeleteOperation", first)
	for _, rpc := range []string{"GetOperation", "WaitOperation", "CancelOperation", "DeleteOperation"} {
		f.refuse(codes.NotFound, "operations/", rpc, first)
	}
	f.refuse(codes.NotFound, "", "GetOperation", strings.Replace(second, "t2", "t", 1))
	f.advance(7 * day)
	f.refuse(codes.NotFound, "", "GetOperation", second)
}

func TestOnlyRecentOperationsAreKept(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "")
	oldest, kept := f.operate("$T"), f.operate("$T")
	for range 999 {
		f.operate("$T")
	}
	f.refuse(codes.NotFound, "", "GetOperation", oldest)
	f.call("GetOperation", kept)
	if got := f.countOperations(""); got != 1000 {
		t.Errorf("%d operations are kept", got)
	}
}

func TestEverythingSurvivesARestart(t *testing.T) {
	f := startIn(t, t.TempDir())
	f.createInstance(`labels { key: "a" value: "b" }`, autoscaling(1, 2, 50, 0))
	f.createTable("$I", "t", `change_stream_config { retention_period { seconds: 86400 } } row_key_schema { encoding { ordered_code_bytes {} } }`)
	f.createTable("$I", "deleted", "")
	f.put(f.table("deleted"), "a")
	f.call("DeleteTable", `name: "$I/tables/deleted"`)
	f.createBackup("$C", "b", "$T", day)
	f.call("CreateAppProfile", createProfile("p", anyCluster))
	f.call("UpdateMemoryLayer", `memory_layer { name: "$C/memoryLayer" memory_config {} }`)
	f.call("CreateAuthorizedView", `parent: "$T" authorized_view_id: "v" authorized_view { subset_view { row_prefixes: "\xff" } }`)
	f.call("CreateSchemaBundle", `parent: "$T" schema_bundle_id: "s" schema_bundle { `+avroRecord("int")+` }`)
	f.call("CreateLogicalView", `parent: "$I" logical_view_id: "l" logical_view { query: "SELECT _key FROM t" }`)
	f.call("CreateMaterializedView", createMaterialized("m", countQuery))
	f.call("SetIamPolicy", `resource: "$T" policy { `+readers+`}`)

	reads := [][2]string{
		{"ListInstances", `parent: "$P"`},
		{"ListClusters", `parent: "$P/instances/-"`},
		{"ListAppProfiles", `parent: "$P/instances/-"`},
		{"ListMemoryLayers", `parent: "$C"`},
		{"ListTables", `parent: "$I" view: FULL`},
		{"ListBackups", `parent: "$C"`},
		{"ListAuthorizedViews", `parent: "$T" view: FULL`},
		{"ListSchemaBundles", `parent: "$T"`},
		{"ListLogicalViews", `parent: "$I"`},
		{"ListMaterializedViews", `parent: "$I"`},
		{"GetIamPolicy", `resource: "$T"`},
		{"ListOperations", ``},
	}
	readAll := func() (answers []proto.Message) {
		for _, read := range reads {
			answers = append(answers, f.call(read[0], read[1]))
		}
		return answers
	}
	before := readAll()
	if i := slices.IndexFunc(before, func(m proto.Message) bool { return proto.Size(m) == 0 }); i >= 0 {
		t.Fatalf("%s has nothing to lose", reads[i][0])
	}
	f.restart()
	for i, after := range readAll() {
		if !proto.Equal(after, before[i]) {
			t.Errorf("%s gave %v, and after a restart %v", reads[i][0], before[i], after)
		}
	}
	f.call("UndeleteTable", `name: "$I/tables/deleted"`)
	f.wantRows(f.table("deleted"), "a")
}

func TestMaintenanceDropsDeadRecords(t *testing.T) {
	f := start(t)
	records := func() (keys []string) {
		snapshot, err := f.node.Catalog().Snapshot(f.ctx)
		f.must(err)
		for record := range snapshot.Resources("") {
			keys = append(keys, record.Key)
		}
		return keys
	}
	furnish := func(table string) {
		f.call("CreateAuthorizedView", `parent: "`+table+`" authorized_view_id: "v" authorized_view { subset_view {} }`)
		f.call("CreateSchemaBundle", `parent: "`+table+`" schema_bundle_id: "s" schema_bundle { `+avroRecord("int")+` }`)
		f.call("SetIamPolicy", `resource: "`+table+`" policy {}`)
	}
	f.createTable("$I", "kept", "")
	furnish("$I/tables/kept")
	f.createBackup("$C", "kept", "$I/tables/kept", 30*day)
	lasting := slices.DeleteFunc(records(), func(key string) bool { return strings.HasPrefix(key, "operations/") })

	f.createTable("$I", "t", "")
	furnish("$T")
	f.createBackup("$C", "b", "$T", day)
	f.call("SetIamPolicy", `resource: "$C/backups/b" policy {}`)
	f.call("DeleteTable", `name: "$T"`)
	f.advance(8 * day)
	f.eventually("only the lasting records to be left", func() bool {
		f.advance(time.Minute) // the engine drops the deleted table in its own time
		return slices.Equal(records(), lasting)
	})
}
