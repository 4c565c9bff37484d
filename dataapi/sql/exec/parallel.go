package exec

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// concurrentReads bounds the tablets that one query reads at a time.
const concurrentReads = 8

// share is the part of an aggregation that one tablet holds.
type share struct {
	ranges  []cell.Range
	account account
	groups  *groups
	done    chan struct{}
}

// Row implements api.RowSink.
func (s *share) Row(row *cell.Row) (err error) {
	defer function.Contain(&err)
	return s.groups.merge(row.Cells[0].Value)
}

// Pause implements api.RowSink.
func (s *share) Pause([]byte) error { return nil }

// byTablet splits a set of ranges by tablet, in key order.
func byTablet(ctx context.Context, source Source, ranges []cell.Range) (pieces [][]cell.Range, err error) {
	tablets := []api.TabletStats{{}}
	if slices.ContainsFunc(ranges, func(r cell.Range) bool { return !r.Single() }) {
		tablets, err = source.Data.Tablets(ctx, source.Table)
	}
	for _, tablet := range tablets {
		if piece := cell.Clip(ranges, tablet.Range); len(piece) > 0 {
			pieces = append(pieces, piece)
		}
	}
	return pieces, err
}

// aggregate has the tablets summarise their rows in parallel. It merges their
// groups in key order, so that the result does not depend on timing.
func (r *run) aggregate(source Source) error {
	pieces, err := byTablet(r.ctx, source, r.scan.ranges)
	if err != nil {
		return err
	}
	var shares []*share
	for _, ranges := range pieces {
		s := &share{ranges: ranges, account: account{budget: source.Budget}, done: make(chan struct{})}
		s.groups, shares = r.summarized().newGroups(&s.account), append(shares, s)
	}
	if len(shares) == 0 {
		return r.drain(r.summarized().newGroups(&r.account))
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
			_, err := source.Data.Read(ctx, r.request(ctx, source.Table, s.ranges), s)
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
	return r.drain(shares[0].groups)
}

func (r *run) drain(total *groups) error {
	return r.evaluate(func() error { return total.drain(&r.pipeline, r.push) })
}

// mergeAfter moves the share's groups into the total once it is its turn.
func (s *share) mergeAfter(ctx context.Context, previous, total *share) (err error) {
	defer function.Contain(&err)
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
