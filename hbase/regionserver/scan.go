package regionserver

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/filter"
	"github.com/tepuidb/tepui/hbase/ipc"
	"github.com/tepuidb/tepui/hbase/keyvalue"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/region"
	"github.com/tepuidb/tepui/hbase/schema"
)

const (
	defaultReplyBytes = 2 << 20
	maxReplyBytes     = 16 << 20
	// usualRows is how many rows a reply has room for before its list must grow.
	usualRows = 128
)

// scanner reads one region, over several calls.
type scanner struct {
	id uint64
	// owner is the only member who may use it.
	owner  string
	table  *schema.Table
	region *region.Region
	// cellsPerResult and replyBytes are the scan's limits, and wholeRows says
	// that the second must not cut a row.
	cellsPerResult, replyBytes int
	wholeRows, wantsCursor     bool
	// fixedBytes is roughly the memory of all but pending.
	fixedBytes int
	lease      lease

	// mu makes a repeated call wait for the first.
	mu      sync.Mutex
	state   scannerState
	source  source
	callSeq uint64
	// pending is rows that were read, and did not fit the last reply.
	pending fetched
}

func (s *Server) scan(call *ipc.Call, req *pb.ScanRequest) (*pb.ScanResponse, error) {
	if takesHeartbeats(req) {
		call.Context = call.Connected // the call stops by itself, and keeps its scanner
	}
	var sc *scanner
	var err error
	if req.ScannerId == nil {
		sc, err = s.open(call, req)
	} else {
		sc, err = s.scanners.take(req, memberOf(call))
	}
	if sc == nil {
		return &pb.ScanResponse{}, err
	}
	sc.mu.Lock()
	defer sc.mu.Unlock()
	defer func() {
		if s.scanners.put(sc) {
			sc.source.close(call.Shutdown)
		}
	}()
	if sc.state == failed {
		return nil, exception.UnknownScanner.New("the scanner %d failed in an earlier call", sc.id)
	}
	if req.NextCallSeq != nil {
		if req.GetNextCallSeq() != sc.callSeq {
			return nil, exception.OutOfOrderScanner.New("Expected nextCallSeq: %d But the nextCallSeq got from client: %d", sc.callSeq, req.GetNextCallSeq())
		}
		sc.callSeq++
	}
	if req.ScannerId != nil {
		err = s.checkServing(call, sc, req.Region)
	}
	if err == nil && req.GetRenew() {
		return &pb.ScanResponse{}, nil
	}
	var response *pb.ScanResponse
	if err == nil {
		response, err = sc.next(call, req)
	}
	if err != nil && req.ScannerId != nil && exception.Of(err).Class == exception.IO {
		err = exception.ScannerReset.New("%v", err)
	}
	if err != nil {
		sc.state = failed
		return nil, repeatable(err)
	}
	if !response.GetMoreResults() || !response.GetMoreResultsInRegion() || req.GetCloseScanner() {
		sc.state = finished
	}
	return response, nil
}

func takesHeartbeats(req *pb.ScanRequest) bool {
	return req.GetClientHandlesHeartbeats() && req.GetClientHandlesPartials()
}

func memberOf(call *ipc.Call) string {
	if caller := access.FromContext(call.Context); caller != nil {
		return caller.Member
	}
	return ""
}

func (s *Server) open(call *ipc.Call, req *pb.ScanRequest) (*scanner, error) {
	scan := req.Scan
	if scan == nil || req.Region == nil {
		return nil, exception.DoNotRetry.New("Missing required input: scannerId or scan")
	}
	table, err := s.target(call, req.Region, access.ReadRows)
	if err != nil {
		return nil, err
	}
	sc := &scanner{
		owner: memberOf(call), table: table.Table, wantsCursor: scan.GetNeedCursorResult(), fixedBytes: scannerOverheadBytes + proto.Size(scan),
		cellsPerResult: int(min(cmp.Or(scan.GetBatchSize(), math.MaxInt32), math.MaxInt32)),
		replyBytes:     int(min(cmp.Or(scan.GetMaxResultSize(), defaultReplyBytes), maxReplyBytes)),
	}
	if _, sc.region, err = region.Find(table.view, req.Region); err != nil {
		return nil, err
	}
	read, err := table.Read(scan)
	if err := cmp.Or(err, refuseAttributes(scan.Attribute)); err != nil {
		return nil, err
	}
	sc.wholeRows, sc.fixedBytes = read.WholeRows(), sc.fixedBytes+read.Bytes()
	b := boundsOf(scan)
	if table.System() {
		rows, err := s.regions.SystemRows(call.Context, table.view, table.Table, b, call.Server)
		if err != nil {
			return nil, repeatable(err)
		}
		sc.source, sc.fixedBytes = &systemRows{rows, read.Query.Start(nil)}, sc.fixedBytes+len(rows)*systemRowBytes
	} else {
		rest := filter.Between(b.Low, b.IncludeLow, b.High, b.IncludeHigh).Intersect(sc.region.Rows)
		sc.source = &storedRows{
			data: s.data, table: table.Ref(), snapshot: rand.Uint64() | 1, read: read, reversed: b.Reversed, all: rest, rest: rest, exhausted: rest.Empty(),
		}
	}
	// Lookups must get through, or no client could find out what else to do.
	if err := s.scanners.add(sc, table.System()); err != nil {
		return nil, err
	}
	return sc, nil
}

func boundsOf(scan *pb.Scan) region.Bounds {
	// A client that cannot say so means one row by a start equal to the stop.
	includeStop := scan.GetIncludeStopRow() || scan.IncludeStopRow == nil && bytes.Equal(scan.StartRow, scan.StopRow)
	if scan.GetReversed() {
		return region.Bounds{Low: scan.StopRow, IncludeLow: includeStop, High: scan.StartRow, IncludeHigh: scan.GetIncludeStartRow(), Reversed: true}
	}
	return region.Bounds{Low: scan.StartRow, IncludeLow: scan.GetIncludeStartRow(), High: scan.StopRow, IncludeHigh: includeStop}
}

// checkServing ends a scanner whose table is gone, disabled or forbidden, or whose
// client has come to think that it covers another range, and would resume from there.
func (s *Server) checkServing(call *ipc.Call, sc *scanner, named *pb.RegionSpecifier) error {
	if named != nil && !sc.region.Is(named) {
		return exception.UnknownScanner.New("the scanner %d is not on the region %.600q", sc.id, named.Value)
	}
	table, err := s.target(call, sc.region.Specifier(), access.ReadRows)
	if err == nil && table.System() {
		err = table.view.CheckAnyRole(call.Context)
	}
	if err == nil && table.Stored.ID != sc.table.Stored.ID {
		err = region.NotServing(sc.region.Name())
	}
	return err
}

func (sc *scanner) next(call *ipc.Call, req *pb.ScanRequest) (*pb.ScanResponse, error) {
	maxResults := int(min(req.GetNumberOfRows(), math.MaxInt32))
	if req.NumberOfRows == nil && !req.GetCloseScanner() {
		maxResults = 1
	}
	maxRows := int(min(cmp.Or(req.GetLimitOfRows(), math.MaxInt32), math.MaxInt32))
	f := &fetch{call: call, table: sc.table, maxRows: min(maxResults, maxRows), maxBytes: sc.replyBytes}
	fresh := len(sc.pending.rows) == 0
	if fresh && maxResults > 0 {
		if takesHeartbeats(req) {
			f.deadline = time.Now().Add(min(cmp.Or(call.Timeout, leasePeriod), leasePeriod) / 2)
		}
		f.block, f.rows = call.ReplyCells, make([]extent, 0, min(f.maxRows, usualRows))
		if err := sc.source.fill(call.Context, f); err != nil {
			return nil, err
		}
		sc.pending = f.fetched
	}
	response := &pb.ScanResponse{ScannerId: &sc.id, Ttl: new(uint32(leasePeriod.Milliseconds()))}
	block := sc.pending.block
	rows := sc.cut(response, maxResults, maxRows, req.GetClientHandlesPartials() && !sc.wholeRows)
	sent := block[:len(block)-len(sc.pending.block)]
	if err := call.MakeRoom(len(sent)); err != nil {
		return nil, err
	}
	if !fresh {
		call.ReplyCells = append(call.ReplyCells, sent...)
	} else if maxResults > 0 {
		call.ReplyCells, sc.pending.block = sent, slices.Clone(sc.pending.block)
	}
	if len(sc.pending.rows) == 0 {
		sc.pending = fetched{}
	}

	exhausted, filterDone := sc.source.status()
	empty, more := len(response.CellsPerResult) == 0, !exhausted || len(sc.pending.rows) > 0
	response.MoreResultsInRegion, response.MoreResults = &more, new(rows < maxRows && (!filterDone || !empty || more))
	if empty && more && maxResults > 0 {
		// Java would take an empty reply without this for the end of the region.
		if response.HeartbeatMessage = new(true); sc.wantsCursor && len(f.last) > 0 {
			response.Cursor = &pb.Cursor{Row: f.last}
		}
	}
	if req.GetTrackScanMetrics() {
		response.ScanMetrics = &pb.ScanMetrics{Metrics: []*pb.NameInt64Pair{
			{Name: new("ROWS_SCANNED"), Value: &f.stats.RowsSeen},
			{Name: new("ROWS_FILTERED"), Value: new(max(f.stats.RowsSeen-int64(len(f.rows)), 0))},
		}}
	}
	if !call.HasCodec {
		inline(response, call.ReplyCells)
	}
	return response, nil
}

// cut takes results off the front of pending, and counts the rows that it finishes.
func (sc *scanner) cut(response *pb.ScanResponse, maxResults, maxRows int, cutBySize bool) (rows int) {
	p, room := &sc.pending, sc.replyBytes
	results := min(len(p.rows), maxResults)
	response.CellsPerResult, response.PartialFlagPerResult = make([]uint32, 0, results), make([]bool, 0, results)
	for len(p.rows) > 0 && len(response.CellsPerResult) < maxResults && rows < maxRows && room > 0 {
		row := &p.rows[0]
		taken := *row
		if row.cells > sc.cellsPerResult || cutBySize && row.bytes > room {
			for taken = (extent{}); taken.cells < min(row.cells, sc.cellsPerResult) && (!cutBySize || taken.bytes < room); taken.cells++ {
				taken.bytes += keyvalue.Size(p.block[taken.bytes:])
			}
		}
		row.cells, row.bytes, p.block, room = row.cells-taken.cells, row.bytes-taken.bytes, p.block[taken.bytes:], room-taken.bytes
		response.CellsPerResult = append(response.CellsPerResult, uint32(taken.cells))
		response.PartialFlagPerResult = append(response.PartialFlagPerResult, row.cells > 0)
		if row.cells == 0 {
			p.rows, rows = p.rows[1:], rows+1
		}
	}
	return rows
}

// inline moves a reply's cells into its message, for a client that has no codec.
func inline(response *pb.ScanResponse, block []byte) {
	cells := keyvalue.Messages(block)
	for i, count := range response.CellsPerResult {
		response.Results = append(response.Results, &pb.Result{Cell: cells[:count], Partial: &response.PartialFlagPerResult[i]})
		cells = cells[count:]
	}
	response.CellsPerResult, response.PartialFlagPerResult = nil, nil
}
