package main

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// sample is one timed round.
type sample struct {
	ops          int
	elapsed, cpu time.Duration
	// scanned is the rows that a scan beside the operations got through.
	scanned int
}

func (s sample) scanRate() float64 { return float64(s.scanned) / s.elapsed.Seconds() }

func (s sample) rate() float64      { return float64(s.ops) / s.elapsed.Seconds() }
func (s sample) cpuMicros() float64 { return s.cpu.Seconds() * 1e6 / float64(s.ops) }

// times counts each operation as n, such as the rows of a scan.
func (s sample) times(n int) sample {
	s.ops *= n
	return s
}

// operation is the i-th call of a round.
type operation func(ctx context.Context, i int) error

// pace says how many callers make calls, and when they stop.
type pace struct {
	callers  int
	calls    int           // 0 for no limit
	duration time.Duration // likewise
}

// drive calls op with 0, 1, 2 and so on, and returns how many calls it made.
// Every caller that gets to make a call finishes it, so the numbers have no gaps.
func (p pace) drive(ctx context.Context, op operation) (int, error) {
	calls := int64(p.calls)
	if calls == 0 {
		calls = math.MaxInt64
	}
	var next atomic.Int64
	var late atomic.Bool
	if p.duration > 0 {
		defer time.AfterFunc(p.duration, func() { late.Store(true) }).Stop()
	}
	group, ctx := errgroup.WithContext(ctx)
	for range p.callers {
		group.Go(func() error {
			for {
				i := next.Add(1) - 1
				if i >= calls {
					return nil
				}
				if err := op(ctx, int(i)); err != nil || late.Load() {
					return err
				}
			}
		})
	}
	err := group.Wait()
	return int(min(next.Load(), calls)), err
}

// measure times a round of calls.
func (s *server) measure(ctx context.Context, p pace, op operation) (sample, error) {
	return s.measureWork(func() (int, error) { return p.drive(ctx, op) })
}

// measureWork times work, which returns how many operations it did. The CPU time
// includes what the server goes on to do about them, such as compaction.
func (s *server) measureWork(work func() (int, error)) (sample, error) {
	before, err := s.settle()
	if err != nil {
		return sample{}, err
	}
	var result sample
	err = s.profile(func() error {
		start := time.Now()
		if result.ops, err = work(); err != nil {
			return err
		}
		result.elapsed = time.Since(start)
		after, err := s.settle()
		result.cpu = after - before
		return err
	})
	return result, err
}

func timed(work func() error) (time.Duration, error) {
	start := time.Now()
	err := work()
	return time.Since(start), err
}
