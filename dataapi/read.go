package dataapi

import (
	"slices"
	"time"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tepuidb/tepui/dataapi/wire"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// reader is the state of one ReadRows call.
type reader struct {
	message wire.ReadRows
	request api.ReadRequest
	ranges  []cell.Range
	keyEnds []byte
	sink    rowSink
}

func (s *service) readRows(stream grpc.ServerStream, c *call) error {
	r := &c.read
	if err := r.message.Decode(c.request); err != nil {
		return err
	}
	var began time.Time
	if r.message.Stats == bigtablepb.ReadRowsRequest_REQUEST_STATS_FULL {
		began = time.Now()
	}
	ctx := stream.Context()
	t := s.resolve(ctx, &r.message.Target, reading)
	if err := s.planRead(r, t); err != nil {
		return err
	}
	if r.message.Reversed && !features(ctx).GetReverseScans() {
		return status.Error(codes.Unimplemented, "Client doesn't support reverse scans yet")
	}

	r.request.Program = api.Under(ctx, r.request.Program)
	sink := &r.sink
	sink.start(stream, t, r.message.Reversed)
	defer sink.finish()
	seen, err := s.Data.Read(ctx, &r.request, sink)
	// The rows before a failure go out too, so that a retry starts after them.
	if sendErr := sink.flush(); sendErr != nil {
		return sendErr
	}
	if err != nil || began.IsZero() {
		return t.readError(err)
	}
	// What the engine passed over would tell of rows and cells that a view hides.
	if t.view != nil {
		seen = api.ReadStats{}
	}
	return stream.SendMsg(&bigtablepb.ReadRowsResponse{RequestStats: &bigtablepb.RequestStats{
		StatsView: &bigtablepb.RequestStats_FullReadStatsView{FullReadStatsView: &bigtablepb.FullReadStatsView{
			ReadIterationStats: &bigtablepb.ReadIterationStats{
				RowsSeenCount:      max(seen.RowsSeen, sink.rows),
				RowsReturnedCount:  sink.rows,
				CellsSeenCount:     max(seen.CellsSeen, sink.cells),
				CellsReturnedCount: sink.cells,
			},
			RequestLatencyStats: &bigtablepb.RequestLatencyStats{FrontendServerLatency: durationpb.New(time.Since(began))},
		}},
	}})
}

// planRead checks r.message and makes r.request of it.
func (s *service) planRead(r *reader, t *target) error {
	m := &r.message
	if m.Limit < 0 {
		return inField("rows_limit", invalid("argument must be >= 0"))
	}
	set, err := r.rowSet()
	if err != nil {
		return err
	}
	r.request = api.ReadRequest{Table: t.ref(), Ranges: t.rowsOf(set), Reverse: m.Reversed, Limit: m.Limit}
	if len(m.Filter) == 0 && t.view == nil {
		return t.err
	}
	p, err := s.programs.compile(t, m.Filter, false)
	switch {
	case err != nil:
		return err
	case t.err != nil:
		return t.err
	case p.noFamily:
		return t.readError(errNoFamily)
	}
	r.request.Program = p.compiled
	if len(p.rows) != 1 || !p.rows[0].Equal(cell.Range{}) {
		r.request.Ranges = cell.Intersection(r.request.Ranges, p.rows)
	}
	return nil
}

func (r *reader) rowSet() ([]cell.Range, error) {
	r.ranges, r.keyEnds = r.ranges[:0], r.keyEnds[:0]
	for i, key := range r.message.Keys {
		if err := checkKey(key); err != nil {
			return nil, inElement("row_keys", i, err)
		}
		start := len(r.keyEnds)
		r.keyEnds = append(append(r.keyEnds, key...), 0)
		r.ranges = append(r.ranges, cell.Range{Start: key, End: slices.Clip(r.keyEnds[start:])})
	}
	for i, message := range r.message.Ranges {
		bounds, err := rowRange(message)
		if err != nil {
			return nil, inElement("row_ranges", i, err)
		}
		r.ranges = append(r.ranges, bounds)
	}
	if len(r.ranges) == 0 {
		r.ranges = append(r.ranges, cell.Range{})
	}
	return cell.Union(r.ranges), nil
}
