package sql_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/server"
)

func TestLogicalViews(t *testing.T) {
	f := shop(t)
	f.must(f.createLogicalView("mine", "SELECT _key, p['plan'] AS plan FROM `shop-eu-1` WHERE STARTS_WITH(_key, CAST(VIEW_PARAMETERS('who') AS BYTES))"))
	f.must(f.createLogicalView("plans", `SELECT plan FROM mine`))
	f.must(f.createLogicalView("constant", `SELECT 1 AS one`))
	f.expect(`SELECT c.one + 1 FROM constant c`, nil, `2`)
	s, err := f.prepare(`SELECT * FROM plans`, nil)
	f.must(err)
	f.compare("with no view parameter", f.run(s), `! InvalidArgument: view_parameters does not contain key 'who'`)
	s.ViewParameters = map[string]*pb.Value{"who": parse[pb.Value]("%s", stringParam("u#1"))}
	f.compare("with one", f.run(s), `gold; NULL`)
	f.expect(`SELECT * FROM plans(with_history => TRUE)`, nil, `! does not take temporal arguments`)

	for query, want := range map[string]string{
		`SELECT * FROM t`:         `! InvalidArgument: SELECT * is not supported`,
		`SELECT @p AS p`:          `! Query parameters cannot be used inside views`,
		`SELECT 1 AS a, 2 AS A`:   `! two columns named A`,
		`SELECT x FROM t`:         `! Unrecognized name: x [at 1:8]; while resolving DDL statement`,
		`SELECT one FROM refused`: `! Logical view refused refers to itself`,
	} {
		f.compare(query, outcome(nil, f.createLogicalView("refused", query)), want)
	}
	_, err = f.instances.UpdateLogicalView(f.Context(), parse[adminpb.UpdateLogicalViewRequest](
		`logical_view {name: "%s/logicalViews/mine" query: "SELECT plan FROM plans"} update_mask {paths: "query"}`, instance))
	f.compare("a cycle", outcome(nil, err), `! refers to itself`)

	f.modifyFamily("shop-eu-1", `id: "p" drop: true`)
	f.expect(`SELECT * FROM mine`, nil, `! InvalidArgument: Invalid logical view mine: Unrecognized name: p`)
}

func TestExampleViews(t *testing.T) {
	f := shop(t)
	f.must(f.createView("counts", "SELECT _key, COUNT(p['plan']) AS `out.n` FROM `shop-eu-1` WHERE _key < 'u#2' GROUP BY _key"))
	f.expect(`SELECT * FROM counts`, nil, `u#17, 1; u#18, 0`)
	f.compare("counts", f.cells("counts"), `"u#17" default:@0= out:n@0=0000000000000001; "u#18" default:@0= out:n@0=0000000000000000`)

	f.must(f.createView("orgs", `SELECT SPLIT(_key, '#')[SAFE_OFFSET(0)] AS org, MAX(p['plan']) AS top, HLL_COUNT.INIT(_key) AS users FROM t GROUP BY org`))
	const orgs = `SELECT org, top, HLL_COUNT.EXTRACT(users) FROM orgs`
	f.expect(orgs, nil, `a, NULL, 1; u, gold, 2; v, NULL, 1`)
	f.expect(`SELECT _key FROM orgs`, nil, `! Unrecognized name: _key`)

	f.must(f.createView("daily", `SELECT _key, TIMESTAMP_TRUNC(_timestamp, DAY) AS _timestamp, SUM(hits['all']) AS total FROM UNPACK(SELECT * FROM t(with_history => TRUE)) GROUP BY 1, 2`))
	f.expect(`SELECT * FROM daily`, nil, `u#1, @0, 6`)

	f.must(f.createView("by-email", `SELECT p['email'] AS email, _key AS src, p['name'] AS name FROM t ORDER BY email, src`))
	f.expect("SELECT * FROM `by-email`", nil, `NULL, a, NULL; NULL, u#1, Ann; a@x, v#x, Vic; b@x, u#2, NULL`)
	f.expect("SELECT src FROM `by-email` @{allow_incomplete_view=true} WHERE email = @e", params{"e": bytesParam("b@x")}, `u#2`)
	f.compare("by-email", strings.Split(f.cells("by-email"), "; ")[1], `"\x00\x00\x00\x01u#1" default:@0= default:name@0=416e6e default:src@0=752331`)

	f.mutate("t", "u#1", add("hits:all", 24*hour+1, 10), set("p:email", 1, "c@x"))
	f.await(`SELECT * FROM daily`, `u#1, @86400000, 10; u#1, @0, 6`)
	f.compare("daily", f.cells("daily"), `"u#1" default:@0= default:total@86400000=000000000000000a default:total@0=0000000000000006`)
	f.await("SELECT src FROM `by-email` ORDER BY email DESC", `u#1; u#2; v#x; a`)

	f.mutate("t", "u#1", deleteRow())
	f.await(orgs, `a, NULL, 1; u, free, 1; v, NULL, 1`)
	f.eventually("daily", func() (string, string) { return f.cells("daily"), "" })

	s, err := f.prepare(orgs, nil)
	f.must(err)
	f.dropView("orgs")
	f.compare("once deleted", f.run(s), `! NotFound: Failed to read`)
	f.must(f.createView("orgs", `SELECT b'all' AS _key, COUNT(*) AS n FROM t GROUP BY 1`))
	f.expect(`SELECT * FROM orgs`, nil, `all, 3`)
}

func TestViewColumnsKeepTheirTypes(t *testing.T) {
	f := shop(t)
	f.must(f.createView("typed", `SELECT org, seq, seq > 0 AS b, seq / 2 AS f, CAST(seq AS FLOAT32) AS g, TIMESTAMP_MILLIS(seq) AS ts, LOWER(org) AS s, cf1 AS carried, likes, _key AS src
		FROM k WHERE org = 'acme' ORDER BY b, f, ts, src`))
	f.expect(`SELECT * EXCEPT (carried, src), MAP_KEYS(carried) FROM typed WHERE b = TRUE AND f < 2 OR ts < TIMESTAMP_MILLIS(0)`, nil,
		`"acme", -1, false, -0.500, -1.000, @-1, "acme", {=0}, [qty, raw, w]; "acme", 1, true, 0.500, 1.000, @1, "acme", {=1}, [qty, raw, w]`)
	f.must(f.createView("history", `SELECT _key, _timestamp, p FROM UNPACK(SELECT _key, p FROM t(with_history => TRUE)) WHERE _key = 'u#1' ORDER BY _key`))
	f.expect(`SELECT * FROM history`, nil, `u#1, @3, {city=Bern}; u#1, @2, {city=Rome plan=gold}; u#1, @1, {city=Oslo name=Ann}`)
}

func TestViewsThatAreRefused(t *testing.T) {
	f := shop(t)
	f.must(f.createLogicalView("logical", `SELECT _key FROM t`))
	for query, want := range map[string]string{
		`SELECT x FROM t GROUP BY x`:  `Unrecognized name: x [at 1:8]; while resolving DDL statement`,
		`SELECT _key FROM t`:          `queries must contain a GROUP BY or ORDER BY clause`,
		`SELECT COUNT(*) AS n FROM t`: `queries must contain a GROUP BY or ORDER BY clause`,
		`SELECT _key FROM (SELECT _key FROM t ORDER BY _key) GROUP BY _key`:                `ORDER BY is not supported with GROUP BY in materialized views.`,
		`SELECT _key FROM (SELECT _key FROM t GROUP BY _key) GROUP BY _key`:                `must not use multiple GROUP BY or ORDER BY clauses.`,
		`SELECT _key FROM t ORDER BY _key DESC`:                                            `Only ascending order in ORDER BY by is supported`,
		`SELECT _key FROM t ORDER BY _key LIMIT 1`:                                         `Limit and offset are not supported`,
		`SELECT COUNT(*) AS n FROM t GROUP BY _key`:                                        `every GROUP BY column must be selected in the final query`,
		`SELECT _key FROM t ORDER BY p['a'], _key`:                                         `every ORDER BY column must be selected in the final query`,
		`SELECT p['a'] AS a FROM t ORDER BY a`:                                             `queries must select and order by the unmodified _key column`,
		`SELECT _key, p['a'] AS a FROM t GROUP BY 1, 2`:                                    `queries that provide a _key hint must only group by _key`,
		`SELECT 'all' AS _key FROM t GROUP BY 1`:                                           `must be BYTES`,
		`SELECT _key, RAND() AS r FROM t ORDER BY _key`:                                    `(GoogleSQL:rand is not immutable)`,
		`SELECT _key FROM t(as_of => CURRENT_TIMESTAMP()) ORDER BY _key`:                   `(GoogleSQL:current_timestamp is not immutable)`,
		`SELECT _key, ANY_VALUE(p['a']) AS a FROM t GROUP BY _key`:                         `(GoogleSQL:any_value is not stable)`,
		`SELECT _key, STRING_AGG(p['a']) AS a FROM t GROUP BY _key`:                        `(GoogleSQL:string_agg is not stable)`,
		`SELECT _key, COUNT(DISTINCT p['a']) AS a FROM t GROUP BY _key`:                    `DISTINCT is not supported`,
		`SELECT _key, STDDEV(hits['a']) AS a FROM t GROUP BY _key`:                         `STDDEV is not supported`,
		`SELECT * FROM t ORDER BY _key`:                                                    `SELECT * is not supported`,
		`SELECT _key, COUNT(*) FROM t GROUP BY _key`:                                       `needs an alias`,
		`SELECT _key, MAP_KEYS(p) AS a FROM t ORDER BY _key`:                               `has type ARRAY<BYTES>`,
		`SELECT _key, CAST(p AS MAP<STRING, STRING>) AS a FROM t ORDER BY _key`:            `has type MAP<STRING, STRING>`,
		"SELECT _key, p, 1 AS `p.x` FROM t ORDER BY _key":                                  `would share its cells`,
		"SELECT _key, 1 AS `no spaces.x` FROM t ORDER BY _key":                             `invalid family name`,
		`SELECT _key FROM logical ORDER BY _key`:                                           `must read a table`,
		`SELECT _key FROM t(as_of => TIMESTAMP_MILLIS(9223372036854775807)) ORDER BY _key`: `out of the supported range`,
	} {
		got := outcome(nil, f.createView("t", query))
		f.compare(query, got, "! InvalidArgument")
		f.compare(query, got, "! "+want)
	}
	const valid = `SELECT _key FROM t ORDER BY _key`
	for i := range 5 {
		f.must(f.createView(fmt.Sprint("v", i), valid))
	}
	f.compare("a name in use", outcome(nil, f.createView("v0", valid)), `! AlreadyExists: Materialized View ID already exists.`)
	f.compare("a sixth view", outcome(nil, f.createView("v5", valid)), `! ResourceExhausted`)
}

func TestRowsAndGroupsThatFailAreLeftOut(t *testing.T) {
	t.Parallel()
	f := start(t, server.Config{})
	f.createTable("t", usual)
	f.must(f.createView("sums", `SELECT p['group'] AS _key, SUM(CAST(CAST(n AS STRING) AS INT64)) AS total FROM t, UNNEST(SPLIT(p['numbers'], ',')) n GROUP BY 1`))
	row := func(key, group, numbers string) {
		f.mutate("t", key, set("p:group", 1, group), set("p:numbers", 1, numbers))
	}
	row("good", "a", "1,2")
	row("one bad element", "a", "4,x")
	row("empty key", "", "8")
	row("long key", strings.Repeat("k", 4097), "8")
	row("too much read", "a", strings.Repeat("0", 1<<20)+"16")
	f.mutate("t", "null key", set("p:numbers", 1, "8"))
	row("big", "b", "9223372036854775807")
	row("overflow", "b", "1")
	row("last", "c", "0")
	f.await(`SELECT * FROM sums`, `a, 3; c, 0`)
	row("one bad element", "a", "4")
	row("big", "b", "5")
	f.await(`SELECT * FROM sums`, `a, 7; b, 6; c, 0`)
}

func TestViewFollowsGarbageCollectionAndDroppedRanges(t *testing.T) {
	t.Parallel()
	f := start(t, server.Config{GCDelay: time.Millisecond})
	f.createTable("t", `column_families {key: "p" value {gc_rule {max_num_versions: 1}}}`)
	f.must(f.createView("cells", `SELECT b'all' AS _key, SUM(ARRAY_LENGTH(p['v'])) AS n FROM t(with_history => TRUE) GROUP BY 1`))
	for _, key := range []string{"a1", "a2", "b"} {
		f.mutate("t", key, set("p:v", 1, ""), set("p:v", 2, ""))
	}
	f.await(`SELECT n FROM cells`, `3`)
	f.ok(f.tables.DropRowRange(f.Context(), parse[adminpb.DropRowRangeRequest](`name: %q row_key_prefix: "a"`, tableName("t"))))
	f.await(`SELECT n FROM cells`, `1`)
}

func TestUnfilledViewNeedsTheHint(t *testing.T) {
	f := shop(t)
	const name = instance + "/materializedViews/keys"
	f.must(f.createView("keys", `SELECT _key FROM t ORDER BY _key`))
	f.must(f.node.Catalog().Update(f.Context(), func(tx *catalog.Tx) error {
		view := *resource.MaterializedViews.Get(tx.Snapshot, name)
		view.Filled = false
		return resource.MaterializedViews.Put(tx, name, &view)
	}))
	f.expect(`SELECT COUNT(*) FROM keys`, nil, `! FailedPrecondition: Materialized view `+name+` is still being filled`)
	f.expect(`SELECT COUNT(*) FROM keys @{allow_incomplete_view=true}`, nil, `4`)
}
