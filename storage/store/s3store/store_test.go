package s3store_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/storage/store/s3store"
	"github.com/tepuidb/tepui/storage/store/storetest"
)

var (
	check     = storetest.Check
	wantError = storetest.WantError
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t testing.TB, url string) *s3store.Store {
	t.Helper()
	s, err := s3store.Open(t.Context(), url)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func wantRefusal(t *testing.T, url, reason string) {
	t.Helper()
	_, err := s3store.Open(t.Context(), url)
	if err == nil || !strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("opening %s: got %v, want an error about %q that shows no secret", url, err, reason)
	}
}

func TestContract(t *testing.T) {
	storetest.Contract(t, func(t *testing.T) store.Store { return open(t, newMock(t).url) })
}

func TestServiceWithoutCreateIfAbsentIsRefused(t *testing.T) {
	m := newMock(t)
	m.ignoreCondition = true
	wantRefusal(t, m.url, "does not honour create-if-absent")
	if keys := m.keys(""); len(keys) != 0 {
		t.Errorf("%q were left behind", keys)
	}
}

func TestFutureFormatIsRefusedUntouched(t *testing.T) {
	m := newMock(t)
	m.objects["p/FORMAT"] = []byte("tepui store 2\n")
	m.once(http.MethodPut, "", func(http.ResponseWriter, *http.Request, func(http.ResponseWriter)) {
		t.Error("the store was written to")
	})
	_, err := s3store.Open(t.Context(), m.url)
	wantError(t, err, store.ErrFutureFormat)
}

func TestBadURLs(t *testing.T) {
	url := newMock(t).url
	for bad, reason := range map[string]string{
		strings.Replace(url, "s3:", "gs:", 1):                  "want a URL like",
		strings.Replace(url, "bucket", "", 1):                  "want a URL like",
		strings.Replace(url, "bucket", "me:hunter2@bucket", 1): "without credentials",
		strings.Replace(url, "http://", "", 1):                 "want an endpoint like",
		url + "/path":                                          "want an endpoint like",
		url + "&secret=hunter2":                                `unknown URL parameter "secret"`,
	} {
		wantRefusal(t, bad, reason)
	}
}

func TestCredentialsFile(t *testing.T) {
	m, dir := newMock(t), t.TempDir()
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY", "AWS_PROFILE"} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(dir, "config"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(dir, "credentials"))
	wantRefusal(t, m.url, "no credentials")

	check(t, os.WriteFile(filepath.Join(dir, "credentials"), []byte("[default]\naws_access_key_id=filed\naws_secret_access_key=x\n"), 0o600))
	m.once(http.MethodGet, "", func(w http.ResponseWriter, r *http.Request, apply func(http.ResponseWriter)) {
		if signature := r.Header.Get("Authorization"); !strings.Contains(signature, "Credential=filed/") {
			t.Errorf("request is signed %q", signature)
		}
		apply(w)
	})
	open(t, m.url)
}

func TestFull(t *testing.T) {
	m := newMock(t)
	log := storetest.NewLog(t, open(t, m.url), "log")
	m.once(http.MethodPut, "slots", func(w http.ResponseWriter, _ *http.Request, _ func(http.ResponseWriter)) {
		refuse(w, http.StatusInsufficientStorage, "XMinioStorageFull")
	})
	_, err := log.Append(t.Context(), nil)
	wantError(t, err, store.ErrFull)
	storetest.Append(t, log, 1, nil)
}

func TestDeleteSparesLongerNames(t *testing.T) {
	s := open(t, newMock(t).url)
	w, err := s.Create(t.Context(), "file-10")
	check(t, err)
	_, err = w.Write(make([]byte, 9<<20))
	check(t, err)
	check(t, s.Delete(t.Context(), "file-1"))
	check(t, w.Commit())
	if names, err := s.List(t.Context()); !slices.Equal(names, []string{"file-10"}) {
		t.Fatalf("files are %q, %v", names, err)
	}
}
