// Package server assembles a node: its listener, coord member, tablet server,
// master and front ends. A single node is a cluster of one, and the emulator is
// that cluster on an in-memory store.
package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"

	"github.com/tepuidb/tepui/admin"
	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/dataapi/sql"
	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/server/control"
	"github.com/tepuidb/tepui/server/credentials"
	"github.com/tepuidb/tepui/server/limit"
	"github.com/tepuidb/tepui/server/traffic"
	"github.com/tepuidb/tepui/storage/cache"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/client"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/remote"
	"github.com/tepuidb/tepui/tablet/tables"
	"github.com/tepuidb/tepui/tablet/tabletserver"
)

// Node is one running process's part of a cluster.
type Node struct {
	config Config
	// ctx ends when the node stops its own work.
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	// cleanups run in reverse when the node closes.
	cleanups []func() error
	closed   func() error

	listener net.Listener
	// address is where other nodes reach this one. A gateway has none.
	address  string
	identity *identity
	store    store.Store
	cache    *cache.Cache
	counters tablet.Counters

	// credentials and access are nil unless the node has TLS and authentication.
	credentials *credentials.Set
	access      *access.Checker

	// dialPlain is config.Dial without its TLS.
	dialPlain rpc.Dialer
	pool      *rpc.Pool
	member    *coord.Member
	coord     *coord.Client
	catalog   *catalog.Catalog
	directory *fleet.Directory
	client    *client.Client
	tables    *tables.Service
	// tabletServer is that of the present session, or nil between two.
	tabletServer atomic.Pointer[tabletserver.Server]

	testing testingState
	traffic traffic.Monitor
	limiter *limit.Limiter
	// data is the tablet client as the front ends see it.
	data   api.Data
	sql    *sql.Service
	admin  *admin.Service
	health *health.Server
	grpc   *grpc.Server
	http   *http.Server
}

// Start returns once the node takes requests. ctx bounds only the start.
func Start(ctx context.Context, config Config) (*Node, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	n := &Node{config: config, dialPlain: config.Dial, cache: cache.New(config.budget().cache)}
	if err := n.loadCredentials(); err != nil {
		return nil, err
	}
	n.ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	n.prepareTesting()
	n.closed = sync.OnceValue(n.close)
	err := n.start(ctx)
	if err == nil {
		err = n.startTesting(ctx)
	}
	if err == nil {
		err = n.startHBase()
	}
	if err != nil {
		_ = n.closed() // the first error is the cause
		return nil, err
	}
	return n, nil
}

func (n *Node) onClose(cleanup func() error) { n.cleanups = append(n.cleanups, cleanup) }

func (n *Node) start(ctx context.Context) error {
	n.pool = rpc.NewPool(n.config.Dial)
	n.onClose(func() error {
		n.pool.Close()
		return nil
	})
	if err := n.listen(); err != nil {
		return err
	}
	seeds := n.config.Seeds
	if !n.config.Gateway {
		if err := n.openState(ctx); err != nil {
			return err
		}
		seeds = n.identity.Seeds
	}
	n.coord = coord.NewClient(coord.ClientConfig{Node: n.ID(), Local: n.member, Seeds: seeds, Pool: n.pool, Log: n.config.Log})
	n.catalog = catalog.New(n.coord)
	if n.credentials != nil {
		n.access = access.NewChecker(n.catalog)
	}
	n.directory = fleet.NewDirectory(n.coord, remote.Dialer(n.pool))
	n.client = client.New(n.coord, n.catalog, n.directory)
	n.tables = &tables.Service{Catalog: n.catalog, Client: n.client, Now: n.config.Now, GCDelay: n.config.GCDelay}
	n.serve()
	n.workers.Go(func() { n.directory.Watch(n.ctx) })

	view, err := n.awaitCoord(ctx)
	if err != nil || n.config.Gateway {
		return err
	}
	if err := n.claimStore(ctx, view.ClusterID()); err != nil {
		return err
	}
	if n.config.DataDir != "" {
		if err := n.enroll(ctx); err != nil {
			return err
		}
	}
	joined := make(chan error, 1)
	n.workers.Go(func() { n.live(joined) })
	select {
	case err := <-joined:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// awaitCoord waits for a majority, which may still be starting.
func (n *Node) awaitCoord(ctx context.Context) (*coord.View, error) {
	for {
		view, err := n.coord.View(ctx)
		if !errors.Is(err, coord.ErrNoQuorum) {
			return view, err
		}
		n.config.Log.Warn("waiting for a majority of the fleet's voting members")
	}
}

// Addr is the address that the node listens on.
func (n *Node) Addr() string { return n.listener.Addr().String() }

// ID names the node across restarts. A gateway has none.
func (n *Node) ID() string {
	if n.identity == nil {
		return ""
	}
	return n.identity.Node
}

// Catalog is the cluster's schemas.
func (n *Node) Catalog() *catalog.Catalog { return n.catalog }

// Tables operates on the cluster's tables.
func (n *Node) Tables() *tables.Service { return n.tables }

// Control carries out operators' commands on the cluster.
func (n *Node) Control() *control.Service {
	return &control.Service{Coord: n.coord, Directory: n.directory, Tables: n.tables}
}

// Close stops the node and waits for it. It is safe to call twice.
func (n *Node) Close() error {
	n.checkpoint()
	return n.closed()
}

// Abandon is Close without flushing memtables, which leaves them to recovery as
// a crash would.
func (n *Node) Abandon() error { return n.closed() }

// checkpoint spares whoever takes over from replaying the log. Nothing depends
// on it, so it gives up when the rest of a fleet is stopping too.
func (n *Node) checkpoint() {
	server := n.tabletServer.Load()
	if server == nil || !n.config.durable() {
		return
	}
	patience := 2 * time.Second
	if n.directory.Alone() {
		patience *= 5
	}
	timer := time.AfterFunc(patience, n.stop)
	defer timer.Stop()
	if err := server.Checkpoint(); err != nil && n.ctx.Err() == nil {
		n.config.Log.Warn("cannot flush before stopping; the log will be replayed", zap.Error(err))
	}
}

func (n *Node) close() error {
	stopServing := n.drainRequests()
	n.stop()
	n.workers.Wait()
	if n.coord != nil {
		n.coord.Close()
	}
	var errs []error
	if n.member != nil {
		errs = append(errs, n.member.Close())
	}
	stopServing()
	for _, cleanup := range slices.Backward(n.cleanups) {
		errs = append(errs, cleanup())
	}
	return errors.Join(errs...)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
