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
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/internal/room"
)

// MaxRequestBytes limits a request, and its cell block once that is expanded.
const MaxRequestBytes = 256 << 20

// Call is one request on its way through a Method. Its bytes are valid until
// the response has been encoded.
type Call struct {
	// Context ends with the connection or the Timeout, Connected only with the
	// connection, and Shutdown only with the server.
	Context, Connected, Shutdown context.Context
	// Server is this server as the client reaches it.
	Server *pb.ServerName
	// Timeout is how long the client will wait, or zero if it did not say.
	Timeout time.Duration
	// HasCodec reports whether the client reads cell blocks.
	HasCodec bool
	// Cells is the request's cell block. A Method appends to ReplyCells after
	// MakeRoom. They are sent only to a client that HasCodec.
	Cells, ReplyCells []byte

	// reply also covers the large rows that the engine reads for the call.
	reply *room.Claim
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
		if err := Decode(parameter, request); err != nil {
			return nil, err
		}
		return handle(call, request)
	}
}

var decoding = proto.UnmarshalOptions{Merge: true, DiscardUnknown: true}

// Decode merges a call's parameter into request.
func Decode(parameter []byte, request proto.Message) error {
	if len(parameter) > 2*maxFields && countFields(parameter, request.ProtoReflect().Descriptor()) > maxFields {
		return exception.RequestTooBig.New("the request has more than %d fields; send smaller batches", maxFields)
	}
	if err := decoding.Unmarshal(parameter, request); err != nil {
		return exception.DoNotRetry.New("malformed %s: %v", request.ProtoReflect().Descriptor().Name(), err)
	}
	return nil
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

// Require puts a check of the caller in front of every method.
func (s Service) Require(check func(context.Context) error) {
	for name, method := range s {
		s[name] = func(call *Call, parameter []byte) (proto.Message, error) {
			if err := check(call.Context); err != nil {
				return nil, err
			}
			return method(call, parameter)
		}
	}
}

// Server is what connections share.
type Server struct {
	services  map[string]Service
	clusterID string
	log       *zap.Logger
	// Requests have two pools, so that a Get never waits behind a bulk write.
	small, large *pool
	replies      *room.Pool
	connections  sync.Map // a set of *connection
}

// NewServer makes a Server, whose EndStalls must be run. It holds about
// inFlightBytes of requests and replies at once, or one of each that is larger.
func NewServer(services map[string]Service, clusterID string, inFlightBytes int64, log *zap.Logger) *Server {
	eighth := inFlightBytes / 8
	return &Server{services: services, clusterID: clusterID, log: log, small: newPool(eighth), large: newPool(4 * eighth), replies: &room.Pool{Limit: 3 * eighth}}
}
