package coord

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tepuidb/tepui/coord/internal/state"
	"github.com/tepuidb/tepui/internal/rpc"
)

// Members lists the members, as the leader knows them.
func (c *Client) Members(ctx context.Context) ([]Peer, error) {
	peers, _, err := call(ctx, c, syncMethod, rpc.None{})
	return peers, err
}

// AddMember makes a running member a voter, once it has caught up as a
// non-voter. For one that is listed already, it updates the address.
func (c *Client) AddMember(ctx context.Context, id, address string) error {
	_, _, err := call(ctx, c, addMethod, Peer{ID: id, Address: address})
	return err
}

// RemoveMember takes a member off the list, if it is on it. A leader hands over
// first. It refuses to leave the cluster without a working majority.
func (c *Client) RemoveMember(ctx context.Context, id string) error {
	_, _, err := call(ctx, c, removeMethod, id)
	return err
}

var errNotReconfigured = errors.New("the change of members did not take effect")

// answerLeases is how long a member has to answer before a change is refused.
const answerLeases = 2

func (r *reign) addMember(ctx context.Context, _ caller, p Peer) (none rpc.None, err error) {
	if p.ID == "" || p.Address == "" {
		return none, refusal("a member needs an id and an address")
	}
	if p.ID == string(r.id) && p.Address != r.address {
		return none, refusal("member %q is running at %s", p.ID, r.address)
	}
	for _, other := range r.peers(true) {
		if other.ID != p.ID && other.Address == p.Address {
			return none, refusal("%s is the address of member %q", p.Address, other.ID)
		}
	}
	// A lone voter may have moved, which matters only now that it gets a peer.
	if err := r.listSelf(ctx); err != nil {
		return none, err
	}
	joiner := raft.Server{ID: raft.ServerID(p.ID), Address: raft.ServerAddress(p.Address), Suffrage: raft.Voter}
	if !slices.Contains(r.voters(), joiner.ID) {
		if err := r.catchUp(ctx, joiner); err != nil {
			return none, err
		}
	}
	if err := r.list(ctx, joiner); err != nil {
		return none, err
	}
	// An earlier attempt may have listed it without waiting for the commit.
	return none, r.barrier(ctx)
}

func (r *reign) listSelf(ctx context.Context) error {
	return r.list(ctx, raft.Server{ID: r.id, Address: raft.ServerAddress(r.address), Suffrage: raft.Voter})
}

func (r *reign) catchUp(ctx context.Context, joiner raft.Server) error {
	joiner.Suffrage = raft.Nonvoter
	since := time.Now()
	if err := r.list(ctx, joiner); err != nil {
		return err
	}
	answered, err := r.answers(ctx, since, []raft.ServerID{joiner.ID})
	if err != nil {
		return err
	}
	if !answered {
		if err := r.unlist(ctx, joiner.ID); err != nil {
			return err
		}
		return refusal("no member %q that could join this cluster answers at %s", joiner.ID, joiner.Address)
	}
	target := r.raft.LastIndex()
	return r.awaitFollowers(ctx, func() bool { return r.transport.Progress(joiner.ID, r.term).Stored >= target })
}

// answers reports whether a majority of ids follows this leader.
func (r *reign) answers(ctx context.Context, since time.Time, ids []raft.ServerID) (bool, error) {
	brief, cancel := context.WithTimeout(ctx, answerLeases*r.lease)
	defer cancel()
	return r.confirm(brief, since, ids) == nil, errors.Join(ctx.Err(), r.ctx.Err())
}

func (r *reign) removeMember(ctx context.Context, _ caller, name string) (none rpc.None, err error) {
	id, since := raft.ServerID(name), time.Now()
	rest := slices.DeleteFunc(r.voters(), func(v raft.ServerID) bool { return v == id })
	if len(rest) == 0 {
		return none, refusal("member %q is the last voter", id)
	}
	answered, err := r.answers(ctx, since, rest)
	if err != nil {
		return none, err
	}
	if !answered {
		return none, refusal("without member %q no majority would answer", id)
	}
	if id == r.id {
		return none, r.handOver(ctx, rest)
	}
	return none, r.unlist(ctx, id)
}

// handOver always fails, which sends the client to the next leader.
func (r *reign) handOver(ctx context.Context, candidates []raft.ServerID) error {
	heir, _ := r.server(slices.MaxFunc(candidates, func(a, b raft.ServerID) int {
		return r.transport.Progress(a, r.term).Followed.Compare(r.transport.Progress(b, r.term).Followed)
	}))
	r.raft.LeadershipTransferToServer(heir.ID, heir.Address)
	select {
	case <-ctx.Done():
	case <-time.After(r.lease / 2):
	}
	return errNotLeader
}

// list puts a member on the list as given.
func (r *reign) list(ctx context.Context, want raft.Server) error {
	listed := func() bool { return slices.Contains(r.servers(), want) }
	if listed() {
		return nil
	}
	if want.Suffrage == raft.Voter {
		r.raft.AddVoter(want.ID, want.Address, 0, r.lease/2)
	} else {
		r.raft.AddNonvoter(want.ID, want.Address, 0, r.lease/2)
	}
	return r.reconfigured(ctx, listed)
}

func (r *reign) unlist(ctx context.Context, id raft.ServerID) error {
	gone := func() bool {
		_, listed := r.server(id)
		return !listed
	}
	if !gone() {
		r.raft.RemoveServer(id, 0, r.lease/2)
	}
	return r.reconfigured(ctx, gone)
}

// reconfigured waits for the commit of a change that raft has been handed.
func (r *reign) reconfigured(ctx context.Context, done func() bool) error {
	if err := r.barrier(ctx); err != nil {
		return err
	}
	if !done() {
		return errNotReconfigured
	}
	return nil
}

func (r *reign) barrier(ctx context.Context) error {
	_, err := r.propose(ctx, &state.Command{ID: rand.Uint64()})
	return err
}
