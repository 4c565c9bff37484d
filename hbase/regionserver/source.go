package regionserver

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tepuidb/tepui/hbase/filter"
	"github.com/tepuidb/tepui/hbase/ipc"
	"github.com/tepuidb/tepui/hbase/program"
	"github.com/tepuidb/tepui/hbase/region"
	"github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// fetched is rows that have passed the filter, as a cell block.
type fetched struct {
	block []byte
	rows  []extent
}

// extent is what is left of one row in a block.
type extent struct{ cells, bytes int }

// fetch gathers rows for one reply.
type fetch struct {
	fetched
	call  *ipc.Call
	table *schema.Table
	// It stops at maxRows exactly, and at the first pause past maxBytes or a
	// deadline that is not zero.
	maxRows, maxBytes int
	deadline          time.Time

	// last is the last row that the read has passed.
	last     []byte
	progress *program.Progress
	stats    api.ReadStats
}

var errEnough = errors.New("the reply is full")

// enough makes the reply short, rather than others late, when memory is.
func (f *fetch) enough() bool {
	return len(f.rows) >= f.maxRows || len(f.block) >= f.maxBytes || len(f.rows) > 0 && f.call.InTheWay() ||
		!f.deadline.IsZero() && time.Now().After(f.deadline)
}

func (f *fetch) Row(row *cell.Row) error {
	if f.progress = program.ProgressOf(row); f.progress != nil {
		f.last = f.progress.Last
		return errEnough
	}
	block, err := appendRow(f.call, f.block, f.table, row)
	f.rows = append(f.rows, extent{len(row.Cells), len(block) - len(f.block)})
	f.block, f.last = block, append(f.last[:0], row.Key...)
	return err
}

func (f *fetch) Pause(lastScanned []byte) error {
	if len(lastScanned) > 0 {
		f.last = append(f.last[:0], lastScanned...)
	}
	if f.enough() {
		return errEnough
	}
	return nil
}

// source is where a scanner's rows come from. It shows them as they were when the
// scanner opened.
type source interface {
	// fill adds the next rows to f until it has enough.
	fill(ctx context.Context, f *fetch) error
	status() (exhausted, filterDone bool)
	close(ctx context.Context)
}

// storedRows reads a table's tablets.
type storedRows struct {
	data     api.Data
	read     *program.Read
	reversed bool
	table    api.Table
	snapshot uint64
	// rest is those of all the keys that are still to be read, unless exhausted.
	all, rest             cell.Range
	exhausted, filterDone bool
	state                 []int64
}

func (s *storedRows) status() (bool, bool) { return s.exhausted, s.filterDone }

func (s *storedRows) fill(ctx context.Context, f *fetch) error {
	for !s.exhausted {
		req := &api.ReadRequest{
			Table: s.table, Ranges: []cell.Range{s.rest}, Reverse: s.reversed, Limit: int64(f.maxRows - len(f.rows)), Program: s.read, Snapshot: s.snapshot,
		}
		if s.read.Stateful() {
			req.Program = s.read.Resuming(s.state)
		}
		f.progress = nil
		stats, err := s.data.Read(ctx, req, f)
		f.stats.RowsSeen += stats.RowsSeen
		if err != nil && !errors.Is(err, errEnough) {
			return err
		}
		s.exhausted = err == nil && len(f.rows) < f.maxRows
		if len(f.last) > 0 {
			s.narrow(f.last, false)
		}
		if p := f.progress; p != nil {
			s.state, s.filterDone, s.exhausted = p.State, p.FilterDone, s.exhausted || p.Exhausted
			if len(p.Skip) > 0 {
				s.narrow(p.Skip, true)
			}
		}
		if f.enough() {
			break
		}
	}
	return nil
}

// closeTimeout is short, since a snapshot ends by itself in the end.
const closeTimeout = time.Second

func (s *storedRows) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	if !s.all.Empty() {
		_, _ = s.data.Read(ctx, &api.ReadRequest{Table: s.table, Ranges: []cell.Range{s.all}, Snapshot: s.snapshot}, new(api.RowBuffer))
	}
}

// narrow drops the keys that the scan reaches before key.
func (s *storedRows) narrow(key []byte, inclusive bool) {
	key = slices.Clone(key)
	if s.reversed {
		s.rest = s.rest.Intersect(filter.Between(nil, true, key, inclusive))
	} else {
		s.rest = s.rest.Intersect(filter.Between(key, inclusive, nil, true))
	}
	s.exhausted = s.exhausted || s.rest.Empty()
}

// systemRows reads a system table.
type systemRows struct {
	rest    []region.SystemRow
	matcher *filter.Matcher
}

func (s *systemRows) status() (bool, bool) {
	return len(s.rest) == 0 || s.matcher.Exhausted(), s.matcher.FilterDone()
}

func (*systemRows) close(context.Context) {}

func (s *systemRows) fill(_ context.Context, f *fetch) error {
	for ; len(s.rest) > 0 && !s.matcher.Exhausted() && !f.enough(); s.rest = s.rest[1:] {
		f.stats.RowsSeen++
		if err := deliver(s.rest[0], s.matcher, f); err != nil {
			return err
		}
	}
	return nil
}
