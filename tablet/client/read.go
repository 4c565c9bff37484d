package client

import (
	"context"
	"sync"

	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/internal/yield"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// scan is one Read in progress.
type scan struct {
	client *Client
	req    api.BatchRequest

	// ahead is the windows that come next, in order.
	ahead []upcoming
	// calls fetch them, under the context calling.
	calls     sync.WaitGroup
	calling   context.Context
	stopCalls context.CancelFunc
}

// Read implements api.Data.
func (c *Client) Read(ctx context.Context, req *api.ReadRequest, sink api.RowSink) (stats api.ReadStats, err error) {
	s := &scan{client: c, req: api.BatchRequest{ReadRequest: *req}}
	defer s.dropAhead()
	var unpaused int64
	var pacer yield.Pacer
	begun := c.begun.Add(1)
	for rest, more := s.narrow(cell.Range{}); more; {
		var batch api.Batch
		err := c.withServer(ctx, req.Table.ID, s.edge(rest), func(server api.Server, where location) (err error) {
			s.req.Window = rest.Intersect(where.rows)
			s.lookAhead(ctx, rest, true)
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
			s.lookAhead(ctx, rest, false)
			if err := sink.Pause(batch.LastScanned); err != nil {
				return stats, err
			}
			unpaused = 0
			room.Release(ctx)
			if c.begun.Load() != begun {
				pacer.Offer()
				begun = c.begun.Load()
			}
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
