package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
)

const (
	joinPatience = 10 * time.Second
	// callBackTimeout is how long a joining node's address may take to answer.
	callBackTimeout = 3 * time.Second
)

type joinRequest struct {
	// Address, if set, is where the joining node already accepts connections.
	Address string
}

// welcome is what a node tells one that wants to join.
type welcome struct {
	Cluster string
	Seeds   []string
}

var joinMethod = rpc.Method[joinRequest, welcome]{Service: "tepui.Fleet", Name: "Join"}

func (n *Node) registerJoin(server grpc.ServiceRegistrar) {
	rpc.Register(server, joinMethod.Handle(func(ctx context.Context, req *joinRequest) (*welcome, error) {
		w, err := n.welcome(ctx, req.Address)
		return w, api.Status(err).Err()
	}))
}

// welcome refuses a node that could not work with the fleet, since a server that
// the master cannot reach would hold up balancing for as long as it ran.
func (n *Node) welcome(ctx context.Context, address string) (*welcome, error) {
	if !n.config.durable() {
		return nil, api.Errorf(api.Precondition, "it is an emulator, whose store cannot be shared")
	}
	seeds, err := n.memberAddresses(ctx)
	if err != nil {
		return nil, err
	}
	view, err := n.coord.View(ctx)
	if err != nil {
		return nil, err
	}
	if len(fleet.Members(view)) == 0 {
		return nil, api.Errorf(api.Unavailable, "it is still starting") // and may have yet to claim its store
	}
	if caller, ok := peer.FromContext(ctx); ok && crossesMachines(caller) {
		all := append(slices.Clone(seeds), address)
		if i := slices.IndexFunc(all, isLoopback); i >= 0 {
			return nil, api.Errorf(api.Precondition, "other machines cannot dial %s: start that node with --address and --advertise that they can", all[i])
		}
	}
	if address != "" {
		ctx, cancel := context.WithTimeout(ctx, callBackTimeout)
		defer cancel()
		conn, err := n.dialPlain(ctx, address)
		if err != nil {
			return nil, api.Errorf(api.Precondition, "it cannot reach this node, so check --advertise: %v", err)
		}
		_ = conn.Close() // nothing was sent
	}
	return &welcome{view.ClusterID(), seeds}, nil
}

func crossesMachines(caller *peer.Peer) bool {
	from, isTCP := caller.Addr.(*net.TCPAddr)
	to, _ := caller.LocalAddr.(*net.TCPAddr)
	return isTCP && to != nil && !from.IP.IsLoopback() && !from.IP.Equal(to.IP)
}

// askToJoin asks the node at Join about its cluster. With patience it waits for
// that node to start.
func (n *Node) askToJoin(ctx context.Context, patient bool) (*welcome, error) {
	if n.config.Join == n.address || n.config.Join == n.config.Address {
		return nil, fmt.Errorf("cannot join %s: that is this node, and a fleet's first node needs no --join", n.config.Join)
	}
	conn, err := n.pool.Conn(n.config.Join)
	if err != nil {
		return nil, err
	}
	req, patience := &joinRequest{}, joinPatience
	if n.config.Listener == nil { // the system completes connections before they are accepted
		req.Address = n.address
	}
	if !patient {
		patience /= 10
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var cause error
	for ctx.Err() == nil {
		w, err := joinMethod.Call(ctx, conn, req)
		if err == nil {
			return w, nil
		}
		if cause == nil || status.Code(err) != codes.DeadlineExceeded {
			cause = err
		}
		if !patient || status.Code(err) != codes.Unavailable {
			break
		}
		sleep(ctx, 20*time.Millisecond)
	}
	switch status.Code(cause) {
	case codes.DeadlineExceeded:
		cause = fmt.Errorf("no answer within %v; a majority of its fleet's voters must be running", patience)
	case codes.Unimplemented:
		cause = errors.New("it is not a Tepui node")
	default:
	}
	return nil, fmt.Errorf("cannot join %s: %s", n.config.Join, status.Convert(cmp.Or(cause, ctx.Err())).Message())
}
