package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/tepuidb/tepui/server/credentials"
	"github.com/tepuidb/tepui/server/internal/socket"
)

// checkExposure keeps real data off a network that anyone could read it from.
func (c Config) checkExposure() error {
	if c.Credentials != "" && c.Insecure {
		return errors.New("--insecure cannot be given with --credentials or $TEPUI_CREDENTIALS")
	}
	if !c.durable() || c.Credentials != "" || c.Insecure {
		return nil
	}
	for _, address := range []string{exposed(c.Listener, c.Address), exposed(c.HBase.Listener, c.HBase.Address)} {
		if address != "" {
			return fmt.Errorf("refusing to listen on %s without TLS and authentication, since anyone who reaches it could read and erase all data; "+
				`run "tepui credentials init" and give --credentials, or listen on localhost, or give --insecure if the network is private`, address)
		}
	}
	return nil
}

// checkBound is checkExposure of a port that is open, and closes it on a refusal.
// A host's name may have resolved otherwise when the Config was checked.
func (c Config) checkBound(listener net.Listener) error {
	c.Listener, c.HBase = listener, HBaseConfig{}
	err := c.checkExposure()
	if err != nil {
		_ = listener.Close() // the refusal is the cause
	}
	return err
}

// exposed is the address of a port that other machines could reach, or else empty.
func exposed(listener net.Listener, address string) string {
	var tcp *net.TCPAddr
	if listener != nil {
		tcp, _ = listener.Addr().(*net.TCPAddr)
		address = listener.Addr().String()
	} else if address != "" && socket.Network(address) == "tcp" {
		tcp, _ = net.ResolveTCPAddr("tcp", address) // listening will report a bad one
	}
	if tcp == nil || tcp.IP.IsLoopback() {
		return ""
	}
	return address
}

// loadCredentials also puts TLS on every connection to another node.
func (n *Node) loadCredentials() (err error) {
	if n.config.Credentials == "" {
		return nil
	}
	if n.credentials, err = credentials.LoadNode(n.config.Credentials); err == nil {
		n.config.Dial = n.credentials.Dialer(n.config.Dial)
	}
	return err
}

// portTLS is that of the shared port, or nil.
func (n *Node) portTLS() *tls.Config {
	if n.credentials == nil {
		return nil
	}
	config := n.credentials.ServerConfig(tls.VerifyClientCertIfGiven)
	// HTTP/2 is taken for gRPC, whose clients offer nothing else. Browsers offer
	// both, and get the first.
	config.NextProtos = []string{"http/1.1", "h2"}
	return config
}

// certifiedTLS is for a port whose every client shows a certificate. It is nil
// on a node without credentials, as n.access is.
func (n *Node) certifiedTLS() *tls.Config {
	if n.credentials == nil {
		return nil
	}
	return n.credentials.ServerConfig(tls.RequireAndVerifyClientCert)
}
