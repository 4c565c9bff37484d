package console_test

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"cloud.google.com/go/bigtable"

	"github.com/tepuidb/tepui/server/bttest"
	"github.com/tepuidb/tepui/server/console/consoletest"
)

type site struct {
	t *testing.T
	*bttest.Server
	table *bigtable.Table
}

func start(t *testing.T) site {
	server := bttest.Start(t, bttest.Options{})
	return site{t, server, consoletest.Fill(t, server.Addr)}
}

func (s site) fetch(path string, prepare func(*http.Request)) (int, string) {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://"+s.Addr+path, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	prepare(req)
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return response.StatusCode, string(body)
}

// expect checks that a page has some texts, and returns it.
func (s site) expect(path string, wantStatus int, texts ...string) string {
	s.t.Helper()
	status, page := s.fetch(path, func(*http.Request) {})
	if status != wantStatus || strings.Contains(page, "<script") || strings.Contains(page, "<img") {
		s.t.Fatalf("%s: status %d, or stored text became markup:\n%s", path, status, page)
	}
	for _, text := range texts {
		if !strings.Contains(html.UnescapeString(page), text) {
			s.t.Errorf("%s lacks %q:\n%s", path, text, page)
		}
	}
	return page
}

func tablePage(name string) string { return "/table/" + name + "?table=" + consoletest.Table }

func TestEveryPageShowsItsSubject(t *testing.T) {
	s := start(t)
	for path, texts := range consoletest.Pages {
		s.expect(path, http.StatusOK, texts...)
	}
	s.expect(tablePage("rows")+"&format=hex&prefix=n", http.StatusOK, "000000000000002a")
	s.expect(tablePage("rows")+"&format=int&prefix=n", http.StatusOK, ">42<")
	s.expect(tablePage("rows")+`&prefix=\x`, http.StatusBadRequest, "prefix:")
	s.expect(tablePage("rows")+"x", http.StatusNotFound, "Not found")
	s.expect("/sql?instance="+consoletest.Instance+"&query="+url.QueryEscape("SELECT nope FROM t"), http.StatusBadRequest, "Unrecognized name: nope")
	s.expect("/metrics", http.StatusOK, `tepui_rpcs_total{code="NotFound",method="google.bigtable.v2.Bigtable/MutateRow"} 1`,
		"tepui_rpc_seconds_bucket", "tepui_memtable_bytes", `tepui_cache_bytes{cache="block"}`, `tepui_compactions_total{kind="minor"}`, "tepui_raft_leader 1")
}

func TestPagingVisitsEachRowOnce(t *testing.T) {
	s := start(t)
	const rows = 60
	for i := range rows {
		consoletest.Set(t, s.table, fmt.Sprintf("page&\xff\\ %02d", i), "q", "v")
	}
	seen := 0
	for path := tablePage("rows") + "&prefix=page"; ; {
		page := s.expect(path, http.StatusOK, fmt.Sprintf(`page&\xff\\ %02d<`, seen))
		seen += strings.Count(page, `class="data key"`)
		next := regexp.MustCompile(`rel="next" href="([^"]*)"`).FindStringSubmatch(page)
		if next == nil {
			break
		}
		path = html.UnescapeString(next[1])
	}
	if seen != rows {
		t.Errorf("saw %d rows of %d", seen, rows)
	}
}

func TestTheHeatMapPointsAtAHotKey(t *testing.T) {
	s := start(t)
	for i := range 16 {
		consoletest.Set(t, s.table, fmt.Sprintf("user%x", i), "q", "v")
	}
	for range 300 {
		consoletest.Set(t, s.table, "user7", "q", "v")
	}
	s.expect(tablePage("heat"), http.StatusOK, `from <span class="data">user7</span>, took`)
}

func TestOtherSitesAreRefused(t *testing.T) {
	s := start(t)
	for name, prepare := range map[string]func(*http.Request){
		"foreign host": func(r *http.Request) { r.Host = "rebound.example" },
		"cross-site":   func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "cross-site") },
		"another port": func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "same-site") },
	} {
		for path := range consoletest.Pages {
			if status, _ := s.fetch(path, prepare); status != http.StatusForbidden {
				t.Errorf("%s, %s: status %d", name, path, status)
			}
		}
	}
}
