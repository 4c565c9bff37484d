package ipc

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/tepuidb/tepui/internal/room"
)

const (
	// freeReplyBytes is how large a reply may grow without a share of the budget.
	freeReplyBytes = 32 << 10
	// stepBytes is how much of a frame must move, in either direction, within
	// stallTimeout, or within contendedStallTimeout while calls wait for memory.
	stepBytes             = 256 << 10
	stallTimeout          = time.Minute
	contendedStallTimeout = 2 * time.Second
)

// pool is memory that requests take shares of, in turn. Unlike a room.Pool it is
// never overdrawn, and a share can shrink once a compressed request's size is known.
type pool struct {
	bytes   int64
	free    *semaphore.Weighted
	waiting atomic.Int32
}

func newPool(bytes int64) *pool { return &pool{bytes: bytes, free: semaphore.NewWeighted(bytes)} }

// share is what one request holds of a pool. One that wants more than there is gets
// all of it, and so runs alone.
type share struct {
	pool  *pool
	bytes int64
}

// await gives an empty share its bytes.
func (s *share) await(ctx context.Context, bytes int64) error {
	if bytes = min(bytes, s.pool.bytes); s.pool.free.TryAcquire(bytes) {
		s.bytes = bytes
		return nil
	}
	s.pool.waiting.Add(1)
	defer s.pool.waiting.Add(-1)
	err := s.pool.free.Acquire(ctx, bytes)
	if err == nil {
		s.bytes = bytes
	}
	return err
}

func (s *share) shrink(bytes int64) {
	if bytes < s.bytes {
		s.pool.free.Release(s.bytes - bytes)
		s.bytes = bytes
	}
}

// MakeRoom waits until ReplyCells may grow to a size.
func (c *Call) MakeRoom(bytes int) error {
	if bytes <= freeReplyBytes || int64(bytes) <= c.reply.Held() {
		return nil
	}
	// A slice grows by a quarter at a time.
	return c.reply.Grow(c.Context, int64(bytes+bytes/4))
}

// InTheWay reports whether other calls wait for memory that this one's reply holds.
func (c *Call) InTheWay() bool { return c.reply.InTheWay() }

var started = time.Now()

// step times the part of a frame that is on its way. Unlike a deadline, it leaves
// open until later how long is too long.
type step struct{ since atomic.Int64 }

func (s *step) begin() { s.since.Store(int64(time.Since(started)) | 1) }
func (s *step) end()   { s.since.Store(0) }

func (s *step) exceeds(limit time.Duration) bool {
	since := s.since.Load()
	return since != 0 && time.Since(started)-time.Duration(since) > limit
}

// EndStalls closes the connections that stop in the middle of a frame, and so
// hold memory that others need, until ctx ends.
func (s *Server) EndStalls(ctx context.Context) {
	// A claim on one byte is in the way whenever any reply waits.
	bystander := room.Claim{Pool: s.replies}
	if bystander.Grow(ctx, 1) != nil {
		return
	}
	ticker := time.NewTicker(contendedStallTimeout / 4)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		limit := stallTimeout
		if s.small.waiting.Load()+s.large.waiting.Load() > 0 || bystander.InTheWay() {
			limit = contendedStallTimeout
		}
		s.connections.Range(func(key, _ any) bool {
			if c := key.(*connection); c.reading.exceeds(limit) || c.out.writing.exceeds(limit) {
				s.log.Warn("closing a stalled HBase connection", zap.Stringer("client", c.conn.RemoteAddr()), zap.Duration("after", limit))
				c.cancel()
			}
			return true
		})
	}
}
