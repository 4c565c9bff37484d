package limit

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/dataapi/wire"
	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/internal/rpc"
)

const service = "google.bigtable.v2.Bigtable"

var (
	peerMethod = rpc.Method[rpc.None, rpc.None]{Service: "tepui.Peer", Name: "Ping"}
	lineMethod = rpc.LineMethod[rpc.None, rpc.None]{Service: "tepui.Peer", Name: "Read"}
)

// rig is a server whose reads ask for rows of a size, and whose change streams never end.
type rig struct {
	*testing.T
	*Limiter
	address string
}

type rows struct{ Count, Bytes int }

func bytesOf(size int) *encoded { return &encoded{mem.BufferSlice{make(mem.SliceBuffer, size)}} }

func start(t *testing.T) rig {
	l := New(Config{Connections: 20, Calls: 30, CallsPerConnection: 20, AssuredCalls: 2, ChangeStreams: 25, ShareBytes: 1 << 20, Patience: time.Hour})
	server := grpc.NewServer(append(l.Options(), grpc.ForceServerCodecV2(rpc.Codec{}), grpc.StaticStreamWindowSize(WindowBytes))...)
	read := func(_ any, stream grpc.ServerStream) error {
		var wanted rows
		err := stream.RecvMsg(&wanted)
		for ; err == nil && wanted.Count > 0; wanted.Count-- {
			if err = room.Need(stream.Context(), wanted.Bytes); err == nil {
				err = stream.SendMsg(bytesOf(wanted.Bytes))
			}
			room.Release(stream.Context())
		}
		return err
	}
	follow := func(_ any, stream grpc.ServerStream) error {
		err := stream.SendMsg(bytesOf(1))
		<-stream.Context().Done()
		return err
	}
	l.Registrar(server).RegisterService(&grpc.ServiceDesc{
		ServiceName: service,
		Methods: []grpc.MethodDesc{{MethodName: "MutateRow", Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			var request wire.Request
			err := decode(&request)
			return &encoded{mem.BufferSlice{mem.SliceBuffer(request)}}, err
		}}},
		Streams: []grpc.StreamDesc{
			{StreamName: "ReadRows", ServerStreams: true, Handler: read},
			{StreamName: "ReadChangeStream", ServerStreams: true, Handler: follow},
			{StreamName: "Idle", ServerStreams: true, Handler: follow},
		},
	}, nil)
	echo := func(_ context.Context, none *rpc.None) (*rpc.None, error) { return none, nil }
	rpc.Register(server, peerMethod.Handle(echo), lineMethod.Handle(echo))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(l.Listener(listener)) })
	r := rig{t, l, listener.Addr().String()}
	t.Cleanup(func() {
		server.Stop()
		serving.Wait()
		r.sweepUntil(func() bool { return l.calls.Load() == 0 })
		if l.unsentBytes != 0 || len(l.awaiting) > 0 || l.changeStreams.Load() != 0 {
			t.Errorf("%d bytes of %d calls are still counted", l.unsentBytes, len(l.awaiting))
		}
	})
	return r
}

func (r rig) connect() *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+r.address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(64<<10), grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rpc.Codec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	r.must(err)
	r.Cleanup(func() { conn.Close() })
	return conn
}

func (r rig) must(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r rig) open(conn *grpc.ClientConn, method string, wanted rows) grpc.ClientStream {
	stream, err := conn.NewStream(r.Context(), &grpc.StreamDesc{ServerStreams: true}, "/"+service+"/"+method)
	r.must(err)
	r.must(stream.SendMsg(wanted))
	return stream
}

func (r rig) write(conn *grpc.ClientConn, size int) error {
	return conn.Invoke(r.Context(), "/"+service+"/MutateRow", bytesOf(size), new(wire.Request))
}

func drain(stream grpc.ClientStream) (err error) {
	for err == nil {
		err = stream.RecvMsg(new(wire.Request))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// sweepUntil stands in for Run, and does not wait for ever only because tests time out.
func (r rig) sweepUntil(done func() bool) {
	for r.sweep(); !done(); r.sweep() {
		time.Sleep(time.Millisecond)
	}
}

// stall waits until so many calls await their clients, and uses up their patience.
func (r rig) stall(calls int) {
	r.sweepUntil(func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.awaiting) == calls
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.awaiting {
		c.due = time.Time{}
	}
}

// meanwhile requires a call to succeed while sweeps go on.
func (r rig) meanwhile(call func() error) {
	result := make(chan error, 1)
	go func() { result <- call() }()
	r.sweepUntil(func() bool { return len(result) > 0 })
	r.must(<-result)
}

func TestAReaderThatStopsWithinARowMakesWayOnlyIfItMust(t *testing.T) {
	r := start(t)
	large := rows{2, 8 << 20}
	for _, contended := range []bool{false, true} {
		stalled, other := r.open(r.connect(), "ReadRows", large), r.connect()
		r.stall(1)
		r.meanwhile(func() error { return drain(r.open(other, "ReadRows", rows{3, 1000})) })
		if contended {
			r.meanwhile(func() error { return drain(r.open(other, "ReadRows", large)) })
		}
		if err := drain(stalled); (err != nil) != contended || contended && status.Code(err) != codes.Unavailable {
			t.Errorf("contended %v: the stalled read ends with %v", contended, err)
		}
	}
}

func TestManyStalledReadersKeepOnlyTheirShare(t *testing.T) {
	r := start(t)
	for i := range 16 {
		r.open(r.connect(), "ReadRows", rows{1 + i%2*100, 300 << 10}) // half of the handlers return
	}
	r.sweepUntil(func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.unsentBytes == 24*300<<10
	})
	r.stall(16)
	r.sweepUntil(func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.unsentBytes <= r.config.ShareBytes
	})
	r.must(drain(r.open(r.connect(), "ReadRows", rows{10, 300 << 10})))
}

// send starts a write by hand, and leaves it unfinished.
func (r rig) send(flag byte, declared, sent int) (message func() string) {
	body, writer := io.Pipe()
	r.Cleanup(func() { writer.Close() })
	go writer.Write(append(binary.BigEndian.AppendUint32([]byte{flag}, uint32(declared)), make([]byte, sent)...)) //nolint:errcheck // The reply tells.
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	result := make(chan string, 1)
	go func() {
		response, err := (&http.Client{Transport: transport}).Post("http://"+r.address+"/"+service+"/MutateRow", "application/grpc", body)
		if err != nil {
			result <- err.Error()
			return
		}
		result <- response.Header.Get("grpc-message")
		response.Body.Close()
	}()
	return func() string { return <-result }
}

func TestASlowSenderHoldsUpOnlyLargeWritesAndOnlyForAWhile(t *testing.T) {
	r := start(t)
	for range 5 {
		r.send(0, 200<<20, 10) // these get no room at all
	}
	message := r.send(0, 200<<20, WindowBytes)
	r.stall(1)
	conn := r.connect()
	r.must(r.write(conn, 1000))
	r.meanwhile(func() error { return r.write(conn, 4<<20) })
	if got := message(); !strings.Contains(got, "under 1 MiB a second") {
		t.Error(got)
	}
}

func TestRequestsAreRefusedByTheirHeader(t *testing.T) {
	r := start(t)
	if got := r.send(0, 256<<20+1, 0)(); !strings.Contains(got, "limit 268435456") {
		t.Error(got)
	}
	if got := r.send(1, 10, 0)(); !strings.Contains(got, "compressed") {
		t.Error(got)
	}
}

func TestCallsPastEachCountAreRefusedButNotANewcomerOrAPeer(t *testing.T) {
	r := start(t)
	fill := func(conn *grpc.ClientConn, method string, room int, refusal string) {
		t.Helper()
		for range room {
			r.must(r.open(conn, method, rows{}).RecvMsg(new(wire.Request)))
		}
		err := r.open(conn, method, rows{}).RecvMsg(new(wire.Request))
		if status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), refusal) {
			t.Errorf("got %v, want %q", err, refusal)
		}
	}
	first, second := r.connect(), r.connect()
	fill(first, "ReadChangeStream", 20, "calls on a connection at once; limit 20")
	fill(second, "ReadChangeStream", 5, "change streams on a node at once; limit 25")
	fill(second, "Idle", 5, "calls on a node at once; limit 30")
	r.must(r.write(r.connect(), 10))
	_, err := peerMethod.Call(t.Context(), first, new(rpc.None))
	r.must(err)
}

func TestAThousandIdleConnectionsDisplaceOnlyEachOther(t *testing.T) {
	r := start(t)
	peer := r.connect()
	_, err := peerMethod.Call(t.Context(), peer, new(rpc.None))
	r.must(err)
	// A gateway may ask a tablet server for nothing but reads and writes.
	_, err = lineMethod.Lines(t.Context(), r.connect()).Call(t.Context(), new(rpc.None))
	r.must(err)
	var peers []*conn
	for _, found := range byAddress.Range {
		if c := found.(*conn); c.all == &r.connections {
			peers = append(peers, c)
		}
	}
	busy := r.open(r.connect(), "ReadRows", rows{100, 100 << 10})
	r.must(busy.RecvMsg(new(wire.Request)))
	var idle []net.Conn
	for range 1000 {
		conn, err := net.Dial("tcp", r.address)
		r.must(err)
		defer conn.Close()
		if idle = append(idle, conn); len(idle) > r.config.Connections {
			_, _ = io.Copy(io.Discard, idle[0]) // it returns once the server has closed it
			idle[0].Close()
			idle = idle[1:]
		}
	}
	r.must(r.write(r.connect(), 10))
	if r.must(drain(busy)); peers[0].closed.Load() || peers[1].closed.Load() {
		t.Error("a peer's connection was closed")
	}
}
