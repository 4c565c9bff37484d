package dataapi

import (
	"bytes"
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

// maxResponseBytes bounds a response unless one row is bigger. In emulator mode
// the Go and Python clients take no more than 4 MiB.
const maxResponseBytes = 1 << 20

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

// rowSink packs whole rows into responses: the Go client fails on a response
// that ends inside a row.
type rowSink struct {
	stream   grpc.ServerStream
	target   *target
	reversed bool

	chunks wire.Chunks
	// full responses wait for a pause, and open takes the next row.
	full []wire.Response
	open wire.Response
	// lastKey is the last that the client has been told of, or is about to be.
	lastKey     []byte
	rows, cells int64
}

func (s *rowSink) start(stream grpc.ServerStream, t *target, reversed bool) {
	*s = rowSink{stream: stream, target: t, reversed: reversed, chunks: s.chunks, lastKey: s.lastKey[:0]}
}

// finish lets go of what a pooled call should not keep alive.
func (s *rowSink) finish() {
	s.stream, s.full, s.open = nil, nil, wire.Response{}
	s.chunks.Trim()
}

// Row implements api.RowSink.
func (s *rowSink) Row(row *cell.Row) error {
	size, cells := s.chunks.Measure(s.target.table, row)
	switch {
	case cells == 0: // it has only families newer than this call's schema
		return nil
	case size > maxRowBytes:
		return s.target.largeRowError(row.Key, size)
	case s.open.Len() > 0 && s.open.Len()+size > maxResponseBytes:
		s.full, s.open = append(s.full, s.open), wire.Response{}
	}
	s.add(size)
	s.lastKey = append(s.lastKey[:0], row.Key...)
	s.rows, s.cells = s.rows+1, s.cells+int64(cells)
	return nil
}

// Pause implements api.RowSink.
func (s *rowSink) Pause(lastScanned []byte) error {
	if err := s.flush(); err != nil || !s.beyondLastKey(lastScanned) || !features(s.stream.Context()).GetLastScannedRowResponses() {
		return err
	}
	s.lastKey = append(s.lastKey[:0], lastScanned...)
	return s.stream.SendMsg(&bigtablepb.ReadRowsResponse{LastScannedRowKey: slices.Clone(lastScanned)})
}

// beyondLastKey is what the Java client demands of a last scanned key.
func (s *rowSink) beyondLastKey(key []byte) bool {
	order := bytes.Compare(key, s.lastKey)
	return len(key) > 0 && (len(s.lastKey) == 0 || order != 0 && order < 0 == s.reversed)
}

func (s *rowSink) flush() error {
	full := s.full
	s.full = nil
	for i := range full {
		if err := s.stream.SendMsg(&full[i]); err != nil {
			return err
		}
	}
	if s.open.Len() == 0 {
		return nil
	}
	return s.stream.SendMsg(&s.open)
}
