//go:build unix

package main_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/tepuidb/tepui/internal/proctest"
	"github.com/tepuidb/tepui/server/control"
	"github.com/tepuidb/tepui/server/ledgertest"
)

func startTable(t *testing.T) (cli, *ledgertest.Ledger) {
	t.Parallel()
	address := proctest.Run(t, serveArgs(t.TempDir())...).Addr()
	ledger := ledgertest.Create(t, address, "dev", 1)
	ledger.Write(address, 52)
	return cli{t, address}, ledger
}

func TestTableSplitAndMerge(t *testing.T) {
	c, ledger := startTable(t)
	const key = `m\x00\x1b\xff\\`
	c.ok("table", "split", "t", key)
	if tablets := c.table("t").Tablets; len(tablets) != 2 || string(tablets[1].Start) != "m\x00\x1b\xff\\" || tablets[1].Node != c.nodes()[0].ID {
		t.Errorf("the tablets are %+v", tablets)
	}
	wantText(t, c.ok("table", "show", "t"), ledger.Table, key, ".sst")
	c.refuses("no two tablets", "table", "merge", "t", "m")
	c.refuses("1 to 4096 bytes", "table", "split", "t", "")
	c.refuses("backslash", "table", "split", "t", `\n`)
	c.ok("table", "merge", "t", key)

	// This key lies among the table's own rows.
	inside := control.Key(fmt.Sprintf("\x00\x00\x00\x00\x00\x00\x00%c\x00m", c.table("t").ID)).String()
	c.ok("table", "split", "METADATA", inside)
	c.ok("table", "split", "t", "g")
	c.ok("table", "flush", "METADATA")
	if user, meta := c.table("t").Tablets, c.table("METADATA").Tablets; len(user) != 2 || len(meta) != 2 || meta[0].Bytes == 0 || meta[1].Bytes == 0 {
		t.Errorf("the tablets are %+v, and METADATA's %+v", user, meta)
	}
	c.ok("table", "merge", "METADATA", inside)
	c.ok("table", "compact", "METADATA")
	check(t, ledger.Audit(c.address))
}

func TestTableNames(t *testing.T) {
	c, ledger := startTable(t)
	c.refuses("no table is named", "table", "show", "missing")
	ledgertest.Create(t, c.address, "other", 1)
	c.refuses("give a full name", "table", "flush", "t")
	if files := c.table(ledger.Table).Tablets[0].Files; len(files) > 0 {
		t.Errorf("before a flush the files are %v", files)
	}
	c.ok("table", "flush", ledger.Table)
	if tablet := c.table(ledger.Table).Tablets[0]; tablet.Bytes == 0 {
		t.Errorf("after a flush the tablet is %+v", tablet)
	}
}

func TestTableGroups(t *testing.T) {
	c, ledger := startTable(t)
	c.ok("table", "group", "t", "cold", "--families", "b,c", "--compression", "zstd", "--block-size", "64KiB", "--in-memory")
	c.ok("table", "group", "t", "cold", "--bloom", "column")
	c.ok("table", "group", "t", "default", "--compression", "none")
	for reason, args := range map[string][]string{
		"a group's name":       {"t", "~feed"},
		"none, snappy or zstd": {"t", "cold", "--compression", "gzip"},
		"none, row or column":  {"t", "cold", "--bloom", "cell"},
		"block size":           {"t", "cold", "--block-size", "1GiB"},
		"no family":            {"t", "cold", "--families", "a,z"},
		"are fixed":            {"METADATA", "cold"},
	} {
		c.refuses(reason, append([]string{"table", "group"}, args...)...)
	}
	c.ok("table", "compact", "t")
	table := c.table("t")
	want := []control.Group{
		{Name: "cold", Compression: "zstd", BlockBytes: 64 << 10, Bloom: "column", InMemory: true, Families: []string{"b", "c"}},
		{Name: "default", Compression: "none", Bloom: "row", Families: []string{"a"}},
	}
	if !reflect.DeepEqual(table.Groups, want) {
		t.Errorf("the groups are %+v", table.Groups)
	}
	// Two families compressed take less room than one that is not.
	files := table.Tablets[0].Files
	slices.SortFunc(files, func(a, b control.File) int { return int(a.Bytes - b.Bytes) })
	if len(files) != 2 || files[0].Group != "cold" || files[1].Group != "default" {
		t.Errorf("the files are %+v", files)
	}
	check(t, ledger.Audit(c.address))
}
