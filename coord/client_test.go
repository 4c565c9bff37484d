package coord

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/tepuidb/tepui/coord/internal/state"
)

func TestTransactions(t *testing.T) {
	c := connect(t, ClientConfig{Local: startAlone(t, MemberConfig{})})
	empty := view(t, c)
	first := publish(t, c, Txn{Put: []Put{{Path: "/a/2"}, {Path: "/b"}, {Path: "/a/1", Data: []byte("\xff")}, {Path: "/a"}}})
	before := view(t, c)
	if !closed(empty.Superseded()) || closed(before.Superseded()) || before.Index() != first {
		t.Fatalf("the commit at %d did not replace the view at %d with one at that index", first, empty.Index())
	}
	var paths []string
	for f := range before.List("/a/") {
		paths = append(paths, f.Path)
	}
	if !slices.Equal(paths, []string{"/a/1", "/a/2"}) {
		t.Fatalf("listed %q", paths)
	}

	for _, failing := range []Condition{{Path: "/b"}, {Path: "/b", Version: first + 1}, {Path: "/c", Version: first}} {
		_, err := c.Commit(t.Context(), Txn{If: []Condition{{Path: "/a", Version: first}, failing}, Delete: []string{"/a"}})
		wantError(t, err, ErrConflict)
	}
	publish(t, c, Txn{Delete: []string{"/absent"}})
	if must(c.Sync(t.Context()))(t) != before {
		t.Fatal("the view was replaced though nothing changed")
	}

	publish(t, c, Txn{If: []Condition{{Path: "/b", Version: first}}, Delete: []string{"/a/1", "/b"}, Put: put("/b", "new").Put})
	wantFile(t, view(t, c), "/b", "new")
	if _, ok := view(t, c).Get("/a/1"); ok {
		t.Fatal("a deleted file is still there")
	}
	wantFile(t, before, "/a/1", "\xff")
}

func TestBadCallsAreRefused(t *testing.T) {
	c := connect(t, ClientConfig{Local: startAlone(t, MemberConfig{})})
	for message, txn := range map[string]Txn{
		"empty":          put("", "x"),
		"not UTF-8":      {Delete: []string{"\xff"}},
		"over the limit": {Put: []Put{{Path: "/big", Data: make([]byte, state.MaxTxnBytes)}}},
	} {
		_, err := c.Commit(t.Context(), txn)
		wantMessage(t, err, message)
	}
	wantMessage(t, c.Settle(t.Context(), 1000), "cannot settle index 1000")
	wantMessage(t, c.RemoveMember(t.Context(), "solo"), "last voter")
	wantMessage(t, c.AddMember(t.Context(), "other", "here"), `address of member "solo"`)
	wantMessage(t, c.AddMember(t.Context(), "", "there"), "needs an id")
}

func TestLockPassesOnWhenItsSessionEnds(t *testing.T) {
	m := startAlone(t, MemberConfig{})
	a, b := connect(t, ClientConfig{Local: m}), connect(t, ClientConfig{Local: m})
	holder := session(t, a)
	must(holder.Commit(t.Context(), lock("/lock")))(t)
	_, err := b.Commit(t.Context(), lock("/lock"))
	wantError(t, err, ErrConflict)
	if f, _ := view(t, b).Get("/lock"); f.Owner != holder.ID() {
		t.Fatalf("after the conflict the loser sees owner %d, want %d", f.Owner, holder.ID())
	}

	check(t, holder.End(t.Context()))
	if holder.Valid() || !closed(holder.Expired()) {
		t.Fatal("an ended session is still in force")
	}
	_, err = holder.Commit(t.Context(), put("/late", ""))
	wantError(t, err, ErrExpired)
	if next := session(t, a); next.ID() <= holder.ID() {
		t.Fatalf("session %d followed %d", next.ID(), holder.ID())
	}

	publish(t, b, lock("/lock"))
	b.Close()
	publish(t, a, lock("/lock"))
	_, err = b.View(t.Context())
	wantError(t, err, ErrClosed)
	_, err = b.Sync(t.Context())
	wantError(t, err, ErrClosed)
}

func TestCallsGiveUpWithoutALeader(t *testing.T) {
	m := must(StartMember(MemberConfig{ID: "waiting", Address: "here"}))(t)
	defer func() { check(t, m.Close()) }()
	c := connect(t, ClientConfig{Local: m, patience: time.Millisecond})
	_, err := c.View(briefly(t))
	wantError(t, err, context.DeadlineExceeded)

	c.lease.Store(int64(50 * time.Millisecond))
	_, err = c.View(t.Context())
	wantError(t, err, ErrNoQuorum)
	_, err = c.Commit(t.Context(), put("/a", ""))
	wantError(t, err, ErrNoQuorum)
	wantError(t, c.Settle(t.Context(), 1), ErrNoQuorum)
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		m := must(StartMember(alone(MemberConfig{})))(b)
		c := NewClient(ClientConfig{Local: m})
		view(b, c)
		c.Close()
		check(b, m.Close())
	}
}

func BenchmarkView(b *testing.B) {
	c, ctx := connect(b, ClientConfig{Local: startAlone(b, MemberConfig{})}), b.Context()
	for b.Loop() {
		if _, err := c.View(ctx); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCommitAndSettle(b *testing.B) {
	for name, start := range map[string]func(*testing.B) *Client{
		"one":   func(b *testing.B) *Client { return connect(b, ClientConfig{Local: startAlone(b, MemberConfig{})}) },
		"three": func(b *testing.B) *Client { return newCluster(b, 3).nodes["n0"].client },
	} {
		b.Run(name, func(b *testing.B) {
			c, txn := start(b), put("/file", "data")
			for b.Loop() {
				publish(b, c, txn)
			}
		})
	}
}

func TestALeaseEndsByEitherClock(t *testing.T) {
	const hour = int64(time.Hour)
	for name, c := range map[string]struct {
		monotonic, wall int64 // how far each clock has gone on
		inForce         bool
	}{
		"no time has passed":                    {0, 0, true},
		"the machine has slept":                 {0, 2 * hour, false},
		"the time of day was set back":          {0, -2 * hour, true},
		"it was set back, and the lease is out": {2 * hour, -2 * hour, false},
	} {
		var e expiry
		e.set(time.Now().Add(time.Hour))
		e.sinceEpoch.Add(-c.monotonic)
		if e.unixNanos.Add(-c.wall); e.inForce() != c.inForce {
			t.Errorf("%s: in force is %t", name, !c.inForce)
		}
	}
}

func TestTheNextRenewalMakesUpForAStepOfTheClock(t *testing.T) {
	c := connect(t, ClientConfig{Local: startAlone(t, MemberConfig{})})
	before := session(t, c)
	before.expiry.unixNanos.Store(0)
	c.expiry.unixNanos.Store(0)
	if after, err := c.Session(t.Context()); err != nil || after != before {
		t.Fatalf("the session %d did not go on: %v", before.ID(), err)
	}
}
