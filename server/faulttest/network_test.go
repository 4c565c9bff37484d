//go:build linux

package faulttest

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// network carries all traffic between nodes, through a loopback proxy in front
// of each. Clients go round it.
type network struct {
	cut    atomic.Pointer[cut]
	relays sync.WaitGroup
}

// cut holds up the bytes to or from one node, as a dead switch would.
type cut struct {
	node              *node
	inbound, outbound bool
	// reset ends the connections that were held up, and so loses their bytes.
	reset  bool
	healed chan struct{}
}

func (n *network) partition(c cut) (heal func()) {
	c.healed = make(chan struct{})
	n.cut.Store(&c)
	return sync.OnceFunc(func() {
		n.cut.Store(nil)
		close(c.healed)
	})
}

// proxy returns an address that leads to the node until the test ends.
func (n *network) proxy(t testing.TB, callee *node) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	n.relays.Go(func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			back, err := net.Dial("unix", callee.socket)
			if err != nil {
				_ = front.Close() // the node is down
				continue
			}
			l := &link{network: n, callee: callee, front: front}
			n.relays.Go(func() { l.relay(front, back) })
			n.relays.Go(func() { l.relay(back, front) })
		}
	})
	return listener.Addr().String()
}

// link is one connection through a proxy.
type link struct {
	network *network
	callee  *node
	front   net.Conn

	mu sync.Mutex
	// dialed reports whether the node of judged made the connection.
	judged *cut
	dialed bool
}

func (l *link) relay(from, to net.Conn) {
	defer from.Close()
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		size, readErr := from.Read(buffer)
		if c := l.network.cut.Load(); c != nil && l.crosses(c, from == l.front) {
			if <-c.healed; c.reset {
				return
			}
		}
		if _, err := to.Write(buffer[:size]); err != nil || readErr != nil {
			return
		}
	}
}

func (l *link) crosses(c *cut, toCallee bool) bool {
	inbound := toCallee
	if c.node != l.callee {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.judged != c {
			l.judged, l.dialed = c, dialedBy(l.front, c.node.process.Load().PID())
		}
		if !l.dialed {
			return false
		}
		inbound = !toCallee
	}
	return inbound && c.inbound || !inbound && c.outbound
}

// dialedBy reports whether a process holds the far end of a loopback connection.
func dialedBy(conn net.Conn, pid int) bool {
	far, near := fmt.Sprintf(":%04X", conn.RemoteAddr().(*net.TCPAddr).Port), fmt.Sprintf(":%04X", conn.LocalAddr().(*net.TCPAddr).Port)
	// The listing can skip a line while other sockets come and go.
	for range 3 {
		sockets, _ := os.ReadFile("/proc/net/tcp")
		for line := range strings.Lines(string(sockets)) {
			if !strings.Contains(line, far) {
				continue
			}
			if f := strings.Fields(line); strings.HasSuffix(f[1], far) && strings.HasSuffix(f[2], near) {
				descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
				return slices.ContainsFunc(descriptors, func(path string) bool {
					target, _ := os.Readlink(path)
					return target == "socket:["+f[9]+"]"
				})
			}
		}
	}
	return false
}
