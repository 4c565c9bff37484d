package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/server/gate"
	"github.com/tepuidb/tepui/server/limit"
)

// greetingTimeout is how long a new connection may take to say what it speaks.
const greetingTimeout = 2 * time.Minute

// tlsHandshake is the first byte of a TLS connection.
const tlsHandshake = 0x16

// mux shares one port between gRPC, HTTP and Raft, by a connection's first
// bytes, which are inside TLS if the node has credentials.
type mux struct {
	listener   net.Listener
	grpc, http *subListener
	member     *coord.Member
	tls        *tls.Config

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

func startMux(listener net.Listener, member *coord.Member, secure *tls.Config) *mux {
	m := &mux{listener: listener, member: member, tls: secure, grpc: newSubListener(listener), http: newSubListener(listener)}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.workers.Go(func() {
		for {
			conn, err := listener.Accept()
			if err == nil {
				m.workers.Go(func() { m.route(conn) })
			} else if errors.Is(err, net.ErrClosed) || m.ctx.Err() != nil {
				return
			} else {
				time.Sleep(10 * time.Millisecond) // out of descriptors, most likely
			}
		}
	})
	return m
}

func (m *mux) close() {
	m.cancel()
	_ = m.listener.Close() // it may be closed already
	m.workers.Wait()
}

func (m *mux) route(raw net.Conn) {
	drop := func() { _ = raw.Close() }
	keep, timer := context.AfterFunc(m.ctx, drop), time.AfterFunc(greetingTimeout, drop)
	conn, greeting, err := m.greet(raw)
	secure, _ := conn.(*gate.Conn)
	raft := len(greeting) == 1
	switch kept := keep(); {
	case !timer.Stop() || !kept || err != nil || raft && (m.member == nil || m.tls != nil && !secure.FromNode()):
		drop()
	case raft:
		limit.Spare(conn)
		m.member.Accept(conn)
	case string(greeting) == "PRI":
		m.grpc.hand(m.ctx, conn)
	default:
		m.http.hand(m.ctx, conn)
	}
}

// greet makes any TLS handshake. Plaintext goes on even where TLS is required,
// so that the gate can refuse it in words that its client will show.
func (m *mux) greet(raw net.Conn) (net.Conn, []byte, error) {
	conn, greeting, err := readGreeting(raw)
	if err != nil || greeting[0] != tlsHandshake {
		return conn, greeting, err
	} else if m.tls == nil {
		return nil, nil, errors.New("the node has no certificate")
	}
	session := tls.Server(conn, m.tls)
	conn, greeting, err = readGreeting(session)
	return gate.Secure(conn, session.ConnectionState()), greeting, err
}

// readGreeting takes Raft's one byte, or else looks at three and leaves them to be read.
func readGreeting(conn net.Conn) (net.Conn, []byte, error) {
	greeting := make([]byte, len("PRI"))
	if _, err := io.ReadFull(conn, greeting[:1]); err != nil || greeting[0] == coord.RaftPreamble {
		return conn, greeting[:1], err
	}
	_, err := io.ReadFull(conn, greeting[1:])
	return &greetedConn{conn, greeting}, greeting, err
}

// greetedConn gives back the bytes that were read to route it.
type greetedConn struct {
	net.Conn
	greeting []byte
}

func (c *greetedConn) Read(p []byte) (int, error) {
	if len(c.greeting) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.greeting)
	c.greeting = c.greeting[n:]
	return n, nil
}

// subListener is one protocol's share of a listener.
type subListener struct {
	net.Listener
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newSubListener(parent net.Listener) *subListener {
	return &subListener{Listener: parent, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *subListener) hand(ctx context.Context, conn net.Conn) {
	select {
	case l.conns <- conn:
		return
	case <-l.closed:
	case <-ctx.Done():
	}
	_ = conn.Close() // nobody is left to serve it
}

func (l *subListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *subListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}
