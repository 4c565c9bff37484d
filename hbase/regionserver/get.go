package regionserver

import (
	"cmp"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/ipc"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/program"
	"github.com/tepuidb/tepui/hbase/region"
	"github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// getCall has in one allocation the parts that nearly every Get has.
type getCall struct {
	request    pb.GetRequest
	region     pb.RegionSpecifier
	regionType pb.RegionSpecifier_RegionSpecifierType
	get        pb.Get
	versions   uint32
	timeRange  pb.TimeRange
	from, to   uint64
	response   pb.GetResponse
}

func (s *Server) get(call *ipc.Call, parameter []byte) (proto.Message, error) {
	// Each part starts as what its absence would mean.
	c := &getCall{versions: 1, to: math.MaxInt64}
	c.request.Region, c.request.Get, c.region.Type = &c.region, &c.get, &c.regionType
	c.get.MaxVersions, c.get.TimeRange, c.timeRange.From, c.timeRange.To = &c.versions, &c.timeRange, &c.from, &c.to
	if err := ipc.Decode(parameter, &c.request); err != nil {
		return nil, err
	}
	table, err := s.target(call, &c.region, access.ReadRows)
	if err == nil {
		c.response.Result, err = s.getRow(call, table, &c.get)
	}
	return &c.response, err
}

// oneRow is the read of a Get, and its sink.
type oneRow struct {
	api.ReadRequest
	scan  pb.Scan
	keys  [1]cell.Range
	call  *ipc.Call
	table *schema.Table
	// silent leaves the cells out of the reply.
	silent bool
	cells  int
}

func (o *oneRow) Row(row *cell.Row) (err error) {
	if o.cells = len(row.Cells); !o.silent {
		o.call.ReplyCells, err = appendRow(o.call, o.call.ReplyCells, o.table, row)
	}
	return err
}

func (*oneRow) Pause([]byte) error { return nil }

func (s *Server) getRow(call *ipc.Call, table target, get *pb.Get) (*pb.Result, error) {
	if get.GetClosestRowBefore() {
		return nil, exception.UnknownProtocol.New("closest_row_before is gone from HBase 2; use a reversed scan")
	}
	sink := &oneRow{call: call, table: table.Table, silent: get.GetExistenceOnly(), scan: pb.Scan{
		Column: get.Column, Filter: get.Filter, TimeRange: get.TimeRange, CfTimeRange: get.CfTimeRange, MaxVersions: get.MaxVersions,
		StoreLimit: get.StoreLimit, StoreOffset: get.StoreOffset, LoadColumnFamiliesOnDemand: get.LoadColumnFamiliesOnDemand,
	}}
	read, err := table.Read(&sink.scan)
	if err := cmp.Or(err, refuseAttributes(get.Attribute)); err != nil {
		return nil, err
	}
	start := len(call.ReplyCells)
	sink.keys[0], sink.ReadRequest = cell.Only(get.Row), api.ReadRequest{Table: table.Ref(), Ranges: sink.keys[:], Program: read}
	switch {
	case len(get.Row) == 0:
	case table.System():
		err = s.getSystemRow(call, table, get.Row, read, sink)
	default:
		_, err = s.data.Read(call.Context, &sink.ReadRequest, sink)
	}
	if err != nil {
		call.ReplyCells = call.ReplyCells[:start]
		return nil, repeatable(err)
	}
	if sink.silent {
		return &pb.Result{Exists: new(sink.cells > 0)}, nil
	}
	return resultOf(call, start, sink.cells), nil
}

func (s *Server) getSystemRow(call *ipc.Call, table target, key []byte, read *program.Read, sink api.RowSink) error {
	bounds := region.Bounds{Low: key, High: key, IncludeLow: true, IncludeHigh: true}
	rows, err := s.regions.SystemRows(call.Context, table.view, table.Table, bounds, call.Server)
	if err != nil || len(rows) == 0 {
		return err
	}
	return deliver(rows[0], read.Start(), sink)
}

// deliver does for a row of a system table what a tablet does for a stored one.
func deliver(from region.SystemRow, runner api.Runner, sink api.RowSink) error {
	row := &cell.Row{Key: from.Key, Cells: from.Cells()}
	if err := runner.Run(row); err != nil || len(row.Cells) == 0 {
		return err
	}
	return sink.Row(row)
}
