//go:build linux

package faulttest

import (
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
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
			l := &link{t: t, network: n, callee: callee, front: front}
			n.relays.Go(func() { l.relay(front, back) })
			n.relays.Go(func() { l.relay(back, front) })
		}
	})
	return listener.Addr().String()
}

// link is one connection through a proxy.
type link struct {
	t       testing.TB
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
			dialed, err := dialedBy(l.front, c.node.process.Load().PID())
			if l.judged, l.dialed = c, dialed; err != nil {
				l.t.Errorf("find the caller of a connection: %v", err)
			}
		}
		if !l.dialed {
			return false
		}
		inbound = !toCallee
	}
	return inbound && c.inbound || !inbound && c.outbound
}

// dialedBy reports whether a process holds the far end of a loopback connection.
func dialedBy(conn net.Conn, pid int) (bool, error) {
	inode, err := socketInode(conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr))
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return slices.ContainsFunc(descriptors, func(path string) bool {
		target, _ := os.Readlink(path)
		return target == fmt.Sprintf("socket:[%d]", inode)
	}), err
}

// socketInode is zero if the socket has been closed. It asks by sock_diag(7),
// since listing /proc/net/tcp is slow enough to stall every proxy.
func socketInode(from, to *net.TCPAddr) (uint32, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	type socketID struct {
		Ports     [2][2]byte
		IPs       [2][16]byte
		Interface uint32
		Cookie    uint64
	}
	request := struct {
		unix.NlMsghdr
		Family, Protocol, _, _ uint8
		States                 uint32
		ID                     socketID
	}{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, ID: socketID{Cookie: math.MaxUint64}}
	request.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	for i, end := range []*net.TCPAddr{from, to} {
		binary.BigEndian.PutUint16(request.ID.Ports[i][:], uint16(end.Port))
		copy(request.ID.IPs[i][:], end.IP.To4())
	}
	encoded, _ := binary.Append(nil, binary.NativeEndian, request) // its size is fixed
	if _, err := unix.Write(fd, encoded); err != nil {
		return 0, err
	}
	encoded = make([]byte, 1024)
	if _, err := unix.Read(fd, encoded); err != nil {
		return 0, err
	}
	var reply struct {
		unix.NlMsghdr
		_     uint32
		_     socketID
		_     [4]uint32
		Inode uint32
	}
	if _, err := binary.Decode(encoded, binary.NativeEndian, &reply); err != nil || reply.Type == unix.NLMSG_ERROR {
		return 0, err
	}
	return reply.Inode, nil
}

func TestTheCallerOfAConnectionIsFound(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	caller, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer caller.Close()
	conn, err := listener.Accept()
	must(t, err)
	defer conn.Close()
	for pid, want := range map[int]bool{os.Getpid(): true, os.Getppid(): false} {
		if got, err := dialedBy(conn, pid); got != want || err != nil {
			t.Errorf("process %d: got %v, %v; partitions need sock_diag and /proc", pid, got, err)
		}
	}
}
