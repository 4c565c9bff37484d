package hbase

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tepuidb/tepui/server/control"
)

const failoverTable = "failover"

// TestSplitsAndKills disturbs the tablet under an open scanner and a busy counter
// each time that Failover.java, which checks the answers, names a row.
func TestSplitsAndKills(t *testing.T) {
	address, quorum := startTepui(t, "cluster")
	cluster, err := control.Dial(address)
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	split := func(row control.Key) error { return cluster.Split(t.Context(), failoverTable, row) }
	kill := func(row control.Key) error { return killHost(t.Context(), cluster, row) }
	splitAndKill := func(row control.Key) error { return errors.Join(split(row), kill(row)) }
	splitAndMerge := func(row control.Key) error {
		return errors.Join(split(row), cluster.Merge(t.Context(), failoverTable, row))
	}

	client := java(t, "Failover", quorum)
	var stderr strings.Builder
	client.Stderr = &stderr
	resume, err := client.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := client.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := client.Start(); err != nil {
		t.Fatal(err)
	}
	rows := bufio.NewScanner(stdout)
	for i, disturb := range []func(control.Key) error{split, split, kill, splitAndMerge, splitAndKill, split} {
		if !rows.Scan() {
			t.Errorf("the client stopped before disturbance %d", i)
			break
		}
		if err := disturb(control.Key(rows.Text())); err != nil {
			t.Errorf("disturbance %d: %v", i, err)
		}
		fmt.Fprintln(resume)
	}
	resume.Close()
	if err := client.Wait(); err != nil {
		t.Error(err)
	}
	t.Log(&stderr)
}

// killHost kills the node that serves row, once the cluster is whole.
func killHost(ctx context.Context, cluster *control.Client, row control.Key) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		pid, err := hostPID(ctx, cluster, row)
		if err == nil {
			node, err := os.FindProcess(pid)
			if err != nil {
				return err
			}
			return node.Kill()
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func hostPID(ctx context.Context, cluster *control.Client, row control.Key) (int, error) {
	status, err := cluster.Status(ctx)
	if err != nil {
		return 0, err
	}
	if slices.ContainsFunc(status.Nodes, func(n control.Node) bool { return !n.Alive || n.Error != "" }) {
		return 0, errors.New("a node is down")
	}
	table, err := cluster.Show(ctx, failoverTable)
	if err != nil {
		return 0, err
	}
	for _, tablet := range table.Tablets {
		if len(tablet.End) > 0 && bytes.Compare(row, tablet.End) >= 0 {
			continue
		}
		for _, node := range status.Nodes {
			if node.Server == tablet.Server && node.PID > 0 {
				return node.PID, nil
			}
		}
		break
	}
	return 0, fmt.Errorf("no node serves row %s", row)
}
