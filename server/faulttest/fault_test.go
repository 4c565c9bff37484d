//go:build linux

package faulttest

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/server/control"
)

// role is what a fault's victim is chosen for.
type role struct {
	name  string
	holds func(control.Node) bool
}

var (
	master = role{"the master", func(n control.Node) bool { return n.Master }}
	leader = role{"the Raft leader", func(n control.Node) bool { return n.Leader }}
	plain  = role{"a plain node", func(n control.Node) bool { return !n.Master && !n.Leader }}
	roles  = []role{master, leader, plain}
)

// fault harms a node, and has undone that when it returns.
type fault struct {
	name    string
	inflict func(c *cluster, d dice, victim *node)
}

var (
	kill           = fault{"kill", lasting(killNode, pastExpiry)}
	restart        = fault{"restart", lasting(killNode, briefly)}
	freeze         = fault{"freeze", lasting(freezeNode, pastExpiry)}
	briefFreeze    = fault{"brief freeze", lasting(freezeNode, briefly)}
	partition      = fault{"partition", lasting(isolateNode, pastExpiry)}
	briefPartition = fault{"brief partition", lasting(isolateNode, briefly)}
	oneWay         = fault{"one-way partition", lasting(cutOneWay, pastExpiry)}
	secondKill     = fault{"kill during recovery", killDuringRecovery}
	blackout       = fault{"kill of every node", killAll}
)

func lasting(harm func(*cluster, dice, *node) (undo func()), wait func(*cluster, dice, *node)) func(*cluster, dice, *node) {
	return func(c *cluster, d dice, victim *node) {
		defer harm(c, d, victim)()
		wait(c, d, victim)
	}
}

// briefly mostly ends within the victim's lease, and sometimes races its end.
func briefly(_ *cluster, d dice, _ *node) { time.Sleep(d.upTo(coord.DefaultLease)) }

// pastExpiry ends during the recovery of the victim's tablets, or after it.
func pastExpiry(c *cluster, d dice, victim *node) {
	c.awaitExpiry(victim)
	time.Sleep(d.upTo(800 * time.Millisecond))
}

func killNode(c *cluster, _ dice, victim *node) (undo func()) {
	victim.process.Load().Kill()
	return func() { c.start(victim) }
}

func freezeNode(c *cluster, _ dice, victim *node) (undo func()) {
	must(c, victim.process.Load().Signal(syscall.SIGSTOP))
	return func() { must(c, victim.process.Load().Signal(syscall.SIGCONT)) }
}

func isolateNode(c *cluster, d dice, victim *node) (undo func()) {
	return c.network.partition(cut{node: victim, inbound: true, outbound: true, reset: d.IntN(2) == 0})
}

func cutOneWay(c *cluster, d dice, victim *node) (undo func()) {
	inbound := d.IntN(2) == 0
	return c.network.partition(cut{node: victim, inbound: inbound, outbound: !inbound, reset: d.IntN(2) == 0})
}

func killDuringRecovery(c *cluster, d dice, victim *node) {
	second := pick(d, c.others(victim))
	victim.process.Load().Kill()
	c.awaitExpiry(victim)
	time.Sleep(d.upTo(50 * time.Millisecond))
	second.process.Load().Kill()
	c.note("killed %s too", second.name)
	c.start(victim, second)
}

func killAll(c *cluster, _ dice, victim *node) {
	for _, n := range append([]*node{victim}, c.others(victim)...) {
		n.process.Load().Kill()
	}
	c.start(c.nodes...)
}

func (c *cluster) others(than *node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n == than })
}

// inflict runs one fault on a node that has a role, and waits until the cluster
// is whole again.
func (c *cluster) inflict(d dice, f fault, r role) {
	var candidates []*node
	for i, described := range c.awaitWhole() {
		if r.holds(described) {
			candidates = append(candidates, c.nodes[i])
		}
	}
	victim := pick(d.fork(), candidates)
	c.note("%s of %s, %s", f.name, victim.name, r.name)
	f.inflict(c, d.fork(), victim)
	c.note("the fault is over")
	c.awaitWhole()
}

// torment inflicts count faults, or else enough for every kind and every role,
// which take shuffled turns. It calls after once the cluster is whole again.
func (c *cluster) torment(d dice, count int, kinds []fault, after func(fault, role)) {
	var kindOrder, roleOrder []int
	for i := range cmp.Or(count, max(len(kinds), len(roles))) {
		if i%len(kinds) == 0 {
			kindOrder = d.Perm(len(kinds))
		}
		if i%len(roles) == 0 {
			roleOrder = d.Perm(len(roles))
		}
		f, r := kinds[kindOrder[i%len(kinds)]], roles[roleOrder[i%len(roles)]]
		time.Sleep(d.upTo(400 * time.Millisecond))
		c.inflict(d, f, r)
		if after(f, r); c.Failed() {
			c.FailNow()
		}
	}
}
