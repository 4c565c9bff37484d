package commitlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/storage/store/memstore"
)

const logName = "log"

// fixture is a Log whose appends to the store can be intercepted.
type fixture struct {
	store.Log
	t     *testing.T
	store store.Store
	log   *Log
	total atomic.Int64
	// before, if set, runs ahead of each append and may fail it.
	before func() error
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, store: memstore.New()}
	var err error
	f.Log, err = f.store.CreateLog(t.Context(), logName)
	f.must(err)
	f.log = New(t.Context(), f, &f.total)
	return f
}

func (f *fixture) Append(ctx context.Context, batch []byte) (store.Position, error) {
	if f.before != nil {
		if err := f.before(); err != nil {
			return 0, err
		}
	}
	return f.Log.Append(ctx, batch)
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) queue(record string, after *Commit) *Commit {
	f.t.Helper()
	commit, err := f.log.Append([]byte(record), after)
	f.must(err)
	return commit
}

func (f *fixture) replay(from store.Position) (records []string, err error) {
	extent, err := f.store.SealLog(f.t.Context(), logName)
	f.must(err)
	err = Replay(f.t.Context(), f.store, logName, store.Extent{First: from, End: extent.End}, func(record []byte) error {
		records = append(records, string(record))
		return nil
	})
	return records, err
}

func (f *fixture) want(from store.Position, want ...string) {
	f.t.Helper()
	if got, err := f.replay(from); err != nil || !slices.Equal(got, want) {
		f.t.Fatalf("replayed %q, %v; want %q", got, err, want)
	}
}

func TestRecordsQueuedTogetherShareOneAppend(t *testing.T) {
	f := newFixture(t)
	first, second := f.queue("a", nil), f.queue("", nil)
	if first.State() != Pending {
		t.Fatal("a record is durable before anyone waits for it")
	}
	f.must(f.log.Wait(second))
	if first.State() != Durable || f.log.Next() != 2 || f.log.Written() == 0 || f.log.Written() != f.total.Load() {
		t.Fatalf("state %v, next %d, %d of %d bytes", first.State(), f.log.Next(), f.log.Written(), f.total.Load())
	}
	f.want(1, "a", "")
}

func TestARedoPointTakenDuringAnAppendMissesNothing(t *testing.T) {
	f := newFixture(t)
	f.must(f.log.Wait(f.queue("flushed", nil)))
	var redo store.Position
	var late *Commit
	f.before = func() error {
		f.before, redo, late = nil, f.log.Next(), f.queue("late", nil)
		return nil
	}
	f.must(f.log.Wait(f.queue("under way", nil)))
	if late.State() != Pending {
		t.Fatal("a record rode on an append that began without it")
	}
	f.must(f.log.Wait(late))
	f.must(f.log.Trim(redo))
	f.want(redo, "under way", "late")
}

func TestAFailureTakesAllThatMayBuildOnIt(t *testing.T) {
	f := newFixture(t)
	f.must(f.log.Wait(f.queue("kept", nil)))
	first := f.queue("fails", nil)
	var second *Commit
	f.before = func() error {
		f.before, second = nil, f.queue("queued meanwhile", first)
		return store.ErrFull
	}
	firstErr := f.log.Wait(first)
	_, thirdErr := f.log.Append([]byte("builds on the failure"), second)
	for i, err := range []error{firstErr, f.log.Wait(second), thirdErr} {
		if !errors.Is(err, store.ErrFull) {
			t.Errorf("record %d: %v", i, err)
		}
	}
	f.must(f.log.Wait(f.queue("starts afresh", nil)))
	f.want(1, "kept", "starts afresh")
}

func TestASealedLogAcknowledgesNothing(t *testing.T) {
	f := newFixture(t)
	f.must(f.log.Wait(f.queue("kept", nil)))
	late := f.queue("late", nil)
	f.want(1, "kept")
	if err := f.log.Wait(late); !errors.Is(err, store.ErrSealed) || late.State() != Failed {
		t.Fatalf("got %v", err)
	}
	f.must(f.log.Close())
}

func TestTheLogHoldsExactlyWhatConcurrentWritersWereTold(t *testing.T) {
	f := newFixture(t)
	appends := 0
	f.before = func() error {
		if appends++; appends%5 == 0 {
			return store.ErrFull
		}
		return nil
	}
	acknowledged := make([][]string, 8)
	var writers sync.WaitGroup
	for w := range acknowledged {
		writers.Go(func() {
			for i := range 300 {
				record := fmt.Sprint(w, " ", i)
				if commit, err := f.log.Append([]byte(record), nil); err == nil && f.log.Wait(commit) == nil {
					acknowledged[w] = append(acknowledged[w], record)
				}
			}
		})
	}
	writers.Wait()
	records, err := f.replay(1)
	f.must(err)
	slices.SortStableFunc(records, func(a, b string) int { return strings.Compare(a[:1], b[:1]) })
	if want := slices.Concat(acknowledged...); len(want) == 0 || !slices.Equal(records, want) {
		t.Fatalf("replayed %d records, of %d acknowledged", len(records), len(want))
	}
}

func TestReplayRefusesABatchThatItCannotRead(t *testing.T) {
	for batch, want := range map[string]error{
		"\x02\x01a": store.ErrFutureFormat,
		"\x01\x05a": store.ErrCorrupt,
		"\x01\x80":  store.ErrCorrupt,
	} {
		f := newFixture(t)
		_, err := f.Append(t.Context(), []byte(batch))
		f.must(err)
		if records, err := f.replay(1); !errors.Is(err, want) || len(records) > 0 || !strings.Contains(err.Error(), logName) {
			t.Errorf("%q: replayed %q, %v", batch, records, err)
		}
	}
}
