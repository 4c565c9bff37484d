package credentials

import (
	"context"
	"math"
	"net"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/server/internal/socket"
)

// Endpoint is how Tepui's own commands reach a node.
type Endpoint struct {
	// Address is a host:port, or the path of a Unix socket.
	Address string
	// Set is nil for a node without TLS.
	Set *Set
}

func (e Endpoint) dial(ctx context.Context, _ string) (net.Conn, error) {
	if e.Set == nil {
		return socket.Dial(ctx, e.Address)
	}
	return e.Set.Dialer(socket.Dial)(ctx, e.Address)
}

func (e Endpoint) headers() map[string]string {
	if e.Set == nil || e.Set.Token == "" {
		return nil
	}
	return map[string]string{"authorization": "Bearer " + e.Set.Token}
}

// Conn makes a gRPC connection, which connects when first used.
func (e Endpoint) Conn() (*grpc.ClientConn, error) {
	// The dialer makes any handshake, so gRPC takes the connection as it is.
	return grpc.NewClient("passthrough:///localhost", grpc.WithContextDialer(e.dial), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithPerRPCCredentials(fixedHeaders(e.headers())),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rpc.Codec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)))
}

type fixedHeaders map[string]string

func (h fixedHeaders) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return h, nil
}

func (fixedHeaders) RequireTransportSecurity() bool { return false }

// RoundTrip sends a request for any http:// URL to the node.
func (e Endpoint) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, value := range e.headers() {
		r.Header.Set(name, value)
	}
	return (&http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return e.dial(ctx, "")
	}}).RoundTrip(r)
}
