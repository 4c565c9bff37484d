package server

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/dataapi/wire"
)

const (
	// requestWeight is the memory that a byte of a write takes until it is
	// logged: as received, as one piece, and as decoded.
	requestWeight = 3
	// senderPatience is how long requests that are slow to arrive may keep others out.
	senderPatience = time.Second
)

// intake keeps the writes in flight within their share of the memory budget. A
// write that must wait does so before its message is read, so flow control
// keeps the bytes with the client.
type intake struct {
	limit int64
	// A request's size is not known until it has been read, so it first reserves
	// an estimate, which follows the largest of the recent ones.
	estimate, reserved, held atomic.Int64
	freed                    chan struct{}
}

func newIntake(limit int64) *intake {
	in := &intake{limit: limit, freed: make(chan struct{}, 1)}
	in.estimate.Store(limit / 4)
	return in
}

// receive runs read, which fills message, once there is room. The caller gives
// what it returns to release.
func (in *intake) receive(ctx context.Context, message any, read func(any) error) (held int64, err error) {
	estimate, err := in.reserve(ctx)
	if err != nil {
		return 0, status.FromContextError(err).Err()
	}
	err = read(message)
	if request, ok := message.(*wire.Request); ok {
		held = requestWeight * int64(len(*request))
	}
	in.held.Add(held)
	in.reserved.Add(-estimate)
	in.estimate.Store(max(held, estimate-estimate/8))
	in.wake()
	return held, err
}

func (in *intake) reserve(ctx context.Context) (int64, error) {
	var patience <-chan time.Time
	for impatient := false; ; {
		estimate := in.estimate.Load()
		others := in.held.Load()
		if reserved := in.reserved.Add(estimate); !impatient {
			others += reserved - estimate
		}
		// One request may exceed the limit by itself.
		if others == 0 || others+estimate <= in.limit {
			if patience != nil {
				in.wake() // there may be room for the next one too
			}
			return estimate, nil
		}
		if in.reserved.Add(-estimate); patience == nil || impatient {
			patience, impatient = time.After(senderPatience), false
		}
		select {
		case <-in.freed:
		case <-patience:
			impatient = true
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func (in *intake) release(held int64) {
	in.held.Add(-held)
	in.wake()
}

func (in *intake) wake() {
	select {
	case in.freed <- struct{}{}:
	default:
	}
}

// intakeRegistrar puts the data API's writes behind an intake.
type intakeRegistrar struct {
	grpc.ServiceRegistrar
	in *intake
}

func (r intakeRegistrar) RegisterService(desc *grpc.ServiceDesc, service any) {
	writes := []string{"MutateRow", "MutateRows", "CheckAndMutateRow", "ReadModifyWriteRow"}
	for i, method := range desc.Methods {
		if slices.Contains(writes, method.MethodName) {
			desc.Methods[i].Handler = func(service any, ctx context.Context, read func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
				var held int64
				defer func() { r.in.release(held) }()
				return method.Handler(service, ctx, func(message any) (err error) {
					held, err = r.in.receive(ctx, message, read)
					return err
				}, intercept)
			}
		}
	}
	for i, stream := range desc.Streams {
		if slices.Contains(writes, stream.StreamName) {
			desc.Streams[i].Handler = func(service any, inner grpc.ServerStream) error {
				s := &intakeStream{ServerStream: inner, in: r.in}
				defer func() { r.in.release(s.held) }()
				return stream.Handler(service, s)
			}
		}
	}
	r.ServiceRegistrar.RegisterService(desc, service)
}

type intakeStream struct {
	grpc.ServerStream
	in   *intake
	held int64
}

func (s *intakeStream) RecvMsg(message any) error {
	held, err := s.in.receive(s.Context(), message, s.ServerStream.RecvMsg)
	s.held += held
	return err
}
