//go:build linux

package faulttest

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tepuidb/tepui/server/ledgertest"
	"github.com/tepuidb/tepui/storage/store/storetest"
)

var (
	faultCount   = flag.Int("faults", 0, "how many faults a test injects (default: a few)")
	seed         = flag.Uint64("seed", 1, "the seed of the faults and of the clients")
	nodeCount    = flag.Int("nodes", 3, "how many nodes a cluster has: 3 or 5")
	clusterCount = flag.Int("clusters", 1, "how many clusters share TestRowsAreLinearizable's faults")
)

// patience only turns a hang into a failure.
const patience = time.Minute

var must = storetest.Check

// dice is a source of chance for one goroutine.
type dice struct{ *rand.Rand }

func newDice(stream int) dice { return dice{rand.New(rand.NewPCG(*seed, uint64(stream)))} }

func (d dice) fork() dice { return dice{rand.New(rand.NewPCG(d.Uint64(), d.Uint64()))} }

func (d dice) upTo(limit time.Duration) time.Duration { return time.Duration(d.Int64N(int64(limit))) }

func pick[T any](d dice, from []T) T { return from[d.IntN(len(from))] }

// crew is goroutines that repeat steps in the background.
type crew struct {
	dice    dice
	stopped context.Context
	// stop lets the steps under way finish. The end of the test calls it too.
	stop    func()
	running sync.WaitGroup
}

func newCrew(t testing.TB, d dice) *crew {
	ctx, cancel := context.WithCancel(t.Context())
	c := &crew{dice: d.fork(), stopped: ctx}
	c.stop = func() {
		cancel()
		c.running.Wait()
	}
	t.Cleanup(c.stop)
	return c
}

// repeat runs step again and again, with a mean pause in between.
func (c *crew) repeat(pause time.Duration, step func(dice)) {
	d := c.dice.fork()
	c.running.Go(func() {
		for c.stopped.Err() == nil {
			step(d)
			time.Sleep(d.upTo(2 * pause))
		}
	})
}

// tally gathers counts and times by name, from any goroutine.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
	times  map[string][]time.Duration
}

func newTally() *tally { return &tally{counts: map[string]int{}, times: map[string][]time.Duration{}} }

func (t *tally) add(name string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[name] += n
}

// await waits until some things have each been counted.
func (t *tally) await(tb testing.TB, names ...string) {
	ledgertest.Eventually(tb, func() error {
		t.mu.Lock()
		defer t.mu.Unlock()
		if i := slices.IndexFunc(names, func(name string) bool { return t.counts[name] == 0 }); i >= 0 {
			return fmt.Errorf("there have been no %s", names[i])
		}
		return nil
	})
}

func (t *tally) time(name string, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.times[name] = append(t.times[name], took.Round(time.Millisecond))
}

func (t *tally) log(tb testing.TB) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines []string
	for name, count := range t.counts {
		lines = append(lines, fmt.Sprintf("%s: %d", name, count))
	}
	for name, times := range t.times {
		slices.Sort(times)
		n := len(times)
		lines = append(lines, fmt.Sprintf("%s: median %v, 90%% %v, worst of %d %v", name, times[n/2], times[n*9/10], n, times[n-1]))
	}
	for _, line := range slices.Sorted(slices.Values(lines)) {
		tb.Log(line)
	}
}

// stopwatch keeps the longest of some calls.
type stopwatch struct {
	mu      sync.Mutex
	longest time.Duration
}

func (s *stopwatch) record(began time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.longest = max(s.longest, time.Since(began))
}

// lap is the longest call that has ended since the last lap.
func (s *stopwatch) lap() (longest time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	longest, s.longest = s.longest, 0
	return longest
}
