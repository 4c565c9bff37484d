package coord

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tepuidb/tepui/internal/notify"
	"github.com/tepuidb/tepui/internal/rpc"
)

const (
	// searchInterval spaces the rounds of a search for the leader.
	searchInterval = 25 * time.Millisecond
	// suspectAfter is how long a call may take before a search starts beside it.
	// A frozen leader fails no call, so only a search finds its successor.
	suspectAfter = 100 * time.Millisecond
	probeTimeout = time.Second
)

// target is a member that claims to lead.
type target struct {
	local   bool
	address string
	term    uint64
	ctx     context.Context // ends, with the calls in flight, when the claim is dropped
	drop    context.CancelFunc
}

// router finds the leader for a client.
type router struct {
	ctx   context.Context
	local *Member // may be nil
	seeds []string
	pool  *rpc.Pool
	// cluster is empty until the client has a view.
	cluster func() string

	found  notify.Signal
	probes sync.WaitGroup

	mu       sync.Mutex
	leader   *target
	known    []string // the members' addresses as a leader last gave them, and any heard of since
	probing  map[string]bool
	searched time.Time
	failure  error // why the last call or probe failed
}

// await returns the member that is believed to lead.
func (r *router) await(ctx context.Context) (*target, error) {
	for ctx.Err() == nil && r.ctx.Err() == nil {
		r.mu.Lock()
		leader := r.leader
		r.mu.Unlock()
		if leader != nil {
			return leader, nil
		}
		var crowned <-chan struct{}
		if r.local != nil {
			crowned = r.local.crowned.Next()
		}
		found := r.found.Next()
		if r.search() {
			continue
		}
		select {
		case <-found:
		case <-crowned:
		case <-time.After(searchInterval):
		case <-ctx.Done():
		}
	}
	return nil, cmp.Or(ctx.Err(), r.ctx.Err())
}

// search asks every known member whether it leads, without waiting for answers,
// and reports whether some member is believed to.
func (r *router) search() bool {
	if r.local != nil {
		r.learn(r.local.locate(), true)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pool != nil && r.ctx.Err() == nil && time.Since(r.searched) >= searchInterval {
		r.searched = time.Now()
		for _, address := range slices.Concat(r.seeds, r.known) {
			if !r.probing[address] && (r.local == nil || address != r.local.address) {
				r.probing[address] = true
				r.probes.Go(func() { r.probe(address) })
			}
		}
	}
	return r.leader != nil
}

// searchDuring keeps searching while a call is slow, until stop is called.
func (r *router) searchDuring(ctx context.Context) (stop func() bool) {
	return time.AfterFunc(suspectAfter, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.ctx.Err() != nil {
			return
		}
		r.probes.Go(func() {
			for ctx.Err() == nil {
				r.search()
				select {
				case <-time.After(searchInterval):
				case <-ctx.Done():
				}
			}
		})
	}).Stop
}

func (r *router) probe(address string) {
	ctx, cancel := context.WithTimeout(r.ctx, probeTimeout)
	defer cancel()
	var answer *location
	conn, err := r.pool.Conn(address)
	if err == nil {
		answer, err = locateMethod.Call(ctx, conn, &rpc.None{})
	}
	if err == nil {
		r.learn(answer, false)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.probing, address)
	if err != nil {
		r.failure = err
	}
}

func (r *router) learn(l *location, local bool) {
	cluster := r.cluster()
	r.mu.Lock()
	defer r.mu.Unlock()
	if cluster != "" && l.Cluster != "" && l.Cluster != cluster {
		r.failure = errors.New("the member at " + l.Address + " belongs to another cluster")
		return
	}
	for _, p := range l.Peers {
		if !slices.Contains(r.known, p.Address) {
			r.known = append(r.known, p.Address)
		}
	}
	if l.Term == 0 || (r.leader != nil && r.leader.term >= l.Term) {
		return
	}
	if r.leader != nil {
		r.leader.drop()
	}
	r.leader = &target{local: local, address: l.Address, term: l.Term}
	r.leader.ctx, r.leader.drop = context.WithCancel(r.ctx)
	r.found.Broadcast()
}

// setPeers records the leader's list of members.
func (r *router) setPeers(peers []Peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known = r.known[:0]
	for _, p := range peers {
		r.known = append(r.known, p.Address)
	}
}

// failed gives up on a target after a call to it has failed.
func (r *router) failed(t *target, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leader == t {
		r.leader, r.failure = nil, err
		t.drop()
	}
}

func (r *router) lastFailure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failure
}

// wait returns, once ctx has ended, when the last probe has.
func (r *router) wait() {
	// Whoever holds the lock now is the last who can start one.
	r.mu.Lock()
	r.leader = nil
	r.mu.Unlock()
	r.probes.Wait()
}
