package ipc

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/keyvalue"
	"github.com/tepuidb/tepui/hbase/pb"
)

const (
	// maxCalls is how many calls of one connection run at once.
	maxCalls = 128
	// stallTimeout ends a connection that stops in the middle of a frame, in
	// either direction, since it holds memory that others need.
	stallTimeout = time.Minute
	// maxKeptBytes is the largest buffer that is kept for another call.
	maxKeptBytes = 4 << 20
	// pingSize stands in for a frame when an older client keeps a connection alive.
	pingSize = 1<<32 - 1
)

type connection struct {
	server *Server
	conn   net.Conn
	in     *bufio.Reader
	out    outbox
	// call holds what all calls have in common.
	call Call

	service    Service
	hasCodec   bool
	compressor keyvalue.Compressor

	// Workers last as long as the connection, which spares each call a new
	// goroutine and the growth of its stack.
	requests chan *request
	workers  sync.WaitGroup
	started  int32
	running  atomic.Int32
}

type request struct {
	call      Call
	frame     []byte
	header    pb.RequestHeader
	parameter []byte
	// charged is the request's share of the server's in-flight bytes.
	charged int64
}

var requests = sync.Pool{New: func() any { return new(request) }}

// Serve answers a connection until it fails, and returns once its calls have.
// in reads conn, and self is the name under which the client knows this server.
func (s *Server) Serve(ctx context.Context, conn net.Conn, in *bufio.Reader, self *pb.ServerName) {
	connected, cancel := context.WithCancel(ctx)
	c := &connection{server: s, conn: conn, in: in, requests: make(chan *request, 1)}
	c.out.init(conn)
	err := c.handshake()
	c.call = Call{Context: connected, Shutdown: ctx, Server: self, HasCodec: c.hasCodec}
	if err == nil {
		err = conn.SetReadDeadline(time.Time{})
	}
	for err == nil {
		err = c.receive()
	}
	if fatal, ok := errors.AsType[*exception.Error](err); ok {
		s.log.Warn("closing an HBase connection", zap.Stringer("client", conn.RemoteAddr()), zap.String("cause", fatal.Message))
		c.respond(connectionCallID, nil, nil, fatal)
	}
	cancel()
	close(c.requests)
	c.workers.Wait()
}

// receive reads one request and hands it to a worker.
func (c *connection) receive() error {
	size, err := c.readSize()
	if err != nil || size == pingSize {
		return err
	}
	if size > MaxRequestBytes {
		return exception.RequestTooBig.New("a request of %d bytes is over the limit of %d", size, MaxRequestBytes)
	}
	r := requests.Get().(*request)
	if err := c.read(r, int(size)); err != nil {
		c.release(r)
		return err
	}
	if c.running.Add(1) > c.started && c.started < maxCalls {
		c.started++
		c.workers.Go(c.work)
	}
	c.requests <- r
	return nil
}

func (c *connection) read(r *request, size int) (err error) {
	if err := c.charge(r, size); err != nil {
		return err
	}
	if err := c.readFrame(r, size); err != nil {
		return err
	}
	if err := c.parse(r); err != nil || c.compressor == nil || len(r.call.Cells) == 0 {
		return err
	}
	if r.call.Cells, err = c.compressor.Expand(r.call.Cells, MaxRequestBytes); err != nil {
		return exception.FatalConnection.New("%v", err)
	}
	return c.charge(r, size+len(r.call.Cells))
}

// charge replaces a request's share of the in-flight bytes. It holds none while
// it waits, so requests cannot wait for each other in a circle.
func (c *connection) charge(r *request, bytes int) error {
	if r.charged > 0 {
		c.server.inFlight.Release(r.charged)
	}
	r.charged = min(int64(bytes), c.server.inFlightBytes)
	err := c.server.inFlight.Acquire(c.call.Context, r.charged)
	if err != nil {
		r.charged = 0
	}
	return err
}

func (c *connection) readFrame(r *request, size int) error {
	if size > c.in.Buffered() {
		// Setting a deadline fails only on a closed connection, as the read will.
		_ = c.conn.SetReadDeadline(time.Now().Add(stallTimeout))
		defer func() { _ = c.conn.SetReadDeadline(time.Time{}) }()
	}
	// A frame gets memory as it arrives, not on the strength of its size alone.
	for r.frame = r.frame[:0]; len(r.frame) < size; {
		have := len(r.frame)
		more := min(size-have, max(3*have, maxKeptBytes))
		r.frame = slices.Grow(r.frame, more)[:have+more]
		if _, err := io.ReadFull(c.in, r.frame[have:]); err != nil {
			return err
		}
	}
	return nil
}

var errMalformedFrame = exception.FatalConnection.New("malformed request frame")

func (c *connection) parse(r *request) error {
	header, n := protowire.ConsumeBytes(r.frame)
	if n < 0 || (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(header, &r.header) != nil {
		return errMalformedFrame
	}
	rest := r.frame[n:]
	if r.header.GetRequestParam() {
		if r.parameter, n = protowire.ConsumeBytes(rest); n < 0 {
			return errMalformedFrame
		}
		rest = rest[n:]
	}
	if int64(len(rest)) != int64(r.header.CellBlockMeta.GetLength()) {
		return errMalformedFrame
	}
	reply := r.call.ReplyCells[:0]
	r.call = c.call
	r.call.Timeout, r.call.Cells, r.call.ReplyCells = time.Duration(r.header.GetTimeout())*time.Millisecond, rest, reply
	return nil
}

func (c *connection) work() {
	for r := range c.requests {
		result, err := c.invoke(r)
		switch id := r.header.GetCallId(); {
		case err != nil:
			c.respond(id, nil, nil, exception.Of(err))
		case c.hasCodec:
			c.respond(id, result, r.call.ReplyCells, nil)
		default:
			c.respond(id, result, nil, nil)
		}
		c.release(r)
		c.running.Add(-1)
	}
}

func (c *connection) invoke(r *request) (proto.Message, error) {
	name := r.header.GetMethodName()
	method := c.service[name]
	if method == nil {
		c.server.log.Warn("an HBase client called an unsupported method", zap.String("method", name[:min(len(name), 100)]))
		return nil, exception.DoNotRetry.New("Tepui does not support the method %.100s", name)
	}
	return method(&r.call, r.parameter)
}

func (c *connection) release(r *request) {
	c.server.inFlight.Release(r.charged)
	if cap(r.frame) <= maxKeptBytes && cap(r.call.ReplyCells) <= maxKeptBytes {
		r.call, r.parameter, r.charged = Call{ReplyCells: r.call.ReplyCells}, nil, 0
		requests.Put(r)
	}
}

func (c *connection) respond(id uint32, result proto.Message, cells []byte, failure *exception.Error) {
	header := &pb.ResponseHeader{CallId: &id}
	if failure != nil {
		header.Exception = failure.Response()
	}
	if len(cells) > 0 {
		if c.compressor != nil {
			cells = c.compressor.Compress(cells)
		}
		header.CellBlockMeta = &pb.CellBlockMeta{Length: new(uint32(len(cells)))}
	}
	c.out.send(header, result, cells)
}
