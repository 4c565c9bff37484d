package coord

import (
	"context"
	"time"

	"github.com/tepuidb/tepui/coord/internal/state"
	"github.com/tepuidb/tepui/internal/rpc"
)

// What the leader does for its clients' sessions and views.

func (r *reign) serveProposal(ctx context.Context, _ caller, cmd state.Command) (state.Result, error) {
	return r.propose(ctx, &cmd)
}

// renewal answers a request for a lease.
type renewal struct {
	Granted bool
	Lease   time.Duration
	Ticket  uint64
	Peers   []Peer
}

func (r *reign) renew(ctx context.Context, from caller, ticket uint64) (renewal, error) {
	now := time.Now()
	answer := renewal{Lease: r.lease, Peers: r.peers(true)}
	// The update in the reply tells a client that its session is over.
	over := func(tree *state.Tree) bool { return !tree.Alive(from.Session) }
	if over(r.machine.Tree()) {
		return answer, r.confirm(ctx, now, r.voters())
	}
	extended, condemned := r.leases.extend(from.Session, ticket, now)
	if condemned {
		return answer, r.awaitTree(ctx, over)
	}
	if extended {
		if err := r.confirm(ctx, now, r.voters()); err != nil {
			return answer, err
		}
	}
	answer.Granted, answer.Ticket = extended, r.leases.nextTicket(from.Session, ticket, now)
	return answer, nil
}

// watch returns once there is something that the caller has not seen.
func (r *reign) watch(ctx context.Context, from caller, _ rpc.None) (rpc.None, error) {
	return rpc.None{}, r.awaitTree(ctx, func(tree *state.Tree) bool { return tree.Index() > from.Seen })
}

func (r *reign) awaitTree(ctx context.Context, ready func(*state.Tree) bool) error {
	for {
		changed := r.machine.Changed.Next()
		if ready(r.machine.Tree()) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// sync proves that the state in the reply is current.
func (r *reign) sync(ctx context.Context, _ caller, _ rpc.None) ([]Peer, error) {
	now, voters := time.Now(), r.voters()
	if len(voters) > 1 {
		r.raft.VerifyLeader() // only to send the heartbeats now
	}
	return r.peers(true), r.confirm(ctx, now, voters)
}

// settle needs no proof of leadership: acknowledgements and ended sessions stay
// true, and a session that this member has not heard of began after index.
func (r *reign) settle(ctx context.Context, from caller, index Index) (none rpc.None, err error) {
	if index > r.machine.Tree().Index() {
		if _, err := r.sync(ctx, from, none); err != nil {
			return none, err
		}
		if latest := r.machine.Tree().Index(); index > latest {
			return none, refusal("cannot settle index %d: the last change is %d", index, latest)
		}
	}
	for id := range r.machine.Tree().Sessions() {
		for Index(id) < index {
			acknowledged, changed := r.leases.acknowledged.Next(), r.machine.Changed.Next()
			if r.leases.hasSeen(id, index) || !r.machine.Tree().Alive(id) {
				break
			}
			select {
			case <-acknowledged:
			case <-changed:
			case <-ctx.Done():
				return none, ctx.Err()
			}
		}
	}
	return none, nil
}
