package raftnet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// Preamble is the first byte of a raft connection. No HTTP request or TLS
// handshake starts with it.
const Preamble byte = 0xF7

// stream is raft's StreamLayer on a port that someone else listens on.
type stream struct {
	config   Config
	ctx      context.Context
	cancel   context.CancelFunc
	incoming chan net.Conn
	// serving counts the accepted connections that raft has not let go of.
	serving sync.WaitGroup

	mu    sync.Mutex
	conns map[net.Conn]struct{} // nil once closed
}

func newStream(config Config) *stream {
	ctx, cancel := context.WithCancel(context.Background())
	return &stream{config: config, ctx: ctx, cancel: cancel, incoming: make(chan net.Conn), conns: map[net.Conn]struct{}{}}
}

// conn is a connection that closes with its stream.
type conn struct {
	net.Conn
	stream   *stream
	accepted bool
	greeted  bool
	closed   sync.Once
}

func (s *stream) track(raw net.Conn, accepted bool) (*conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns == nil {
		return nil, errors.Join(net.ErrClosed, raw.Close())
	}
	s.conns[raw] = struct{}{}
	if accepted {
		s.serving.Add(1)
	}
	return &conn{Conn: raw, stream: s, accepted: accepted}, nil
}

func (c *conn) Close() error {
	err := c.Conn.Close()
	c.closed.Do(func() {
		c.stream.mu.Lock()
		delete(c.stream.conns, c.Conn)
		c.stream.mu.Unlock()
		if c.accepted {
			c.stream.serving.Done()
		}
	})
	return err
}

func (c *conn) Read(p []byte) (int, error) {
	if c.accepted && !c.greeted {
		if err := c.readGreeting(); err != nil {
			return 0, err
		}
		c.greeted = true
	}
	return c.Conn.Read(p)
}

// readGreeting keeps out another cluster's leader, which would overwrite the log.
func (c *conn) readGreeting() error {
	var length [1]byte
	if _, err := io.ReadFull(c.Conn, length[:]); err != nil {
		return err
	}
	theirs := make([]byte, length[0])
	if _, err := io.ReadFull(c.Conn, theirs); err != nil {
		return err
	}
	if ours := c.stream.config.ClusterID(); ours != "" && len(theirs) > 0 && ours != string(theirs) {
		return fmt.Errorf("%s belongs to cluster %q, not %q", c.RemoteAddr(), theirs, ours)
	}
	return nil
}

func (s *stream) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	raw, err := s.config.Dial(ctx, string(address))
	if err != nil {
		return nil, err
	}
	c, err := s.track(raw, false)
	if err != nil {
		return nil, err
	}
	cluster := s.config.ClusterID()
	_ = c.SetDeadline(time.Now().Add(timeout)) // if this fails, so does the write
	if _, err := c.Write(append([]byte{Preamble, byte(len(cluster))}, cluster...)); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (s *stream) offer(raw net.Conn) {
	select {
	case s.incoming <- raw:
	case <-s.ctx.Done():
		_ = raw.Close() // nobody is left to tell
	}
}

func (s *stream) Accept() (net.Conn, error) {
	select {
	case raw := <-s.incoming:
		return s.track(raw, true)
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (s *stream) Close() error {
	s.cancel()
	s.mu.Lock()
	conns := s.conns
	s.conns = nil
	s.mu.Unlock()
	for raw := range conns {
		_ = raw.Close() // its user may have closed it too
	}
	return nil
}

func (s *stream) Addr() net.Addr { return address(s.config.Address) }

type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }
