package catalog

import "cmp"

// DefaultGroup is the locality group of a family that names none.
const DefaultGroup = "default"

// Group is the storage settings that some families share. Zero values mean
// the defaults: snappy, 16 KiB blocks and a Bloom filter of rows.
type Group struct {
	Name string
	// Compression is "none", "snappy" or "zstd".
	Compression string `json:",omitempty"`
	BlockBytes  int    `json:",omitempty"`
	// Bloom is "none", "row" or "column", which also covers rows.
	Bloom string `json:",omitempty"`
	// InMemory keeps the group's blocks loaded once they have been read.
	InMemory bool `json:",omitempty"`
}

// GroupName is the name of the family's locality group.
func (f *Family) GroupName() string { return cmp.Or(f.Group, DefaultGroup) }

// Group returns the settings of a locality group.
func (t *Table) Group(name string) Group {
	for _, g := range t.Groups {
		if g.Name == name {
			return g
		}
	}
	return Group{Name: name}
}
