package limit

import (
	"context"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/internal/unary"
)

// call is a client's call, from its headers until its last reply has left.
type call struct {
	grpc.ServerStream // nil unless it streams
	limiter           *Limiter
	method            method
	conn              *conn
	ctx               context.Context
	request, rows     room.Claim
	reply             encoded
	header            [5]byte // of a request: whether it is compressed, and its size

	// everAwaited, which only the handler uses, spares most calls the lock.
	everAwaited bool

	// The rest is guarded by limiter.mu.
	receiving bool
	// awaited is the bytes that the client has yet to send, or else to read.
	awaited int
	due     time.Time
	// caughtUp, if set, is closed when nothing is awaited.
	caughtUp chan struct{}
	// handled means that the call ends when nothing is awaited.
	handled bool
}

func (c *call) Context() context.Context { return c.ctx }

func (l *Limiter) begin(ctx context.Context, local net.Addr, m method) (*call, error) {
	c := &call{limiter: l, method: m, conn: connAt(local), ctx: ctx}
	if c.conn == nil {
		return nil, status.Error(codes.Unavailable, "The connection has been closed")
	}
	if c.rows.Pool = &l.rows; m.readsRows {
		c.ctx = room.WithClaim(ctx, &c.rows)
	}
	var what string
	var limit int
	switch own, all := int(c.conn.calls.Add(1)), int(l.calls.Add(1)); {
	case m.changeStream && int(l.changeStreams.Add(1)) > l.config.ChangeStreams:
		what, limit = "change streams on a node", l.config.ChangeStreams
	case own > l.config.CallsPerConnection:
		what, limit = "calls on a connection", l.config.CallsPerConnection
	case all > l.config.Calls && own > l.config.AssuredCalls:
		what, limit = "calls on a node", l.config.Calls
	default:
		return c, nil
	}
	c.end()
	return nil, status.Errorf(codes.ResourceExhausted, "Too many %s at once; limit %d", what, limit)
}

func (c *call) end() {
	c.request.Release()
	c.rows.Release()
	if c.method.changeStream {
		c.limiter.changeStreams.Add(-1)
	}
	c.limiter.calls.Add(-1)
	c.conn.calls.Add(-1)
	c.conn.touch()
}

func localAddress(ctx context.Context) net.Addr {
	caller, _ := peer.FromContext(ctx)
	return caller.LocalAddr
}

// peerStream spares its connection at the first answer, as a unary call of ours does.
type peerStream struct {
	grpc.ServerStream
	answered bool
}

func (s *peerStream) SendMsg(reply any) error {
	if !s.answered {
		s.answered = true
		spare(localAddress(s.Context()))
	}
	return s.ServerStream.SendMsg(reply)
}

// Options has a gRPC server's streams go through l. They must come before any
// other interceptors, because l reads requests straight from the transport.
func (l *Limiter) Options() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if rpc.Ours(info.FullMethod) {
				return handle(service, &peerStream{ServerStream: stream})
			}
			c, err := l.begin(stream.Context(), localAddress(stream.Context()), methodOf(info.FullMethod))
			if err != nil {
				return err
			}
			c.ServerStream = stream
			defer c.finish()
			return handle(service, c)
		}),
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			reply, err := handle(ctx, request)
			if err == nil && rpc.Ours(info.FullMethod) {
				spare(localAddress(ctx))
			}
			return reply, err
		}),
	}
}

// Registrar puts unary methods behind l, which an interceptor cannot do: their
// requests have been read by then.
func (l *Limiter) Registrar(inner grpc.ServiceRegistrar) grpc.ServiceRegistrar {
	return unary.Wrapping(inner, l.limitUnary)
}

func (l *Limiter) limitUnary(path string, inner grpc.MethodHandler) grpc.MethodHandler {
	m := methodOf(path)
	return func(service any, ctx context.Context, _ func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		c, err := l.begin(ctx, localAddress(ctx), m)
		if err != nil {
			return nil, err
		}
		defer c.finish()
		reply, err := inner(service, c.ctx, c.RecvMsg, intercept)
		if err == nil {
			_, err = c.encode(reply)
		}
		return &c.reply, err
	}
}

// Handler counts HTTP requests as calls.
func (l *Limiter) Handler(inner http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, err := l.begin(r.Context(), r.Context().Value(http.LocalAddrContextKey).(net.Addr), method{readsRows: true})
		if err != nil {
			http.Error(w, status.Convert(err).Message(), http.StatusServiceUnavailable)
			return
		}
		defer c.end()
		inner.ServeHTTP(w, r.WithContext(c.ctx))
	})
}
