// Package dataapi serves Cloud Bigtable's Data API, google.bigtable.v2.Bigtable.
// It checks requests as the service does, puts them in the engine's terms, and
// encodes the answers.
package dataapi

import (
	"context"
	"sync"
	"time"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/dataapi/wire"
	"github.com/tepuidb/tepui/tablet/api"
)

// Config is what the service is built on.
type Config struct {
	Catalog *catalog.Catalog
	Data    api.Data
	Now     func() time.Time
	Log     *zap.Logger
	// SQL answers queries. If it is nil they are UNIMPLEMENTED.
	SQL SQL
	// Access may be nil, which allows everything.
	Access *access.Checker
}

// SQL is the part of the service that runs GoogleSQL. It keeps no part of an
// ExecuteQueryRequest past the call.
type SQL interface {
	PrepareQuery(context.Context, *bigtablepb.PrepareQueryRequest) (*bigtablepb.PrepareQueryResponse, error)
	ExecuteQuery(*bigtablepb.ExecuteQueryRequest, bigtablepb.Bigtable_ExecuteQueryServer) error
}

type service struct {
	Config
	targets  targetCache
	programs programCache
	// warnRawMerge logs the first use of a leniency.
	warnRawMerge func()
}

// Register adds the service to a server whose codec is rpc.Codec. Interceptors
// see each request as a *wire.Request.
func Register(server grpc.ServiceRegistrar, cfg Config) {
	s := &service{Config: cfg}
	s.warnRawMerge = sync.OnceFunc(func() {
		cfg.Log.Warn("accepted a MergeToCell whose input is a raw_value; Cloud Bigtable is reported to take only bytes_value")
	})
	generated := &bigtablepb.Bigtable_ServiceDesc
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: generated.ServiceName,
		Metadata:    generated.Metadata,
		Methods: []grpc.MethodDesc{
			unary("MutateRow", s.mutateRow),
			unary("CheckAndMutateRow", s.checkAndMutateRow),
			unary("ReadModifyWriteRow", s.readModifyWriteRow),
			unary("PingAndWarm", generatedUnary(s.pingAndWarm)),
			unary("GetClientConfiguration", generatedUnary(s.getClientConfiguration)),
			unary("PrepareQuery", generatedUnary(s.prepareQuery)),
		},
		Streams: []grpc.StreamDesc{
			streaming("ReadRows", s.readRows),
			streaming("MutateRows", s.mutateRows),
			streaming("SampleRowKeys", generatedStreaming(s.sampleRowKeys)),
			streaming("GenerateInitialChangeStreamPartitions", generatedStreaming(s.generatePartitions)),
			streaming("ReadChangeStream", generatedStreaming(s.readChangeStream)),
			streaming("ExecuteQuery", s.executeQuery),
			session("OpenTable"),
			session("OpenAuthorizedView"),
			session("OpenMaterializedView"),
		},
	}, nil)
}

// call is the memory of one RPC, which later ones reuse.
type call struct {
	request wire.Request
	read    reader
	write   writer
}

var calls = sync.Pool{New: func() any { return new(call) }}

func (c *call) release() {
	const maxPooledBytes = 4 << 20
	if cap(c.request) <= maxPooledBytes {
		calls.Put(c)
	}
}

func unary[Reply any](name string, serve func(context.Context, *call) (Reply, error)) grpc.MethodDesc {
	info := &grpc.UnaryServerInfo{FullMethod: "/" + bigtablepb.Bigtable_ServiceDesc.ServiceName + "/" + name}
	answer := func(ctx context.Context, c *call) (any, error) {
		reply, err := serve(ctx, c)
		return reply, statusError(err)
	}
	return grpc.MethodDesc{
		MethodName: name,
		Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			c := calls.Get().(*call)
			defer c.release()
			if err := decode(&c.request); err != nil {
				return nil, err
			}
			if intercept == nil {
				return answer(ctx, c)
			}
			return intercept(ctx, &c.request, info, func(ctx context.Context, _ any) (any, error) { return answer(ctx, c) })
		},
	}
}

func streaming(name string, serve func(grpc.ServerStream, *call) error) grpc.StreamDesc {
	return grpc.StreamDesc{StreamName: name, ServerStreams: true, Handler: func(_ any, stream grpc.ServerStream) error {
		c := calls.Get().(*call)
		defer c.release()
		if err := stream.RecvMsg(&c.request); err != nil {
			return err
		}
		return statusError(serve(stream, c))
	}}
}

// session refuses an RPC of the session protocol, which clients use only if
// GetClientConfiguration tells them to.
func session(name string) grpc.StreamDesc {
	return grpc.StreamDesc{StreamName: name, ServerStreams: true, ClientStreams: true, Handler: func(any, grpc.ServerStream) error {
		return unimplemented(name)
	}}
}

func unimplemented(name string) error {
	return status.Errorf(codes.Unimplemented, "Tepui does not implement %s", name)
}

// message is a pointer to the generated struct M.
type message[M any] interface {
	*M
	proto.Message
}

func decodeGenerated[M any, P message[M]](c *call) (P, error) {
	req := P(new(M))
	if proto.Unmarshal(c.request, req) != nil {
		return nil, wire.ErrMalformed
	}
	return req, nil
}

func generatedUnary[M, Reply any, P message[M]](serve func(context.Context, P) (*Reply, error)) func(context.Context, *call) (*Reply, error) {
	return func(ctx context.Context, c *call) (*Reply, error) {
		req, err := decodeGenerated[M, P](c)
		if err != nil {
			return nil, err
		}
		return serve(ctx, req)
	}
}

func generatedStreaming[M, Reply any, P message[M]](serve func(P, grpc.ServerStreamingServer[Reply]) error) func(grpc.ServerStream, *call) error {
	return func(stream grpc.ServerStream, c *call) error {
		req, err := decodeGenerated[M, P](c)
		if err != nil {
			return err
		}
		return serve(req, &grpc.GenericServerStream[M, Reply]{ServerStream: stream})
	}
}

func (s *service) prepareQuery(ctx context.Context, req *bigtablepb.PrepareQueryRequest) (*bigtablepb.PrepareQueryResponse, error) {
	if s.SQL == nil {
		return nil, unimplemented("PrepareQuery")
	}
	return s.SQL.PrepareQuery(ctx, req)
}

func (s *service) executeQuery(stream grpc.ServerStream, c *call) error {
	if s.SQL == nil {
		return unimplemented("ExecuteQuery")
	}
	req, err := wire.DecodeExecuteQuery(c.request)
	if err != nil {
		return err
	}
	return s.SQL.ExecuteQuery(req, &grpc.GenericServerStream[bigtablepb.ExecuteQueryRequest, bigtablepb.ExecuteQueryResponse]{ServerStream: stream})
}
