package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/internal/proctest"
	"github.com/tepuidb/tepui/server/control"
	"github.com/tepuidb/tepui/server/ledgertest"
)

func clusterArgs(dir string, more ...string) []string {
	return append([]string{"cluster", "--address", anyPort, "--data-dir", dir}, more...)
}

// startCluster also checks what the ready line promises.
func startCluster(t *testing.T, dir string, size int, flags ...string) (*proctest.Process, cli, []control.Node) {
	t.Helper()
	p := proctest.Run(t, clusterArgs(dir, flags...)...)
	wantText(t, p.Stdout(), fmt.Sprintf("Tepui cluster of %d nodes running on ", size))
	c := cli{t, p.Addr()}
	nodes := c.nodes()
	children, err := p.Children()
	check(t, err)
	isChild := func(n control.Node) bool { return slices.Contains(children, n.PID) }
	if len(children) != size || ledgertest.Count(nodes, isChild) != size || ledgertest.Count(nodes, liveVoter) != min(size, 3) {
		t.Fatalf("the children are %v and the nodes %+v", children, nodes)
	}
	return p, c, nodes
}

func awaitGone(t *testing.T, nodes ...control.Node) {
	t.Helper()
	for _, n := range nodes {
		ledgertest.Eventually(t, func() error {
			// An orphan stays a zombie where init does not reap. Its files close with its last thread.
			state, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID))
			if err == nil && (!strings.Contains(string(state), "zombie") || !strings.Contains(string(state), "Threads:\t1\n")) {
				return fmt.Errorf("process %d still runs", n.PID)
			}
			return nil
		})
	}
}

// signalNode waits for a SIGSTOP to take effect. Threads run on after kill
// returns, on a loaded machine for long enough to answer a call.
func signalNode(t *testing.T, n control.Node, signal syscall.Signal) {
	t.Helper()
	check(t, syscall.Kill(n.PID, signal))
	if signal != syscall.SIGSTOP {
		return
	}
	ledgertest.Eventually(t, func() error {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", n.PID))
		for _, path := range threads {
			if state, err := os.ReadFile(path); err != nil || !strings.Contains(string(state), "(stopped)") {
				return fmt.Errorf("process %d still runs", n.PID)
			}
		}
		return err
	})
}

func TestClusterRestartsAChildAndResumes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p, c, nodes := startCluster(t, dir, 3)
	c.refuses("in use by another process", clusterArgs(dir)...)
	ledger := ledgertest.Create(t, c.address, "dev", 6)
	stop := ledger.StartWriters(c.address)
	ledger.AwaitRows(50)
	master := findNode(t, nodes, func(n control.Node) bool { return n.Master })
	check(t, syscall.Kill(master.PID, syscall.SIGKILL))
	awaitGone(t, master)
	occupy(t, master.Address)
	ledger.AwaitRows(50)
	check(t, stop())
	nodes = ledgertest.AwaitNodes(t, c.client(), func(nodes []control.Node) bool {
		return ledgertest.Count(nodes, func(n control.Node) bool { return liveVoter(n) && n.Address != master.Address }) == 3
	})
	wantText(t, p.Log(), "node-2 | ", "will be restarted", "has been taken")
	check(t, p.Stop())
	awaitGone(t, nodes...)

	wantText(t, c.ok("check", "--data-dir", dir), "nodes 3,", "no damage found")
	c.refuses(`made by "tepui cluster"`, serveArgs(dir)...)
	c.refuses("cannot shrink", clusterArgs(dir, "--nodes", "2")...)
	_, c, _ = startCluster(t, dir, 4, "--nodes", "4")
	check(t, ledger.Audit(c.address))
}

func TestKilledClusterLeavesNoProcess(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p, c, nodes := startCluster(t, dir, 3, "--memory", "64MiB")
	commandLine, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", nodes[0].PID))
	check(t, err)
	wantText(t, string(commandLine), "\x00serve\x00", "--memory\x0067108864")
	ledger := ledgertest.Create(t, c.address, "dev", 3)
	ledger.Write(c.address, 26)
	check(t, syscall.Kill(nodes[0].PID, syscall.SIGSTOP))
	p.Kill()
	awaitGone(t, nodes...)

	occupy(t, nodes[0].Address)
	second := occupy(t, nodes[1].Address)
	c.refuses("only one node can move", clusterArgs(dir)...)
	check(t, second.Close())
	_, c, _ = startCluster(t, dir, 3)
	check(t, ledger.Audit(c.address))
}

func TestClusterReplacesADeletedNode(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p, c, _ := startCluster(t, dir, 3)
	ledger := ledgertest.Create(t, c.address, "dev", 3)
	ledger.Write(c.address, 26)
	check(t, p.Stop())
	check(t, os.RemoveAll(dir+"/node-1"))

	c.address = proctest.Run(t, clusterArgs(dir)...).Addr()
	dead := func(n control.Node) bool { return !n.Alive }
	nodes := ledgertest.AwaitNodes(t, c.client(), func(nodes []control.Node) bool { return ledgertest.Count(nodes, dead) == 1 })
	old := findNode(t, nodes, dead)
	c.refuses("give an id", "node", "remove", old.Address)
	c.ok("node", "remove", old.ID)
	ledgertest.AwaitNodes(t, c.client(), func(nodes []control.Node) bool { return len(nodes) == 3 && ledgertest.Count(nodes, liveVoter) == 3 })
	check(t, ledger.Audit(c.address))
}

// Where there is no death signal, this is all that ends a child.
func TestSupervisedNodeStopsWhenItsInputCloses(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(binaryPath(t), serveArgs(t.TempDir())...)
	cmd.Env = []string{"TEPUI_SUPERVISED=1"}
	lifeline, err := cmd.StdinPipe()
	check(t, err)
	p, err := proctest.Start(t.Context(), cmd)
	check(t, err)
	defer p.Kill()
	check(t, lifeline.Close())
	check(t, p.Wait())
}

func TestNoMajorityIsUnavailableAndNeverStale(t *testing.T) {
	t.Parallel()
	_, c, nodes := startCluster(t, t.TempDir(), 3)
	ledger := ledgertest.Create(t, c.address, "dev", 1)
	ledger.Write(c.address, 5)
	ownerID := c.table("t").Tablets[0].Node
	owner := findNode(t, nodes, func(n control.Node) bool { return n.ID == ownerID })
	signal := func(toOwner, toOthers syscall.Signal) {
		for _, n := range nodes {
			if n.ID != ownerID {
				signalNode(t, n, toOthers)
			}
		}
		signalNode(t, owner, toOwner)
	}

	// The owner wakes alone, with a memtable that lacks the latest rows.
	signal(syscall.SIGSTOP, 0)
	ledgertest.AwaitNodes(t, c.client(), func(nodes []control.Node) bool { return !findNode(t, nodes, at(owner.Address)).Alive })
	ledger.Write(c.address, 5)
	signal(syscall.SIGCONT, syscall.SIGSTOP)
	results := make(chan error, 2)
	for _, address := range []string{owner.Address, c.address} {
		go func() { results <- ledger.Audit(address) }()
	}
	cli{t, owner.Address}.refuses("503", "health")
	for range 2 {
		if err := <-results; status.Code(err) != codes.Unavailable {
			t.Errorf("without a majority a scan gave %v", err)
		}
	}

	signal(0, syscall.SIGCONT)
	ledger.Write(c.address, 5)
	check(t, ledger.Audit(owner.Address))
	c.ok("health")
}
