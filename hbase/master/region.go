package master

import (
	"bytes"
	"context"
	"slices"

	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/ipc"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/region"
	"github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// findRegion is region.Find with the exception that the master uses.
func findRegion(view *schema.View, specifier *pb.RegionSpecifier) (*schema.Table, *region.Region, error) {
	table, r, err := region.Find(view, specifier)
	if err != nil {
		return nil, nil, exception.UnknownRegion.New("%.600q", specifier.GetValue())
	}
	return table, r, nil
}

// findReshapable finds a region of a table that is enabled, and a user's.
func findReshapable(view *schema.View, specifier *pb.RegionSpecifier) (*schema.Table, *region.Region, error) {
	table, r, err := findRegion(view, specifier)
	if err == nil {
		table, err = findInState(view, table.Name, false)
	}
	return table, r, err
}

// reshaped shows a table's new tablets to the clients of every node at once.
func (p procedure) reshaped(table *schema.Table) error {
	_, err := p.regions.Regions(p.ctx, 0, table)
	return err
}

func (m *Master) splitRegion(call *ipc.Call, req *pb.SplitTableRegionRequest) (*pb.SplitTableRegionResponse, error) {
	id, err := m.run(call, req, func(p procedure, view *schema.View) error {
		table, r, err := findReshapable(view, region.SpecifierOf(req.RegionInfo))
		if err != nil {
			return err
		}
		key := req.SplitRow
		if len(key) == 0 {
			if key, err = m.middleKey(p.ctx, table, r.Rows); err != nil {
				return err
			}
		}
		if err := checkSplitKey(key); err != nil {
			return err
		}
		if !r.Rows.Contains(key) || bytes.Equal(key, r.Rows.Start) {
			return exception.DoNotRetry.New("Split row is not inside region key range: %q", key)
		}
		if err := m.tables.Split(p.ctx, table.Stored.ID, key); err != nil {
			return err
		}
		return p.finish(p.reshaped(table))
	})
	return &pb.SplitTableRegionResponse{ProcId: id}, err
}

func (m *Master) mergeRegions(call *ipc.Call, req *pb.MergeTableRegionsRequest) (*pb.MergeTableRegionsResponse, error) {
	id, err := m.run(call, req, func(p procedure, view *schema.View) error {
		var table *schema.Table
		var ranges []cell.Range
		for _, specifier := range req.Region {
			t, r, err := findReshapable(view, specifier)
			if err != nil {
				return err
			}
			if table != nil && t != table {
				return exception.MergeRegion.New("Can't merge regions from two different tables")
			}
			table, ranges = t, append(ranges, r.Rows)
		}
		slices.SortFunc(ranges, func(a, b cell.Range) int { return bytes.Compare(a.Start, b.Start) })
		adjacent := len(ranges) > 1
		for i := 1; i < len(ranges); i++ {
			adjacent = adjacent && len(ranges[i].Start) > 0 && bytes.Equal(ranges[i-1].End, ranges[i].Start)
		}
		if !adjacent {
			return exception.MergeRegion.New("Unable to merge: a merge takes two or more regions that are adjacent, even with force")
		}
		return p.finish(p.mergeAll(table, cell.Range{Start: ranges[0].Start, End: ranges[len(ranges)-1].End}))
	})
	return &pb.MergeTableRegionsResponse{ProcId: id}, err
}

// mergeAll removes the boundaries that lie inside rows.
func (p procedure) mergeAll(table *schema.Table, rows cell.Range) error {
	tablets, err := p.tables.Describe(p.ctx, table.Stored.ID)
	if err != nil {
		return err
	}
	for _, tablet := range tablets {
		if key := tablet.Range.Start; rows.Contains(key) && !bytes.Equal(key, rows.Start) {
			if err := p.tables.Merge(p.ctx, table.Stored.ID, key); err != nil {
				return err
			}
		}
	}
	return p.reshaped(table)
}

func (m *Master) truncateRegion(call *ipc.Call, req *pb.TruncateRegionRequest) (*pb.TruncateRegionResponse, error) {
	id, err := m.run(call, req, func(p procedure, view *schema.View) error {
		table, r, err := findReshapable(view, region.SpecifierOf(req.RegionInfo))
		if err != nil {
			return err
		}
		return p.finish(m.tables.DropRows(p.ctx, table.Stored, r.Rows))
	})
	return &pb.TruncateRegionResponse{ProcId: id}, err
}

func regionInfo(c caller, req *pb.GetRegionInfoRequest) (*pb.GetRegionInfoResponse, error) {
	table, r, err := region.Find(c.View, req.Region)
	if err != nil {
		return nil, err
	}
	// A compaction that a client asks for is over before the reply.
	return &pb.GetRegionInfoResponse{
		RegionInfo: r.Info(), CompactionState: pb.GetRegionInfoResponse_NONE.Enum(), Splittable: new(!table.System()), Mergeable: new(!table.System()),
	}, nil
}

// control acts on the tablets of some rows. A system table has none.
func (m *Master) control(call *ipc.Call, table *schema.Table, action api.Action, rows cell.Range) error {
	if table.System() {
		return nil
	}
	// As in HBase, the work goes on even if the client does not wait for it.
	ctx, cancel := context.WithTimeout(call.Shutdown, procedureTimeout)
	defer cancel()
	_, err := m.tables.Client.Control(ctx, api.ControlRequest{Table: table.Ref(), Action: action, Range: rows})
	return err
}

func (m *Master) controlRegion(call *ipc.Call, specifier *pb.RegionSpecifier, action api.Action) error {
	view, err := m.catalog.View(call.Context)
	if err != nil {
		return err
	}
	table, r, err := region.Find(view, specifier)
	if err != nil {
		return err
	}
	return m.control(call, table, action, r.Rows)
}

func (m *Master) flushRegion(call *ipc.Call, req *pb.FlushRegionRequest) (*pb.FlushRegionResponse, error) {
	err := m.controlRegion(call, req.Region, api.Flush)
	return &pb.FlushRegionResponse{LastFlushTime: new(uint64(m.tables.Now().UnixMilli())), Flushed: new(true)}, err
}

// compactRegion always makes it a major compaction, as HBase may choose to.
func (m *Master) compactRegion(call *ipc.Call, req *pb.CompactRegionRequest) (*pb.EmptyMsg, error) {
	return &pb.EmptyMsg{}, m.controlRegion(call, req.Region, api.Compact)
}

func (m *Master) flushTable(call *ipc.Call, req *pb.FlushTableRequest) (*pb.FlushTableResponse, error) {
	view, err := m.catalog.View(call.Context)
	if err != nil {
		return nil, err
	}
	table, err := view.Find(schema.NameOf(req.TableName))
	if err == nil {
		err = m.control(call, table, api.Flush, cell.Range{})
	}
	return &pb.FlushTableResponse{ProcId: new(uint64(1))}, schemaError(err)
}

// execProcedure is how clients before 2.6 flush a table.
func (m *Master) execProcedure(call *ipc.Call, req *pb.ExecProcedureRequest) (*pb.ExecProcedureResponse, error) {
	if req.Procedure.GetSignature() != "flush-table-proc" {
		return nil, exception.DoNotRetry.New("Tepui does not support the procedure %.200q", req.Procedure.GetSignature())
	}
	_, err := m.flushTable(call, &pb.FlushTableRequest{TableName: schema.ParseName(req.Procedure.GetInstance()).Message()})
	return &pb.ExecProcedureResponse{ExpectedTimeout: new(procedureTimeout.Milliseconds())}, err
}

func (m *Master) tableCompactedAt(c caller, req *pb.MajorCompactionTimestampRequest) (*pb.MajorCompactionTimestampResponse, error) {
	table, err := c.Find(schema.NameOf(req.TableName))
	if err != nil {
		return nil, err
	}
	return m.compactedAt(c.ctx, table, cell.Range{})
}

func (m *Master) regionCompactedAt(c caller, req *pb.MajorCompactionTimestampForRegionRequest) (*pb.MajorCompactionTimestampResponse, error) {
	table, r, err := findRegion(c.View, req.Region)
	if err != nil {
		return nil, err
	}
	return m.compactedAt(c.ctx, table, r.Rows)
}

// compactedAt is the earliest of the tablets' last major compactions.
func (m *Master) compactedAt(ctx context.Context, table *schema.Table, rows cell.Range) (*pb.MajorCompactionTimestampResponse, error) {
	earliest := cell.SequenceAt(m.tables.Now())
	if !table.System() {
		tablets, err := m.tables.Describe(ctx, table.Stored.ID)
		if err != nil {
			return nil, schemaError(err)
		}
		for _, tablet := range tablets {
			if tablet.Range.Overlaps(rows) {
				earliest = min(earliest, tablet.Compacted)
			}
		}
	}
	return &pb.MajorCompactionTimestampResponse{CompactionTimestamp: new(earliest.Time().UnixMilli())}, nil
}
