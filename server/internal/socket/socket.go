// Package socket listens on and dials an address that is host:port or, if it has
// a slash, the path of a Unix socket.
package socket

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
)

// Network is "unix" or "tcp".
func Network(address string) string {
	if strings.Contains(address, "/") {
		return "unix"
	}
	return "tcp"
}

// Dial connects to an address.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, Network(address), address)
}

// Listen takes over a Unix socket that nobody listens on.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	network := Network(address)
	if network == "unix" {
		removeStale(ctx, address)
	}
	return new(net.ListenConfig).Listen(ctx, network, address)
}

// removeStale deletes the Unix socket that a killed server left at path. It
// leaves a live socket and any other kind of file, for Listen to report.
func removeStale(ctx context.Context, path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := Dial(ctx, path)
	if err == nil {
		_ = conn.Close() // it carried nothing
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path) // Listen fails if the file is still there
	}
}
