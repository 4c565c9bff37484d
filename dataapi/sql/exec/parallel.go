package exec

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// concurrentReads bounds the tablets that one query aggregates at a time.
const concurrentReads = 8

// share is the part of an aggregation that one tablet holds.
type share struct {
	ranges  []cell.Range
	account account
	groups  *groups
	done    chan struct{}
}

// Row implements api.RowSink.
func (s *share) Row(row *cell.Row) error { return s.groups.merge(row.Cells[0].Value) }

// Pause implements api.RowSink.
func (s *share) Pause([]byte) error { return nil }

// shares splits the scan by tablet, in key order.
func (r *run) shares(source Source) (shares []*share, err error) {
	tablets := []api.TabletStats{{}}
	if slices.ContainsFunc(r.scan.ranges, func(r cell.Range) bool { return !r.Single() }) {
		if tablets, err = source.Data.Tablets(r.ctx, source.Table); err != nil {
			return nil, err
		}
	}
	for _, tablet := range tablets {
		if ranges := cell.Clip(r.scan.ranges, tablet.Range); len(ranges) > 0 {
			s := &share{ranges: ranges, account: account{budget: source.Budget}, done: make(chan struct{})}
			s.groups, shares = r.summarized().newGroups(&s.account), append(shares, s)
		}
	}
	return shares, nil
}

// aggregate has the tablets summarise their rows in parallel. It merges their
// groups in key order, so that the result does not depend on timing.
func (r *run) aggregate(source Source) error {
	shares, err := r.shares(source)
	if err != nil {
		return err
	}
	if len(shares) == 0 {
		return r.summarized().newGroups(&r.account).drain(&r.pipeline, r.push)
	}
	defer func() {
		for _, s := range shares {
			s.account.close()
		}
	}()
	readers, ctx := errgroup.WithContext(r.ctx)
	readers.SetLimit(concurrentReads)
	for i, s := range shares {
		readers.Go(func() error {
			req := &api.ReadRequest{Table: source.Table, Ranges: s.ranges, Program: &program{Execution: r.Execution, ctx: ctx}}
			_, err := source.Data.Read(ctx, req, s)
			if err == nil && i > 0 {
				err = s.mergeAfter(ctx, shares[i-1], shares[0])
			}
			if err == nil {
				close(s.done)
			}
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	return shares[0].groups.drain(&r.pipeline, r.push)
}

// mergeAfter moves the share's groups into the total once it is its turn.
func (s *share) mergeAfter(ctx context.Context, previous, total *share) error {
	select {
	case <-previous.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	var partial []byte
	for i := range s.groups.encoded {
		partial = s.groups.appendPartial(partial[:0], i)
		if err := total.groups.merge(partial); err != nil {
			return err
		}
	}
	s.groups = nil
	s.account.close()
	return nil
}
