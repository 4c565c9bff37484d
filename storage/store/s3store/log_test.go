package s3store_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/storage/store/storetest"
)

// failAppend makes an append fail, and returns what lands its request.
func failAppend(t *testing.T, m *mock, log store.Log) (land func()) {
	t.Helper()
	held := make(chan func(http.ResponseWriter), 1)
	m.with(func() {
		m.hook = func(w http.ResponseWriter, r *http.Request, apply func(http.ResponseWriter)) {
			if r.Method != http.MethodPut {
				apply(w)
				return
			}
			select {
			case held <- apply:
			default: // a slow machine sent it twice
			}
			refuse(w, http.StatusBadRequest, "Injected")
		}
	})
	if _, err := log.Append(t.Context(), []byte("refused")); err == nil {
		t.Fatal("the append succeeded")
	}
	m.with(func() { m.hook = nil })
	apply := <-held
	return func() { apply(httptest.NewRecorder()) }
}

// pause holds the next matching request until resume is called.
func pause(m *mock, method, part string) (paused <-chan struct{}, resume func()) {
	arrived, resumed := make(chan struct{}), make(chan struct{})
	m.once(method, part, func(w http.ResponseWriter, _ *http.Request, apply func(http.ResponseWriter)) {
		close(arrived)
		<-resumed
		apply(w)
	})
	return arrived, func() { close(resumed) }
}

func (m *mock) holds(text string) (found bool) {
	m.with(func() {
		for _, data := range m.objects {
			found = found || bytes.Contains(data, []byte(text))
		}
	})
	return found
}

// Failed requests land at once, at any later time, or never.
func TestFailedAppendsAreVoided(t *testing.T) {
	m := newMock(t)
	s := open(t, m.url)
	for seed := range uint64(20) {
		rng, name := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("log-", seed)
		log, untrimmed := storetest.NewLog(t, s, name), store.Position(1)
		var (
			all    [][]byte
			flying []func()
		)
		for step := range 30 {
			switch action := rng.IntN(10); {
			case action < 3 || step == 29:
				all = append(all, storetest.Noise(uint64(step), 10))
				storetest.Append(t, log, store.Position(len(all)), all[len(all)-1])
			case action < 5:
				failAppend(t, m, log)()
			case action < 7:
				flying = append(flying, failAppend(t, m, log))
			case action < 9 && len(flying) > 0:
				flying[0]()
				flying = flying[1:]
			case action == 9:
				before := store.Position(1 + len(all) - rng.IntN(min(4, 1+len(all))))
				untrimmed = max(untrimmed, before)
				check(t, log.Trim(t.Context(), before))
			}
		}
		storetest.WantLog(t, s, name, untrimmed, all)
		for first := untrimmed; int(first) <= len(all); first++ {
			storetest.WantPart(t, s, name, store.Extent{First: first, End: first + 1}, all)
		}
	}
}

func TestRetryCollidesWithItsFirstTry(t *testing.T) {
	m, all := newMock(t), storetest.Batches(10, 20)
	s := open(t, m.url)
	loseAnswer := func(w http.ResponseWriter, _ *http.Request, apply func(http.ResponseWriter)) {
		apply(httptest.NewRecorder())
		refuse(w, http.StatusServiceUnavailable, "SlowDown")
	}
	m.once(http.MethodPut, "live", loseAnswer)
	log := storetest.NewLog(t, s, "log")
	m.once(http.MethodPut, "slots", loseAnswer)
	storetest.Append(t, log, 1, all[0])
	storetest.Append(t, log, 2, all[1])
	m.once(http.MethodPut, "slots", loseAnswer)
	storetest.WantLog(t, s, "log", 1, all)
	if keys := m.keys("p/slots"); len(keys) != 3 {
		t.Fatalf("slots are %q, want two batches and a seal", keys)
	}
}

func TestConflictIsRetried(t *testing.T) {
	m, all := newMock(t), storetest.Batches(10)
	s := open(t, m.url)
	storetest.NewLog(t, s, "log", all...)
	m.once(http.MethodPut, "slots", func(w http.ResponseWriter, _ *http.Request, _ func(http.ResponseWriter)) {
		refuse(w, http.StatusConflict, "ConditionalRequestConflict")
	})
	storetest.WantLog(t, s, "log", 1, all)
}

func TestSecondRequestOvertakesAStalledOne(t *testing.T) {
	m, all := newMock(t), storetest.Batches(10)
	s := open(t, m.url)
	_, resume := pause(m, http.MethodPut, "slots")
	defer resume()
	storetest.NewLog(t, s, "log", all...)
	storetest.WantLog(t, s, "log", 1, all)
}

func TestTrimLeavesNothing(t *testing.T) {
	m := newMock(t)
	log := storetest.NewLog(t, open(t, m.url), "log", slices.Repeat([][]byte{[]byte("secret")}, 10)...)
	check(t, log.Trim(t.Context(), 3))
	failAppend(t, m, log)()
	m.once(http.MethodPost, "delete", func(w http.ResponseWriter, _ *http.Request, _ func(http.ResponseWriter)) {
		refuse(w, http.StatusForbidden, "AccessDenied")
	})
	if log.Trim(t.Context(), 11) == nil || !m.holds("secret") || !m.holds("refused") {
		t.Fatal("a failed deletion went unnoticed")
	}
	check(t, log.Trim(t.Context(), 11))
	if m.holds("secret") || m.holds("refused") || len(m.keys("p/floors")) != 1 {
		t.Fatalf("%q remain", m.keys(""))
	}
}

func TestWriterInDoubtStaysFencedAfterDelete(t *testing.T) {
	m := newMock(t)
	s := open(t, m.url)
	log := storetest.NewLog(t, s, "log", []byte("secret"), []byte("secret"))
	failAppend(t, m, log)()
	check(t, s.DeleteLog(t.Context(), "log"))
	before := m.keys("")
	wantError(t, log.Trim(t.Context(), 2), store.ErrSealed)
	_, err := log.Append(t.Context(), []byte("late"))
	wantError(t, err, store.ErrSealed)
	if m.holds("secret") || m.holds("refused") || !slices.Equal(before, m.keys("")) {
		t.Fatalf("%q remain", m.keys(""))
	}
}

// A sealer picks a slot and sleeps, while the writer goes on and tries to trim it.
func TestSlowSealerStillGetsEveryBatch(t *testing.T) {
	m, all := newMock(t), storetest.Batches(10)
	s := open(t, m.url)
	log := storetest.NewLog(t, s, "log", all...)
	paused, resume := pause(m, http.MethodPut, "slots")
	ends := make(chan store.Position)
	go func() {
		extent, _ := s.SealLog(t.Context(), "log")
		ends <- extent.End
	}()
	<-paused
	var err error
	for err == nil && len(all) < 100 {
		if _, err = log.Append(t.Context(), []byte("more")); err == nil {
			all = append(all, []byte("more"))
			wantError(t, log.Trim(t.Context(), 100), store.ErrSealed)
		}
	}
	resume()
	if end := <-ends; int(end) != len(all)+1 {
		t.Fatalf("the log ends at %d after %d batches", end, len(all))
	}
	wantError(t, err, store.ErrSealed) // the writer gave way by itself
	storetest.WantLog(t, s, "log", 1, all)
}

func TestDamage(t *testing.T) {
	for name, damage := range map[string]func(objects map[string][]byte, key string){
		"flipped bit": func(objects map[string][]byte, key string) { objects[key][30] ^= 1 },
		"cut short":   func(objects map[string][]byte, key string) { objects[key] = nil },
		"missing":     func(objects map[string][]byte, key string) { delete(objects, key) },
	} {
		t.Run(name, func(t *testing.T) {
			m, all := newMock(t), storetest.Batches(10, 20, 30)
			s := open(t, m.url)
			log := storetest.NewLog(t, s, "log", all...)
			keys := m.keys("p/slots") // newest first
			wantBlamed := func(err error, key string) {
				t.Helper()
				if wantError(t, err, store.ErrCorrupt); !strings.Contains(err.Error(), key) {
					t.Fatalf("%v does not name %s", err, key)
				}
			}
			m.with(func() { damage(m.objects, keys[1]) })
			extent, err := s.SealLog(t.Context(), "log")
			check(t, err)
			storetest.WantPart(t, s, "log", store.Extent{First: 3, End: 4}, all)
			_, err = storetest.ReadPart(t.Context(), s, "log", extent)
			wantBlamed(err, keys[1])

			m.with(func() { damage(m.objects, keys[0]) })
			_, err = s.SealLog(t.Context(), "log")
			wantBlamed(err, keys[0])
			_, err = log.Append(t.Context(), nil)
			wantError(t, err, store.ErrSealed)
			check(t, s.DeleteLog(t.Context(), "log"))
		})
	}
}
