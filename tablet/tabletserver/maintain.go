package tabletserver

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/metadata"
)

const (
	tick = 250 * time.Millisecond
	// retryAfter spaces out attempts at maintenance that failed.
	retryAfter = 500 * time.Millisecond

	maxFlushBytes = 32 << 20
	// A memtable of some size is flushed once its tablet falls quiet, since an
	// SSTable is smaller and quicker to scan; any is flushed in the end, so that
	// the log does not keep deleted data.
	quietBytes     = 256 << 10
	quietAfter     = time.Second
	maxMemtableAge = 5 * time.Minute
	// releaseAfter spares the flush of a deleted table that is dropped at once.
	releaseAfter = 2 * time.Second
)

func (s *Server) flushBytes() int64 {
	return min(maxFlushBytes, s.config.MemtableBytes/4, s.config.SplitBytes/2)
}

// chore is one piece of maintenance.
type chore struct {
	tablet *hosted
	duty   *duty
	do     func() error
}

// work does whatever chores pick finds, one at a time, until the server ends.
func (s *Server) work(pick func(*catalog.Snapshot) chore) {
	for s.ctx.Err() == nil {
		progress := s.progress.Next()
		var c chore
		if snapshot, err := s.config.Catalog.Snapshot(s.ctx); err == nil {
			c = pick(snapshot)
		}
		if c.do == nil {
			select {
			case <-progress:
			case <-s.ctx.Done():
			}
		} else if c.duty.taken.CompareAndSwap(false, true) {
			s.finish(c, c.do())
		}
	}
}

func (s *Server) finish(c chore, err error) {
	switch kind := api.KindOf(err); {
	case err == nil:
		s.trouble.Store(nil)
		if c.duty == &c.tablet.compaction {
			c.tablet.damage.Store(nil)
		}
	case kind == api.NotServing || kind == api.NoTable || s.ctx.Err() != nil:
		c.duty.postpone(tick)
	case kind == api.Damaged:
		// It concerns this tablet alone, and will not pass by itself.
		c.duty.postpone(time.Minute)
		c.tablet.damage.Store(&err)
		s.config.Log.Error("cannot compact a tablet", zap.Error(err))
	default:
		c.duty.postpone(retryAfter)
		if s.trouble.Swap(&err) == nil {
			s.config.Log.Error("cannot flush or compact a tablet", zap.Error(err))
		}
	}
	c.tablet.review()
	c.duty.taken.Store(false)
	s.progress.Broadcast()
}

// pickFlush chooses the largest memtable of those that are due.
func (s *Server) pickFlush(snapshot *catalog.Snapshot) chore {
	clock, now, memory := time.Now(), cell.SequenceAt(s.config.Now()), s.host.Memory.Load()
	s.wakeAt.Store(memory + s.flushBytes()/8)
	pressed := memory-s.flushing.Load() > s.config.MemtableBytes/3*2
	// Beyond this the log is mostly dead weight, which slows recovery.
	maxLogBytes := 3*memory + s.flushBytes()
	var best *hosted
	var bestBytes int64
	for _, h := range s.tablets.all() {
		state := h.State()
		if !state.Dirty || !h.flush.free(clock) {
			continue
		}
		due := pressed || state.Unflushed >= s.flushBytes() || state.LogBytes > maxLogBytes ||
			state.Unflushed >= quietBytes && now-state.Newest > cell.Sequence(quietAfter) ||
			now-state.Oldest > cell.Sequence(maxMemtableAge) || s.undecided(snapshot, h)
		if due && (best == nil || state.Unflushed > bestBytes) {
			best, bestBytes = h, state.Unflushed
		}
	}
	if best == nil {
		return chore{}
	}
	return chore{best, &best.flush, func() error {
		s.flushing.Add(bestBytes)
		defer s.flushing.Add(-bestBytes)
		return best.Flush(s.ctx)
	}}
}

// pickCompaction chooses a release, a split or the most urgent compaction.
func (s *Server) pickCompaction(snapshot *catalog.Snapshot) chore {
	clock, now := time.Now(), cell.SequenceAt(s.config.Now())
	var best *hosted
	var reclaim chore
	urgency := 0
	for _, h := range s.tablets.all() {
		state := h.State()
		d, schema := state.Descriptor, metadata.Schema(snapshot, h.Table())
		if d == nil || schema == nil || !h.compaction.free(clock) {
			continue
		}
		if schema.State != catalog.Live {
			if h.deletedAt.CompareAndSwap(0, clock.UnixNano()); clock.UnixNano()-h.deletedAt.Load() > int64(releaseAfter) {
				return chore{h, &h.compaction, func() error { return s.release(h) }}
			}
			continue
		}
		if size := d.Bytes(); size > max(s.config.SplitBytes, h.unsplittable.Load()/4*5) && h.Table() != metadata.RootTable {
			return chore{h, &h.compaction, func() error {
				err := s.split(h, nil)
				if errors.Is(err, tablet.ErrOneRow) {
					h.unsplittable.Store(size)
					return nil
				}
				return err
			}}
		}
		if job := tablet.Plan(&state, schema, now, s.config.MajorInterval); job.Urgency > urgency {
			best, urgency = h, job.Urgency
		}
		if reclaim.do == nil {
			reclaim = s.pickReclaim(h, state, schema)
		}
	}
	if reclaim.do != nil || best == nil {
		return reclaim
	}
	return chore{best, &best.compaction, func() error { return best.Compact(s.ctx, s.config.MajorInterval) }}
}

// pickCollection chooses a tablet whose garbage must go through its feed.
func (s *Server) pickCollection(snapshot *catalog.Snapshot) chore {
	clock := time.Now()
	for _, h := range s.tablets.all() {
		schema := metadata.Schema(snapshot, h.Table())
		if schema == nil || schema.State != catalog.Live || schema.FeedRetention == 0 || !h.collection.free(clock) ||
			!slices.ContainsFunc(schema.Families, func(f catalog.Family) bool { return len(f.Rules) > 0 }) {
			continue
		}
		return chore{h, &h.collection, func() error {
			err := h.Collect(s.ctx, func(ctx context.Context) error { return s.admit(ctx, h) })
			// Each pass scans the tablet, so all of them get a twentieth of a core.
			h.collection.postpone(max(tick, 20*time.Since(clock)*time.Duration(len(s.tablets.of(h.Table())))))
			return err
		}}
	}
	return chore{}
}

// keepHouse does the light work that goes by the clock.
func (s *Server) keepHouse() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-s.ctx.Done():
			return
		}
		snapshot, err := s.config.Catalog.Snapshot(s.ctx)
		for _, h := range s.tablets.all() {
			if err == nil && snapshot.Gone(h.Table()) {
				s.tablets.replace(h.Table(), h)
			}
			h.review()
			// The average looks back some five seconds.
			sample := h.busy.Swap(0) * int64(time.Second/tick) / 1000
			h.loadMicros.Store((19*h.loadMicros.Load() + sample + min(sample, 19)) / 20)
		}
		s.progress.Broadcast()
		// A failure is tried again with the next tick.
		_, _ = s.trim(s.dataLog), s.trim(s.metadataLog)
	}
}
