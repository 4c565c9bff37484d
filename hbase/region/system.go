package region

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"net"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/storage/cell"
)

// lookupMaxAge spares a client that locates each of many regions from having
// the tablets listed every time.
const lookupMaxAge = time.Second

// Bounds is the rows of a system table that a read wants. An empty key is no bound.
type Bounds struct {
	Low, High               []byte
	IncludeLow, IncludeHigh bool
	Reversed                bool
}

func (b Bounds) contains(key []byte, compare func(a, b []byte) int) bool {
	within := func(order int, inclusive bool) bool { return order > 0 || order == 0 && inclusive }
	return (len(b.Low) == 0 || within(compare(key, b.Low), b.IncludeLow)) && (len(b.High) == 0 || within(compare(b.High, key), b.IncludeHigh))
}

// SystemRow is a row of a system table, whose cells are made when they are needed.
type SystemRow struct {
	Key   []byte
	Cells func() []cell.Cell
}

// SystemRows lists some rows of a system table in the order of the read, as a
// client that knows this server as self should see them. It leaves out what the
// caller may not know of.
func (d *Directory) SystemRows(ctx context.Context, view *schema.View, table *schema.Table, b Bounds, self *pb.ServerName) (rows []SystemRow, err error) {
	if table == schema.Meta {
		rows, err = d.metaRows(ctx, view, b, self)
	} else if err = view.CheckAnyRole(ctx); err == nil {
		rows = namespaceRows(ctx, view, b)
	}
	if b.Reversed {
		slices.Reverse(rows)
	}
	return rows, err
}

func namespaceRows(ctx context.Context, view *schema.View, b Bounds) (rows []SystemRow) {
	for _, namespace := range view.VisibleNamespaces(ctx) {
		if b.contains(namespace.Name, bytes.Compare) {
			rows = append(rows, SystemRow{namespace.Name, func() []cell.Cell {
				return []cell.Cell{systemCell(schema.Namespaces, "info", "d", 0, Marshal("", namespace))}
			}})
		}
	}
	return rows
}

func (d *Directory) metaRows(ctx context.Context, view *schema.View, b Bounds, self *pb.ServerName) (rows []SystemRow, err error) {
	byTable := Bounds{Low: tablePart(b.Low), High: tablePart(b.High), IncludeLow: true, IncludeHigh: true}
	// Clients ask often for a table's state alone.
	stateOnly := len(b.High) > 0 && bytes.Equal(b.High, byTable.Low)
	// A list of one table's regions ends at its name and a space.
	if name := schema.ParseName(string(byTable.Low)); len(b.Low) == 0 || !bytes.Equal(byTable.Low, bytes.TrimSuffix(byTable.High, []byte(" "))) {
		err = view.CheckAnyRole(ctx)
	} else if stateOnly {
		err = view.CheckName(ctx, access.GetTable, name)
	} else if err = view.CheckName(ctx, access.SampleRowKeys, name); err != nil && b.Reversed {
		return standIn(name, self), nil
	}
	if err != nil {
		return nil, err
	}
	var tables []*schema.Table
	for _, table := range view.All() {
		if table != schema.Meta && byTable.contains([]byte(table.Name.String()), bytes.Compare) && view.CheckTable(ctx, access.GetTable, table) == nil {
			tables = append(tables, table)
		}
	}
	var maxAge time.Duration
	if b.Reversed {
		maxAge = lookupMaxAge
	}
	regions := make([][]*Region, len(tables))
	if !stateOnly {
		if regions, err = d.Regions(ctx, maxAge, tables...); err != nil {
			return nil, err
		}
	}
	for i, table := range tables {
		if key := []byte(table.Name.String()); b.contains(key, compareMetaKeys) {
			rows = append(rows, SystemRow{key, func() []cell.Cell {
				return []cell.Cell{systemCell(schema.Meta, "table", "state", 0, Marshal("", table.State()))}
			}})
		}
		if view.CheckTable(ctx, access.SampleRowKeys, table) != nil {
			continue
		}
		for _, r := range regions[i] {
			if b.contains(r.name, compareMetaKeys) {
				rows = append(rows, SystemRow{r.name, func() []cell.Cell { return r.metaCells(table.Stored.Disabled, self) }})
			}
		}
	}
	return rows, nil
}

// standIn answers a lookup in a table that the caller may not read, whether or not
// it exists, with one region. Java would repeat a refused lookup for minutes, but it
// reports at once the refusal of the call that it then makes.
func standIn(table schema.Name, self *pb.ServerName) []SystemRow {
	r := named(table, Region{ID: 1})
	return []SystemRow{{r.name, func() []cell.Cell { return r.metaCells(false, self) }}}
}

func (r *Region) metaCells(disabled bool, self *pb.ServerName) []cell.Cell {
	info := func(qualifier string, value []byte) cell.Cell {
		return systemCell(schema.Meta, "info", qualifier, int64(r.ID), value)
	}
	state := "OPEN"
	if disabled {
		state = "CLOSED"
	}
	return []cell.Cell{
		info("regioninfo", Marshal(Magic, r.Info())),
		info("seqnumDuringOpen", binary.BigEndian.AppendUint64(nil, r.ID)),
		info("server", []byte(Address(self))),
		info("serverstartcode", binary.BigEndian.AppendUint64(nil, self.GetStartCode())),
		info("state", []byte(state)),
	}
}

// Address is a server's host:port.
func Address(server *pb.ServerName) string {
	return net.JoinHostPort(server.GetHostName(), strconv.Itoa(int(server.GetPort())))
}

func systemCell(table *schema.Table, family, qualifier string, timestamp int64, value []byte) cell.Cell {
	return cell.Cell{Family: table.Stored.Family(family).ID, Qualifier: []byte(qualifier), Timestamp: timestamp, Value: value}
}

// Magic precedes some of the messages that HBase stores.
const Magic = "PBUF"

// Marshal encodes a message after a prefix.
func Marshal(prefix string, m proto.Message) []byte {
	// With no check of required fields, nothing in a proto2 message can fail.
	b, _ := proto.MarshalOptions{AllowPartial: true}.MarshalAppend([]byte(prefix), m)
	return b
}

func tablePart(key []byte) []byte {
	table, _, _ := bytes.Cut(key, []byte(","))
	return table
}

// compareMetaKeys orders keys of the form table,start,id part by part. The start
// may hold commas, and a key that lacks a part precedes those that have it.
func compareMetaKeys(a, b []byte) int {
	for _, find := range []func([]byte, byte) int{bytes.IndexByte, bytes.LastIndexByte} {
		i, j := find(a, ','), find(b, ',')
		if i < 0 || j < 0 {
			return cmp.Or(bytes.Compare(before(a, i), before(b, j)), cmp.Compare(i, j))
		}
		if order := bytes.Compare(a[:i], b[:j]); order != 0 {
			return order
		}
		a, b = a[i+1:], b[j+1:]
	}
	return bytes.Compare(a, b)
}

func before(key []byte, comma int) []byte {
	if comma < 0 {
		return key
	}
	return key[:comma]
}
