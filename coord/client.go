package coord

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tepuidb/tepui/coord/internal/state"
	"github.com/tepuidb/tepui/internal/notify"
	"github.com/tepuidb/tepui/internal/rpc"
)

const defaultPatience = 10 * time.Second

// ClientConfig tells a client where to find coord.
type ClientConfig struct {
	// Node, if set, names the client's process across restarts. Opening a session
	// ends the node's previous one at once, so the caller must have proof, such as
	// a directory lock, that the previous process is gone.
	Node string
	// Local is the member in this process, if there is one.
	Local *Member
	// Seeds are addresses of members. Any one that answers leads to the rest.
	Seeds []string
	// Pool reaches other processes. A lone Local needs none.
	Pool *rpc.Pool
	Log  *zap.Logger

	patience time.Duration // how long a call waits for a leader
}

// Client keeps a session with coord, and opens another whenever one ends.
type Client struct {
	view   atomic.Pointer[View]
	expiry expiry // of the current session's lease

	node     string
	patience time.Duration
	log      *zap.Logger
	router   *router
	lease    atomic.Int64  // its length, as the leader last gave it
	renewed  notify.Signal // announces each extension of expiry

	// mu orders changes to view, expiry and session.
	mu      sync.Mutex
	session *Session // the latest, which may be over; nil before the first

	ctx   context.Context
	close func()
}

// NewClient starts a client. It does not wait for its first session.
func NewClient(config ClientConfig) *Client {
	ctx, cancel := context.WithCancel(context.Background())
	c := &Client{
		node:     config.Node,
		patience: cmp.Or(config.patience, defaultPatience),
		log:      cmp.Or(config.Log, zap.NewNop()),
		ctx:      ctx,
	}
	c.view.Store(newView(state.NewTree()))
	c.lease.Store(int64(DefaultLease))
	c.router = &router{
		ctx: ctx, local: config.Local, seeds: slices.Clone(config.Seeds), pool: config.Pool,
		cluster: func() string { return c.view.Load().ClusterID() },
		probing: map[string]bool{},
	}
	running, stop := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	tasks.Go(func() { c.keepSessions(running) })
	tasks.Go(func() { c.watch(running) })
	c.close = sync.OnceFunc(func() {
		stop()
		tasks.Wait()
		c.endLastSession()
		cancel()
		c.router.wait()
	})
	return c
}

// Close ends the session and stops the client. Without a leader it gives up
// after half a lease, and leaves the session to expire.
func (c *Client) Close() { c.close() }

// View returns the namespace with every settled change in it. While the lease
// is in force it costs two atomic loads and a look at the clock. Otherwise it
// waits for a renewal.
func (c *Client) View(ctx context.Context) (*View, error) {
	if !c.expiry.inForce() {
		if _, err := c.Session(ctx); err != nil {
			return nil, err
		}
	}
	return c.view.Load(), nil
}

// Sync returns a view with every change committed before the call, settled or not.
func (c *Client) Sync(ctx context.Context) (*View, error) {
	if _, _, err := call(ctx, c, syncMethod, rpc.None{}); err != nil {
		return nil, err
	}
	return c.view.Load(), nil
}

// Session returns the current session, waiting until its lease is in force.
func (c *Client) Session(ctx context.Context) (*Session, error) {
	if s := c.latestSession(); s != nil && s.Valid() {
		return s, nil
	}
	bounded, cancel := c.bound(ctx)
	defer cancel()
	for {
		renewed := c.renewed.Next()
		if s := c.latestSession(); s != nil && s.Valid() {
			return s, nil
		}
		select {
		case <-renewed:
		case <-bounded.Done():
			return nil, c.whyStopped(ctx)
		}
	}
}

// Commit is Session.Commit in whichever session is current.
func (c *Client) Commit(ctx context.Context, txn Txn) (Index, error) {
	for {
		s, err := c.Session(ctx)
		if err != nil {
			return 0, err
		}
		if index, err := s.Commit(ctx, txn); !errors.Is(err, ErrExpired) {
			return index, err
		}
	}
}

// Settle returns once every session has seen index or has ended. From then on
// no client's View is older.
func (c *Client) Settle(ctx context.Context, index Index) error {
	// The leader would wait only for older sessions that have yet to see index.
	if view, own := c.view.Load(), c.latestSession(); view.Index() >= index && own != nil && view.tree.Only(own.id) {
		return nil
	}
	_, _, err := call(ctx, c, settleMethod, index)
	return err
}

// watch keeps one call waiting at the leader. Its reply brings the next change,
// and the next call acknowledges that.
func (c *Client) watch(ctx context.Context) {
	for ctx.Err() == nil {
		_, _, _ = call(ctx, c, watchMethod, rpc.None{}) // it fails only by running out of time
	}
}

func (c *Client) leaseLength() time.Duration { return time.Duration(c.lease.Load()) }

func (c *Client) latestSession() *Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session
}

func (c *Client) caller() caller {
	c.mu.Lock()
	defer c.mu.Unlock()
	view := c.view.Load()
	from := caller{Cluster: view.ClusterID(), Seen: view.Index()}
	if c.session != nil {
		from.Session = c.session.id
	}
	return from
}

func (c *Client) advance(update state.Update) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.view.Load()
	tree := old.tree.Advance(update)
	if tree == old.tree {
		return
	}
	if s := c.session; s != nil && !tree.Alive(s.id) {
		s.finishLocked()
	}
	c.view.Store(newView(tree))
	close(old.superseded)
}
