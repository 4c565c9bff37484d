package control

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// The limits of locality groups.
const (
	MinBlockBytes = 1 << 10
	MaxBlockBytes = 8 << 20

	maxGroups         = 64
	maxGroupNameBytes = 64
)

// Group is a locality group and the families that the schema puts in it.
type Group struct {
	Name        string `json:"name"`
	Compression string `json:"compression"`
	// BlockBytes is zero for the size that suits the compression.
	BlockBytes int      `json:"blockBytes"`
	Bloom      string   `json:"bloom"`
	InMemory   bool     `json:"inMemory"`
	Families   []string `json:"families"`
}

// GroupChange creates or changes a locality group. What is unset stays as it is.
type GroupChange struct {
	Name string
	// Compression is "none", "snappy" or "zstd".
	Compression string
	BlockBytes  int64
	// Bloom is "none", "row" or "column".
	Bloom    string
	InMemory *bool
	// Families move into the group.
	Families []string
}

func groupsOf(table *catalog.Table) []Group {
	families := map[string][]string{}
	for _, g := range table.Groups {
		families[g.Name] = []string{}
	}
	for i := range table.Families {
		f := &table.Families[i]
		families[f.GroupName()] = append(families[f.GroupName()], f.Name)
	}
	groups := []Group{}
	for name, members := range families {
		g := table.Group(name)
		groups = append(groups, Group{name, cmp.Or(g.Compression, "snappy"), g.BlockBytes, cmp.Or(g.Bloom, "row"), g.InMemory, members})
	}
	slices.SortFunc(groups, func(a, b Group) int { return strings.Compare(a.Name, b.Name) })
	return groups
}

func (c *GroupChange) validate() error {
	switch {
	// This also keeps out "~", which starts the names of the engine's own groups.
	case len(c.Name) > maxGroupNameBytes || store.CheckName(strings.ReplaceAll(c.Name, "_", "-")) != nil:
		return api.Errorf(api.Invalid, "a group's name starts with a letter or digit, and has up to %d of those, '_', '-' and '.'", maxGroupNameBytes)
	case !slices.Contains([]string{"", "none", "snappy", "zstd"}, c.Compression):
		return api.Errorf(api.Invalid, "the compression must be none, snappy or zstd, not %.100q", c.Compression)
	case !slices.Contains([]string{"", "none", "row", "column"}, c.Bloom):
		return api.Errorf(api.Invalid, "the Bloom filter must be none, row or column, not %.100q", c.Bloom)
	case c.BlockBytes != 0 && (c.BlockBytes < MinBlockBytes || c.BlockBytes > MaxBlockBytes):
		return api.Errorf(api.Invalid, "the block size must be from %s to %s", humanize.IBytes(MinBlockBytes), humanize.IBytes(MaxBlockBytes))
	}
	return nil
}

// SetGroup changes the schema. Files written from then on follow it, and the
// tablets move the cells of a family that has changed groups in the background.
func (s *Service) SetGroup(ctx context.Context, name string, change GroupChange) error {
	if err := change.validate(); err != nil {
		return err
	}
	return s.Tables.Catalog.Update(ctx, func(tx *catalog.Tx) error {
		table, err := findTable(tx.Snapshot, name)
		if err != nil {
			return err
		}
		if metadata.System(table.ID) {
			return api.Errorf(api.Invalid, "the locality groups of %s are fixed", Metadata)
		}
		table = table.Clone()
		if err := change.apply(table); err != nil {
			return err
		}
		return tx.PutTable(table)
	})
}

func (c *GroupChange) apply(table *catalog.Table) error {
	for _, name := range c.Families {
		family := table.Family(name)
		if family == nil {
			return api.Errorf(api.NoFamily, "%s has no family %.100q", table.Name, name)
		}
		family.Group = c.Name
	}
	g := table.Group(c.Name)
	g.Compression, g.Bloom = cmp.Or(c.Compression, g.Compression), cmp.Or(c.Bloom, g.Bloom)
	g.BlockBytes = cmp.Or(int(c.BlockBytes), g.BlockBytes)
	if c.InMemory != nil {
		g.InMemory = *c.InMemory
	}
	if i := slices.IndexFunc(table.Groups, func(other catalog.Group) bool { return other.Name == g.Name }); i >= 0 {
		table.Groups[i] = g
	} else if table.Groups = append(table.Groups, g); len(table.Groups) > maxGroups {
		return api.Errorf(api.Exhausted, "a table can have at most %d locality groups", maxGroups)
	}
	return nil
}
