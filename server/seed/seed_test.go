package seed_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/server/transfer"
)

const tablePrefix = "projects/demo/instances/local/tables/"

func must[T any](t *testing.T) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func start(t *testing.T, config server.Config, files ...string) (*server.Node, error) {
	config.Testing.SeedFiles = files
	node, err := server.Start(t.Context(), config)
	if err == nil {
		t.Cleanup(func() { _ = node.Close() })
	}
	return node, err
}

func names(t *testing.T, node *server.Node) (names []string) {
	snapshot, err := node.Catalog().Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for table := range snapshot.AllTables() {
		names = append(names, strings.TrimPrefix(table.Name, tablePrefix))
	}
	for record := range snapshot.Resources("") {
		if strings.Contains(record.Key, "seeding") {
			t.Errorf("%s was left behind", record.Key)
		}
	}
	return names
}

func export(t *testing.T, node *server.Node, ids ...string) string {
	conn := must[*grpc.ClientConn](t)(grpc.NewClient("passthrough:///"+node.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	var out strings.Builder
	for _, id := range ids {
		must[transfer.Counts](t)(transfer.Export(t.Context(), conn, tablePrefix+id, &out))
	}
	return out.String()
}

func TestEverySpellingGivesTheSameTables(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	load := func(name, text string) string {
		node := must[*server.Node](t)(start(t, server.Config{Now: func() time.Time { return now }}, write(t, name, text)))
		return export(t, node, "users", "ticks")
	}
	clean := string(must[[]byte](t)(os.ReadFile("testdata/shop.yaml")))
	want := load("s.yaml", clean)
	for _, part := range []string{
		`"key":"007"`, `"value":"Zoë 🎲"`, `"value":"1.10"`, `"value":"no"`, `"value":"2001-02-03"`, `"value_base64":"//////////4="`,
		fmt.Sprintf(`%d,"value":"first"`, now.Add(-48*time.Hour).UnixMicro()), `"value_base64":"AAAAAAAAACk="`,
		`"key_base64":"AP8="`, `"qualifier_base64":"/g==","timestamp_micros":1767323045006000,"value":""`, `"timestamp_micros":1001`,
		`"max_num_versions":2`, `"max_age":"604800s"`, `"sum":{}`, `"granularity":"MICROS"`,
	} {
		if !strings.Contains(want, part) {
			t.Errorf("%s is not in\n%s", part, want)
		}
	}
	asJSON := string(must[[]byte](t)(os.ReadFile("testdata/shop.json")))
	for name, text := range map[string]string{
		"windows.yaml": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		"case.yaml":    strings.NewReplacer("tables:", "Tables:", "gc:", "GC:", ": sum", ": SUM", ": micros", ": Micros").Replace(clean),
		"parts.yaml":   strings.Replace(clean, "  ticks:", "---\nproject: demo\ninstance: local\ntables:\n  ticks:", 1) + "---\n",
		"alias.yaml":   strings.NewReplacer("max_versions: 2", "&kind max_versions: 2", "- max_versions:", "- *kind :").Replace(clean),
		"time.yaml":    strings.Replace(clean, "T03:04:05.006Z", " 04:04:05.006+0100", 1),
		"plain.json":   asJSON,
		"windows.JSON": "\ufeff" + strings.ReplaceAll(asJSON, "\n", "\r\n"),
	} {
		if got := load(name, text); got != want {
			t.Errorf("%s gave\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestMistakesHaveFileLineAndCause(t *testing.T) {
	const head = "project: demo\ninstance: local\ntables:\n  t:\n"
	const rows = head + "    families: {f: , n: {aggregate: sum}}\n    rows:\n"
	bomb := head + "    families:\n      f:\n        gc:\n          union:\n          - &a0 {max_versions: 1}\n"
	for i := range 12 {
		bomb += fmt.Sprintf("          - &a%d {union: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for want, text := range map[string]string{
		`s.yaml: the file has no table`:                 "# nothing\n",
		`s.yaml:1: "project" is missing`:                "tables: {t: }",
		`has a space in it`:                             "{project: 'demo ', instance: local, tables: {t: }}",
		`s.yaml:5: unknown key "columns"`:               head + "    columns: {}",
		`s.yaml:6: "rows" is also on line 5`:            head + "    rows: []\n    ROWS: []",
		`s.yaml:5: "t" is also on line 4`:               head + "  t:",
		`s.yaml:5: Invalid id for collection tables`:    head + "  a b:",
		`s.yaml:5: found character that cannot start`:   head + "\tfamilies:",
		`s.yaml:5: the file is not UTF-8`:               head + "    # caf\xe9",
		`s.yaml:5: YAML's merge key`:                    head + "    <<: {}",
		`s.yaml:6: family "f": Error in field 'max_num`: head + "    families:\n      f: {gc: {max_versions: 0}}",
		`s.yaml:5: "010" is not a 32-bit`:               head + "    families: {f: {gc: {max_versions: 010}}}",
		`s.yaml:5: "7" is not a duration`:               head + "    families: {f: {gc: {max_age: 7}}}",
		`s.yaml:5: a rule has one of`:                   head + "    families: {f: {gc: {max_age: 7d, max_versions: 1}}}",
		`s.yaml:5: values are nested more than`:         head + "    families: {f: {gc: " + strings.Repeat("{union: [", 40) + strings.Repeat("]}", 40) + "}}",
		`s.yaml:5: the file's aliases expand`:           head + "    families: {f: {gc: &loop {union: [*loop]}}}",
		`aliases expand to more than`:                   bomb,
		`s.yaml:7: the table has no family "g"`:         rows + "    - {key: a, cells: {g: {q: v}}}",
		`s.yaml:7: a value is missing`:                  rows + "    - {key: a, cells: {f: {q: 1,000}}}",
		`s.yaml:7: the YAML tag !secret`:                rows + "    - {key: a, cells: {f: {q: !secret v}}}",
		`s.yaml:7: "1.5" is not a 64-bit`:               rows + "    - {key: a, cells: {n: {q: 1.5}}}",
		`s.yaml:7: "0g" is not valid hex`:               rows + "    - {key: {hex: 0g}, cells: {f: {q: v}}}",
		`s.yaml:7: "2026-01-02" is not a time`:          rows + "    - {key: a, cells: {f: {q: {text: v, timestamp: 2026-01-02}}}}",
		`s.yaml:7: f:q already has a cell at this time`: rows + "    - {key: a, cells: {f: {q: [v, w]}}}",
		`s.yaml:8: the row "a" is also on line 7`:       rows + "    - {key: a, cells: {f: {q: v}}}\n    - {key: {hex: 61}, cells: {f: {q: v}}}",
		`s.yaml:7: row "": `:                            rows + "    - key: ''\n      cells: {f: {q: v}}",
		`s.yaml:10: row "a": Error in field`:            rows + "    - key: a\n      cells:\n        f: {p: v,\n            q: {text: v, timestamp_micros: 1}}",
		`s.yaml: a seed file may have at most`:          strings.Repeat("#\n", 5<<20),
		`s.json:2: not valid JSON`:                      "{\"project\":\n demo}",
		`s.json:1: not valid JSON`:                      `{"project": [`,
		`s.json:2: "project" is also on line 1`:         "{\"project\": \"a\",\n\"project\": \"b\"}",
	} {
		name := "s.yaml"
		if strings.HasPrefix(want, "s.json") {
			name = "s.json"
		}
		if _, err := start(t, server.Config{}, write(t, name, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func seedOf(t *testing.T, cells ...string) string {
	text := "project: demo\ninstance: local\ntables:\n"
	for i, cell := range cells {
		text += fmt.Sprintf("  t%d: {families: {f: }, rows: [{key: a, cells: {f: {q: %s}}}]}\n", i, cell)
	}
	return write(t, "s.yaml", text)
}

func TestAllOrNothingAndNeverOverwrites(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	config := server.Config{DataDir: t.TempDir(), Log: zap.New(core)}
	if _, err := start(t, config, seedOf(t, "lost", "{text: v, timestamp_micros: 1}")); err == nil {
		t.Fatal("loaded a timestamp that the table cannot hold")
	}
	node := must[*server.Node](t)(start(t, config, seedOf(t, "first")))
	if got := names(t, node); !slices.Equal(got, []string{"t0"}) {
		t.Errorf("the tables are %q", got)
	}
	_ = node.Abandon()
	node = must[*server.Node](t)(start(t, config, seedOf(t, "second", "added")))
	if got := export(t, node, "t0", "t1"); !strings.Contains(got, "first") || strings.Contains(got, "second") || !strings.Contains(got, "added") {
		t.Errorf("the tables hold\n%s", got)
	}
	if n := logs.FilterMessageSnippet("leaves it alone").Len(); n != 1 {
		t.Errorf("the log speaks of %d tables left alone", n)
	}
}
