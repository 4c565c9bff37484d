package server

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/tepuidb/tepui/server/internal/socket"
)

func (n *Node) listen() (err error) {
	if n.listener = n.config.Listener; n.listener == nil {
		if n.listener, err = socket.Listen(n.ctx, n.config.Address); err != nil {
			if op, ok := errors.AsType[*net.OpError](err); ok {
				err = op.Err
			}
			return fmt.Errorf("cannot listen on %s: %w", n.config.Address, err)
		}
		if err := n.config.checkBound(n.listener); err != nil {
			return err
		}
	}
	n.onClose(func() error {
		_ = n.listener.Close() // it may be closed already
		return nil
	})
	return nil
}

// advertised is the address at which a fleet with these seeds reaches this node.
func (n *Node) advertised(seeds []string) (string, error) {
	c := &n.config
	if c.Advertise != "" {
		// Only an address that the node itself listens for has a known form.
		if host, port, _ := net.SplitHostPort(c.Advertise); c.Listener == nil && (host == "" || port == "" || port == "0" || net.ParseIP(host).IsUnspecified()) {
			return "", fmt.Errorf("other nodes cannot dial %q: --advertise needs a host and a port", c.Advertise)
		}
		return c.Advertise, nil
	}
	// Among peers on this machine, localhost will do.
	remotePeers := slices.ContainsFunc(seeds, func(seed string) bool { return !isLoopback(seed) })
	switch address := n.listener.Addr().(type) {
	case *net.UnixAddr:
		if c.Join != "" {
			return "", fmt.Errorf("other nodes cannot dial the Unix socket %s: give a host:port as --address", address)
		}
	case *net.TCPAddr:
		if !address.IP.IsUnspecified() {
			break
		}
		if remotePeers || c.Join != "" && !isLoopback(c.Join) {
			return "", fmt.Errorf("other nodes cannot dial %s: give --advertise", address)
		}
		return fmt.Sprintf("localhost:%d", address.Port), nil
	}
	return n.Addr(), nil
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
