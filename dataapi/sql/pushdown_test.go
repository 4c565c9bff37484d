package sql_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tepuidb/tepui/dataapi/sql"
	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// service is a second sql.Service on the node's tables, which it reaches through data.
func (f *fixture) service(data api.Data, memory int64) *sql.Service {
	return sql.New(sql.Config{Catalog: f.node.Catalog(), Tables: f.node.Tables(), Data: data, Now: f.now, MemoryBytes: memory, Log: zap.NewNop()})
}

type queryServer struct {
	pb.UnimplementedBigtableServer
	service *sql.Service
}

func (s queryServer) PrepareQuery(ctx context.Context, req *pb.PrepareQueryRequest) (*pb.PrepareQueryResponse, error) {
	return s.service.PrepareQuery(ctx, req)
}

func (s queryServer) ExecuteQuery(req *pb.ExecuteQueryRequest, stream pb.Bigtable_ExecuteQueryServer) error {
	return api.Status(s.service.ExecuteQuery(req, stream)).Err()
}

// through is a fixture whose queries go to a service of its own.
func (f *fixture) through(service *sql.Service) *fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	s, served := grpc.NewServer(grpc.ForceServerCodecV2(rpc.Codec{})), make(chan error)
	pb.RegisterBigtableServer(s, queryServer{service: service})
	go func() { served <- s.Serve(listener) }()
	conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	f.must(err)
	f.Cleanup(func() { f.must(conn.Close()); s.Stop(); f.must(<-served) })
	return &fixture{TB: f.TB, data: pb.NewBigtableClient(conn)}
}

// distant treats programs as another process would, and gives them every cell.
type distant struct{ api.Data }

type unselective struct{ api.Program }

func (unselective) Selection() *api.Selection { return nil }

func (d distant) Read(ctx context.Context, req *api.ReadRequest, sink api.RowSink) (api.ReadStats, error) {
	encoded, err := req.Program.AppendBinary(nil)
	if err != nil {
		return api.ReadStats{}, err
	}
	program, err := sql.DecodeProgram(encoded)
	if err != nil {
		return api.ReadStats{}, err
	}
	sent := *req
	sent.Program = unselective{program}
	return d.Data.Read(ctx, &sent, sink)
}

// chance draws the parts of random queries and rows.
type chance struct{ *rand.Rand }

func (c chance) of(options ...string) string { return options[c.IntN(len(options))] }

// fill replaces the placeholders in a pattern.
func (c chance) fill(pattern string) string {
	for placeholder, next := strings.IndexByte(pattern, '$'), ""; placeholder >= 0; placeholder = strings.IndexByte(pattern, '$') {
		switch pattern[placeholder+1] {
		case 'c':
			next = c.of("=", "=", "<", "<=", ">", ">=", "!=")
		case 'o':
			next = c.of("''", "'a'", "'a!'", "'ab'", "'b'", `'a\x00'`, "NULL")
		case 'n':
			next = c.of("-70", "-1", "0", "1", "2", "64", "300")
		case 'v':
			next = c.of("p['a']", "p['b']", "m['a']")
		case 'd':
			next = c.of("", "DESC")
		case 'W':
			next = c.of("($W AND $W)", "($W AND $W)", "($W OR $W)", "NOT $w", "$w", "$w", "$w", "$w")
		case 'w':
			next = c.of("org $c $o", "org = $o", "$o $c org", "seq $c $n", "seq BETWEEN $n AND $n", "org IN ($o, $o)", "seq IN UNNEST([$n, $n])",
				"org LIKE 'a%'", "org LIKE 'a'", "STARTS_WITH(org, $o)", "_key $c $o", "_key LIKE 'a_%'", "STARTS_WITH(_key, $o)", "_key BETWEEN $o AND $o",
				"$v $c '1'", "$v IS NULL", "$v IS NOT NULL", "$v IN ('0', NULL)", "IFNULL($v, '1') = '1'", "MAP_CONTAINS_KEY(m, 'a')", "MAP_EMPTY(p)",
				"hits['a'] $c $n", "WRITE_TIMESTAMP(p, 'a') > TIMESTAMP_MILLIS(1)")
		}
		pattern = pattern[:placeholder] + next + pattern[placeholder+2:]
	}
	return pattern
}

func (c chance) mutation() *pb.Mutation {
	switch n := c.IntN(10); {
	case n < 7:
		return set(c.of("p:a", "p:a", "p:b", "m:a", "m:z"), c.Int64N(4), c.of("0", "1", "2", "1,2"))
	case n < 9:
		return add("hits:a", c.Int64N(3), c.Int64N(7)-3)
	}
	return parse[pb.Mutation](`delete_from_column {family_name: "p" column_qualifier: "a"}`)
}

func (f *fixture) split(table, key string) {
	snapshot, err := f.node.Catalog().Snapshot(f.Context())
	f.must(err)
	f.must(f.node.Tables().Split(f.Context(), snapshot.Table(table).ID, []byte(key)))
}

func TestPushingDownNeverChangesAResult(t *testing.T) {
	orderedInts := map[int64]string{-70: "\x3f\xba", -1: "\x7f", 0: "\x80", 1: "\x81", 2: "\x82", 64: "\xc0\x40"}
	escape := strings.NewReplacer("\x00", "\x00\xff").Replace
	for name, schema := range map[string]struct {
		definition string
		key        func(org string, seq int64) string
	}{
		"ordered": {orgAndSeq, func(org string, seq int64) string {
			return max(escape(org), "\x00\x00") + "\x00\x01" + orderedInts[seq]
		}},
		"delimited": {strings.NewReplacer("{encoding {ordered_code_bytes {}}\n", `{encoding {delimited_bytes {delimiter: "#"}}`, "ordered_code", "big_endian").Replace(orgAndSeq),
			func(org string, seq int64) string { return org + "#" + bigEndian(seq) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, c := start(t, server.Config{}), chance{rand.New(rand.NewPCG(1, uint64(len(name))))}
			f.createTable("t", usual+schema.definition, "a", "a\x00\x02", "ab")
			for _, org := range []string{"", "a", "a\x00", "a!", "ab", "b"} {
				for _, seq := range []int64{-70, -1, 0, 1, 2, 64} {
					f.mutate("t", schema.key(org, seq), c.mutation(), c.mutation(), c.mutation())
				}
			}
			remote := f.through(f.service(distant{f.node.Tables().Client}, 1<<20))
			const queries = 400
			nonempty := 0
			for range queries {
				table := c.of("t", "t", "t(as_of => TIMESTAMP_MILLIS(1))")
				query := c.of(
					"SELECT _key, $v FROM # WHERE $W", "SELECT org, seq, p FROM # WHERE $W LIMIT 3 OFFSET 1", "SELECT $v, hits['a'] FROM #",
					"SELECT org, seq FROM # WHERE $W ORDER BY org $d, seq $d LIMIT 9", "SELECT seq, $v FROM # WHERE org = $o AND $W ORDER BY seq $d",
					"SELECT _key FROM # WHERE $W ORDER BY _key $d", "SELECT _key, $v AS v FROM # WHERE $W ORDER BY v $d LIMIT 4",
					"SELECT COUNT(*), MIN(_key) FROM # WHERE $W", "SELECT SUM(hits['a']), COUNT($v), MAX($v) FROM #", "SELECT COUNT(*) FROM #",
					"SELECT $v AS v, AVG(hits['a']), ARRAY_AGG(seq), COUNT(DISTINCT org), BIT_XOR(seq), ANY_VALUE(m), HLL_COUNT.INIT(org), ROUND(VAR_POP(seq), 3) FROM # WHERE $W GROUP BY v",
					"SELECT _key, COUNT(*) FROM #, UNNEST(MAP_KEYS(p)) WHERE $W GROUP BY _key", "SELECT DISTINCT n FROM #, UNNEST(SPLIT($v, ',')) n",
					"SELECT k, v FROM (SELECT _key AS k, $v AS v FROM # WHERE $W) WHERE k $c $o AND v $c '1'",
				)
				if c.IntN(10) == 0 {
					table = c.of("t(with_history => TRUE)", "t(with_history => TRUE, latest_n => 1, before => TIMESTAMP_MILLIS(2))")
					query = c.of("SELECT * FROM UNPACK(SELECT org, $v AS v, hits FROM #) WHERE org $c $o", "SELECT _key, $v FROM # WHERE seq $c $n")
				}
				query = c.fill(query)
				// Nothing is pushed past a LIMIT.
				want := f.query(strings.Replace(query, "#", "(SELECT _key, * FROM "+table+" LIMIT 1000)", 1), nil)
				query = strings.Replace(query, "#", table, 1)
				if strings.HasPrefix(want, "!") {
					t.Fatalf("%s\n%s", query, want)
				}
				nonempty += min(len(want), 1)
				f.expect(query, nil, want)
				remote.expect(query, nil, want)
			}
			if nonempty < queries/2 {
				t.Errorf("only %d queries had rows", nonempty)
			}
		})
	}
}

// counting adds up what reads examine and deliver.
type counting struct {
	api.Data
	rows, cells, delivered atomic.Int64
}

type countingSink struct {
	api.RowSink
	delivered *atomic.Int64
}

func (s countingSink) Row(row *cell.Row) error { s.delivered.Add(1); return s.RowSink.Row(row) }

func (d *counting) Read(ctx context.Context, req *api.ReadRequest, sink api.RowSink) (api.ReadStats, error) {
	stats, err := d.Data.Read(ctx, req, countingSink{sink, &d.delivered})
	d.rows.Add(stats.RowsSeen)
	d.cells.Add(stats.CellsSeen)
	return stats, err
}

func TestQueriesReadNoMoreThanTheyNeed(t *testing.T) {
	t.Parallel()
	f := start(t, server.Config{})
	f.createTable("t", usual, "050")
	f.load("t", 100, func(i int) (string, []*pb.Mutation) {
		return fmt.Sprintf("%03d", i), []*pb.Mutation{set("p:a", 1, fmt.Sprint(i%10)), set("p:b", 1, ""), set("m:a", 1, "")}
	})
	data := &counting{Data: f.node.Tables().Client}
	counted := f.through(f.service(data, 1<<20))
	for query, want := range map[string]string{
		`SELECT p FROM t WHERE _key IN ('001', '077') OR _key LIKE '02%'`: "12 rows, 36 cells, 12 delivered",
		`SELECT _key FROM t WHERE p['a'] = '3'`:                           "100 rows, 100 cells, 10 delivered",
		`SELECT p FROM t ORDER BY _key DESC LIMIT 2`:                      "2 rows, 6 cells, 2 delivered",
		`SELECT COUNT(*) FROM t`:                                          "100 rows, 100 cells, 2 delivered",
	} {
		counted.query(query, nil)
		f.compare(query, fmt.Sprintf("%d rows, %d cells, %d delivered", data.rows.Swap(0), data.cells.Swap(0), data.delivered.Swap(0)), want)
	}
}

func TestSortsAndGroupingsStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	f := start(t, server.Config{})
	f.createTable("t", usual, "2000")
	f.load("t", 4000, func(i int) (string, []*pb.Mutation) {
		return fmt.Sprintf("%04d", i), []*pb.Mutation{set("p:v", 1, fmt.Sprintf("%0100d", i))}
	})
	small := f.through(f.service(f.node.Tables().Client, 256<<10))
	for range 3 { // what a query takes, it gives back
		small.expect(`SELECT _key FROM t ORDER BY p['v']`, nil, `! ResourceExhausted: The query needs more memory`)
		small.expect(`SELECT p['v'], COUNT(*) FROM t GROUP BY 1`, nil, `! ResourceExhausted`)
		small.expect(`SELECT ARRAY_AGG(p['v']) FROM t`, nil, `! ResourceExhausted`)
		small.expect(`SELECT RANK() OVER (ORDER BY p['v']) FROM t`, nil, `! ResourceExhausted`)
		small.expect(`SELECT _key FROM t ORDER BY p['v'] DESC LIMIT 2`, nil, `3999; 3998`)
		small.expect(`SELECT COUNT(*) FROM (SELECT _key, MAX(p['v']) FROM t GROUP BY _key)`, nil, `4000`)
	}
}
