package webguard_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tepuidb/tepui/server/webguard"
)

func TestGuards(t *testing.T) {
	for _, c := range []struct {
		method, host, origin string
		page, api            bool
	}{
		{"GET", "localhost:8086", "", true, true},
		{"GET", "LOCALHOST", "", true, true},
		{"GET", "[::1]:8086", "", true, true},
		{"POST", "127.0.0.1:8086", "http://127.0.0.1:8086", true, true},
		{"POST", "127.0.0.1:8086", "http://other.example", false, false},
		{"POST", "127.0.0.1:8086", "null", false, false},
		{"GET", "localhost.other.example", "", false, false},
		{"POST", "other.example:8086", "http://other.example:8086", false, false},
		{"POST", "bigtable:8086", "", false, true},
	} {
		passes := func(wrap func(http.Handler) http.Handler) (reached bool) {
			r := httptest.NewRequestWithContext(t.Context(), c.method, "/", nil)
			if r.Host = c.host; c.origin != "" {
				r.Header.Set("Origin", c.origin)
			}
			wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached = true })).ServeHTTP(httptest.NewRecorder(), r)
			return reached
		}
		if page, api := passes(webguard.Wrap), passes(webguard.WrapAPI); page != c.page || api != c.api {
			t.Errorf("%+v: Wrap passed it: %v, WrapAPI: %v", c, page, api)
		}
	}
}
