package bttest_test

import (
	"fmt"
	"slices"
	"testing"

	"cloud.google.com/go/bigtable"
	"go.uber.org/goleak"
	"google.golang.org/api/option"
	"google.golang.org/grpc"

	"github.com/tepuidb/tepui/server/bttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

const instanceName = "projects/demo/instances/local"

// bench is a server with the official clients, and the table "t" of family "f".
type bench struct {
	*bttest.Server
	t      testing.TB
	conn   *grpc.ClientConn
	admin  *bigtable.AdminClient
	client *bigtable.Client
	table  *bigtable.Table
}

func connect(t testing.TB, s *bttest.Server, conn *grpc.ClientConn) *bench {
	t.Helper()
	b := &bench{Server: s, t: t, conn: conn}
	var err error
	b.admin, err = bigtable.NewAdminClient(t.Context(), "demo", "local", option.WithGRPCConn(conn), option.WithoutAuthentication())
	b.must(err)
	b.client, err = bigtable.NewClientWithConfig(t.Context(), "demo", "local",
		bigtable.ClientConfig{MetricsProvider: bigtable.NoopMetricsProvider{}}, option.WithGRPCConn(conn), option.WithoutAuthentication())
	b.must(err)
	t.Cleanup(func() { _ = b.client.Close() })
	b.table = b.client.Open("t")
	return b
}

func start(t testing.TB, options bttest.Options) *bench {
	t.Helper()
	s := bttest.Start(t, options)
	b := connect(t, s, s.Dial(t))
	b.create("t", bigtable.NoGcPolicy())
	return b
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) create(id string, policy bigtable.GCPolicy) *bigtable.Table {
	b.t.Helper()
	b.must(b.admin.CreateTableFromConf(b.t.Context(), &bigtable.TableConf{TableID: id, ColumnFamilies: map[string]bigtable.Family{"f": {GCPolicy: policy}}}))
	return b.client.Open(id)
}

func set(at bigtable.Timestamp, value string) *bigtable.Mutation {
	m := bigtable.NewMutation()
	m.Set("f", "q", at, []byte(value))
	return m
}

func numbered(count int) (keys []string, mutations []*bigtable.Mutation) {
	for i := range count {
		keys, mutations = append(keys, fmt.Sprintf("r%06d", i)), append(mutations, set(1000, "v"))
	}
	return keys, mutations
}

func (b *bench) fill(count int) []string {
	b.t.Helper()
	keys, mutations := numbered(count)
	errs, err := b.table.ApplyBulk(b.t.Context(), keys, mutations)
	if err != nil || errs != nil {
		b.t.Fatal(err, errs)
	}
	return keys
}

// keys has a row's key once for each of its cells.
func (b *bench) keys(table bigtable.TableAPI) (keys []string) {
	b.t.Helper()
	b.must(table.ReadRows(b.t.Context(), bigtable.InfiniteRange(""), func(row bigtable.Row) bool {
		for _, cells := range row {
			keys = append(keys, slices.Repeat([]string{row.Key()}, len(cells))...)
		}
		return true
	}))
	return keys
}

func expect[T comparable](t testing.TB, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
