package regionserver

import (
	"cmp"

	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/ipc"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/program"
	"github.com/tepuidb/tepui/hbase/region"
	"github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

func (s *Server) get(call *ipc.Call, req *pb.GetRequest) (*pb.GetResponse, error) {
	table, err := s.target(call, req.Region)
	if err != nil {
		return nil, err
	}
	result, err := s.getRow(call, table, req.Get)
	return &pb.GetResponse{Result: result}, err
}

// oneRow is the sink of a Get.
type oneRow struct {
	table *schema.Table
	block []byte
	cells int
}

func (o *oneRow) Row(row *cell.Row) (err error) {
	o.cells = len(row.Cells)
	o.block, err = appendRow(o.block, o.table, row)
	return err
}

func (*oneRow) Pause([]byte) error { return nil }

func (s *Server) getRow(call *ipc.Call, table target, get *pb.Get) (*pb.Result, error) {
	if get.GetClosestRowBefore() {
		return nil, exception.UnknownProtocol.New("closest_row_before is gone from HBase 2; use a reversed scan")
	}
	read, err := program.NewRead(&pb.Scan{
		Column: get.Column, Filter: get.Filter, TimeRange: get.TimeRange, CfTimeRange: get.CfTimeRange, MaxVersions: get.MaxVersions,
		StoreLimit: get.StoreLimit, StoreOffset: get.StoreOffset, LoadColumnFamiliesOnDemand: get.LoadColumnFamiliesOnDemand,
	}, table.Families)
	if err := cmp.Or(err, refuseAttributes(get.Attribute)); err != nil {
		return nil, err
	}
	start, sink := len(call.ReplyCells), &oneRow{table: table.Table, block: call.ReplyCells}
	switch {
	case len(get.Row) == 0:
	case table.System():
		err = s.getSystemRow(call, table, get.Row, read, sink)
	default:
		_, err = s.data.Read(call.Context, &api.ReadRequest{Table: table.Ref(), Ranges: []cell.Range{cell.Only(get.Row)}, Program: read}, sink)
	}
	if err != nil {
		return nil, repeatable(err)
	}
	if get.GetExistenceOnly() {
		return &pb.Result{Exists: new(sink.cells > 0)}, nil
	}
	call.ReplyCells = sink.block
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
