package coord

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/status"
)

// retryPause keeps a member that claims to lead, but fails calls, from causing a spin.
const retryPause = 5 * time.Millisecond

// call runs a method at the leader, wherever that is or comes to be, and applies
// the update in the reply. It tells when the attempt that succeeded was sent.
func call[In, Out any](ctx context.Context, c *Client, f method[In, Out], in In) (out Out, sent time.Time, err error) {
	bounded, cancel := c.bound(ctx)
	defer cancel()
	// A watch is slow by design. Renewals notice a frozen leader for it.
	if f.remote.Name != watchMethod.remote.Name {
		defer c.router.searchDuring(bounded)()
	}
	for {
		leader, err := c.router.await(bounded)
		if err != nil {
			return out, sent, c.whyStopped(ctx)
		}
		sent = time.Now()
		answer, err := f.attempt(bounded, c.router, leader, &request[In]{caller: c.caller(), Body: in})
		switch {
		case err == nil:
			c.advance(answer.Update)
			return answer.Body, sent, nil
		case isRefusal(err):
			return out, sent, errors.New("coord: " + status.Convert(err).Message())
		case bounded.Err() == nil && leader.ctx.Err() == nil:
			c.router.failed(leader, err)
			time.Sleep(retryPause)
		}
	}
}

func (f method[In, Out]) attempt(ctx context.Context, r *router, leader *target, req *request[In]) (*reply[Out], error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(leader.ctx, cancel)()
	if leader.local {
		return f.callLocal(ctx, r.local, req)
	}
	conn, err := r.pool.Conn(leader.address)
	if err != nil {
		return nil, err
	}
	return f.remote.Call(ctx, conn, req)
}

// bound ends ctx when the client closes or runs out of patience.
func (c *Client) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	// Settle may have to outwait an election and a lease.
	ctx, cancel := context.WithTimeout(ctx, max(c.patience, 4*c.leaseLength()))
	stop := context.AfterFunc(c.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// whyStopped explains the end of a context that bound made from ctx.
func (c *Client) whyStopped(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.ctx.Err() != nil {
		return ErrClosed
	}
	if cause := c.router.lastFailure(); cause != nil {
		// As text, so that nobody takes its gRPC code or its deadline for this call's.
		return fmt.Errorf("%w (last failure: %s)", ErrNoQuorum, status.Convert(cause).Message())
	}
	return ErrNoQuorum
}
