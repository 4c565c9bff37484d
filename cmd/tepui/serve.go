package main

import (
	"context"
	"fmt"

	"go.uber.org/zap"

	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/server/supervisor"
)

// runningServer is a node or a cluster.
type runningServer interface {
	Addr() string
	Close() error
}

// runServer serves until ctx ends. It calls ready once the server takes requests.
func runServer[Server runningServer](ctx context.Context, config server.Config,
	start func(context.Context, server.Config) (Server, error), ready func(Server)) error {
	go tuneCollector(ctx, config) // it ends with the process
	s, err := start(ctx, config)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	recordAddress(config.Log, s.Addr())
	ready(s)
	<-ctx.Done()
	return s.Close()
}

func runServe(ctx context.Context, args []string) error {
	supervisor.FollowParent()
	f := newNodeFlags("serve", "Runs a durable server: every acknowledged write survives a crash or a power cut.\nWith --join it is one node of a fleet.")
	c := &f.config
	f.StringVar(&c.DataDir, "data-dir", defaultDataDir, "keep the node's state in this `directory`")
	f.StringVar(&c.StoreURL, "store", "", "keep table data in this directory or s3:// `URL`, which a fleet shares (default: in --data-dir)")
	f.StringVar(&c.Join, "join", "", "join the fleet that has a node at this `host:port`")
	f.StringVar(&c.Advertise, "advertise", "", "tell other nodes to dial this `host:port` (default: --address)")
	f.IntVar(&c.Members, "members", server.DefaultMembers, "how many nodes vote once the fleet is that large: 1, 3 or 5")
	f.addSecurityFlags()
	if err := f.parseConfig(args); err != nil {
		return err
	}
	return runServer(ctx, *c, server.Start, func(node *server.Node) {
		c.Log.Info("serving", zap.String("address", node.Addr()), zap.String("data-dir", c.DataDir))
		fmt.Printf("Tepui running on %s\n", node.Addr())
	})
}
