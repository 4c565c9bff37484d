// Package regionserver serves HBase's ClientService: Get, Mutate, Multi and Scan.
package regionserver

import (
	"cmp"
	"slices"
	"time"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/ipc"
	"github.com/tepuidb/tepui/hbase/keyvalue"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/region"
	"github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// Server is the one region server of every region.
type Server struct {
	regions  *region.Directory
	data     api.Data
	now      func() time.Time
	scanners *scanners
}

// New makes a Server whose open scanners hold about scannerBytes between them.
func New(regions *region.Directory, data api.Data, now func() time.Time, scannerBytes int64) *Server {
	return &Server{regions, data, now, newScanners(scannerBytes)}
}

// Service is the methods of ClientService.
func (s *Server) Service() ipc.Service {
	service := ipc.Service{}
	service.Refuse(exception.Unsupported("the bulk load of HFiles"), "BulkLoadHFile", "PrepareBulkLoad", "CleanupBulkLoad")
	service.Refuse(exception.Unsupported("coprocessors, or the ACLs and visibility labels built on them"), "ExecService", "ExecRegionServerService")
	service.Require(s.regions.Catalog.Access.CheckAnyRole)
	// Each of these checks the tables that it names.
	service["Get"], service["Mutate"], service["Multi"], service["Scan"] = s.get, ipc.Handle(s.mutate), ipc.Handle(s.multi), ipc.Handle(s.scan)
	return service
}

// target is the table that a call is for.
type target struct {
	*schema.Table
	view *schema.View
}

// target finds a table on which the caller has a permission. A system table's rows
// are checked one by one instead.
func (s *Server) target(call *ipc.Call, specifier *pb.RegionSpecifier, permission access.Permission) (target, error) {
	view, err := s.regions.Catalog.View(call.Context)
	if err != nil {
		return target{}, repeatable(err)
	}
	table, err := region.TableOf(view, specifier)
	if err != nil {
		return target{}, cmp.Or(region.Check(call.Context, view, permission, specifier), err)
	}
	if !table.System() {
		err = view.CheckTable(call.Context, permission, table)
	}
	if err == nil && table.Stored.Disabled {
		// Java then reads the table's state, and reports that it is not enabled.
		err = region.NotServing(specifier.Value)
	}
	return target{table, view}, err
}

// repeatable marks passing trouble as having changed nothing, so that gohbase
// tries again too.
func repeatable(err error) error {
	if e := exception.Of(err); e.Class == exception.IO {
		return exception.RegionOpening.New("%s", e.Message)
	}
	return err
}

// maxRowBytes limits one row of a reply, in which every cell repeats the key.
const maxRowBytes = 512 << 20

// appendRow adds a row's cells to a cell block, once the call has room for them.
func appendRow(call *ipc.Call, block []byte, table *schema.Table, row *cell.Row) ([]byte, error) {
	size := 0
	for i := range row.Cells {
		c := &row.Cells[i]
		size += keyvalue.MinCellBytes + len(row.Key) + len(table.Stored.FamilyByID(c.Family).Name) + len(c.Qualifier) + len(c.Value)
	}
	if size > maxRowBytes {
		return block, exception.RowTooBig.New("Max row size allowed: %d, but the row %.200q is bigger than that", maxRowBytes, row.Key)
	}
	if err := call.MakeRoom(len(block) + size); err != nil {
		return block, err
	}
	block = slices.Grow(block, size)
	kv := keyvalue.Cell{Row: row.Key, Type: pb.CellType_PUT}
	var family cell.FamilyID
	var name [keyvalue.MaxFamilyBytes]byte
	for i := range row.Cells {
		c := &row.Cells[i]
		if c.Family != family {
			family, kv.Family = c.Family, append(name[:0], table.Stored.FamilyByID(c.Family).Name...)
		}
		kv.Qualifier, kv.Timestamp, kv.Value = c.Qualifier, c.Timestamp, c.Value
		block = keyvalue.Append(block, &kv)
	}
	return block, nil
}

// resultOf describes the last count cells of the reply, which begin at start.
func resultOf(call *ipc.Call, start, count int) *pb.Result {
	if call.HasCodec {
		return &pb.Result{AssociatedCellCount: new(int32(count))}
	}
	return &pb.Result{Cell: keyvalue.Messages(call.ReplyCells[start:])}
}

func attribute(attributes []*pb.NameBytesPair, name string) []byte {
	for _, pair := range attributes {
		if pair.GetName() == name {
			return pair.Value
		}
	}
	return nil
}

// refuseAttributes refuses those that would otherwise mislead by being ignored.
func refuseAttributes(attributes []*pb.NameBytesPair) error {
	for _, pair := range attributes {
		switch name := pair.GetName(); {
		case name == "_raw_" && len(pair.Value) == 1 && pair.Value[0] != 0:
			return exception.Unsupported("raw scans")
		case name == "acl":
			return exception.Unsupported("HBase's ACLs")
		case name == "VISIBILITY":
			return exception.Unsupported("visibility labels")
		}
	}
	return nil
}
