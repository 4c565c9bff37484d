package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/tepuidb/tepui/dataapi/wire"
)

const maxRules = 1000

// Injector holds the rules of one node. Its zero value has none.
type Injector struct {
	active atomic.Bool

	mu    sync.Mutex
	rules []*armed
}

// Tally is a rule and how many calls it has hit.
type Tally struct {
	Rule
	Hits int
}

// Add puts a rule in force. A call is hit by the first rule that chooses it.
func (in *Injector) Add(rule Rule) error {
	a, err := arm(rule)
	if err != nil {
		return err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.rules) >= maxRules {
		return fmt.Errorf("there are already %d fault rules; clear them", maxRules)
	}
	in.rules = append(in.rules, a)
	in.active.Store(true)
	return nil
}

// Clear removes every rule.
func (in *Injector) Clear() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.rules = nil
	in.active.Store(false)
}

// Tallies lists the rules, spent ones included, oldest first.
func (in *Injector) Tallies() (tallies []Tally) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, a := range in.rules {
		tallies = append(tallies, Tally{a.Rule, a.hits})
	}
	return tallies
}

// hit is a rule at work on one call.
type hit struct {
	*armed
	// batch is the request of an Entries rule, and failing marks its victims.
	batch   *bigtablepb.MutateRowsRequest
	failing []bool
}

// pick returns nil if no rule hits a call.
func (in *Injector) pick(method protoreflect.MethodDescriptor, received any) *hit {
	request, ok := received.(proto.Message)
	if raw, isRaw := received.(*wire.Request); isRaw {
		t, err := protoregistry.GlobalTypes.FindMessageByName(method.Input().FullName())
		if ok = err == nil; ok {
			request = t.New().Interface()
			ok = proto.Unmarshal(*raw, request) == nil
		}
	}
	if !ok {
		return nil // the handler says what is wrong with it
	}
	table := tableOf(request)
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, a := range in.rules {
		if a.Count > 0 && a.hits >= a.Count || !a.chooses(string(method.Name()), table, request) {
			continue
		}
		h := &hit{armed: a}
		if a.Kind == Entries {
			h.batch = request.(*bigtablepb.MutateRowsRequest)
			for _, entry := range h.batch.Entries {
				h.failing = append(h.failing, a.choosesKey(entry.RowKey) && a.draw())
			}
		}
		if slices.Contains(h.failing, true) || a.Kind != Entries && a.draw() {
			a.hits++
			return h
		}
	}
	return nil
}

// miss takes back a hit that turned out to do nothing.
func (in *Injector) miss(h *hit) {
	in.mu.Lock()
	defer in.mu.Unlock()
	h.hits--
}

// before does the part of a hit that precedes the call.
func (h *hit) before(ctx context.Context) error {
	select {
	case <-time.After(h.Delay):
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
	if h.Kind == Error {
		return h.failure().Err()
	}
	return nil
}

// Unary is a grpc.UnaryServerInterceptor.
func (in *Injector) Unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	var h *hit
	if method := in.watched(info.FullMethod); method != nil {
		h = in.pick(method, request)
	}
	if h == nil {
		return handle(ctx, request)
	}
	if err := h.before(ctx); err != nil {
		return nil, err
	}
	reply, err := handle(ctx, request)
	if h.Kind == LostReply {
		return nil, h.failure().Err()
	}
	return reply, err
}

// Stream is a grpc.StreamServerInterceptor.
func (in *Injector) Stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	method := in.watched(info.FullMethod)
	if method == nil {
		return handle(server, stream)
	}
	s := &faultyStream{ServerStream: stream, injector: in, method: method}
	err := handle(server, s)
	switch {
	case s.hit == nil:
	case s.cut, s.hit.Kind == LostReply:
		return s.hit.failure().Err()
	case s.hit.Kind == Cut:
		in.miss(s.hit)
	case s.hit.Kind == Entries && (err == nil || errors.Is(err, errNothingLeft)):
		return s.sendFailedEntries()
	}
	return err
}

func (in *Injector) watched(path string) protoreflect.MethodDescriptor {
	if !in.active.Load() {
		return nil
	}
	return methodAt(path)
}
