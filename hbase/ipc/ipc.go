// Package ipc is the server side of HBase's RPC: connections, frames and calls.
//
//	connection: | "HBas" | version 1 | auth 1 | size 4 | ConnectionHeader | request... |
//	request:    | size 4 | varint, RequestHeader | varint, parameter | cell block |
//	response:   | size 4 | varint, ResponseHeader | varint, result | cell block |
//
// Sizes are big-endian and count what follows them. Calls are pipelined, and
// finish in any order.
package ipc

import (
	"context"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/pb"
)

// MaxRequestBytes limits a request, and its cell block once that is expanded.
const MaxRequestBytes = 256 << 20

// Call is one request on its way through a Method. Its bytes are valid until
// the response has been encoded.
type Call struct {
	// Context ends with the connection, and Shutdown only with the server.
	Context, Shutdown context.Context
	// Server is this server as the client reaches it.
	Server *pb.ServerName
	// Timeout is how long the client will wait, or zero if it did not say.
	Timeout time.Duration
	// HasCodec reports whether the client reads cell blocks.
	HasCodec bool
	// Cells is the request's cell block. A Method appends to ReplyCells, which
	// is sent only to a client that HasCodec.
	Cells, ReplyCells []byte
}

// Method answers a call, given its encoded parameter.
type Method func(call *Call, parameter []byte) (proto.Message, error)

// Service holds methods by name.
type Service map[string]Method

// Message is a pointer to the generated struct M.
type Message[M any] interface {
	*M
	proto.Message
}

// Handle makes a Method of a function from one message to another.
func Handle[M any, Request Message[M], Response proto.Message](handle func(*Call, Request) (Response, error)) Method {
	return func(call *Call, parameter []byte) (proto.Message, error) {
		request := Request(new(M))
		if len(parameter) > 2*MaxFields && countFields(parameter, request.ProtoReflect().Descriptor()) > MaxFields {
			return nil, exception.RequestTooBig.New("the request has more than %d fields; send smaller batches", MaxFields)
		}
		if err := (proto.UnmarshalOptions{Merge: true, DiscardUnknown: true}).Unmarshal(parameter, request); err != nil {
			return nil, exception.DoNotRetry.New("malformed %s: %v", request.ProtoReflect().Descriptor().Name(), err)
		}
		return handle(call, request)
	}
}

// Answer makes a Method whose response never varies.
func Answer(response proto.Message) Method {
	return func(*Call, []byte) (proto.Message, error) { return response, nil }
}

// Refuse makes the named methods fail with err.
func (s Service) Refuse(err error, methods ...string) {
	for _, name := range methods {
		s[name] = func(*Call, []byte) (proto.Message, error) { return nil, err }
	}
}

// Server is what connections share.
type Server struct {
	services  map[string]Service
	clusterID string
	log       *zap.Logger
	// inFlight holds the bytes of the requests that are being read or served.
	inFlight      *semaphore.Weighted
	inFlightBytes int64
}

// NewServer makes a Server that holds at most inFlightBytes of requests at
// once, or one request that is larger.
func NewServer(services map[string]Service, clusterID string, inFlightBytes int64, log *zap.Logger) *Server {
	return &Server{services, clusterID, log, semaphore.NewWeighted(inFlightBytes), inFlightBytes}
}
