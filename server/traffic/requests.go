// Package traffic watches a node's requests for the console and for metrics:
// how many there are, which failed or were slow, and which keys they touch.
package traffic

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/internal/rpc"
)

const (
	// slowAfter is how long a request may take before it is listed.
	slowAfter    = 500 * time.Millisecond
	keptTroubles = 200
	maxCause     = 500
)

// LatencyBounds are the upper ends of Method.Latencies.
var LatencyBounds = [...]time.Duration{
	100 * time.Microsecond, 500 * time.Microsecond, time.Millisecond, 5 * time.Millisecond,
	25 * time.Millisecond, 100 * time.Millisecond, 500 * time.Millisecond, 2500 * time.Millisecond,
}

// Method counts the calls of one RPC.
type Method struct {
	Name  string
	Codes [codes.Unauthenticated + 1]atomic.Uint64
	// Latencies has a last element for calls beyond every bound.
	Latencies [len(LatencyBounds) + 1]atomic.Uint64
	Total     atomic.Int64 // nanoseconds
	// quiet methods are between nodes, or are meant to last.
	quiet bool
}

// Trouble is a request that failed or was slow.
type Trouble struct {
	At               time.Time
	Took             time.Duration
	Method, Resource string
	Code             codes.Code
	Cause            string
}

// Monitor's zero value is ready to use.
type Monitor struct {
	methods sync.Map // string to *Method
	Heat    Heat

	mu       sync.Mutex
	troubles []Trouble
}

// Options has a gRPC server report to m.
func (m *Monitor) Options() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			began := time.Since(origin)
			reply, err := handle(ctx, request)
			m.finish(ctx, info.FullMethod, time.Since(origin)-began, err)
			return reply, err
		}),
		grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if rpc.Ours(info.FullMethod) {
				return handle(server, stream) // it carries many calls, and ends by being cancelled
			}
			began := time.Since(origin)
			err := handle(server, stream)
			m.finish(stream.Context(), info.FullMethod, time.Since(origin)-began, err)
			return err
		}),
	}
}

// origin lets spans be measured by the monotonic clock alone.
var origin = time.Now()

func (m *Monitor) finish(ctx context.Context, name string, took time.Duration, err error) {
	found, ok := m.methods.Load(name)
	if !ok {
		quiet := !strings.HasPrefix(name, "/google.") || strings.HasSuffix(name, "/ReadChangeStream")
		found, _ = m.methods.LoadOrStore(name, &Method{Name: name[1:], quiet: quiet})
	}
	method, code := found.(*Method), min(status.Code(err), codes.Unauthenticated)
	bucket, _ := slices.BinarySearch(LatencyBounds[:], took)
	method.Codes[code].Add(1)
	method.Latencies[bucket].Add(1)
	method.Total.Add(int64(took))
	// A client that has read enough cancels its scan, which is no failure.
	if failed := code != codes.OK && code != codes.Canceled; !method.quiet && (failed || took > slowAfter) {
		m.note(ctx, name[strings.LastIndexByte(name, '/')+1:], took, status.Convert(err))
	}
}

func (m *Monitor) note(ctx context.Context, method string, took time.Duration, s *status.Status) {
	t := Trouble{At: time.Now(), Took: took, Method: method, Code: s.Code(), Cause: clip(s.Message())}
	for _, header := range metadata.ValueFromIncomingContext(ctx, "x-goog-request-params") {
		first, _, _ := strings.Cut(header, "&")
		_, value, _ := strings.Cut(first, "=")
		t.Resource, _ = url.QueryUnescape(clip(value)) // it is only a hint
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.troubles = append(m.troubles[max(len(m.troubles)+1-keptTroubles, 0):], t)
}

func clip(text string) string { return strings.Clone(text[:min(len(text), maxCause)]) }

// Troubles lists the latest failed and slow requests, newest first.
func (m *Monitor) Troubles() []Trouble {
	m.mu.Lock()
	defer m.mu.Unlock()
	list := slices.Clone(m.troubles)
	slices.Reverse(list)
	return list
}

// Methods lists the RPCs that have been called, by name.
func (m *Monitor) Methods() (list []*Method) {
	for _, method := range m.methods.Range {
		list = append(list, method.(*Method))
	}
	slices.SortFunc(list, func(a, b *Method) int { return strings.Compare(a.Name, b.Name) })
	return list
}
