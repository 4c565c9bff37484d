//go:build linux

package faulttest

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/server/ledgertest"
)

// counters has a writer for each tablet, which increments a row of its own
// through the gateway. No call may fail, and each must count exactly once.
type counters struct {
	*crew
	cluster *cluster
	stalls  stopwatch
	counts  [len(letters) / 2]atomic.Uint64
}

func startCounters(c *cluster, pause time.Duration) *counters {
	c.createTable(nil)
	w := &counters{crew: newCrew(c, newDice(0)), cluster: c}
	for i := range w.counts {
		w.repeat(pause, func(dice) {
			ctx, cancel := context.WithTimeout(c.Context(), patience)
			defer cancel()
			began := time.Now()
			got, err := increment(ctx, c.gateway, letters[2*i:][:1])
			w.stalls.record(began)
			if c.expect("increment", err); err == nil {
				if before := w.counts[i].Swap(got); got != before+1 {
					c.Errorf("an increment of %d gave %d", before, got)
				}
			}
		})
	}
	w.lap()
	return w
}

// lap waits for every writer's call under way, and returns the longest stall
// since the last lap.
func (w *counters) lap() time.Duration {
	var before [len(w.counts)]uint64
	for i := range before {
		before[i] = w.counts[i].Load()
	}
	ledgertest.Eventually(w.cluster, func() error {
		for i := range before {
			if w.counts[i].Load() == before[i] {
				return fmt.Errorf("writer %d is stuck", i)
			}
		}
		return nil
	})
	return w.stalls.lap()
}

func TestFailoverLooksLikeLatency(t *testing.T) {
	t.Parallel()
	c, stalls := startCluster(t), newTally()
	writers := startCounters(c, 10*time.Millisecond)
	// The victim stays away until the writers have got by without it.
	outlasted := func(c *cluster, _ dice, victim *node) {
		c.awaitExpiry(victim)
		c.readAll()
	}
	kinds := []fault{{"kill", lasting(killNode, outlasted)}, {"freeze", lasting(freezeNode, outlasted)}}
	c.torment(newDice(1), *faultCount, kinds, func(f fault, victim role) {
		stalls.time("stall in a "+f.name+" of "+victim.name, writers.lap())
	})
	stalls.log(t)
}

func TestAMinorityServesNothing(t *testing.T) {
	t.Parallel()
	c, d := startCluster(t), newDice(0)
	c.createTable(nil)
	_, err := increment(t.Context(), c.gateway, "a")
	must(t, err)
	must(t, c.control.Move(t.Context(), table, []byte("a"), c.nodes[0].address))
	heal := isolateNode(c, d, c.nodes[0])
	defer heal()
	c.awaitExpiry(c.nodes[0])
	_, err = increment(t.Context(), c.gateway, "a")
	must(t, err)
	if cells, err := read(t.Context(), c.nodes[0].conn, []byte("a")); status.Code(err) != codes.Unavailable {
		t.Errorf("the cut-off node answered %v, %v", cells, err)
	}
	heal()
	c.awaitWhole()
	cells, err := read(t.Context(), c.nodes[0].conn, []byte("a"))
	if must(t, err); decode(cells[address{"a", numberColumn}]) != 2 {
		t.Errorf("the node came back with %v", cells)
	}
}

// BenchmarkMove gives the longest write during each planned move.
func BenchmarkMove(b *testing.B) {
	c, stalls := startCluster(b), newTally()
	writers := startCounters(c, time.Millisecond)
	for b.Loop() {
		shown, err := c.control.Show(b.Context(), table)
		must(b, err)
		for _, n := range c.awaitWhole() {
			if n.ID != shown.Tablets[0].Node {
				time.Sleep(100 * time.Millisecond) // for the memtable to have something in it
				stalls.time("longest write without a move", writers.lap())
				must(b, c.control.Move(b.Context(), table, []byte("a"), n.ID))
				stalls.time("longest write in a move", writers.lap())
				break
			}
		}
	}
	stalls.log(b)
}

// BenchmarkSaturated fails if a session is lost in 15 s of writes beside eight
// busy processes for each core. It is no test because it would upset the others.
func BenchmarkSaturated(b *testing.B) {
	c := startCluster(b)
	writers, before := startCounters(c, time.Millisecond), c.awaitWhole()
	for b.Loop() {
		ctx, cancel := context.WithTimeout(b.Context(), 15*time.Second)
		var busy []*exec.Cmd
		for range 8 * runtime.NumCPU() {
			cmd := exec.CommandContext(ctx, "sh", "-c", "while :; do :; done")
			cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
			must(b, cmd.Start())
			busy = append(busy, cmd)
		}
		for _, cmd := range busy {
			if err := cmd.Wait(); ctx.Err() == nil {
				b.Errorf("a busy process ended early: %v", err)
			}
		}
		cancel()
	}
	b.ReportMetric(float64(writers.lap().Milliseconds()), "ms-longest-write")
	for i, after := range c.awaitWhole() {
		if after.Server != before[i].Server {
			b.Errorf("%s lost its session", c.nodes[i].name)
		}
	}
}
