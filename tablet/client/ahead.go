package client

import (
	"context"
	"slices"

	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
)

const (
	// A read looks ahead over maxWindows tablets. One of which it wants more than
	// single keys is likely to fill a batch, and counts as rangeWindows.
	maxWindows   = 128
	rangeWindows = 32
	// maxCalls bounds the batches, one from each server, that it holds meanwhile.
	maxCalls = 10
)

// upcoming is a window that a scan has yet to reach.
type upcoming struct {
	window cell.Range
	server api.ServerID
	// call, unless nil, asks for the window's first batch as its index-th.
	call  *prefetch
	index int
}

// prefetch is one call, for several windows, to a server in another process.
type prefetch struct {
	server  api.ServerID
	windows []cell.Range
	done    chan struct{}
	fetched fleet.Fetched
}

// lookAhead starts fetching the first batches of rest, as far as its tablets are
// known. A read with a limit fetches nothing that it might not need. If soon is
// set, the scan is about to read the first window, and needs no help with that alone.
func (s *scan) lookAhead(ctx context.Context, rest cell.Range, soon bool) {
	if s.req.Limit > 0 || s.client.directory.Alone() {
		return
	}
	var next []upcoming
	known, joins := s.client.locations.of(s.req.Table.ID), false
	for spent, more := 0, true; more && spent < maxWindows; {
		where, ok := known.find(s.edge(rest))
		window := rest.Intersect(where.rows)
		if joins = len(s.ahead) > 0 && s.ahead[0].window.Equal(window); joins || !ok {
			break
		}
		if rest, more = s.after(rest, window); soon && !more && len(next) == 0 {
			break
		}
		next = append(next, upcoming{window: window, server: where.server})
		if spent++; !cell.Overlapping(s.req.Ranges, window)[0].Single() {
			spent += rangeWindows - 1
		}
	}
	if !joins {
		s.dropAhead() // the tablets have changed
	}
	s.startCalls(ctx, next)
	s.ahead = slices.Insert(s.ahead, 0, next...)
}

func (s *scan) startCalls(ctx context.Context, next []upcoming) {
	var calls []*prefetch
	for i := range next {
		u := &next[i]
		if at := slices.IndexFunc(calls, func(p *prefetch) bool { return p.server == u.server }); at >= 0 {
			u.call = calls[at]
		} else if len(calls) < maxCalls && !s.client.directory.IsLocal(u.server) {
			u.call = &prefetch{server: u.server, done: make(chan struct{})}
			calls = append(calls, u.call)
		} else {
			continue
		}
		u.index, u.call.windows = len(u.call.windows), append(u.call.windows, u.window)
	}
	if len(calls) > 0 && s.stopCalls == nil {
		// A batch with large rows is left until its turn.
		capped, _ := room.WithCap(ctx, room.FreeBytes)
		s.calling, s.stopCalls = context.WithCancel(capped)
	}
	for _, p := range calls {
		calling, req := s.calling, s.req
		s.calls.Go(func() {
			defer close(p.done)
			// Whatever goes wrong is met again when the window is read in its turn.
			if server, err := s.client.directory.Remote(calling, p.server); err == nil {
				p.fetched = server.ReadAhead(calling, &req, p.windows)
			}
		})
	}
}

// fetch delivers the first batch of the present window.
func (s *scan) fetch(ctx context.Context, server api.Server, sink api.RowSink) (api.Batch, error) {
	if len(s.ahead) == 0 || !s.ahead[0].window.Equal(s.req.Window) {
		return server.Read(ctx, &s.req, sink)
	}
	u := s.ahead[0]
	if s.ahead = s.ahead[1:]; u.call != nil {
		<-u.call.done
	}
	if u.call == nil || u.index >= len(u.call.fetched.Batches) {
		return server.Read(ctx, &s.req, sink)
	}
	batches := u.call.fetched.Batches
	if u.index == len(batches)-1 {
		defer u.call.fetched.Free()
	}
	return batches[u.index].Batch, batches[u.index].Rows.Replay(sink)
}

func (s *scan) dropAhead() {
	if s.ahead = nil; s.stopCalls != nil {
		s.stopCalls()
		s.calls.Wait()
		s.stopCalls = nil
	}
}
