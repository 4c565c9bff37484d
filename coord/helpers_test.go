package coord

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"
)

// testTimeout only turns a hang into a failure.
const testTimeout = 30 * time.Second

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func wantMessage(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one that says %q", err, part)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// briefly is for a call that must not succeed.
func briefly(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func alone(config MemberConfig) MemberConfig {
	config.ID = "solo"
	if config.Address == "" {
		config.Address = "here"
	}
	config.Bootstrap = []Peer{{ID: config.ID, Address: config.Address}}
	return config
}

func startAlone(t testing.TB, config MemberConfig) *Member {
	m := must(StartMember(alone(config)))(t)
	t.Cleanup(func() { check(t, m.Close()) })
	return m
}

func connect(t testing.TB, config ClientConfig) *Client {
	c := NewClient(config)
	t.Cleanup(c.Close)
	return c
}

func session(t testing.TB, c *Client) *Session {
	t.Helper()
	return must(c.Session(t.Context()))(t)
}

func view(t testing.TB, c *Client) *View {
	t.Helper()
	return must(c.View(t.Context()))(t)
}

func put(path, data string) Txn { return Txn{Put: []Put{{Path: path, Data: []byte(data)}}} }

func lock(path string) Txn {
	return Txn{If: []Condition{{Path: path}}, Put: []Put{{Path: path, Ephemeral: true}}}
}

// publish commits and settles.
func publish(t testing.TB, c *Client, txn Txn) Index {
	t.Helper()
	index := must(c.Commit(t.Context(), txn))(t)
	check(t, c.Settle(t.Context(), index))
	return index
}

func wantFile(t testing.TB, v *View, path, want string) {
	t.Helper()
	if f, ok := v.Get(path); !ok || string(f.Data) != want {
		t.Fatalf("%s holds %q (present: %v), want %q", path, f.Data, ok, want)
	}
}

func counter(v *View) (value int, version Index) {
	f, _ := v.Get("/counter")
	value, _ = strconv.Atoi(string(f.Data))
	return value, f.Version
}

// increment adds one to the counter. A commit that ran, and then reported a
// conflict with itself, would make it add two.
func increment(ctx context.Context, c *Client) (int, Index, error) {
	for {
		v, err := c.View(ctx)
		if err != nil {
			return 0, 0, err
		}
		value, version := counter(v)
		txn := put("/counter", strconv.Itoa(value+1))
		txn.If = []Condition{{Path: "/counter", Version: version}}
		if index, err := c.Commit(ctx, txn); !errors.Is(err, ErrConflict) {
			return value + 1, index, err
		}
	}
}
