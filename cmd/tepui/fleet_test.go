//go:build unix

package main_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tepuidb/tepui/internal/proctest"
	"github.com/tepuidb/tepui/server/control"
	"github.com/tepuidb/tepui/server/ledgertest"
)

// fleet is some "tepui serve" processes on one store.
type fleet struct {
	t     *testing.T
	store string
	dirs  []string
	nodes []*proctest.Process
}

func startFleet(t *testing.T, nodes int) *fleet {
	t.Parallel()
	f := &fleet{t: t, store: t.TempDir()}
	for range nodes {
		f.add()
	}
	f.await(0, func(all []control.Node) bool { return ledgertest.Count(all, liveVoter) == min(nodes-1+nodes%2, 3) })
	return f
}

func (f *fleet) add() {
	dir := f.t.TempDir()
	args := serveArgs(dir, "--store", f.store)
	if len(f.nodes) > 0 {
		args = append(args, "--join", f.nodes[0].Addr())
	}
	f.dirs, f.nodes = append(f.dirs, dir), append(f.nodes, proctest.Run(f.t, args...))
}

// restart gives a node a new address, and no flag to find its fleet by.
func (f *fleet) restart(i int) {
	f.nodes[i].Kill()
	f.nodes[i] = proctest.Run(f.t, serveArgs(f.dirs[i])...)
}

func (f *fleet) via(i int) cli { return cli{f.t, f.nodes[i].Addr()} }

func (f *fleet) await(via int, wanted func([]control.Node) bool) []control.Node {
	f.t.Helper()
	return ledgertest.AwaitNodes(f.t, f.via(via).client(), wanted)
}

func tabletsOn(table control.Table, node string) int {
	return len(slices.DeleteFunc(table.Tablets, func(t control.Tablet) bool { return t.Node != node }))
}

func filesOf(table control.Table) (names []string) {
	for _, tablet := range table.Tablets {
		for _, file := range tablet.Files {
			names = append(names, file.Name)
		}
	}
	return names
}

func TestJoinedNodeGetsItsShareWithoutCopying(t *testing.T) {
	f := startFleet(t, 1)
	c := f.via(0)
	ledger := ledgertest.Create(t, c.address, "dev", 8)
	ledger.Write(c.address, 52)
	c.ok("table", "flush", "t")
	before := filesOf(c.table("t"))
	c.refuses("no other node", "node", "drain", c.address)

	f.add()
	joiner := f.via(1)
	f.await(1, func(nodes []control.Node) bool { return findNode(t, nodes, at(joiner.address)).Tablets >= 3 })
	if after := filesOf(c.table("t")); len(before) != 8 || !slices.Equal(after, before) {
		t.Errorf("the files were %v and are %v", before, after)
	}
	check(t, ledger.Audit(joiner.address))

	// The founder is the only voter, so the joiner must inherit its vote.
	joiner.ok("node", "remove", c.address)
	f.nodes[0].Kill()
	ledger.Write(joiner.address, 26)
	check(t, ledger.Audit(joiner.address))
	f.await(1, func(nodes []control.Node) bool { return len(nodes) == 1 && nodes[0].Master })
}

func TestMoveDrainAndRemove(t *testing.T) {
	f := startFleet(t, 3)
	f.add()
	c, first := f.via(3), f.nodes[0].Addr()
	id := findNode(t, c.nodes(), at(first)).ID
	ledger := ledgertest.Create(t, c.address, "dev", 8)
	stop := ledger.StartWriters(c.address)

	c.ok("table", "move", "METADATA", "", f.nodes[1].Addr())
	if got, want := c.table("METADATA").Tablets[0].Node, findNode(t, c.nodes(), at(f.nodes[1].Addr())).ID; got != want {
		t.Errorf("METADATA is on %s, want %s", got, want)
	}
	c.refuses("no node has", "node", "drain", "nobody")
	c.ok("node", "drain", id)
	if n := findNode(t, c.nodes(), at(first)); !n.Draining || n.Tablets != 0 || !n.Voter {
		t.Errorf("the drained node is %+v", n)
	}
	wantText(t, c.ok("status"), "drained", "voter,", "master")
	c.refuses("takes no tablets", "table", "move", "t", "a", id)
	c.ok("node", "undrain", id)
	f.await(3, func(nodes []control.Node) bool { return findNode(t, nodes, at(first)).Tablets > 0 })

	// The spare node takes over the vote, and a restart does not win it back.
	c.ok("node", "remove", id)
	f.restart(0)
	nodes := c.nodes()
	if n := findNode(t, nodes, at(f.nodes[0].Addr())); n.ID != id || n.Voter || !n.Draining || ledgertest.Count(nodes, liveVoter) != 3 {
		t.Errorf("after a removal the nodes are %+v", nodes)
	}

	dead := findNode(t, nodes, at(f.nodes[1].Addr()))
	f.nodes[1].Kill()
	f.await(3, func(nodes []control.Node) bool { return !findNode(t, nodes, at(dead.Address)).Alive })
	wantText(t, c.ok("status"), "dead")
	c.ok("node", "remove", dead.ID)
	if nodes := c.nodes(); len(nodes) != 3 || ledgertest.Count(nodes, liveVoter) != 2 || tabletsOn(c.table("t"), id) > 0 {
		t.Errorf("after removing a dead node the nodes are %+v", nodes)
	}
	ledger.AwaitRows(50)
	check(t, stop())
	check(t, ledger.Audit(f.nodes[0].Addr()))
}

func TestNodesChangeAddressOneAtATime(t *testing.T) {
	f := startFleet(t, 3)
	ledger := ledgertest.Create(t, f.nodes[0].Addr(), "dev", 3)
	for i := range f.nodes {
		ledger.Write(f.nodes[i].Addr(), 26)
		f.restart(i)
		// Until the voters have the new address, the next restart would leave no majority.
		ledgertest.Eventually(t, func() error {
			if data, _ := os.ReadFile(filepath.Join(f.dirs[i], "node.json")); !strings.Contains(string(data), f.nodes[i].Addr()) {
				return os.ErrNotExist
			}
			return nil
		})
	}
	check(t, ledger.Audit(f.nodes[0].Addr()))
}

func TestMistakenJoinsAreRefusedAndHarmless(t *testing.T) {
	f := startFleet(t, 1)
	c, dir := f.via(0), t.TempDir()
	strangerDir := t.TempDir()
	stranger := proctest.Run(t, serveArgs(strangerDir)...)
	ledger := ledgertest.Create(t, stranger.Addr(), "dev", 1)
	ledger.Write(stranger.Addr(), 10)
	check(t, stranger.Stop())
	emulator := proctest.Run(t, "emulator", "--address", anyPort)
	mistyped, socket := filepath.Join(t.TempDir(), "stroe"), filepath.Join(t.TempDir(), "s")

	for reason, flags := range map[string][]string{
		"give --store":              {"--join", c.address},
		mistyped:                    {"--join", c.address, "--store", mistyped},
		"the same --store":          {"--join", c.address, "--store", filepath.Join(strangerDir, "store")},
		"give --join":               {"--store", f.store},
		"is an emulator":            {"--join", emulator.Addr(), "--store", f.store},
		"needs a host and a port":   {"--join", c.address, "--store", f.store, "--advertise", "0.0.0.0:1"},
		"cannot reach this node":    {"--join", c.address, "--store", f.store, "--advertise", "127.0.0.1:99999"},
		"that is this node":         {"--join", c.address, "--store", f.store, "--advertise", c.address},
		"cannot dial the Unix sock": {"--join", c.address, "--store", f.store, "--address", socket},
	} {
		c.refuses(reason, serveArgs(dir, flags...)...)
	}
	if _, err := os.Stat(mistyped); err == nil {
		t.Error("the mistyped store was created")
	}
	c.refuses("belongs to another cluster", serveArgs(strangerDir, "--join", c.address, "--store", f.store)...)
	c.refuses("the same --store", serveArgs(strangerDir, "--store", f.store)...)

	check(t, ledger.Audit(proctest.Run(t, serveArgs(strangerDir)...).Addr()))
	proctest.Run(t, serveArgs(dir, "--join", c.address, "--store", f.store)...)
	if nodes := c.nodes(); len(nodes) != 2 {
		t.Errorf("the nodes are %+v", nodes)
	}
}
