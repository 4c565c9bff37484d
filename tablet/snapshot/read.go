package snapshot

import (
	"context"
	"errors"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// program hands the selected cells of each row to runner, which may be nil. It
// never leaves the process.
type program struct {
	api.Program
	selection *api.Selection
	runner    api.Runner
}

func (p *program) Selection() *api.Selection { return p.selection }
func (p *program) Start() api.Runner         { return p.runner }

// overlay is one batch. It takes every stored row, puts the saved rows in their
// places, and runs the read's own program on the outcome.
type overlay struct {
	snapshot *snapshot
	req      *api.BatchRequest
	runner   api.Runner
	sink     api.RowSink
	// last is the last key that the batch is done with.
	last  []byte
	batch api.Batch
}

// Read implements api.Server.
func (s *Server) Read(ctx context.Context, req *api.BatchRequest, sink api.RowSink) (api.Batch, error) {
	if req.Snapshot == 0 {
		return s.Server.Read(ctx, req, sink)
	}
	if req.Program == nil {
		s.end(req.Snapshot)
		return api.Batch{}, nil
	}
	n := s.find(req)
	if n == nil {
		return s.Server.Read(ctx, req, sink)
	}
	o := &overlay{snapshot: n, req: req, runner: req.Program.Start(), sink: sink}
	through := *req
	through.Limit, through.Program = 0, &program{selection: req.Program.Selection(), runner: o}
	stored, err := s.Server.Read(ctx, &through, sink)
	if err == nil && !stored.Ended {
		if _, err = o.catchUp(stored.LastScanned); err == nil && stored.More {
			o.batch.More, o.last = true, stored.LastScanned
		}
	}
	if o.batch.ReadStats = stored.ReadStats; err != nil && !errors.Is(err, api.ErrEndOfRead) {
		return o.batch, err
	}
	if o.batch.LastScanned = o.last; len(o.last) > 0 {
		s.pass(n, o.last)
	}
	summarizer, ok := o.runner.(api.Summarizer)
	if !ok {
		return o.batch, nil
	}
	summary, err := summarizer.Summary()
	if err == nil {
		err = o.deliver(&summary)
	}
	return o.batch, err
}

// Run implements api.Runner. A write shows in a stored row only after the row has
// been saved, so the saved rows are looked at once the stored one is in hand.
func (o *overlay) Run(stored *cell.Row) error {
	replaced, err := o.catchUp(stored.Key)
	if err == nil && !replaced {
		err = o.Row(stored)
	}
	stored.Cells = nil
	return err
}

// catchUp takes the saved rows up to key, or to the end of the window if key is
// empty, and reports whether key is one of them.
func (o *overlay) catchUp(key []byte) (found bool, err error) {
	for !found && err == nil {
		row := o.nextSaved()
		if row == nil || len(key) > 0 && o.snapshot.compare(row.key, key) > 0 {
			break
		}
		if found = o.snapshot.compare(row.key, key) == 0; len(row.rows.Bytes) > 0 {
			err = row.rows.Replay(o)
		} else {
			o.last = append(o.last[:0], row.key...)
		}
	}
	return found, err
}

func (o *overlay) nextSaved() *savedRow {
	n := o.snapshot
	n.mu.Lock()
	defer n.mu.Unlock()
	from := 0
	if len(o.last) > 0 {
		from = n.after(o.last)
	}
	// Rows before the window are left from a stretch that the read has skipped.
	for _, row := range n.mu.saved[from:] {
		if o.req.Window.Contains(row.key) {
			return row
		}
		if o.req.Window.EndsBefore(row.key) != n.reverse {
			break
		}
	}
	return nil
}

// Row implements api.RowSink. It ends the stored read once the batch is full.
func (o *overlay) Row(row *cell.Row) error {
	err := o.runner.Run(row)
	if o.batch.Ended = errors.Is(err, api.ErrEndOfRead); err != nil {
		return err
	}
	o.last = append(o.last[:0], row.Key...)
	if err := o.deliver(row); err != nil {
		return err
	}
	if o.batch.More = o.batch.Bytes >= api.BatchBytes || o.req.Limit > 0 && o.batch.Rows >= o.req.Limit; o.batch.More {
		return api.ErrEndOfRead
	}
	return nil
}

func (*overlay) Pause([]byte) error { return nil }

func (o *overlay) deliver(row *cell.Row) error {
	if len(row.Cells) == 0 {
		return nil
	}
	// HBase repeats the key in every cell.
	const cellOverheadBytes = 24
	o.batch.Rows++
	for i := range row.Cells {
		o.batch.Bytes += int64(len(row.Key) + len(row.Cells[i].Qualifier) + len(row.Cells[i].Value) + cellOverheadBytes)
	}
	return o.sink.Row(row)
}
