package exec

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// worthReadingAhead reports whether a scan is filtered, has an open end, and
// will be read to that end. Any other may be over before its tablets are listed.
func (x *Execution) worthReadingAhead(ranges []cell.Range) bool {
	isLimit := func(step plan.Step) bool { _, ok := step.(*plan.Limit); return ok }
	open := len(ranges[0].Start) == 0 || len(ranges[len(ranges)-1].End) == 0
	return x.Scan.Pushed > 0 && open && (!x.resumable() || !slices.ContainsFunc(x.Steps, isLimit))
}

// fetched is some rows from a tablet, and then how far it has got or why it stopped.
type fetched struct {
	rows        []cell.Row
	bytes       int
	lastScanned []byte
	err         error
}

// fetcher reads one tablet, up to a batch ahead of the query.
type fetcher struct {
	ctx     context.Context
	pending fetched
	out     chan fetched
}

func cloneRow(row *cell.Row) cell.Row {
	return cell.Row{Key: slices.Clone(row.Key), Cells: value.CloneCells(row.Cells)}
}

// Row implements api.RowSink.
func (f *fetcher) Row(row *cell.Row) error {
	f.pending.rows = append(f.pending.rows, cloneRow(row))
	f.pending.bytes += len(row.Key) + value.Family(row.Cells, 0).Size()
	return nil
}

// Pause implements api.RowSink. It waits for the query only with a full batch.
func (f *fetcher) Pause(lastScanned []byte) error {
	f.pending.lastScanned = slices.Clone(lastScanned)
	if f.pending.bytes >= api.BatchBytes {
		return f.deliver()
	}
	select {
	case f.out <- f.pending:
		f.pending = fetched{}
	default:
	}
	return nil
}

func (f *fetcher) deliver() error {
	select {
	case f.out <- f.pending:
		f.pending = fetched{}
		return nil
	case <-f.ctx.Done():
		return f.ctx.Err()
	}
}

// readAhead filters several tablets at once, and takes their rows in order.
func (r *run) readAhead(source Source, pieces [][]cell.Range) error {
	var readers sync.WaitGroup
	defer readers.Wait()
	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	if r.Scan.Reverse {
		slices.Reverse(pieces)
	}
	var fetchers []*fetcher
	for i := range pieces {
		for len(fetchers) < min(i+concurrentReads, len(pieces)) {
			f, req := &fetcher{ctx: ctx, out: make(chan fetched)}, r.request(ctx, source.Table, pieces[len(fetchers)])
			fetchers = append(fetchers, f)
			readers.Go(func() {
				defer close(f.out)
				_, err := source.Data.Read(ctx, req, f)
				f.pending.lastScanned, f.pending.err = nil, err
				_ = f.deliver() // fails only once the query is over
			})
		}
		for batch := range fetchers[i].out {
			r.backlog = batch.rows
			if err := cmp.Or(r.Pause(batch.lastScanned), batch.err); err != nil {
				return err
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}
