// Package region shows tablets as HBase's regions, and computes the rows of the
// system tables that list them.
//
// A region is only a name for a range of keys: any server answers for all of
// them, wherever their tablets are and however they have since been split. So a
// client whose cache is stale is never wrong, and has nothing to retry.
package region

import (
	"bytes"
	"crypto/md5"
	"encoding/hex"
	"fmt"

	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/storage/cell"
)

// Region is a range of a table's keys. It never changes.
type Region struct {
	// ID is when the region was first shown, in Unix milliseconds. It is larger
	// than that of any region it replaces, or gohbase would keep the old one.
	ID   uint64
	Rows cell.Range

	table   schema.Name
	name    []byte
	encoded string
}

// Meta is the one region of hbase:meta, whose names are of an older form.
var Meta = &Region{ID: 1, table: schema.Meta.Name, name: []byte("hbase:meta,,1"), encoded: "1588230740"}

var namespaces = named(schema.Namespaces.Name, Region{ID: 1})

func named(table schema.Name, r Region) *Region {
	name := fmt.Appendf(nil, "%s,%s,%d", table, r.Rows.Start, r.ID)
	hash := md5.Sum(name)
	r.table, r.encoded = table, hex.EncodeToString(hash[:])
	r.name = fmt.Appendf(name, ".%s.", r.encoded)
	return &r
}

// Name is the region's full name, and its key in hbase:meta.
func (r *Region) Name() []byte { return r.name }

// Info describes the region to a client.
func (r *Region) Info() *pb.RegionInfo {
	return &pb.RegionInfo{
		RegionId: &r.ID, TableName: r.table.Message(), Offline: new(false), Split: new(false), ReplicaId: new(int32(0)),
		// Java takes an absent key for null, not for empty.
		StartKey: append([]byte{}, r.Rows.Start...), EndKey: append([]byte{}, r.Rows.End...),
	}
}

// Specifier names the region in a request or a report.
func (r *Region) Specifier() *pb.RegionSpecifier {
	return &pb.RegionSpecifier{Type: pb.RegionSpecifier_REGION_NAME.Enum(), Value: r.name}
}

// SpecifierOf names the region that a client describes.
func SpecifierOf(info *pb.RegionInfo) *pb.RegionSpecifier {
	return named(schema.NameOf(info.TableName), Region{ID: info.GetRegionId(), Rows: cell.Range{Start: info.StartKey}}).Specifier()
}

// Is reports whether a specifier, of either form, names the region.
func (r *Region) Is(specifier *pb.RegionSpecifier) bool {
	return bytes.Equal(specifier.Value, r.name) || string(specifier.Value) == r.encoded
}
