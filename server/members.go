package server

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/tablet/fleet"
)

const memberInterval = time.Second

func (n *Node) memberAddresses(ctx context.Context) (addresses []string, err error) {
	members, err := n.coord.Members(ctx)
	for _, m := range members {
		addresses = append(addresses, m.Address)
	}
	slices.Sort(addresses)
	return addresses, err
}

// rememberMembers keeps the data directory's list of seeds up to date, so that
// the node finds its fleet after a restart, whichever members have gone.
func (n *Node) rememberMembers() {
	id, wasDraining := *n.identity, false
	for n.ctx.Err() == nil {
		sleep(n.ctx, memberInterval)
		if n.directory.Alone() {
			continue
		}
		if view, err := n.coord.View(n.ctx); err == nil {
			draining := slices.ContainsFunc(fleet.Members(view), func(m fleet.Member) bool { return m.Node == id.Node && m.Draining })
			if draining && !wasDraining {
				n.config.Log.Info("this node is drained or removed, and takes no tablets until \"tepui node undrain " + id.Node + "\"")
			}
			wasDraining = draining
		}
		if seeds, err := n.memberAddresses(n.ctx); err == nil && !slices.Equal(seeds, id.Seeds) {
			updated := id
			updated.Seeds = seeds
			if err := updated.Write(n.config.DataDir); err != nil {
				n.config.Log.Warn("cannot record the fleet's members", zap.Error(err))
			} else {
				id = updated
			}
		}
	}
}

// memberChanges lists the live servers, and those of them that keepMembers has
// yet to deal with.
func (n *Node) memberChanges(ctx context.Context) (servers, wanted []fleet.Member, err error) {
	members, err := n.coord.Members(ctx)
	if err != nil {
		return nil, nil, err
	}
	// Read second, the view shows as draining any node just removed from members.
	view, err := n.coord.View(ctx)
	if err != nil {
		return nil, nil, err
	}
	servers = fleet.Members(view)
	return servers, wantedMembers(members, servers, n.config.Members), nil
}

// keepMembers is the master's duty of keeping coord at full strength.
func (n *Node) keepMembers(ctx context.Context) {
	for ctx.Err() == nil {
		view, err := n.coord.View(ctx)
		if err != nil {
			continue
		}
		_, wanted, _ := n.memberChanges(ctx) // the next round tries again
		for _, server := range wanted {
			// A server that dies meanwhile must not hold up the others for good.
			attempt, cancel := context.WithTimeout(ctx, joinPatience)
			if err := n.coord.AddMember(attempt, server.Node, server.Address); err != nil && ctx.Err() == nil {
				n.config.Log.Warn("cannot add a voting member", zap.String("node", server.Node), zap.Error(err))
				sleep(ctx, memberInterval)
			}
			cancel()
		}
		// A new server shows in the view, but a failed attempt does not.
		sleep(ctx, memberInterval/10)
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
