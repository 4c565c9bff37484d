package server

import (
	"context"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/dataapi"
	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/server/fault"
	"github.com/tepuidb/tepui/server/seed"
	"github.com/tepuidb/tepui/server/testcontrol"
	"github.com/tepuidb/tepui/server/webguard"
)

// TestingConfig describes seeds and test controls.
type TestingConfig struct {
	// SeedFiles are loaded before the node answers a client.
	SeedFiles []string
	// Controls lets any client reset the cluster, move its clock and inject faults.
	Controls bool
}

type testingState struct {
	// controls is nil unless they are on.
	controls *testcontrol.Controls
	// seed is read once, and loaded again by each reset.
	seed *seed.Seed
	// ready is closed once the seed is loaded and the clock is set.
	ready chan struct{}
}

// TestControls is nil unless Config.Testing turns them on.
func (n *Node) TestControls() *testcontrol.Controls { return n.testing.controls }

func (n *Node) prepareTesting() {
	n.testing.ready = make(chan struct{})
	if n.config.Testing.Controls {
		n.testing.controls = &testcontrol.Controls{Clock: &testcontrol.Clock{Base: n.config.Now}, Faults: new(fault.Injector)}
		n.config.Now = n.testing.controls.Clock.Now
	}
}

func (n *Node) testingOptions() []grpc.ServerOption {
	if n.testing.controls == nil && len(n.config.Testing.SeedFiles) == 0 {
		return nil
	}
	faults := new(fault.Injector)
	if n.testing.controls != nil {
		faults = n.testing.controls.Faults
	}
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if err := n.awaitSeed(ctx, info.FullMethod); err != nil {
				return nil, err
			}
			return faults.Unary(ctx, request, info, handle)
		}),
		grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if err := n.awaitSeed(stream.Context(), info.FullMethod); err != nil {
				return err
			}
			return faults.Stream(server, stream, info, handle)
		}),
	}
}

// seeded reports whether the node has finished loading its seed, if it has one.
func (n *Node) seeded() bool {
	select {
	case <-n.testing.ready:
		return true
	default:
		return false
	}
}

// awaitSeed holds a client that took the open port for a ready server. Calls
// between nodes go ahead, since loading the seed may need them.
func (n *Node) awaitSeed(ctx context.Context, method string) error {
	if n.seeded() || rpc.Ours(method) {
		return nil
	}
	select {
	case <-n.testing.ready:
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	case <-n.ctx.Done():
		return status.Error(codes.Unavailable, "the server is stopping")
	}
}

func (n *Node) testingRoute() http.Handler {
	return webguard.WrapAPI(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n.testing.controls == nil {
			http.Error(w, "the test controls are off; start the server with --test-controls", http.StatusForbidden)
		} else if err := n.awaitSeed(r.Context(), r.URL.Path); err != nil {
			http.Error(w, status.Convert(err).Message(), http.StatusServiceUnavailable)
		} else {
			n.testing.controls.ServeHTTP(w, r)
		}
	}))
}

func (n *Node) startTesting(ctx context.Context) (err error) {
	if n.testing.seed, err = seed.Read(n.config.Testing.SeedFiles...); err != nil {
		return err
	}
	if c := n.testing.controls; c != nil {
		c.Tables, c.Seed, c.CreateView = n.tables, n.loadSeed, n.sql.CreateMaterializedView
		c.Alone = func() bool { return !n.config.Gateway && n.directory.Alone() }
		if err := c.Resume(ctx); err != nil {
			return err
		}
	}
	if err := n.loadSeed(ctx); err != nil {
		return err
	}
	close(n.testing.ready)
	return nil
}

func (n *Node) loadSeed(ctx context.Context) error {
	c := &n.config
	return n.testing.seed.Load(ctx, seed.Target{Node: n.ID(), Catalog: n.catalog, Now: c.Now, Log: c.Log, Register: func(local grpc.ServiceRegistrar) {
		dataapi.Register(local, dataapi.Config{Catalog: n.catalog, Data: n.client, Now: c.Now, Log: c.Log})
		n.admin.Register(local)
	}})
}
