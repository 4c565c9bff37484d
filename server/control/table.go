package control

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// Metadata is the name of the table that lists all other tables' tablets.
const Metadata = "METADATA"

// Table is how a table is stored.
type Table struct {
	Name string `json:"name"`
	// ID starts the keys of the table's METADATA rows, as 8 big-endian bytes.
	ID      uint64   `json:"id"`
	Groups  []Group  `json:"groups"`
	Tablets []Tablet `json:"tablets"`
	// Usage has the whole table, and then each family.
	Usage []Usage `json:"usage"`
}

// Tablet is the rows from Start up to End. An empty End is the table's end.
type Tablet struct {
	Start Key `json:"start"`
	End   Key `json:"end"`
	// Server is empty during a move, and Node also when the server is dead.
	Server string `json:"server"`
	Node   string `json:"node"`
	Epoch  uint64 `json:"epoch"`
	// Damage says why the tablet cannot be recovered.
	Damage string `json:"damage,omitempty"`
	// Bytes estimates the stored size of the cells in Files.
	Bytes int64 `json:"bytes"`
	// Files go by group, and from oldest to newest.
	Files []File `json:"files"`
}

// File is a tablet's share of an SSTable.
type File struct {
	// Group starts with "~" if it holds the engine's own records.
	Group string `json:"group"`
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

func findTable(snapshot *catalog.Snapshot, name string) (*catalog.Table, error) {
	if name == Metadata {
		return metadata.Schema(snapshot, metadata.MetaTable), nil
	}
	found := snapshot.Table(name)
	if found == nil && !strings.Contains(name, "/") {
		for t := range snapshot.Tables("") {
			if !strings.HasSuffix(t.Name, "/tables/"+name) {
				continue
			}
			if found != nil {
				return nil, api.Errorf(api.Invalid, "several tables have the id %q: give a full name, such as %s or %s", name, found.Name, t.Name)
			}
			found = t
		}
	}
	if found == nil {
		return nil, api.Errorf(api.NoTable, "no table is named %.300q", name)
	}
	return found, nil
}

func (s *Service) table(ctx context.Context, name string) (*catalog.Table, error) {
	snapshot, err := s.Tables.Catalog.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return findTable(snapshot, name)
}

// Show describes a table's locality groups, tablets and files.
func (s *Service) Show(ctx context.Context, name string) (*Table, error) {
	schema, err := s.table(ctx, name)
	if err != nil {
		return nil, err
	}
	tablets, err := s.Tables.Describe(ctx, schema.ID)
	if err != nil {
		return nil, err
	}
	view, err := s.Coord.View(ctx)
	if err != nil {
		return nil, err
	}
	nodes := map[api.ServerID]string{}
	for _, m := range fleet.Members(view) {
		nodes[m.ID] = m.Node
	}
	table := &Table{Name: schema.Name, ID: uint64(schema.ID), Groups: groupsOf(schema), Usage: usageOf(schema, tablets)}
	for _, d := range tablets {
		t := Tablet{Start: d.Range.Start, End: d.Range.End, Node: nodes[d.Server], Epoch: d.Epoch, Damage: d.Damage, Bytes: d.Bytes(), Files: []File{}}
		if d.Server != 0 {
			t.Server = d.Server.String()
		}
		for _, g := range d.Groups {
			for _, f := range g.Files {
				t.Files = append(t.Files, File{Group: g.Name, Name: f.Name, Bytes: f.Bytes})
			}
		}
		table.Tablets = append(table.Tablets, t)
	}
	return table, nil
}

// Flush writes a table's memtables to SSTables.
func (s *Service) Flush(ctx context.Context, name string) error {
	table, err := s.table(ctx, name)
	if err != nil {
		return err
	}
	return s.Tables.Flush(ctx, table.ID)
}

// Compact rewrites a table without its deleted data, and deletes the old files.
func (s *Service) Compact(ctx context.Context, name string) error {
	table, err := s.table(ctx, name)
	if err != nil {
		return err
	}
	if err := s.Tables.Compact(ctx, table.ID); err != nil || table.ID == metadata.MetaTable {
		return err
	}
	// Replaced rows of METADATA have deleted rows' keys, as the bounds of old files.
	return s.Tables.Compact(ctx, metadata.MetaTable)
}

// Split makes key the start of a tablet. No automatic merge undoes that.
func (s *Service) Split(ctx context.Context, name string, key Key) error {
	if len(key) == 0 || len(key) > cell.MaxKeyBytes {
		return api.Errorf(api.Invalid, "a key to split at must have 1 to %d bytes", cell.MaxKeyBytes)
	}
	table, err := s.table(ctx, name)
	if err != nil {
		return err
	}
	return s.Tables.Split(ctx, table.ID, key)
}

// Merge joins the two tablets that meet at key.
func (s *Service) Merge(ctx context.Context, name string, key Key) error {
	table, err := s.table(ctx, name)
	if err != nil {
		return err
	}
	tablets, err := s.Tables.Describe(ctx, table.ID)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(tablets[1:], func(d *metadata.Descriptor) bool { return bytes.Equal(d.Range.Start, key) }) {
		return api.Errorf(api.Precondition, "no two tablets of %s meet at \"%.100s\"", table.Name, key)
	}
	return s.Tables.Merge(ctx, table.ID, key)
}

// Move puts the tablet that holds key on a node. The master may later move it
// again to balance the fleet.
func (s *Service) Move(ctx context.Context, name string, key Key, to string) error {
	table, err := s.table(ctx, name)
	if err != nil {
		return err
	}
	node, _, err := s.findNode(ctx, to)
	if err != nil {
		return err
	}
	if !node.takesTablets() {
		return api.Errorf(api.Precondition, "%s takes no tablets: it is dead or draining", node.ID)
	}
	return s.Tables.Move(ctx, table.ID, key, node.server)
}
