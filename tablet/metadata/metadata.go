// Package metadata reads and changes the records of where tablets are and which
// files they have. They lie on the paper's three levels: a coord file describes
// the root tablet, the root tablet describes METADATA's tablets, and METADATA
// describes all others.
//
//	row key: | table id 8, big-endian | 0x00, end key; or 0x01 for the last tablet |
//	value:   | format version 1 | stamp 8 | Descriptor as JSON |
package metadata

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet/api"
)

// The engine's own tables.
const (
	// RootTable has one tablet, which never splits.
	RootTable cell.TableID = 1
	MetaTable cell.TableID = 2
)

const (
	rootPath      = "/root-tablet"
	formatVersion = 1
	headerBytes   = 1 + 8
)

var systemTables = map[cell.TableID]*catalog.Table{
	RootTable: systemTable(RootTable, "root"),
	MetaTable: systemTable(MetaTable, "METADATA"),
}

func systemTable(id cell.TableID, name string) *catalog.Table {
	t := &catalog.Table{ID: id, Name: name, Unit: cell.Micros}
	t.AddFamily("tablet")
	return t
}

// System reports whether a table is one of the engine's own.
func System(table cell.TableID) bool { return table <= MetaTable }

// Schema finds the schema of any table, the engine's own included, or nil.
func Schema(snapshot *catalog.Snapshot, table cell.TableID) *catalog.Table {
	if System(table) {
		return systemTables[table]
	}
	return snapshot.TableByID(table)
}

// Live reports whether a table is to be served.
func Live(snapshot *catalog.Snapshot, table cell.TableID) bool {
	schema := Schema(snapshot, table)
	return schema != nil && schema.State == catalog.Live
}

// holder is the table whose rows describe the tablets of table.
func holder(table cell.TableID) api.Table {
	if table == MetaTable {
		return api.Table{ID: RootTable}
	}
	return api.Table{ID: MetaTable}
}

func tableKey(table cell.TableID) []byte { return binary.BigEndian.AppendUint64(nil, uint64(table)) }

func rowKey(table cell.TableID, end []byte) []byte {
	if len(end) == 0 {
		return append(tableKey(table), 1)
	}
	return append(append(tableKey(table), 0), end...)
}

// Stamp tells one version of a row from all others. Zero is no row.
type Stamp uint64

func (d *Descriptor) encode() ([]byte, error) {
	body, err := json.Marshal(d)
	return append(binary.BigEndian.AppendUint64([]byte{formatVersion}, uint64(d.Stamp)), body...), err
}

func stampOf(value []byte) Stamp {
	if len(value) < headerBytes {
		return 0
	}
	return Stamp(binary.BigEndian.Uint64(value[1:]))
}

func decode(value []byte) (*Descriptor, error) {
	d := &Descriptor{Stamp: stampOf(value)}
	if d.Stamp == 0 {
		return nil, api.Errorf(api.Damaged, "a METADATA row is cut short")
	}
	if value[0] > formatVersion {
		return nil, api.Errorf(api.Damaged, "METADATA: %v", store.ErrFutureFormat)
	}
	if err := json.Unmarshal(value[headerBytes:], d); err != nil {
		return nil, fmt.Errorf("decode a METADATA row: %w", err)
	}
	return d, nil
}

// LogName is the commit log in which a server keeps a table's mutations. The
// engine's own tables have a log apart: it stays small, so they recover first
// and fast, and damage to users' records does not reach them.
func LogName(server api.ServerID, table cell.TableID) string {
	if System(table) {
		return server.String() + "-metadata"
	}
	return server.String() + "-data"
}

// LogOwner is the server that LogName made a name from.
func LogOwner(name string) (api.ServerID, bool) {
	digits, _, _ := strings.Cut(name, "-")
	id, err := strconv.ParseUint(digits, 16, 64)
	return api.ServerID(id), err == nil
}

// FileSuffix ends the name of every SSTable.
const FileSuffix = ".sst"
