package admin_test

import (
	"fmt"
	"strings"
	"testing"

	"cloud.google.com/go/bigtable"
	"google.golang.org/grpc/codes"
)

func TestTableLimit(t *testing.T) {
	f := start(t)
	for i := range 1000 {
		f.createTable("$I", fmt.Sprint("t", i), "")
	}
	f.refuse(codes.ResourceExhausted, "1000 tables", "CreateTable", `parent: "$I" table_id: "t"`)
	f.call("DeleteTable", `name: "$I/tables/t999"`)
	f.createTable("$I", "t", "")
	f.refuse(codes.ResourceExhausted, "1000 tables", "UndeleteTable", `name: "$I/tables/t999"`)
	if tables, err := f.adminClient().Tables(f.ctx); err != nil || len(tables) != 1000 {
		t.Errorf("the Go client, which reads one page, lists %d tables, %v", len(tables), err)
	}
}

func TestCountLimits(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "")
	for _, c := range []struct {
		rpc, request, phrase string
		room                 int
	}{
		{"CreateAppProfile", `parent: "$I" app_profile_id: "p%d" app_profile { ` + anyCluster + `}`, "2000 app profiles", 1999},
		{"CreateLogicalView", `parent: "$I" logical_view_id: "v%d" logical_view { query: "SELECT 1 AS one" }`, "1000 logical views", 1000},
		{"CreateBackup", `parent: "$C" backup_id: "b%d" backup { source_table: "$T" expire_time ` + f.in(day) + ` }`, "150 STANDARD backups", 150},
	} {
		for i := range c.room {
			_, err := f.try(c.rpc, fmt.Sprintf(c.request, i))
			f.must(err)
		}
		f.refuse(codes.ResourceExhausted, c.phrase, c.rpc, fmt.Sprintf(c.request, c.room))
	}
	families := make([]string, 1000)
	for i := range families {
		families[i] = fmt.Sprintf(`id: "f%d" create {}`, i)
	}
	f.refuse(codes.ResourceExhausted, "1000 column families", "ModifyColumnFamilies", modify(families...))
	f.call("ModifyColumnFamilies", modify(families[1:]...))
}

func TestSizeLimits(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "")
	text := strings.Repeat("x", 600<<10)
	f.invalid("at most 524288 bytes", "CreateAppProfile", `parent: "$I" app_profile_id: "p" app_profile { description: "`+text+`" `+anyCluster+`}`)
	f.invalid("at most 524288 bytes", "CreateLogicalView", `parent: "$I" logical_view_id: "v" logical_view { query: "`+text+`" }`)
	f.invalid("at most 10000", "CreateTable", `parent: "$I" table_id: "u" `+strings.Repeat(`initial_splits { key: "a" } `, 10_001))

	// The client receives at most 4 MiB, so large bundles come a page each.
	bundle := func(id string, repeats int) string {
		return `parent: "$T" schema_bundle_id: "` + id + `" schema_bundle { ` + avroRecord(`int", "doc": "`+strings.Repeat(text, repeats)) + ` }`
	}
	f.invalid("at most 4194304 bytes", "CreateSchemaBundle", bundle("a", 7))
	f.call("CreateSchemaBundle", bundle("a", 4))
	f.call("CreateSchemaBundle", bundle("b", 4))
	f.wantPages("ListSchemaBundles", `parent: "$T"`, "a | b")
}

// BenchmarkTableLife creates a table, writes, reads and deletes it, beside others.
func BenchmarkTableLife(b *testing.B) {
	for _, others := range []int{9, 99, 999} {
		b.Run(fmt.Sprint(others, "-others"), func(b *testing.B) {
			f := newFixture(b, "")
			for i := range others {
				f.createTable("$I", fmt.Sprint("t", i), "")
			}
			client, table := f.adminClient(), f.table("t")
			for b.Loop() {
				f.must(client.CreateTableFromConf(f.ctx, &bigtable.TableConf{TableID: "t", ColumnFamilies: map[string]bigtable.Family{"f": {}}}))
				f.put(table, "a")
				f.wantRows(table, "a")
				f.must(client.DeleteTable(f.ctx, "t"))
			}
		})
	}
}
