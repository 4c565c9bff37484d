package rpc

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
)

const (
	maxIdleLines = 64
	// A line that others have stood in for so long is one too many.
	maxIdleTime = 2 * time.Second
)

// LineMethod is a Method for frequent calls. They travel on lines: streams that
// stay open and carry one call at a time, which spares each call the headers and
// the state of a stream of its own.
type LineMethod[Request, Reply any] struct{ Service, Name string }

// Lines calls a LineMethod of one server. Giving up on a call closes its line.
type Lines[Request, Reply any] struct {
	alive context.Context
	conn  grpc.ClientConnInterface
	path  string

	mu   sync.Mutex
	idle []*line // the longest idle first
}

type line struct {
	stream grpc.ClientStream
	ctx    context.Context
	close  context.CancelFunc
	used   time.Time
}

// Lines reaches a server for as long as alive lasts.
func (m LineMethod[Request, Reply]) Lines(alive context.Context, conn grpc.ClientConnInterface) *Lines[Request, Reply] {
	return &Lines[Request, Reply]{alive: alive, conn: conn, path: path(m.Service, m.Name)}
}

// Call makes one call.
func (l *Lines[Request, Reply]) Call(ctx context.Context, req *Request) (_ *Reply, err error) {
	c := l.take()
	keep := context.AfterFunc(ctx, c.close)
	if c.stream == nil {
		c.stream, err = l.conn.NewStream(c.ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, l.path)
	}
	reply := new(Reply)
	if err == nil {
		// The end of a stream is reported by receiving.
		if err = c.stream.SendMsg(req); err == nil || errors.Is(err, io.EOF) {
			err = c.stream.RecvMsg(reply)
		}
	}
	if kept := keep(); kept && err == nil {
		l.put(c)
	} else if c.close(); kept {
		l.closeIdle() // they share its connection, and each would fail a call
	}
	return reply, err
}

func (l *Lines[Request, Reply]) take() (c *line) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := len(l.idle) - 1; last >= 0 {
		c = l.idle[last]
		l.idle = slices.Delete(l.idle, last, last+1)
		return c
	}
	c = new(line)
	c.ctx, c.close = context.WithCancel(l.alive)
	return c
}

func (l *Lines[Request, Reply]) put(c *line) {
	c.used = time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.idle = append(l.idle, c); len(l.idle) > maxIdleLines || c.used.Sub(l.idle[0].used) > maxIdleTime; {
		l.idle[0].close()
		l.idle = slices.Delete(l.idle, 0, 1)
	}
}

func (l *Lines[Request, Reply]) closeIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.idle {
		c.close()
	}
	l.idle = nil
}

// Handle binds the method to serve.
func (m LineMethod[Request, Reply]) Handle(serve func(context.Context, *Request) (*Reply, error)) Handler {
	handle := func(_ any, stream grpc.ServerStream) error {
		for {
			req := new(Request)
			if err := stream.RecvMsg(req); err != nil {
				return err
			}
			reply, err := serve(stream.Context(), req)
			if err != nil {
				return err
			}
			if err := stream.SendMsg(reply); err != nil {
				return err
			}
		}
	}
	return Handler{service: m.Service, streams: []grpc.StreamDesc{{StreamName: m.Name, ClientStreams: true, ServerStreams: true, Handler: handle}}}
}
