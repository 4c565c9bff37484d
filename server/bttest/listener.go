package bttest

import (
	"net"
	"sync"
	"time"
)

// borrowedListener stops accepting when it is closed, but leaves the listener
// under it open.
type borrowedListener struct {
	net.Listener
	accepted chan accepted
	closed   chan struct{}
	close    func()
}

type accepted struct {
	conn net.Conn
	err  error
}

func borrow(listener net.Listener) net.Listener {
	l := &borrowedListener{Listener: listener, accepted: make(chan accepted), closed: make(chan struct{})}
	var acceptor sync.WaitGroup
	acceptor.Go(l.run)
	l.close = sync.OnceFunc(func() {
		close(l.closed)
		// Without deadlines, a waiting Accept ends only when the owner closes the listener.
		if timed, ok := listener.(interface{ SetDeadline(time.Time) error }); ok && timed.SetDeadline(time.Unix(1, 0)) == nil {
			acceptor.Wait()
			_ = timed.SetDeadline(time.Time{}) // the owner may have closed it by now
		}
	})
	return l
}

func (l *borrowedListener) run() {
	for {
		conn, err := l.Listener.Accept()
		select {
		case l.accepted <- accepted{conn, err}:
		case <-l.closed:
			if err == nil {
				_ = conn.Close() // nobody is left to serve it
			}
			return
		}
	}
}

func (l *borrowedListener) Accept() (net.Conn, error) {
	select {
	case a := <-l.accepted:
		return a.conn, a.err
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *borrowedListener) Close() error {
	l.close()
	return nil
}
