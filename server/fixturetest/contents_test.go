package fixturetest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	hbasepb "github.com/tepuidb/tepui/hbase/pb"
	hbaseschema "github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/server/control"
	"github.com/tepuidb/tepui/server/ledgertest"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

const instance = "projects/p/instances/fixture"

// fill uses every feature that leaves something in a data directory. A new one
// belongs here before the next set is written.
func (a *author) fill() {
	a.fillGroups()
	a.fillAggregates()
	a.fillFeed()
	a.fillDeleted()
	a.fillQuota()
	a.fillResources()
	a.fillExpiry() // last, since its readers move the clock
	a.keep("ListTables", `{'parent':'$I'}`)
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func set(family, qualifier string, millis int, value string) string {
	return fmt.Sprintf(`{'setCell':{'familyName':'%s','columnQualifier':'%s','timestampMicros':%d,'value':'%s'}}`, family, b64(qualifier), 1000*millis, b64(value))
}

const (
	mutateRow = `{'tableName':'$T%s','rowKey':'%s','mutations':[%s]}`
	readTable = `{'tableName':'$T%s'}`
	deleteRow = `{'deleteFromRow':{}}`
)

func (a *author) mutate(table, row string, mutations ...string) {
	a.Helper()
	a.do("MutateRow", mutateRow, table, b64(row), strings.Join(mutations, ","))
}

// create makes a table that readers must find whole.
func (a *author) create(table, settings string) {
	a.Helper()
	a.do("CreateTable", `{'parent':'$I','tableId':'%s','table':{%s}}`, table, settings)
	a.keep("GetTable", `{'name':'$T%s'}`, table)
	a.keep("ReadRows", readTable, table)
	a.keep(showStorage, `'$T%s'`, table)
}

func (a *author) control() *control.Service { return a.nodes[0].Control() }

// fillGroups leaves cells, tombstones and a dropped range in files that split and
// merged tablets share, under more of them in the log.
func (a *author) fillGroups() {
	ctx, c := a.Context(), a.control()
	a.create("groups", `'columnFamilies':{'none':{},'snappy':{'gcRule':{'maxNumVersions':5}},'zstd':{},'dropped':{}}`)
	for codec, bloom := range map[string]string{"none": "none", "snappy": "row", "zstd": "column"} {
		must(a, c.SetGroup(ctx, "groups", control.GroupChange{
			Name: codec, Compression: codec, Bloom: bloom, BlockBytes: 1 << 10, InMemory: new(codec == "none"), Families: []string{codec},
		}))
	}
	var keys []string
	put := func(row string, millis int) {
		text := strings.Repeat(row+" is a row. ", 12)
		a.mutate("groups", row, set("none", "q", millis, row), set("snappy", "q", millis, text), set("zstd", "\x00\xff", millis, text), set("dropped", "", millis, ""))
	}
	erase := func(letter string) {
		a.mutate("groups", letter+"1", deleteRow)
		a.mutate("groups", letter+"2", `{'deleteFromFamily':{'familyName':'zstd'}}`)
		a.mutate("groups", letter+"3", `{'deleteFromColumn':{'familyName':'snappy','columnQualifier':'cQ==','timeRange':{'endTimestampMicros':2000}}}`)
	}
	for i := range 30 {
		row := fmt.Sprintf("%c%d", 'a'+i/5, i%5)
		put(row, 1)
		put(row, 2)
		keys = append(keys, "'"+b64(row)+"'")
	}
	// A value of this size lies in a block of its own.
	a.create("large", `'columnFamilies':{'f':{}}`)
	a.mutate("large", "r", set("f", "q", 1, strings.Repeat("large", 210_000)))
	// A row of this width has marks, by which one of its columns is found.
	var columns []string
	for i := range 200 {
		columns = append(columns, set("f", fmt.Sprintf("q%03d", i), 1, "wide"))
	}
	a.mutate("large", "wide", columns...)
	a.keep("ReadRows", readTable, "large")
	a.keep("ReadRows", `{'tableName':'$Tlarge','filter':{'columnRangeFilter':{'familyName':'f','startQualifierClosed':'%s'}}}`, b64("q190"))
	must(a, errors.Join(c.Flush(ctx, "large"), c.Flush(ctx, "groups")))
	must(a, errors.Join(c.Split(ctx, "groups", control.Key("c")), c.Split(ctx, "groups", control.Key("e"))))
	erase("a")
	must(a, c.Merge(ctx, "groups", control.Key("c")))
	a.do("ModifyColumnFamilies", `{'name':'$Tgroups','modifications':[{'id':'dropped','drop':true},{'id':'dropped','create':{}}]}`)

	a.do("CreateBackup", `{'parent':'$C','backupId':'backup','backup':{'sourceTable':'$Tgroups','expireTime':'%s'}}`, a.now().Add(48*time.Hour).Format(time.RFC3339))
	a.keep("ListBackups", `{'parent':'$C'}`)
	a.then(nil, "RestoreTable", `{'parent':'$I','tableId':'restored','backup':'$C/backups/backup'}`)
	a.then(a.do("ReadRows", readTable, "groups"), "ReadRows", readTable, "restored")

	a.do("DropRowRange", `{'name':'$Tgroups','rowKeyPrefix':'%s'}`, b64("b"))
	must(a, c.Flush(ctx, control.Metadata))
	erase("d")
	erase("f")
	put("b1", 3)
	// Single rows go through the Bloom filters.
	a.keep("ReadRows", `{'tableName':'$Tgroups','rows':{'rowKeys':[%s]}}`, strings.Join(keys, ","))
	a.keep("ReadRows", `{'tableName':'$Tgroups','rows':{'rowKeys':[%s]},'filter':{'columnRangeFilter':{'familyName':'zstd','startQualifierClosed':'AP8=','endQualifierClosed':'AP8='}}}`, strings.Join(keys, ","))
}

func (a *author) fillAggregates() {
	var families []string
	for family, aggregator := range map[string]string{"sum": "sum", "min": "min", "max": "max", "hll": "hllppUniqueCount"} {
		families = append(families, fmt.Sprintf(`'%s':{'valueType':{'aggregateType':{'inputType':{'int64Type':{'encoding':{'bigEndianBytes':{}}}},'%s':{}}}}`, family, aggregator))
	}
	a.create("aggregates", "'columnFamilies':{"+strings.Join(families, ",")+"}")
	add := func(n int, token string) string {
		var adds []string
		for _, family := range []string{"sum", "min", "max", "hll"} {
			adds = append(adds, fmt.Sprintf(`{'addToCell':{'familyName':'%s','columnQualifier':{'rawValue':'cQ=='},'timestamp':{'rawTimestampMicros':0},'input':{'intValue':%d}}}`, family, n))
		}
		req := fmt.Sprintf(`{'tableName':'$Taggregates','rowKey':'cg==','mutations':[%s],'idempotency':{'token':'%s'}}`, strings.Join(adds, ","), b64(token))
		a.do("MutateRow", "%s", req)
		return req
	}
	flushed := add(7, "in an SSTable")
	must(a, a.control().Flush(a.Context(), "aggregates"))
	// Neither write may count a second time.
	for _, req := range []string{flushed, add(-2, "in the log")} {
		a.then(nil, "MutateRow", "%s", req)
	}
	a.then(a.do("ReadRows", readTable, "aggregates"), "ReadRows", readTable, "aggregates")
}

func (a *author) fillFeed() {
	const readView = `{'materializedViewName':'$I/materializedViews/counts'}`
	a.create("feed", `'columnFamilies':{'f':{}},'changeStreamConfig':{'retentionPeriod':'86400s'}`)
	began := a.now()
	for i := range 6 {
		a.mutate("feed", fmt.Sprint("row", i), set("f", "colour", 1, []string{"red", "blue"}[i%2]))
	}
	must(a, a.control().Flush(a.Context(), "feed"))
	a.mutate("feed", "row0", deleteRow)
	a.do("CreateLogicalView", `{'parent':'$I','logicalViewId':'keys','logicalView':{'query':'SELECT _key FROM feed'}}`)
	a.do("CreateMaterializedView", `{'parent':'$I','materializedViewId':'counts','materializedView':{'query':'SELECT f[\'colour\'] AS colour, COUNT(*) AS n FROM feed GROUP BY colour'}}`)
	before := a.do("ReadRows", readView)
	a.mutate("feed", "extra", set("f", "colour", 1, "red"))
	ledgertest.Eventually(a, func() error {
		if bytes.Equal(a.do("ReadRows", readView), before) {
			return errors.New("the view has not changed")
		}
		return nil
	})
	a.keep("ReadRows", readView)
	a.keep("ListLogicalViews", `{'parent':'$I'}`)
	a.keep("ListMaterializedViews", `{'parent':'$I'}`)
	// The view must go on from its stored state.
	a.then(nil, "MutateRow", mutateRow, "feed", b64("extra"), deleteRow)
	a.then(before, "ReadRows", readView)
	a.later[len(a.later)-1].Eventually = true

	stream := fmt.Sprintf(`'tableName':'$Tfeed','partition':{'rowRange':{}},'heartbeatDuration':'0.1s','endTime':'%s'`, a.now().Add(time.Millisecond).Format(time.RFC3339Nano))
	whole := fmt.Sprintf(`{%s,'startTime':'%s'}`, stream, began.Format(time.RFC3339Nano))
	var changes []struct{ Token string }
	must(a, json.Unmarshal(a.do("ReadChangeStream", "%s", whole), &changes))
	a.keep("ReadChangeStream", "%s", whole)
	a.keep("ReadChangeStream", `{%s,'continuationTokens':{'tokens':[{'partition':{'rowRange':{}},'token':'%s'}]}}`, stream, changes[2].Token)
}

func (a *author) fillDeleted() {
	a.do("CreateTable", `{'parent':'$I','tableId':'deleted','table':{'columnFamilies':{'f':{}}}}`)
	a.mutate("deleted", "row", set("f", "q", 1, "comes back"))
	a.then(nil, "UndeleteTable", `{'name':'$Tdeleted'}`)
	a.then(a.do("ReadRows", readTable, "deleted"), "ReadRows", readTable, "deleted")
	a.do("DeleteTable", `{'name':'$Tdeleted'}`)
}

func (a *author) fillQuota() {
	a.create("quota", `'columnFamilies':{'full':{},'free':{}},'deletionProtection':true`)
	a.mutate("quota", "row", set("full", "q", 1, "more than a byte"), set("free", "q", 1, "v"))
	must(a, errors.Join(a.control().SetQuota(a.Context(), "quota", "", 1<<30), a.control().SetQuota(a.Context(), "quota", "full", 1)))
	a.then(request(`{'failure':'ResourceExhausted'}`), "MutateRow", mutateRow, "quota", b64("row"), set("full", "q", 2, "v"))
	a.then(nil, "MutateRow", mutateRow, "quota", b64("row"), set("free", "q", 2, "v"))
}

func (a *author) fillResources() {
	a.do("CreateAppProfile", `{'parent':'$I','appProfileId':'batch','appProfile':{'description':'d','singleClusterRouting':{'clusterId':'fixture-c1'}}}`)
	a.do("CreateAuthorizedView", `{'parent':'$Tgroups','authorizedViewId':'part','authorizedView':{'subsetView':{'rowPrefixes':['YQ=='],'familySubsets':{'none':{'qualifierPrefixes':['']}}}}}`)
	for name, service := range map[string]string{"$I": "BigtableInstanceAdmin", "$Tgroups": "BigtableTableAdmin"} {
		a.do(service+".SetIamPolicy", `{'resource':'%s','policy':{'bindings':[{'role':'roles/bigtable.reader','members':['user:ada@example.com']}]}}`, name)
		a.keep(service+".GetIamPolicy", `{'resource':'%s'}`, name)
	}
	a.keep("GetInstance", `{'name':'$I'}`)
	a.keep("ListClusters", `{'parent':'$I'}`)
	a.keep("ListAppProfiles", `{'parent':'$I'}`)
	a.keep("ReadRows", `{'authorizedViewName':'$Tgroups/authorizedViews/part'}`)

	const namespace = "projects/hbase/instances/my-space"
	must(a, a.nodes[0].Catalog().Update(a.Context(), func(tx *catalog.Tx) error {
		return errors.Join(resource.EnsureInstance(tx, namespace, a.now()), hbaseschema.NamespaceSettings.Put(tx, namespace, &hbasepb.NamespaceDescriptor{
			Name: []byte("my_space"), Configuration: []*hbasepb.NameStringPair{{Name: new("owner"), Value: new("ada")}},
		}))
	}))
	a.keep(showNamespace, `'%s'`, namespace)
	a.keep("ListInstances", `{'parent':'projects/hbase'}`)
}

// fillExpiry gives cells lifetimes of their own, as HBase's clients can.
func (a *author) fillExpiry() {
	a.create("expiry", `'columnFamilies':{'f':{}}`)
	a.mutate("expiry", "lasting", set("f", "q", 1, "v"))
	a.then(nil, advanceClock, `'2h'`)
	a.then(a.do("ReadRows", readTable, "expiry"), "ReadRows", readTable, "expiry")
	snapshot, err := a.nodes[0].Catalog().Snapshot(a.Context())
	must(a, err)
	table, results := snapshot.Table(instance+"/tables/expiry"), make([]api.WriteResult, 1)
	put := func(row string) {
		m := api.Mutation{Op: api.SetCell, Family: table.Family("f").ID, Value: []byte("v"), Expiry: cell.SequenceAt(a.now().Add(time.Hour))}
		a.nodes[0].Tables().Client.Write(a.Context(), api.Table{ID: table.ID, Version: table.Version}, []api.RowWrite{{Row: []byte(row), Mutations: []api.Mutation{m}}}, results)
		must(a, results[0].Err)
	}
	put("in an SSTable")
	must(a, a.control().Flush(a.Context(), "expiry"))
	put("in the log")
}
