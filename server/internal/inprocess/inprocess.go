// Package inprocess stands in for the network between gRPC handlers and callers
// in their own process.
package inprocess

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/tepuidb/tepui/internal/rpc"
)

// Conn calls unary handlers in this process, past the server's
// interceptors, which may be holding or failing every other call.
type Conn map[string]func(ctx context.Context, decode func(any) error) (any, error)

// RegisterService implements grpc.ServiceRegistrar.
func (c Conn) RegisterService(desc *grpc.ServiceDesc, service any) {
	for _, method := range desc.Methods {
		c["/"+desc.ServiceName+"/"+method.MethodName] = func(ctx context.Context, decode func(any) error) (any, error) {
			return method.Handler(service, ctx, decode, nil)
		}
	}
}

// Invoke implements grpc.ClientConnInterface.
func (c Conn) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	headers, _ := metadata.FromOutgoingContext(ctx)
	answer, err := c[method](metadata.NewIncomingContext(ctx, headers), func(into any) error { return Convey(request, into) })
	if err != nil {
		return err
	}
	return Convey(answer, reply)
}

// NewStream implements grpc.ClientConnInterface.
func (Conn) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, errors.ErrUnsupported
}

// Convey encodes one message and decodes it as another, as sending it would.
func Convey(from, into any) error {
	data, err := rpc.Codec{}.Marshal(from)
	if err != nil {
		return err
	}
	defer data.Free()
	return rpc.Codec{}.Unmarshal(data, into)
}
