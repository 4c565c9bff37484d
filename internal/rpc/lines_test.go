package rpc

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
)

var double = LineMethod[int, int]{Service: "test", Name: "Double"}

// doubler answers at once, except that it holds a negative number until its caller gives up.
type doubler struct {
	*Lines[int, int]
	opened        atomic.Int64
	held, dropped chan struct{}
	conns         chan net.Conn
}

func startDoubler(t *testing.T) *doubler {
	d := &doubler{held: make(chan struct{}), dropped: make(chan struct{}), conns: make(chan net.Conn, 100)}
	server := grpc.NewServer(grpc.ForceServerCodecV2(Codec{}),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			d.opened.Add(1)
			return handle(service, stream)
		}))
	Register(server, double.Handle(func(ctx context.Context, n *int) (*int, error) {
		if *n < 0 {
			d.held <- struct{}{}
			<-ctx.Done()
			d.dropped <- struct{}{}
		}
		return new(2 * *n), nil
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	pool := NewPool(func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := DialTCP(ctx, address)
		d.conns <- conn
		return conn, err
	})
	t.Cleanup(func() {
		pool.Close()
		server.Stop()
		serving.Wait()
	})
	conn, err := pool.Conn(listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	d.Lines = double.Lines(t.Context(), conn)
	return d
}

func (d *doubler) check(t *testing.T, n int) {
	if got, err := d.Call(t.Context(), &n); err != nil || *got != 2*n {
		t.Errorf("twice %d is %d, %v", n, *got, err)
	}
}

func TestCallsShareLinesAndGetTheirOwnAnswers(t *testing.T) {
	const callers, calls = 8, 200
	d := startDoubler(t)
	var calling sync.WaitGroup
	for caller := range callers {
		calling.Go(func() {
			for i := range calls {
				d.check(t, caller*calls+i)
			}
		})
	}
	calling.Wait()
	// A pause of the machine may have let a few lines go idle for too long.
	if opened := d.opened.Load(); opened > 4*callers {
		t.Errorf("%d lines were opened for %d callers", opened, callers)
	}
}

func TestACallGivenUpStopsItsWorkAndAnswersNoOther(t *testing.T) {
	d := startDoubler(t)
	d.check(t, 1)
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() {
		_, err := d.Call(ctx, new(-1))
		failed <- err
	}()
	<-d.held
	d.check(t, 2)
	cancel()
	if <-failed == nil {
		t.Error("the cancelled call succeeded")
	}
	<-d.dropped
	d.check(t, 3)
	d.check(t, 4)
}

func TestALostConnectionTakesItsIdleLinesWithIt(t *testing.T) {
	d := startDoubler(t)
	var lines []*line
	for i := range 5 {
		d.check(t, i)
		lines = append(lines, d.take())
	}
	for _, c := range lines {
		d.put(c)
	}
	_ = (<-d.conns).Close()
	if _, err := d.Call(t.Context(), new(1)); err == nil {
		t.Fatal("a line outlived its connection")
	}
	if len(d.idle) > 0 {
		t.Errorf("%d dead lines are left", len(d.idle))
	}
	d.check(t, 2)
}
