package rpc

import (
	"context"
	"strings"

	"google.golang.org/grpc"
)

// Method is one unary method of a service of our own. One value serves both
// sides, so they cannot disagree about its name or types.
type Method[Request, Reply any] struct{ Service, Name string }

// None is the request or reply of a method that needs none.
type None struct{}

func path(service, name string) string { return "/" + service + "/" + name }

// Ours reports whether a service, or the path of a method, is Tepui's own. Only nodes
// and their operator get answers from those.
func Ours(name string) bool { return strings.HasPrefix(strings.TrimPrefix(name, "/"), "tepui.") }

// Call invokes the method on a connection from a Pool.
func (m Method[Request, Reply]) Call(ctx context.Context, conn grpc.ClientConnInterface, req *Request) (*Reply, error) {
	reply := new(Reply)
	if err := conn.Invoke(ctx, path(m.Service, m.Name), req, reply); err != nil {
		return nil, err
	}
	return reply, nil
}

// Handler is a Method bound to the function that serves it.
type Handler struct {
	service string
	methods []grpc.MethodDesc
	streams []grpc.StreamDesc
}

// Handle binds the method to serve.
func (m Method[Request, Reply]) Handle(serve func(context.Context, *Request) (*Reply, error)) Handler {
	info := &grpc.UnaryServerInfo{FullMethod: path(m.Service, m.Name)}
	untyped := func(ctx context.Context, req any) (any, error) { return serve(ctx, req.(*Request)) }
	return Handler{service: m.Service, methods: []grpc.MethodDesc{{
		MethodName: m.Name,
		Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			req := new(Request)
			if err := decode(req); err != nil {
				return nil, err
			}
			if intercept == nil {
				return serve(ctx, req)
			}
			return intercept(ctx, req, info, untyped)
		},
	}}}
}

// Register serves all the methods of one service.
func Register(server grpc.ServiceRegistrar, handlers ...Handler) {
	desc := &grpc.ServiceDesc{ServiceName: handlers[0].service}
	for _, h := range handlers {
		desc.Methods, desc.Streams = append(desc.Methods, h.methods...), append(desc.Streams, h.streams...)
	}
	server.RegisterService(desc, nil)
}
