package client

import (
	"context"
	"slices"
	"sync"

	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// fanOut is how many batches a read may fetch ahead from other processes.
const fanOut = 4

// scan is one Read in progress.
type scan struct {
	client *Client
	req    api.BatchRequest
	// ahead is the batches being fetched before their turn.
	ahead    []*prefetched
	fetching sync.WaitGroup
}

type prefetched struct {
	window cell.Range
	done   chan struct{}
	cancel context.CancelFunc
	// capped leaves a batch with large rows until its turn.
	capped *room.Cap
	rows   api.RowBuffer
	batch  api.Batch
	err    error
}

// Read implements api.Data.
func (c *Client) Read(ctx context.Context, req *api.ReadRequest, sink api.RowSink) (stats api.ReadStats, err error) {
	s := &scan{client: c, req: api.BatchRequest{ReadRequest: *req}}
	defer s.dropAhead()
	var unpaused int64
	for rest, more := s.narrow(cell.Range{}); more; {
		var batch api.Batch
		err := c.withServer(ctx, req.Table.ID, s.edge(rest), func(server api.Server, where location) (err error) {
			s.req.Window = rest.Intersect(where.rows)
			s.lookAhead(ctx, rest)
			batch, err = s.fetch(ctx, server, sink)
			return err
		})
		stats.RowsSeen, stats.CellsSeen = stats.RowsSeen+batch.RowsSeen, stats.CellsSeen+batch.CellsSeen
		if err != nil || batch.Ended {
			return stats, err
		}
		if req.Limit > 0 {
			if s.req.Limit -= batch.Rows; s.req.Limit <= 0 {
				break
			}
		}
		if batch.More {
			s.req.Continued = true
			rest, more = s.after(rest, cell.Only(batch.LastScanned))
		} else {
			rest, more = s.after(rest, s.req.Window)
		}
		if unpaused += batch.Bytes; more && (batch.More || unpaused >= api.BatchBytes/2) {
			s.prefetch(ctx, rest)
			if err := sink.Pause(batch.LastScanned); err != nil {
				return stats, err
			}
			unpaused = 0
			room.Release(ctx)
		}
		if more && ctx.Err() != nil {
			return stats, ctx.Err()
		}
	}
	return stats, nil
}

// narrow shrinks bounds to the wanted keys in it, and reports if there are any.
func (s *scan) narrow(bounds cell.Range) (cell.Range, bool) {
	ranges := cell.Overlapping(s.req.Ranges, bounds)
	if len(ranges) == 0 {
		return cell.Range{}, false
	}
	return bounds.Intersect(cell.Range{Start: ranges[0].Start, End: ranges[len(ranges)-1].End}), true
}

// after is what is left of rest once the scan has passed done.
func (s *scan) after(rest, done cell.Range) (cell.Range, bool) {
	edge := done.End
	if s.req.Reverse {
		edge, rest.End = done.Start, done.Start
	} else {
		rest.Start = edge
	}
	if len(edge) == 0 {
		return rest, false
	}
	return s.narrow(rest)
}

func (s *scan) edge(rest cell.Range) edge {
	if s.req.Reverse {
		return edge{key: rest.End, before: true}
	}
	return edge{key: rest.Start}
}

func (s *scan) fetch(ctx context.Context, server api.Server, sink api.RowSink) (api.Batch, error) {
	i := s.indexAhead(s.req.Window)
	if i < 0 {
		return server.Read(ctx, &s.req, sink)
	}
	p := s.ahead[i]
	<-p.done
	p.cancel()
	s.ahead = slices.Delete(s.ahead, i, i+1)
	if p.capped.Wanted() > 0 {
		return server.Read(ctx, &s.req, sink)
	}
	if api.KindOf(p.err) == api.NotServing {
		s.dropAhead() // the tablets have changed, so the windows will too
	}
	if err := p.rows.Replay(sink); err != nil {
		return p.batch, err
	}
	return p.batch, p.err
}

func (s *scan) indexAhead(window cell.Range) int {
	return slices.IndexFunc(s.ahead, func(p *prefetched) bool { return p.window.Equal(window) })
}

// lookAhead starts on the tablets that follow the present window.
func (s *scan) lookAhead(ctx context.Context, rest cell.Range) {
	window := s.req.Window
	for range fanOut - 1 {
		var more bool
		if rest, more = s.after(rest, window); !more {
			return
		}
		if window, more = s.prefetch(ctx, rest); !more {
			return
		}
	}
}

// prefetch starts fetching the first batch of rest, if another process has it.
// A read with a limit fetches nothing that it might not need.
func (s *scan) prefetch(ctx context.Context, rest cell.Range) (window cell.Range, ok bool) {
	c := s.client
	if s.req.Limit > 0 || c.directory.Alone() {
		return window, false
	}
	where, ok := c.locations.of(s.req.Table.ID).find(s.edge(rest))
	if !ok {
		return window, false
	}
	window = rest.Intersect(where.rows)
	if c.directory.IsLocal(where.server) || len(s.ahead) >= fanOut || s.indexAhead(window) >= 0 {
		return window, true
	}
	server, err := c.directory.Server(ctx, where.server)
	if err != nil {
		return window, false
	}
	p, req := &prefetched{window: window, done: make(chan struct{})}, s.req
	req.Window = window
	ctx, p.cancel = context.WithCancel(ctx)
	ctx, p.capped = room.WithCap(ctx, room.FreeBytes)
	s.ahead = append(s.ahead, p)
	s.fetching.Go(func() {
		defer close(p.done)
		p.batch, p.err = server.Read(ctx, &req, &p.rows)
	})
	return window, true
}

func (s *scan) dropAhead() {
	for _, p := range s.ahead {
		p.cancel()
	}
	s.ahead = nil
	s.fetching.Wait()
}
