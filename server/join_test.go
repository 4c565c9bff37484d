package server

import (
	"net"
	"net/netip"
	"strings"
	"testing"

	"google.golang.org/grpc/peer"
)

func TestJoinFromAnotherMachineNeedsAddressesThatItCanDial(t *testing.T) {
	node, err := Start(t.Context(), Config{DataDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer node.Close()
	tcp := func(address string) net.Addr { return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address)) }
	// The addresses only describe the caller. Nothing dials them.
	for from, refused := range map[string]bool{"192.0.2.2:5000": true, "192.0.2.1:5000": false, "127.0.0.1:5000": false} {
		ctx := peer.NewContext(t.Context(), &peer.Peer{Addr: tcp(from), LocalAddr: tcp("192.0.2.1:8086")})
		if _, err := node.welcome(ctx, ""); (err != nil) != refused || refused && !strings.Contains(err.Error(), "cannot dial "+node.Addr()) {
			t.Errorf("a join from %s gave %v", from, err)
		}
	}
}

func TestNodeOnAllInterfacesMustAdvertiseToRemotePeers(t *testing.T) {
	for seed, want := range map[string]string{"localhost:1": "localhost:8086", "db.example:8086": ""} {
		n := &Node{listener: wildcardListener{}, identity: &identity{Seeds: []string{seed}}}
		if got, err := n.advertised(); got != want || (err != nil) != (want == "") {
			t.Errorf("with a peer at %s it advertises %q, %v", seed, got, err)
		}
	}
}

type wildcardListener struct{ net.Listener }

func (wildcardListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv6unspecified, Port: 8086} }
