package s3store_test

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// mock is as much of S3 as the store uses, with a hook for faults.
type mock struct {
	url string

	mu              sync.Mutex
	objects         map[string][]byte
	uploads         map[string][]byte // by key, which is also the upload's id
	ignoreCondition bool
	hook            hook
}

// hook stands between a request and the service, which apply runs it on.
type hook func(w http.ResponseWriter, r *http.Request, apply func(http.ResponseWriter))

func newMock(t *testing.T) *mock {
	m := &mock{objects: map[string][]byte{}, uploads: map[string][]byte{}}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.url = "s3://bucket/p?region=test&endpoint=" + server.URL
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test")
	return m
}

func (m *mock) with(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

// keys lists the objects under a prefix, in order.
func (m *mock) keys(prefix string) (keys []string) {
	m.with(func() { keys = under(m.objects, prefix) })
	return keys
}

// once hooks the next request that has the method and whose URL holds part.
func (m *mock) once(method, part string, h hook) {
	var first sync.Once
	m.with(func() {
		m.hook = func(w http.ResponseWriter, r *http.Request, apply func(http.ResponseWriter)) {
			hooked := false
			if r.Method == method && strings.Contains(r.URL.String(), part) {
				first.Do(func() { hooked = true })
			}
			if hooked {
				h(w, r, apply)
			} else {
				apply(w)
			}
		}
	})
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	apply := func(w http.ResponseWriter) { m.with(func() { m.serve(w, r, body) }) }
	var h hook
	if m.with(func() { h = m.hook }); h == nil {
		apply(w)
	} else {
		h(w, r, apply)
	}
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func under(objects map[string][]byte, prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(objects)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

func (m *mock) serve(w http.ResponseWriter, r *http.Request, body []byte) {
	key := strings.TrimPrefix(r.URL.Path, "/bucket/")
	data, found := m.objects[key]
	switch query := r.URL.Query(); {
	case query.Has("uploads") || query.Has("uploadId"):
		m.serveUpload(w, r, key, body)
	case query.Has("list-type"):
		after := max(query.Get("start-after"), query.Get("continuation-token"))
		keys := slices.DeleteFunc(under(m.objects, query.Get("prefix")), func(key string) bool { return key <= after })
		limit, _ := strconv.Atoi(query.Get("max-keys"))
		limit = min(limit, 3) // short pages are allowed, and exercise paging
		fmt.Fprint(w, "<ListBucketResult>")
		if len(keys) > limit {
			keys = keys[:limit]
			fmt.Fprintf(w, "<IsTruncated>true</IsTruncated><NextContinuationToken>%s</NextContinuationToken>", keys[limit-1])
		}
		for _, key := range keys {
			fmt.Fprintf(w, "<Contents><Key>%s</Key><Size>%d</Size></Contents>", key, len(m.objects[key]))
		}
		fmt.Fprint(w, "</ListBucketResult>")
	case query.Has("delete"):
		var request struct {
			Keys []string `xml:"Object>Key"`
		}
		_ = xml.Unmarshal(body, &request)
		for _, key := range request.Keys {
			delete(m.objects, key)
		}
		fmt.Fprint(w, "<DeleteResult></DeleteResult>")
	case r.Method == http.MethodPut && found && r.Header.Get("If-None-Match") == "*" && !m.ignoreCondition:
		refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
	case r.Method == http.MethodPut:
		m.objects[key] = body
	case r.Method == http.MethodDelete:
		delete(m.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case !found:
		refuse(w, http.StatusNotFound, "NoSuchKey")
	default:
		http.ServeContent(w, r, "", time.Unix(1, 0), bytes.NewReader(data))
	}
}

func (m *mock) serveUpload(w http.ResponseWriter, r *http.Request, key string, body []byte) {
	data, found := m.uploads[key]
	switch {
	case r.Method == http.MethodGet:
		fmt.Fprint(w, "<ListMultipartUploadsResult>")
		for _, key := range under(m.uploads, r.URL.Query().Get("prefix")) {
			fmt.Fprintf(w, "<Upload><Key>%s</Key><UploadId>%[1]s</UploadId></Upload>", key)
		}
		fmt.Fprint(w, "</ListMultipartUploadsResult>")
	case r.URL.Query().Has("uploads"):
		m.uploads[key] = nil
		fmt.Fprintf(w, "<InitiateMultipartUploadResult><UploadId>%s</UploadId></InitiateMultipartUploadResult>", key)
	case !found:
		refuse(w, http.StatusNotFound, "NoSuchUpload")
	case r.Method == http.MethodPut:
		m.uploads[key] = append(data, body...)
	case r.Method == http.MethodPost:
		m.objects[key] = data
		delete(m.uploads, key)
		fmt.Fprint(w, "<CompleteMultipartUploadResult><Bucket>bucket</Bucket></CompleteMultipartUploadResult>")
	default:
		delete(m.uploads, key)
		w.WriteHeader(http.StatusNoContent)
	}
}
