package sql_test

import (
	"fmt"
	"testing"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"

	"github.com/tepuidb/tepui/server"
)

// BenchmarkQueries times queries over 200,000 narrow rows, beside the ReadRows
// that do the same. The client, in the same process, decodes no ProtoRows.
func BenchmarkQueries(b *testing.B) {
	f := start(b, server.Config{})
	f.createTable("t", usual)
	f.load("t", 200_000, func(i int) (string, []*pb.Mutation) {
		return fmt.Sprintf("%07d", i), []*pb.Mutation{set("p:n", 1, bigEndian(int64(i%100)))}
	})
	query := func(name, text string, given params) {
		b.Run(name, func(b *testing.B) {
			s, err := f.prepare(text, given)
			for b.ReportAllocs(); err == nil && b.Loop(); {
				_, err = drain(f.data.ExecuteQuery(b.Context(), s.ExecuteQueryRequest))
			}
			f.must(err)
		})
	}
	read := func(name, text string) {
		b.Run(name, func(b *testing.B) {
			req := parse[pb.ReadRowsRequest](`table_name: %q %s`, tableName("t"), text)
			for b.ReportAllocs(); b.Loop(); {
				_, err := drain(f.data.ReadRows(b.Context(), req))
				f.must(err)
			}
		})
	}
	query("lookup/sql", `SELECT * FROM t WHERE _key = @k`, params{"k": bytesParam("0012345")})
	read("lookup/rows", `rows {row_keys: "0012345"} filter {cells_per_column_limit_filter: 1}`)
	query("filter/sql", `SELECT _key, p['n'] FROM t WHERE p['n'] = @n`, params{"n": bytesParam(bigEndian[int64](7))})
	read("filter/rows", fmt.Sprintf(`filter {value_range_filter {start_value_closed: %[1]q end_value_closed: %[1]q}}`, bigEndian[int64](7)))
	query("total", `SELECT COUNT(*), SUM(TO_INT64(p['n'])) FROM t`, nil)
	query("groups", `SELECT p['n'], COUNT(*) FROM t GROUP BY 1`, nil)

	b.Run("fill", func(b *testing.B) {
		for b.Loop() {
			f.must(f.createView("total", `SELECT b'all' AS _key, COUNT(*) AS n, MAX(_key) AS last FROM t GROUP BY 1`))
			b.StopTimer()
			f.dropView("total")
			b.StartTimer()
		}
	})
	f.must(f.createView("total", `SELECT b'all' AS _key, COUNT(*) AS n, MAX(_key) AS last FROM t GROUP BY 1`))
	written := 0
	b.Run("trail", func(b *testing.B) {
		for b.Loop() {
			written++
			key := fmt.Sprintf("z%07d", written)
			f.mutate("t", key, set("p:n", 1, bigEndian[int64](0)))
			for f.query(`SELECT last FROM total`, nil) != key {
				continue
			}
		}
	})
}
