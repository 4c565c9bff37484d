package server

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
)

const (
	joinPatience   = 10 * time.Second
	memberInterval = time.Second
)

// seedList is what a node tells one that wants to join.
type seedList struct{ Seeds []string }

var joinMethod = rpc.Method[rpc.None, seedList]{Service: "tepui.Fleet", Name: "Join"}

func (n *Node) registerJoin(server grpc.ServiceRegistrar) {
	rpc.Register(server, joinMethod.Handle(func(ctx context.Context, _ *rpc.None) (*seedList, error) {
		if !n.config.durable() {
			return nil, api.Status(api.Errorf(api.Precondition, "it is an emulator, whose store cannot be shared")).Err()
		}
		seeds, err := n.memberAddresses(ctx)
		return &seedList{seeds}, api.Status(err).Err()
	}))
}

func (n *Node) memberAddresses(ctx context.Context) (addresses []string, err error) {
	members, err := n.coord.Members(ctx)
	for _, m := range members {
		addresses = append(addresses, m.Address)
	}
	slices.Sort(addresses)
	return addresses, err
}

// askForMembers asks the node at Join where coord's members are. With patience
// it waits for that node to start.
func (n *Node) askForMembers(ctx context.Context, patient bool) ([]string, error) {
	conn, err := n.pool.Conn(n.config.Join)
	if err != nil {
		return nil, err
	}
	patience := joinPatience
	if !patient {
		patience /= 10
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var cause error
	for ctx.Err() == nil {
		list, err := joinMethod.Call(ctx, conn, &rpc.None{})
		if err == nil {
			return list.Seeds, nil
		}
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		if !patient || status.Code(err) != codes.Unavailable {
			break
		}
		n.sleep(ctx, 20*time.Millisecond)
	}
	return nil, fmt.Errorf("cannot join %s: %s", n.config.Join, status.Convert(cmp.Or(cause, ctx.Err())).Message())
}

// advertised is the address at which other nodes reach this one.
func (n *Node) advertised() (string, error) {
	if n.config.Advertise != "" {
		return n.config.Advertise, nil
	}
	address, ok := n.listener.Addr().(*net.TCPAddr)
	if !ok || !address.IP.IsUnspecified() {
		return n.Addr(), nil
	}
	if n.config.Join != "" {
		return "", fmt.Errorf("other nodes cannot dial %s: give --advertise", address)
	}
	return fmt.Sprintf("localhost:%d", address.Port), nil
}

// rememberMembers keeps the data directory's list of seeds up to date, so that
// the node finds its fleet after a restart, whichever members have gone.
func (n *Node) rememberMembers() {
	id := *n.identity
	for n.config.DataDir != "" && n.ctx.Err() == nil {
		n.sleep(n.ctx, memberInterval)
		if n.directory.Alone() {
			continue
		}
		if seeds, err := n.memberAddresses(n.ctx); err == nil && !slices.Equal(seeds, id.Seeds) {
			updated := id
			updated.Seeds = seeds
			if err := updated.write(n.config.DataDir); err != nil {
				n.config.Log.Warn("cannot record the fleet's members", zap.Error(err))
			} else {
				id = updated
			}
		}
	}
}

// keepMembers is the master's duty of keeping coord at full strength.
func (n *Node) keepMembers(ctx context.Context) {
	for ctx.Err() == nil {
		view, err := n.coord.View(ctx)
		if err != nil {
			continue
		}
		members, err := n.coord.Members(ctx)
		if err == nil {
			for _, server := range wantedMembers(members, fleet.Members(view), n.config.Members) {
				// A server that dies meanwhile must not hold up the others for good.
				attempt, cancel := context.WithTimeout(ctx, joinPatience)
				if err := n.coord.AddMember(attempt, server.Node, server.Address); err != nil && ctx.Err() == nil {
					n.config.Log.Warn("cannot add a voting member", zap.String("node", server.Node), zap.Error(err))
				}
				cancel()
			}
		}
		// A new server shows in the view, but a failed attempt does not.
		n.sleep(ctx, memberInterval/10)
		select {
		case <-view.Superseded():
		case <-time.After(memberInterval):
		case <-ctx.Done():
		}
	}
}

// wantedMembers picks the servers to add as voters, or whose addresses to
// correct. It adds only up to an odd number, since two voters fail twice as
// often as one.
func wantedMembers(members []coord.Peer, servers []fleet.Member, target int) []fleet.Member {
	var wanted, spare []fleet.Member
	for _, server := range servers {
		i := slices.IndexFunc(members, func(m coord.Peer) bool { return m.ID == server.Node })
		switch {
		case i < 0 && !server.Draining:
			spare = append(spare, server)
		case i >= 0 && (members[i].Address != server.Address || !members[i].Voter):
			wanted = append(wanted, server)
		}
	}
	total := min(target, len(members)+len(spare))
	total -= 1 - total%2
	return append(wanted, spare[:max(total-len(members), 0)]...)
}
