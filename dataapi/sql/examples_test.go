package sql_test

import (
	"fmt"
	"strings"
	"testing"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/tepuidb/tepui/server"
)

const hour = 3_600_000

// shop fills the tables that the examples read.
func shop(t *testing.T) *fixture {
	t.Parallel()
	f := start(t, server.Config{})
	f.createTable("t", usual, "u#2")
	f.mutate("t", "a", set("m:temp", 1, bigEndian(1.0)), set("m:temp", 2, bigEndian(2.0)), set("m:temp", hour, bigEndian(4.0)))
	f.mutate("t", "u#1", set("p:city", 1, "Oslo"), set("p:city", 2, "Rome"), set("p:city", 3, "Bern"), set("p:name", 1, "Ann"), set("p:plan", 2, "gold"),
		add("hits:ok", 0, 1), add("hits:all", 0, 2), add("hits:all", 5, 4))
	f.mutate("t", "u#2", set("p:city", 1, "Bern"), set("p:plan", 1, "free"), set("p:vip", 1, ""), set("p:email", 1, "b@x"))
	f.mutate("t", "v#x", set("p:email", 1, "a@x"), set("p:name", 1, "Vic"))

	f.createTable("shop-eu-1", usual)
	f.mutate("shop-eu-1", "u#17", set("p:plan", 1, "free"), set("p:plan", 2, "gold"), add("hits:all", 0, 3))
	for _, key := range []string{"u#18", "u#2", "w"} {
		f.mutate("shop-eu-1", key, set("m:x", 1, key))
	}

	f.createTable("k", `column_families {key: "cf1" value {}} column_families {key: "likes" value {value_type {aggregate_type {`+intInput+` sum {}}}}}`+orgAndSeq)
	for i, key := range []string{"acme\x00\x01\x7f", "acme\x00\x01\x81", "acme\x00\x01\xc0\x40", "able\x00\x01\x80", "zed\x00\x01\x80"} {
		f.mutate("k", key, set("cf1:qty", int64(i), bigEndian(int64(10*i))), set("cf1:w", 1, bigEndian(float32(i)/2)), set("cf1:raw", 1, "\x01\x02"), add("likes:", 0, int64(i)))
	}
	return f
}

func TestExampleQueries(t *testing.T) {
	f := shop(t)
	ann := `u#1, {all=4 ok=1}, {}, {city=Bern name=Ann plan=gold}, {}`
	timestamp := func(seconds int) string {
		return fmt.Sprintf(`type {timestamp_type {}} timestamp_value {seconds: %d nanos: 2000999}`, seconds)
	}
	for _, e := range []struct {
		query  string
		params params
		want   string
	}{
		{`SELECT 7 AS n, 'hi' AS s`, nil, `7, "hi"`},
		{"SELECT * FROM `shop-eu-1` WHERE _key = 'u#17'", nil, `u#17, {all=3}, {}, {plan=gold}, {}`},
		{"SELECT * FROM `shop-eu-1` ORDER BY _key LIMIT 3", nil, `u#17, {all=3}, {}, {plan=gold}, {}; u#18, {}, {x=u#18}, {}, {}; u#2, {}, {x=u#2}, {}, {}`},
		{`SELECT _key, p['city'] AS city FROM t WHERE _key >= b'u#1' AND _key < b'u#5' OR _key IN ('a', 'z')`, nil, `a, NULL; u#1, Bern; u#2, Bern`},
		{`SELECT p FROM t WHERE _key LIKE 'u#%' AND p['plan'] IS NOT NULL`, nil, `{city=Bern name=Ann plan=gold}; {city=Bern email=b@x plan=free vip=}`},
		{`SELECT _key FROM t WHERE STARTS_WITH(_key, @prefix) AND REGEXP_CONTAINS(_key, r'#\d+$')`, params{"prefix": bytesParam("")}, `u#1; u#2`},
		{`SELECT * FROM t WHERE p['name'] = @param1 AND p["city"] = @param2`, params{"param1": bytesParam("Ann"), "param2": bytesParam("Bern")}, ann},
		{`SELECT @b AS b, @f32 AS f, @ts AS ts, @d AS d, @ids AS ids`, params{
			"b": `type {bool_type {}} bool_value: false`, "f32": `type {float32_type {}} float_value: 1.5`, "ts": timestamp(-1),
			"d":   `type {date_type {}} date_value {year: 2031 month: 2 day: 9}`,
			"ids": `type {array_type {element_type {int64_type {}}}} array_value {values {int_value: 0} values {}}`,
		}, `false, 1.500, @-998, 2031-2-9, [0, NULL]`},
		{`SELECT b'\x01z', CAST(2.5 AS FLOAT32), DATE(2031, 02, 09), TIMESTAMP_FROM_UNIX_MILLIS(5), STRUCT(3 AS i, "x" AS j), [4, 5], p FROM t LIMIT 1`, nil,
			`\x01z, 2.500, 2031-2-9, @5, (3, "x"), [4, 5], {}`},

		{"SELECT * FROM `shop-eu-1`(WITH_HISTORY=>TRUE) WHERE _key = 'u#17'", nil, `u#17, {all=[(@0, 3)]}, {}, {plan=[(@2, gold), (@1, free)]}, {}`},
		{`SELECT p['city'][0].value AS now, p['city'][SAFE_OFFSET(1)].timestamp AS moved, FROM t(with_history => TRUE, latest_n => 2)`, nil, `NULL, NULL; Bern, @2; Bern, NULL; NULL, NULL`},
		{`SELECT p FROM t(as_of => TIMESTAMP('2031-02-09T10:00:00Z')) LIMIT 2`, nil, `{}; {city=Bern name=Ann plan=gold}`},
		{`SELECT p FROM t(as_of => TIMESTAMP_MICROS(1999)) LIMIT 2`, nil, `{}; {city=Oslo name=Ann}`},
		{`SELECT m['temp'] FROM t(with_history => TRUE, after_or_equal => @lo, before => TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 5 MINUTE))`,
			params{"lo": timestamp(1)}, `[(@3600000, @\x10\x00\x00\x00\x00\x00\x00)]`},
		{`SELECT p['city'] FROM t(with_history => TRUE, after => TIMESTAMP_MILLIS(1), before => TIMESTAMP_MILLIS(3), latest_n => 1)`, nil, `NULL; [(@2, Rome)]`},
		{`SELECT _key, _timestamp, TO_FLOAT64(v) FROM UNPACK((SELECT _key, m['temp'] AS v FROM t(with_history => TRUE)))`, nil, `a, @3600000, 4.000; a, @2, 2.000; a, @1, 1.000`},
		{`SELECT TIMESTAMP_TRUNC(_timestamp, HOUR) AS h, AVG(TO_FLOAT64(m['temp'])) FROM UNPACK((SELECT m FROM t(with_history => TRUE) WHERE _key = @k)) GROUP BY 1`,
			params{"k": bytesParam("a")}, `@3600000, 4.000; @0, 1.500`},
		{`SELECT _key, _timestamp FROM UNPACK(TABLE t(with_history => TRUE))`, nil, `a, @3600000; a, @2; a, @1; u#1, @5; u#1, @3; u#1, @2; u#1, @1; u#1, @0; u#2, @1; v#x, @1`},
		{`SELECT * FROM UNPACK(SELECT p, hits FROM t(with_history => TRUE) x WHERE x._key = 'u#1') LIMIT 3`, nil, `{}, {all=4}, @5; {city=Bern}, {}, @3; {city=Rome plan=gold}, {}, @2`},

		{`SELECT ARRAY_FILTER(CAST(p['city'] AS ARRAY<STRUCT<timestamp TIMESTAMP, value STRING>>), (c, i) -> i < 2 AND c.value != '') FROM t(with_history => TRUE)`, nil,
			`NULL; [(@3, "Bern"), (@2, "Rome")]; [(@1, "Bern")]; NULL`},
		{`SELECT CAST(p AS MAP<STRING, STRING>) AS text FROM t LIMIT 2`, nil, `{}; {"city"="Bern" "name"="Ann" "plan"="gold"}`},
		{`SELECT CAST(p AS MAP<STRING, STRING>)['name'], TO_JSON_STRING(hits) FROM t WHERE _key = 'u#1'`, nil, `"Ann", "{\"YWxs\":4,\"b2s=\":1}"`},
		{`SELECT MAP_KEYS(p), MAP_EMPTY(m) FROM t WHERE MAP_CONTAINS_KEY(p, 'vip') OR ARRAY_INCLUDES_ANY(MAP_VALUES(p), ['gold', 'trial'])`, nil,
			`[city, name, plan], true; [city, email, plan, vip], true`},
		{`SELECT _key, e.key, e.value FROM t, UNNEST(MAP_ENTRIES(p)) e LIMIT 4`, nil, `u#1, city, Bern; u#1, name, Ann; u#1, plan, gold; u#2, city, Bern`},
		{`SELECT * EXCEPT (m), CASE p['plan'] WHEN 'gold' THEN 2 ELSE 1 END AS tier FROM t LIMIT 2`, nil, `a, {}, {}, {}, 1; u#1, {all=4 ok=1}, {city=Bern name=Ann plan=gold}, {}, 2`},

		{"SELECT org, TO_INT64(`cf1`['qty']), `likes`[''] FROM k WHERE org = @value0 AND seq BETWEEN @value1 AND @value2 ORDER BY seq desc LIMIT @value3;",
			params{"value0": stringParam("acme"), "value1": intParam(-1), "value2": intParam(64), "value3": intParam(2)}, `"acme", 20, 2; "acme", 10, 1`},
		{"SELECT org, UNIX_MICROS(WRITE_TIMESTAMP(cf1, 'qty')) FROM k WHERE TO_FLOAT32(`cf1`['w']) IN UNNEST([0.5, 8.25]) AND `cf1`['raw'] = FROM_BASE64('AQI=');", nil, `"acme", 1000`},
		{"SELECT org, count(*), sum(TO_INT64(`cf1`['qty'])) AS q FROM k WHERE org LIKE @value0 GROUP BY org ORDER BY org asc, q desc LIMIT 9;",
			params{"value0": stringParam("a%")}, `"able", 1, 30; "acme", 3, 30`},
		{`SELECT * EXCEPT (cf1), _key FROM k WHERE org = 'zed'`, nil, `"zed", 0, {=4}, zed\x00\x01\x80`},

		{`SELECT org, RANK() OVER (PARTITION BY org ORDER BY seq) AS r FROM k`, nil, `"able", 1; "acme", 1; "acme", 2; "acme", 3; "zed", 1`},
		{`SELECT COUNT(*) OVER (ORDER BY x RANGE @far PRECEDING) FROM UNNEST([IEEE_DIVIDE(0, 0), 1, IEEE_DIVIDE(1, 0)]) x`,
			params{"far": `type {float64_type {}} float_value: inf`}, `1; 1; 2`},
		{`FROM t |> WHERE _key LIKE 'u#%' |> SELECT _key, p['city'] AS city |> LIMIT 5`, nil, `u#1, Bern; u#2, Bern`},
		{`FROM t |> EXTEND p['city'] AS city |> AGGREGATE COUNT(*) AS n GROUP BY city`, nil, `NULL, 2; Bern, 2`},
		{`SELECT p['city'] AS city, COUNT(DISTINCT p['plan']) AS n FROM t GROUP BY city HAVING n > 1`, nil, `Bern, 2`},

		{`SELECT _key FROM t WHERE _key = @s`, params{"s": stringParam("a")}, `! InvalidArgument: No matching signature for operator = for argument types: BYTES, STRING`},
		{`SELECT COUNT(*) FROM t WHERE _key = @k`, params{"k": `type {bytes_type {}}`}, `0`},
		{`SELECT COUNT(*) FROM t WHERE _key = ''`, nil, `0`},
		{`SELECT p.city FROM t`, nil, `! InvalidArgument: Cannot access field city on a value with type MAP<BYTES, BYTES>`},
		{`SELECT _timestamp FROM t`, nil, `! Unrecognized name: _timestamp`},
		{"SELECT 1\nFROM T", nil, `! InvalidArgument: Table not found: T [at 2:6]`},
		{`SELECT p FROM t(latest_n => 1)`, nil, `! latest_n requires with_history`},
		{`SELECT p FROM t(with_history => TRUE, as_of => CURRENT_TIMESTAMP())`, nil, `! as_of cannot be used with`},
		{`SELECT p FROM t(as_of => @t)`, params{"t": `type {timestamp_type {}}`}, `! InvalidArgument: The argument as_of must not be NULL`},
		{`SELECT p FROM t LIMIT @n`, params{"n": intParam(-1)}, `! InvalidArgument: LIMIT must not be negative`},
		{`SELECT 1 FROM t WHERE TO_INT64(p['city']) > 0`, nil, `! InvalidArgument: incorrect value size. expected: 8 bytes, actual: 4 bytes`},
		{`SELECT SUM(DIV(1, LENGTH(p['vip']))) FROM t`, nil, `! OutOfRange: division by zero`},
		{`SELECT IEEE_DIVIDE(1, 0)`, nil, `! OutOfRange: A result cannot hold`},
	} {
		f.expect(e.query, e.params, e.want)
	}
}

func TestExamplesOfCellFormats(t *testing.T) {
	f := shop(t)
	f.createTable("doc-store", usual)
	f.mutate("doc-store", "far", set("m:vec", 1, bigEndian[float32](0, 1)), set("p:lang", 1, "en"), set("p:doc", 1, `{"a": {"b": 7}}`), set("p:age", 1, "x"), set("p:n", 1, "short"))
	f.mutate("doc-store", "near", set("m:vec", 1, bigEndian[float32](1, 0)), set("p:lang", 1, "en"), set("p:age", 1, "41"), set("p:n", 1, bigEndian[int64](5)))
	f.mutate("doc-store", "other", set("m:vec", 1, bigEndian[float32](1, 0)), set("p:lang", 1, "fr"))
	f.expect(`SELECT JSON_VALUE(p['doc'], '$.a.b'), SAFE_CAST(CAST(p['age'] AS STRING) AS INT64), SAFE.TO_INT64(p['n']) FROM doc-store`, nil,
		`"7", NULL, NULL; NULL, 41, 5; NULL, NULL, NULL`)
	f.expect("SELECT _key, COSINE_DISTANCE(TO_VECTOR32(`m`['vec']), [0.25, -1e-05]) AS d FROM `doc-store` WHERE p['lang'] NOT IN UNNEST(@skip) "+
		"AND ARRAY_LENGTH(ARRAY_FILTER(MAP_KEYS(p), q -> STARTS_WITH(q, @pre))) > 0 ORDER BY d ASC LIMIT 4",
		params{"pre": bytesParam("la"), "skip": `type {array_type {element_type {bytes_type {}}}} array_value {values {bytes_value: "fr"}}`}, `near, 0.000; far, 1.000`)

	f.mutate("t", "u#1", add("seen:users", 0, 7), add("seen:users", 0, 8), add("seen:users", 0, 7))
	f.expect(`SELECT hits['ok'] / hits['all'] AS ratio, HLL_COUNT.EXTRACT(seen['users']) FROM t WHERE hits['all'] > 0`, nil, `0.250, 2`)

	f.mutate("k", "undecodable", set("cf1:qty", 1, ""))
	f.expect(`SELECT COUNT(_key) FROM k`, nil, `6`)
	f.expect(`SELECT org FROM k`, nil, `! OutOfRange: Row key "undecodable" does not match the row key schema`)
}

func TestProtosFromSchemaBundles(t *testing.T) {
	f := shop(t)
	descriptors, err := proto.Marshal(parse[descriptorpb.FileDescriptorSet](`file {name: "acme.proto" package: "acme" syntax: "proto3"
		enum_type {name: "State" value {name: "NEW" number: 0} value {name: "PAID" number: 1}}
		message_type {name: "Order"
			field {name: "total" number: 1 type: TYPE_SINT64} field {name: "state" number: 2 type: TYPE_ENUM type_name: ".acme.State"}
			field {name: "counts" number: 3 type: TYPE_INT32 label: LABEL_REPEATED} field {name: "parent" number: 4 type: TYPE_MESSAGE type_name: ".acme.Order"}
			field {name: "note" number: 5 type: TYPE_STRING}}}`))
	f.must(err)
	for _, id := range []string{"my-bundle", "bundle"} {
		f.ok(f.tables.CreateSchemaBundle(f.Context(), &adminpb.CreateSchemaBundleRequest{Parent: tableName("t"), SchemaBundleId: id, SchemaBundle: &adminpb.SchemaBundle{
			Type: &adminpb.SchemaBundle_ProtoSchema{ProtoSchema: &adminpb.ProtoSchema{ProtoDescriptors: descriptors}},
		}}))
	}
	f.mutate("t", "a", set("p:blob", 1, "\x08\x03\x10\x01\x1a\x02\x05\x06\x22\x03\x2a\x01x"), set("p:junk", 1, "\x08"))
	f.expect("SELECT CAST(p['blob'] AS `my-bundle.acme.Order`).total, CAST('PAID' AS bundle.acme.State) FROM t LIMIT 2", nil, `-2, 1; NULL, 1`)
	const orders = `FROM (SELECT CAST(p['blob'] AS bundle.acme.Order) AS o FROM t)`
	f.expect(`SELECT o.counts, o.note, o.has_note, o.parent.note, o.parent.parent, CAST(o.state AS STRING) `+orders+` WHERE o.state = 'PAID'`, nil, `[5, 6], "", false, "x", NULL, "PAID"`)
	f.expect(`SELECT o.absent `+orders, nil, `! does not have a field called absent`)
	f.expect(`SELECT CAST(p['junk'] AS bundle.acme.Order).total FROM t`, nil, `! OutOfRange: Corrupted protocol buffer`)
	f.expect(`SELECT CAST(p['blob'] AS other.acme.Order) FROM t`, nil, `! Type not found: other.acme.Order`)

	s, err := f.prepare(`SELECT o, o.state `+orders, nil)
	f.must(err)
	want := parse[pb.ProtoSchema](`columns {name: "o" type {proto_type {schema_bundle_id: "bundle" message_name: "acme.Order"}}}
		columns {name: "state" type {enum_type {schema_bundle_id: "bundle" enum_name: "acme.State"}}}`)
	if got := (&pb.ProtoSchema{Columns: s.columns}); !proto.Equal(got, want) {
		t.Errorf("the columns are %v", got)
	}
	f.ok(f.tables.DeleteSchemaBundle(f.Context(), &adminpb.DeleteSchemaBundleRequest{Name: tableName("t") + "/schemaBundles/bundle"}))
	f.compare("after the bundle went", f.run(s), `! FailedPrecondition: The prepared query has expired`)
}

func TestColumnNames(t *testing.T) {
	f := shop(t)
	f.createTable("cased", `column_families {key: "b" value {}} column_families {key: "a" value {}} column_families {key: "A" value {}}`)
	for query, want := range map[string]string{
		`SELECT *, 1, p['x'], 2 AS a, 3 a, STRUCT(1 AS i).i, t.P FROM t`: "_key hits m p seen $col6 $col7 a a i P",
		`SELECT * FROM k`:              "org seq cf1 likes",
		`SELECT *, A, a, B FROM cased`: "_key A a b A a B",
	} {
		s, err := f.prepare(query, nil)
		f.must(err)
		var names []string
		for _, c := range s.columns {
			names = append(names, c.Name)
		}
		f.compare(query, strings.Join(names, " "), want)
	}
}
