//go:build linux

package faulttest

import (
	"fmt"
	"sync"
	"testing"
	"time"
)

var allVerbs = []verb{get, get, set, add, add, swap}

// startClients starts two clients on each node, which soon give up on a call, and
// two patient ones on the gateway, whose calls it times.
func startClients(clients *crew, r *recorder, verbs []verb) *stopwatch {
	const pause = 40 * time.Millisecond
	c, stalls := r.cluster, new(stopwatch)
	for id := range 2 * len(c.nodes) {
		clients.repeat(pause, func(d dice) {
			// One that waited out every fault would never try a cut-off node's own tablets.
			timeout := time.Duration(pick(d, [][]int{{100, 200, 400}, {400, 1000, 2500}}[id%2])) * time.Millisecond
			r.call(d, id, c.nodes[id/2].conn, pick(d, verbs), timeout)
		})
	}
	for id := range 2 {
		clients.repeat(pause, func(d dice) {
			defer stalls.record(time.Now())
			r.call(d, 2*len(c.nodes)+id, c.gateway, pick(d, verbs), patience)
		})
	}
	return stalls
}

func TestRowsAreLinearizable(t *testing.T) {
	t.Parallel()
	done := newTally()
	// The clusters mostly wait, so they are not left to the limit on parallel tests.
	var clusters sync.WaitGroup
	for i := range *clusterCount {
		clusters.Go(func() {
			t.Run(fmt.Sprint("cluster", i), func(t *testing.T) {
				checkRows(startCluster(t, "--split-size", "32KiB"), newDice(i), (*faultCount+*clusterCount-1) / *clusterCount, done)
			})
		})
	}
	clusters.Wait()
	done.log(t)
}

func checkRows(c *cluster, d dice, faults int, done *tally) {
	c.createTable(nil)
	r, background := newRecorder(c), newCrew(c, d)
	stalls := startClients(background, r, allVerbs)
	for range 3 {
		background.repeat(300*time.Millisecond, func(d dice) { c.reshape(d, done, table) })
	}
	background.repeat(300*time.Millisecond, func(d dice) { c.changeSchema(d, done) })
	kinds := []fault{kill, restart, freeze, briefFreeze, partition, briefPartition, oneWay, secondKill, blackout}
	c.torment(d, faults, kinds, func(f fault, victim role) {
		c.readAll()
		done.add("faults", 1)
		done.add("faults of "+victim.name, 1)
		done.time("longest call through the gateway in a "+f.name, stalls.lap())
	})
	done.await(c, "splits", "merges", "moves", "schema changes")
	background.stop()
	for _, h := range r.check(done) {
		r.report(h)
	}
}
