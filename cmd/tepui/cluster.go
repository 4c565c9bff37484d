package main

import (
	"context"
	"fmt"
	"os"

	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/server/supervisor"
)

func runCluster(ctx context.Context, args []string) error {
	f := newNodeFlags("cluster", "Runs a durable cluster on this machine. Each node is a child process, restarted 5s after it dies,\n"+
		"and this process answers at --address whichever node does.\n"+
		"--memory is the budget of each process, not of all together. HBase and test flags apply to this one only.")
	f.StringVar(&f.config.DataDir, "data-dir", defaultDataDir, "keep the nodes' state and their store in this `directory`")
	f.IntVar(&f.config.Members, "members", server.DefaultMembers, "how many nodes vote if there are that many: 1, 3 or 5")
	nodes := f.Int("nodes", 0, "run this `number` of nodes; a cluster can grow but not shrink (default: as many as before, or 3)")
	f.addSecurityFlags()
	if err := f.parseConfig(args); err != nil {
		return err
	}
	if f.given("nodes") && (*nodes < 1 || *nodes > supervisor.MaxNodes) {
		return usagef("--nodes must be from 1 to %d", supervisor.MaxNodes)
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	start := func(ctx context.Context, config server.Config) (*server.Cluster, error) {
		return server.StartCluster(ctx, server.ClusterConfig{Config: config, Nodes: *nodes, Program: program, NodeLog: os.Stderr})
	}
	return runServer(ctx, f.config, start, func(cluster *server.Cluster) {
		fmt.Printf("Tepui cluster of %d nodes running on %s\n", cluster.Nodes(), cluster.Addr())
	})
}
