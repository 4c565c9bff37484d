package server

import (
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tepuidb/tepui/server/supervisor"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// flushPatience bounds the flush with which a cluster stops.
const flushPatience = 2 * time.Second

// ClusterConfig describes a cluster on one machine.
type ClusterConfig struct {
	// Config is the gateway's. The nodes share its DataDir, and get its memory
	// budget, its log level and the settings of the engine.
	Config
	// Nodes defaults to as many as DataDir has, or else to three.
	Nodes int
	// Program is the path of tepui.
	Program string
	// NodeLog takes the nodes' logs.
	NodeLog io.Writer
}

// Cluster is some child processes, and a gateway in front of them that keeps
// answering whichever of them dies.
type Cluster struct {
	gateway  *Node
	children *supervisor.Supervisor
}

// StartCluster returns once every node serves and coord has all its voters.
// ctx bounds only the start.
func StartCluster(ctx context.Context, config ClusterConfig) (*Cluster, error) {
	settings := config.withDefaults()
	if err := settings.validate(); err != nil {
		return nil, err
	}
	// Bad credentials and a busy port are best found before anything is started.
	front := &Node{config: settings, ctx: ctx}
	if err := front.loadCredentials(); err != nil {
		return nil, err
	}
	if err := front.listen(); err != nil {
		return nil, err
	}
	children, err := supervisor.Start(ctx, supervisor.Config{
		Dir: config.DataDir, Nodes: config.Nodes, Program: config.Program, Flags: settings.nodeFlags(), Output: config.NodeLog, Log: settings.Log,
	})
	if err != nil {
		_ = front.listener.Close() // the first error is the cause
		return nil, err
	}
	config.Gateway, config.Listener, config.Seeds = true, front.listener, children.Addresses()
	c := &Cluster{children: children}
	if c.gateway, err = Start(ctx, config.Config); err != nil {
		return nil, errors.Join(err, children.Close())
	}
	if err := c.awaitVoters(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c Config) nodeFlags() []string {
	return []string{
		"--credentials=" + c.Credentials,
		"--members", strconv.Itoa(c.Members),
		"--memory", strconv.FormatInt(c.MemoryBytes, 10),
		"--split-size", strconv.FormatInt(c.SplitBytes, 10),
		"--gc-delay", c.GCDelay.String(),
		"--major-compaction-interval", c.MajorInterval.String(),
		"--log-level", min(c.Log.Level(), zap.FatalLevel).String(),
	}
}

// awaitVoters waits until the master has no voter left to add or to correct.
func (c *Cluster) awaitVoters(ctx context.Context) error {
	for ; ; sleep(ctx, 10*time.Millisecond) {
		if servers, wanted, err := c.gateway.memberChanges(ctx); err != nil || len(servers) >= c.Nodes() && len(wanted) == 0 {
			return err
		}
	}
}

// Addr is the address of the gateway.
func (c *Cluster) Addr() string { return c.gateway.Addr() }

// Nodes is how many nodes the cluster has.
func (c *Cluster) Nodes() int { return len(c.children.Addresses()) }

// Close stops the gateway and then the nodes, and waits for them.
func (c *Cluster) Close() error {
	c.flush()
	return errors.Join(c.gateway.Close(), c.children.Close())
}

// flush spares the next start from replaying logs. Nodes that stop together
// cannot do that for themselves, since a flush needs METADATA's server.
func (c *Cluster) flush() {
	ctx, cancel := context.WithTimeout(context.Background(), flushPatience)
	defer cancel()
	snapshot, err := c.gateway.catalog.Snapshot(ctx)
	if err != nil {
		return
	}
	var flushes errgroup.Group
	flushes.SetLimit(16)
	for table := range snapshot.Tables("") {
		flushes.Go(func() error { return c.gateway.tables.Flush(ctx, table.ID) })
	}
	// What is left unflushed is still in the logs.
	_ = errors.Join(flushes.Wait(), c.gateway.tables.Flush(ctx, metadata.MetaTable), c.gateway.tables.Flush(ctx, metadata.RootTable))
}
