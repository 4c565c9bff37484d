package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// webClient keeps a connection for each caller, and uses no proxy.
var webClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: manyCallers}}

func (s *server) fetch(ctx context.Context, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.address+path, nil)
	if err != nil {
		return nil, err
	}
	resp, err := webClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, resp.Status)
	}
	return io.ReadAll(resp.Body)
}

func (s *server) pageShows(ctx context.Context, path string, texts ...[]byte) error {
	page, err := s.fetch(ctx, path)
	if err != nil {
		return err
	}
	for _, text := range texts {
		if !bytes.Contains(page, text) {
			return wrong("page %s lacks %q", path, text)
		}
	}
	return nil
}

// rowsPage asks for the 16 rows under a prefix.
func rowsPage(ctx context.Context, t table, i int) error {
	first := rowID(16 * pick(i, len(t.rows)/16))
	key := t.shape.key(first)
	query := url.Values{"table": {t.name()}, "prefix": {string(key[:len(key)-1])}}
	return t.server.pageShows(ctx, "/table/rows?"+query.Encode(), key, t.shape.key(first+15))
}

func tablesPage(ctx context.Context, t table, _ int) error {
	return t.server.pageShows(ctx, "/", []byte(t.id))
}
