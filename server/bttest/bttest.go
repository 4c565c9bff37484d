// Package bttest runs an in-memory Tepui server inside a Go test.
//
// It has the API of cloud.google.com/go/bigtable/bttest, so changing that import
// moves a test over. It adds Start for use with testing.TB, seeds, saved states,
// a movable clock and fault rules. It is Tepui's only stable Go API.
package bttest

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/server/internal/socket"
)

// Server is an in-memory Cloud Bigtable, with no authentication.
type Server struct {
	// Addr is the address that the server listens on.
	Addr string

	node  *server.Node
	close func()
}

// Options are the settings of Start. The zero value works.
type Options struct {
	// SeedFiles are YAML or JSON files of tables and rows to start with.
	SeedFiles []string
	// GCDelay is how long a cell stays readable once a garbage-collection rule
	// covers it. Zero means one second, and a negative one none.
	GCDelay time.Duration
	// GRPC is as for NewServer.
	GRPC []grpc.ServerOption
}

// NewServer starts a server on laddr, which is host:port or, if it has a slash,
// the path of a Unix socket. Interceptors among the options see the generated
// message types. A server with options speaks only gRPC, so it has no console.
func NewServer(laddr string, opt ...grpc.ServerOption) (*Server, error) {
	return listenAndServe(laddr, Options{GRPC: opt})
}

// NewServerWithListener is NewServer on a listener that stays the caller's to
// close. Close leaves it open.
func NewServerWithListener(l net.Listener, opt ...grpc.ServerOption) (*Server, error) {
	return serve(borrow(l), Options{GRPC: opt})
}

// Start starts a server on a free loopback port, and closes it when the test
// ends. It fails the test if it cannot.
func Start(tb testing.TB, options Options) *Server {
	tb.Helper()
	s, err := listenAndServe("127.0.0.1:0", options)
	if err != nil {
		tb.Fatalf("bttest: %v", err)
	}
	tb.Cleanup(s.Close)
	return s
}

// Dial makes a plaintext connection for option.WithGRPCConn, and closes it when
// the test ends.
func (s *Server) Dial(tb testing.TB) *grpc.ClientConn {
	tb.Helper()
	conn, err := grpc.NewClient("passthrough:///bttest", grpc.WithTransportCredentials(insecure.NewCredentials()), largeMessages,
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return socket.Dial(ctx, s.Addr) }))
	if err != nil {
		tb.Fatalf("bttest: %v", err)
	}
	tb.Cleanup(func() { _ = conn.Close() }) // a client may have closed it
	return conn
}

// Close stops the server and waits for it. It is safe to call twice.
func (s *Server) Close() { s.close() }

func listenAndServe(address string, options Options) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), socket.Network(address), address)
	if err != nil {
		return nil, err
	}
	return serve(listener, options)
}

// serve closes the listener when the server stops or fails to start.
func serve(listener net.Listener, options Options) (*Server, error) {
	config := server.Config{
		Listener: listener, GCDelay: options.GCDelay,
		Testing: server.TestingConfig{Controls: true, SeedFiles: options.SeedFiles},
	}
	stopFront := func() {}
	if len(options.GRPC) > 0 {
		var err error
		if config.Listener, stopFront, err = startFront(listener, options.GRPC); err != nil {
			return nil, err
		}
	}
	node, err := server.Start(context.Background(), config)
	if err != nil {
		stopFront()
		return nil, err
	}
	return &Server{Addr: listener.Addr().String(), node: node, close: sync.OnceFunc(func() {
		stopFront()
		_ = node.Close() // there is no data to lose
	})}, nil
}
