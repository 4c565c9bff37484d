package server

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"testing"

	"google.golang.org/grpc/peer"

	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/server/internal/datadir"
	"github.com/tepuidb/tepui/storage/store/storetest"
)

func TestJoinFromAnotherMachineNeedsAddressesThatItCanDial(t *testing.T) {
	node, err := Start(t.Context(), Config{DataDir: t.TempDir()})
	storetest.Check(t, err)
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
		n := &Node{listener: wildcardListener{}}
		if got, err := n.advertised([]string{seed}); got != want || (err != nil) != (want == "") {
			t.Errorf("with a peer at %s it advertises %q, %v", seed, got, err)
		}
	}
}

// A node learns where its peers are only from the one that it asks.
func TestNodeOnAllInterfacesMustAdvertiseWhenItJoinsThroughLoopback(t *testing.T) {
	const remote = "db.example:8086"
	listen := func() net.Listener {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		storetest.Check(t, err)
		return listener
	}
	front, store := listen(), t.TempDir()
	toFounder := func(ctx context.Context, _ string) (net.Conn, error) { return rpc.DialTCP(ctx, front.Addr().String()) }
	founder, err := Start(t.Context(), Config{Listener: front, Advertise: remote, DataDir: t.TempDir(), StoreURL: store, Dial: toFounder})
	storetest.Check(t, err)
	defer founder.Close()

	dir := t.TempDir()
	joiner, err := Start(t.Context(), Config{
		Listener: wildcardListener{listen()}, Insecure: true, Join: founder.Addr(), DataDir: dir, StoreURL: store, Dial: toFounder,
	})
	if err == nil {
		defer joiner.Close()
		status, err := founder.Control().Status(t.Context())
		t.Fatalf("it joined, and the fleet is %+v, %v", status, err)
	}
	if id, _ := datadir.ReadIdentity(dir); !strings.Contains(err.Error(), "give --advertise") || id != nil {
		t.Errorf("the refusal is %q, and leaves the identity %+v", err, id)
	}
}

type wildcardListener struct{ net.Listener }

func (wildcardListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv6unspecified, Port: 8086} }
