package bttest

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/tepuidb/tepui/server/fault"
)

// A node's own gRPC server has its own codec, hands interceptors raw bytes, and
// shares its port with HTTP. A caller's options therefore go to a plain server in
// front, where they mean what they do anywhere, TLS included. It forwards each
// call through memory.

const pipeBytes = 256 << 10

// largeMessages leaves the limits on size to the server.
var largeMessages = grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32))

// startFront serves on listener, and forwards to whoever serves on the one that
// it returns.
func startFront(listener net.Listener, options []grpc.ServerOption) (back net.Listener, stop func(), err error) {
	pipe := bufconn.Listen(pipeBytes)
	conn, err := grpc.NewClient("passthrough:///node", grpc.WithTransportCredentials(insecure.NewCredentials()), largeMessages,
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }))
	if err != nil {
		return nil, nil, errors.Join(err, listener.Close())
	}
	front := grpc.NewServer(slices.Concat([]grpc.ServerOption{grpc.MaxRecvMsgSize(math.MaxInt32), grpc.WaitForHandlers(true)}, options)...)
	for _, service := range fault.Services() {
		front.RegisterService(forwardService(conn, service), nil)
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = front.Serve(listener) }) // it ends when it is stopped
	return pipe, func() {
		front.Stop()
		serving.Wait()
		_ = conn.Close() // fails only if already closed
	}, nil
}

func forwardService(conn *grpc.ClientConn, service protoreflect.ServiceDescriptor) *grpc.ServiceDesc {
	desc := &grpc.ServiceDesc{ServiceName: string(service.FullName())}
	for i := range service.Methods().Len() {
		method := service.Methods().Get(i)
		name := string(method.Name())
		f := &forwarder{conn, method, "/" + desc.ServiceName + "/" + name}
		if method.IsStreamingServer() {
			desc.Streams = append(desc.Streams, grpc.StreamDesc{StreamName: name, Handler: f.stream, ServerStreams: true, ClientStreams: method.IsStreamingClient()})
		} else {
			desc.Methods = append(desc.Methods, grpc.MethodDesc{MethodName: name, Handler: f.unary})
		}
	}
	return desc
}

type forwarder struct {
	conn   *grpc.ClientConn
	method protoreflect.MethodDescriptor
	path   string
}

func newMessage(desc protoreflect.MessageDescriptor) proto.Message {
	t, _ := protoregistry.GlobalTypes.FindMessageByName(desc.FullName()) // the package that has the descriptor registers it
	return t.New().Interface()
}

func withHeaders(ctx context.Context) context.Context {
	headers, _ := metadata.FromIncomingContext(ctx)
	return metadata.NewOutgoingContext(ctx, headers)
}

func (f *forwarder) unary(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
	request := newMessage(f.method.Input())
	if err := decode(request); err != nil {
		return nil, err
	}
	forward := func(ctx context.Context, request any) (any, error) {
		reply := newMessage(f.method.Output())
		if err := f.conn.Invoke(withHeaders(ctx), f.path, request, reply); err != nil {
			return nil, err
		}
		return reply, nil
	}
	if intercept == nil {
		return forward(ctx, request)
	}
	return intercept(ctx, request, &grpc.UnaryServerInfo{FullMethod: f.path}, forward)
}

// stream forwards one request, which is all that any method of the node takes.
func (f *forwarder) stream(_ any, client grpc.ServerStream) error {
	request := newMessage(f.method.Input())
	if err := client.RecvMsg(request); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(withHeaders(client.Context()))
	defer cancel()
	node, err := f.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, f.path)
	if err == nil {
		err = node.SendMsg(request)
	}
	for err == nil {
		response := newMessage(f.method.Output())
		if err = node.RecvMsg(response); err == nil {
			err = client.SendMsg(response)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
