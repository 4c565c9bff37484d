// Package consoletest is the awkward data that the console's tests share, with
// and without a browser.
package consoletest

import (
	"net/url"
	"testing"

	"cloud.google.com/go/bigtable"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// What Fill creates.
const (
	Instance = "projects/p/instances/i"
	Table    = Instance + "/tables/t"

	script = `<script>document.title="run"</script>`
	image  = `"><img src=x onerror=alert(1)>`
)

// Pages has, for each page's path, texts that it shows after Fill.
var Pages = map[string][]string{
	"/":                             {Instance, "info"},
	"/table/rows?table=" + Table:    {script, image, `\x00\xff\\`, `right\xe2\x80\xaeleft`, "日本語", "older", "(5000 bytes)"},
	"/table/schema?table=" + Table:  {"versions > 3", "snappy"},
	"/table/tablets?table=" + Table: {"<m>", "load"},
	"/table/heat?table=" + Table:    {"of the load"},
	"/nodes":                        {"master", "Raft leader"},
	"/requests":                     {"MutateRow", "NotFound", image},
	"/sql?instance=" + Instance + "&query=" + url.QueryEscape("SELECT _key, info, '</textarea>' AS end_ FROM t"): {"{" + image + ": " + script + "}"},
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Fill makes Table on the server at address, and one request that fails.
func Fill(t testing.TB, address string) *bigtable.Table {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	options := []option.ClientOption{option.WithGRPCConn(conn), option.WithoutAuthentication()}
	admin, err := bigtable.NewAdminClient(t.Context(), "p", "i", options...)
	must(t, err)
	must(t, admin.CreateTableFromConf(t.Context(), &bigtable.TableConf{
		TableID: "t", SplitKeys: []string{"<m>"},
		ColumnFamilies: map[string]bigtable.Family{"info": {GCPolicy: bigtable.MaxVersionsPolicy(3)}},
	}))
	client, err := bigtable.NewClientWithConfig(t.Context(), "p", "i", bigtable.ClientConfig{MetricsProvider: bigtable.NoopMetricsProvider{}}, options...)
	must(t, err)
	table := client.Open("t")
	Set(t, table, script, image, script)
	Set(t, table, "\x00\xff\\", "right\u202eleft", "日本語")
	Set(t, table, "long", "q", string(make([]byte, 5000)))
	Set(t, table, "number", "q", "\x00\x00\x00\x00\x00\x00\x00\x2a")
	older := bigtable.NewMutation()
	older.Set("info", "q", 1000, []byte("older"))
	must(t, table.Apply(t.Context(), "long", older))
	refused := bigtable.NewMutation()
	refused.Set("absent", "q", 0, nil)
	if table.Apply(t.Context(), image, refused) == nil {
		t.Fatal("a write to an absent family succeeded")
	}
	return table
}

// Set writes one cell of the family info.
func Set(t testing.TB, table *bigtable.Table, key, qualifier, value string) {
	mutation := bigtable.NewMutation()
	mutation.Set("info", qualifier, 2000, []byte(value))
	must(t, table.Apply(t.Context(), key, mutation))
}
