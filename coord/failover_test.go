package coord

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestLosingANodeEndsOnlyItsSession(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		size           int
		leader, frozen bool
	}{{3, true, false}, {3, true, true}, {3, false, true}, {5, true, true}} {
		t.Run(fmt.Sprintf("%+v", tc), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, tc.size)
			outsider := c.outsider("outsider", "n0")
			victim, others := c.roles(outsider)
			if !tc.leader {
				victim, others[0] = others[0], victim
			}
			survivors := []*Session{session(t, outsider)}
			for _, n := range others {
				survivors = append(survivors, session(t, n.client))
			}
			holder := session(t, victim.client)
			publish(t, victim.client, lock("/lock"))

			start := time.Now()
			if tc.frozen {
				c.isolate(victim.config.Address)
			} else {
				victim.kill()
			}
			index := must(outsider.Commit(t.Context(), put("/file", "new")))(t)
			committed := time.Since(start)
			check(t, outsider.Settle(t.Context(), index))
			t.Logf("committed after %v, expired after %v", committed, time.Since(start))
			if holder.Valid() {
				t.Fatal("Settle returned while the lost node still had its lease")
			}
			if _, err := victim.client.View(briefly(t)); err == nil {
				t.Fatal("the lost node served a stale view")
			}
			publish(t, others[0].client, lock("/lock"))
			for _, s := range survivors {
				if v := view(t, s.client); !v.Alive(s.ID()) {
					t.Fatalf("%s lost its session", s.client.node)
				}
				wantFile(t, view(t, s.client), "/file", "new")
			}

			c.heal()
			if tc.frozen {
				eventually(t, "the node learns of its expiry", func() bool { return closed(holder.Expired()) })
			} else {
				victim = c.start(victim.config)
			}
			wantFile(t, view(t, victim.client), "/file", "new")
		})
	}
}

func TestSessionsOutlastALostMajority(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	sessions := []*Session{session(t, c.outsider("outsider", "n1"))}
	for _, n := range c.nodes {
		sessions = append(sessions, session(t, n.client))
	}
	// The outsider still reaches every member; they do not reach each other.
	c.cut(func(from, to string) bool { return from != "outsider" && to != "outsider" })
	time.Sleep(2 * DefaultLease)
	for _, s := range sessions {
		_, errView := s.client.View(briefly(t))
		_, errSync := s.client.Sync(briefly(t))
		if s.Valid() || errView == nil || errSync == nil || closed(s.Expired()) {
			t.Fatalf("%s without a majority: valid %v, View %v, Sync %v, expired %v", s.client.node, s.Valid(), errView, errSync, closed(s.Expired()))
		}
	}
	c.heal()
	for _, s := range sessions {
		check(t, s.client.Settle(t.Context(), must(s.Commit(t.Context(), put("/file", "")))(t)))
	}
}

func TestCommitWhoseReplyIsLostRunsOnce(t *testing.T) {
	t.Parallel()
	for _, outlast := range []bool{false, true} {
		t.Run(fmt.Sprint("session expires: ", outlast), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 3)
			outsider := c.outsider("outsider", "n0")
			leader, followers := c.roles(outsider)
			witness, s := followers[0].client, session(t, outsider)

			c.cut(func(_, to string) bool { return to == "outsider" })
			done := make(chan error)
			go func() {
				_, _, err := increment(t.Context(), outsider)
				done <- err
			}()
			eventually(t, "the commit", func() bool {
				value, _ := counter(view(t, witness))
				return value == 1 && (!outlast || !view(t, witness).Alive(s.ID()))
			})
			leader.kill()
			c.cut(func(from, _ string) bool { return from == leader.config.Address })
			check(t, <-done)
			wantFile(t, must(witness.Sync(t.Context()))(t), "/counter", "1")
		})
	}
}

// Leader and client are cut off together with a non-voter, which raft's own
// check of leadership would count.
func TestANonVoterProvesNoLeadership(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	leader, _ := c.roles(c.nodes["n0"].client)
	c.start(MemberConfig{ID: "learner", Address: "learner"})
	check(t, leader.member.raft.AddNonvoter("learner", "learner", 0, 0).Error())
	c.isolate(leader.config.Address, "learner")
	if _, err := leader.client.Sync(briefly(t)); err == nil {
		t.Fatal("a leader without a majority of voters served Sync")
	}
}

func TestPromisesHoldThroughPartitions(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 5)
	var (
		workers         sync.WaitGroup
		stop            atomic.Bool
		counted         sync.Map // values that an increment returned
		total, settled  atomic.Int64
		holders         []*Session
		holdersMu       sync.Mutex
		ctx, cancelLock = context.WithCancel(t.Context())
	)
	repeat := func(step func() error) {
		workers.Go(func() {
			for ; !stop.Load(); time.Sleep(10 * time.Millisecond) {
				if err := step(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for name, n := range c.nodes {
		repeat(func() error {
			value, index, err := increment(t.Context(), n.client)
			if err != nil {
				return err
			}
			total.Add(1)
			if _, twice := counted.LoadOrStore(value, true); twice {
				return fmt.Errorf("two increments gave %d", value)
			}
			err = n.client.Settle(t.Context(), index)
			settled.Store(int64(value))
			return err
		})
		repeat(func() error {
			least := int(settled.Load())
			v, err := n.client.View(t.Context())
			if err != nil {
				return err
			}
			if value, _ := counter(v); value < least {
				return fmt.Errorf("%s saw %d after %d had settled", name, value, least)
			}
			return nil
		})
		repeat(func() error {
			s, err := n.client.Session(ctx)
			if err == nil {
				_, err = s.Commit(ctx, lock("/lock"))
			}
			if err != nil {
				return nil //nolint:nilerr // someone else has the lock
			}
			holdersMu.Lock()
			defer holdersMu.Unlock()
			for _, other := range holders {
				if s.Valid() && other.Valid() {
					return fmt.Errorf("sessions %d and %d both hold the lock", s.ID(), other.ID())
				}
			}
			holders = append(holders, s)
			return nil
		})
	}

	random := rand.New(rand.NewPCG(1, 2))
	judge := c.outsider("judge", "n0")
	for range 2 {
		eventually(t, "a lock holder", func() bool {
			holdersMu.Lock()
			defer holdersMu.Unlock()
			return len(holders) > 0
		})
		leader, _ := c.roles(judge)
		holdersMu.Lock()
		c.isolate(leader.config.Address, holders[len(holders)-1].client.node)
		holdersMu.Unlock()
		time.Sleep(DefaultLease/2 + time.Duration(random.Int64N(int64(2*DefaultLease))))
		c.heal()
		time.Sleep(DefaultLease / 4)
	}
	stop.Store(true)
	cancelLock()
	workers.Wait()
	wantFile(t, must(judge.Sync(t.Context()))(t), "/counter", fmt.Sprint(total.Load()))
	t.Logf("%d increments, %d lock holders", total.Load(), len(holders))
}
