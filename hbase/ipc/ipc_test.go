package ipc

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/pb"
)

func sized(b []byte) []byte { return append(binary.BigEndian.AppendUint32(nil, uint32(len(b))), b...) }

var echo = Handle(func(call *Call, req *pb.MultiRequest) (*pb.MultiRequest, error) {
	err := call.MakeRoom(len(call.Cells))
	call.ReplyCells = append(call.ReplyCells, call.Cells...)
	return req, err
})

// Whatever a client sends, it gets whole frames and gives back its memory.
func FuzzConnection(f *testing.F) {
	const budget = 1 << 10
	opening := slices.Concat([]byte("HBas\x00\x50"), sized([]byte("\x12\x01S")))
	header := &pb.RequestHeader{CallId: new(uint32(1)), MethodName: new("Echo"), RequestParam: new(true), CellBlockMeta: &pb.CellBlockMeta{Length: new(uint32(2))}}
	call := sized(append(appendDelimited(appendDelimited(nil, header), &pb.MultiRequest{NonceGroup: new(uint64(3))}), "ab"...))
	f.Add(slices.Concat(opening, call, call))
	f.Add(slices.Concat(opening, call[:len(call)-1]))
	f.Add(slices.Concat(opening, sized(make([]byte, 2*budget))))
	f.Add([]byte(registryPreamble))
	f.Fuzz(func(t *testing.T, sent []byte) {
		s := NewServer(map[string]Service{"S": {"Echo": echo}}, "id", budget, zap.NewNop())
		near, far := net.Pipe()
		var serving sync.WaitGroup
		serving.Go(func() {
			defer near.Close()
			s.Serve(t.Context(), near, bufio.NewReader(bytes.NewReader(sent)), nil)
		})
		replies, _ := io.ReadAll(far)
		serving.Wait()
		for len(replies) > 0 {
			if len(replies) < 4 || int(binary.BigEndian.Uint32(replies)) > len(replies)-4 {
				t.Fatalf("a reply is cut short: %q", replies)
			}
			replies = replies[4+binary.BigEndian.Uint32(replies):]
		}
		for _, p := range []*pool{s.small, s.large} {
			if !p.free.TryAcquire(p.bytes) {
				t.Error("the connection kept some of the in-flight bytes")
			}
		}
	})
}

// connect sends one call of the method M on a new connection, and drops the replies.
func connect(t *testing.T, s *Server, cellBytes int, timeoutMillis uint32) (hangUp func()) {
	header := &pb.RequestHeader{MethodName: new("M"), RequestParam: new(true), Timeout: &timeoutMillis, CellBlockMeta: &pb.CellBlockMeta{Length: new(uint32(cellBytes))}}
	sent := slices.Concat([]byte("HBas\x00\x50"), sized([]byte("\x12\x01S")), sized(append(appendDelimited(nil, header), make([]byte, 1+cellBytes)...)))
	near, far := net.Pipe()
	var ends sync.WaitGroup
	ends.Go(func() { s.Serve(t.Context(), near, bufio.NewReader(near), nil) })
	ends.Go(func() { _, _ = far.Write(sent) })
	ends.Go(func() { _, _ = io.Copy(io.Discard, far) })
	return func() {
		far.Close()
		ends.Wait()
	}
}

func TestLargeRequestsTakeTurnsWhileSmallOnesPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const budget, large = 2 << 20, 200 << 10
		var running, served atomic.Int64
		s := NewServer(map[string]Service{"S": {"M": func(call *Call, _ []byte) (proto.Message, error) {
			if len(call.Cells) > 0 {
				if held := running.Add(large); held > budget/2 {
					t.Errorf("%d bytes of requests are in flight", held)
				}
				time.Sleep(time.Second)
				running.Add(-large)
			}
			served.Add(1)
			return &pb.EmptyMsg{}, nil
		}}}, "id", budget, zap.NewNop())
		for range 64 {
			defer connect(t, s, large, 0)()
		}
		synctest.Wait()
		defer connect(t, s, 0, 0)()
		if synctest.Wait(); served.Load() != 1 {
			t.Error("a small request waits behind the large ones")
		}
		if time.Sleep(64 * time.Second); served.Load() != 65 {
			t.Errorf("%d of 65 requests were served", served.Load())
		}
	})
}

func TestACallEndsWithItsTimeoutOrItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		causes := make(chan error, 1)
		s := NewServer(map[string]Service{"S": {"M": func(call *Call, _ []byte) (proto.Message, error) {
			<-call.Context.Done()
			causes <- call.Context.Err()
			return nil, call.Context.Err()
		}}}, "id", 1<<20, zap.NewNop())
		defer connect(t, s, 0, 1000)()
		if err := <-causes; !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a timeout gives %v", err)
		}
		hangUp := connect(t, s, 0, 0)
		synctest.Wait()
		hangUp()
		if err := <-causes; !errors.Is(err, context.Canceled) {
			t.Errorf("a closed connection gives %v", err)
		}
	})
}

func TestTooManyFieldsAreRefusedUndecoded(t *testing.T) {
	actions := bytes.Repeat([]byte{3<<3 | 2, 0}, maxFields)
	_, err := echo(new(Call), append(binary.AppendUvarint([]byte{1<<3 | 2}, uint64(len(actions))), actions...))
	if err == nil || exception.Of(err).Class != exception.RequestTooBig {
		t.Errorf("got %v", err)
	}
}
