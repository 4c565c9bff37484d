package coord

import (
	"context"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"github.com/tepuidb/tepui/coord/internal/state"
)

const (
	renewalsPerLease = 4
	// The client gives up this share of each lease, in case its clock runs slow.
	clockMarginDivisor = 20
)

// keepSessions opens, renews and ends one session after another.
func (c *Client) keepSessions(ctx context.Context) {
	for {
		s := c.openSession(ctx)
		if s == nil {
			return
		}
		c.renewSession(ctx, s)
		if ctx.Err() == nil && s.alive.Err() != nil {
			c.log.Warn("the coord session has expired; opening another", zap.Uint64("session", uint64(s.id)))
		}
		for ctx.Err() == nil && s.alive.Err() == nil {
			c.endSession(ctx, s)
		}
	}
}

// openSession returns nil if ctx ends first.
func (c *Client) openSession(ctx context.Context) *Session {
	open := state.Command{ID: rand.Uint64(), Open: &state.Open{Node: c.node}}
	for ctx.Err() == nil {
		result, _, err := call(ctx, c, proposeMethod, open)
		if err != nil {
			c.warn(ctx, "cannot open a coord session", err)
			continue
		}
		s := newSession(c, SessionID(result.Index))
		c.mu.Lock()
		c.session = s
		if !c.view.Load().Alive(s.id) {
			s.finishLocked()
		}
		c.mu.Unlock()
		return s
	}
	return nil
}

// renewSession returns when the session is over or given up, or ctx ends.
func (c *Client) renewSession(ctx context.Context, s *Session) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.held, cancel)()
	var ticket uint64
	for ctx.Err() == nil && s.held.Err() == nil {
		answer, sent, err := call(ctx, c, renewMethod, ticket)
		if err != nil {
			c.warn(ctx, "cannot renew the coord lease", err)
			continue
		}
		ticket = answer.Ticket
		c.lease.Store(int64(answer.Lease))
		c.router.setPeers(answer.Peers)
		if !answer.Granted {
			continue
		}
		c.extend(s, sent.Add(answer.Lease-answer.Lease/clockMarginDivisor))
		select {
		case <-time.After(answer.Lease/renewalsPerLease - time.Since(sent)):
		case <-ctx.Done():
		}
	}
}

func (c *Client) extend(s *Session, until time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.held.Err() == nil {
		s.expiry.set(until)
		c.expiry.set(until)
		c.renewed.Broadcast()
	}
}

// endSession makes one try. On success the update in the reply finishes s.
func (c *Client) endSession(ctx context.Context, s *Session) {
	if _, _, err := call(ctx, c, proposeMethod, state.Command{ID: rand.Uint64(), End: []SessionID{s.id}}); err != nil {
		c.warn(ctx, "cannot end the coord session", err)
	}
}

func (c *Client) endLastSession() {
	s := c.latestSession()
	if s == nil || s.alive.Err() != nil {
		return
	}
	s.giveUp()
	ctx, cancel := context.WithTimeout(c.ctx, min(c.leaseLength(), DefaultLease)/2)
	defer cancel()
	c.endSession(ctx, s)
	s.finish()
}

func (c *Client) warn(ctx context.Context, message string, err error) {
	if ctx.Err() == nil {
		c.log.Warn(message, zap.Error(err))
	}
}
