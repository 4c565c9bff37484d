package metadata

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet/api"
)

// Descriptor is all that is recorded about one tablet. One that has been read
// or saved is shared; Clone it before changing it.
type Descriptor struct {
	Table cell.TableID
	Range cell.Range
	// Stamp is new with every change, and every change is conditional on it.
	Stamp Stamp `json:"-"`
	// Epoch counts the assignments.
	Epoch uint64 `json:",omitempty"`
	// Server owns the tablet, unless zero.
	Server api.ServerID `json:",omitempty"`
	// Redo is where in the server's log the tablet's unflushed records begin.
	Redo store.Position `json:",omitempty"`
	// Flushed is a sequence up to which the files and drops hold every mutation.
	Flushed cell.Sequence `json:",omitempty"`
	Groups  []Group       `json:",omitempty"`
	Drops   []Drop        `json:",omitempty"`
	// Compacted is when the tablet was created or last had a major compaction.
	Compacted cell.Sequence `json:",omitempty"`
	// Fixed marks Range.End as a boundary that a user asked for.
	Fixed bool `json:",omitempty"`

	// Child is the lower half of a split, until its own row is known to exist.
	// ChildOver is the stamp that its row had when the split committed.
	Child     *Descriptor `json:",omitempty"`
	ChildOver Stamp       `json:",omitempty"`
	// Merging marks a tablet that the next one is about to take over.
	Merging bool `json:",omitempty"`
	// Merged marks the row that such a tablet leaves behind. It stays so that a
	// late attempt to finish an old split cannot bring the tablet back.
	Merged bool `json:",omitempty"`
	// Damage says why the tablet's log could not be recovered.
	Damage string `json:",omitempty"`
}

// Group is a locality group's share of a tablet.
type Group struct {
	Name string
	// Families are those whose cells lie in Files. They follow the schema only
	// when a major compaction moves the cells.
	Families []cell.FamilyID `json:",omitempty"`
	// Files go from oldest to newest, as far as any one row is concerned.
	Files []File `json:",omitempty"`
}

// The hidden groups. Their keys are PrefixBytes followed by a row's key.
const (
	// RequestsGroup remembers writes that have ids. The prefix is the id's start.
	RequestsGroup = "~requests"
	// FeedGroup is the change feed. The prefix is the sequence, big-endian.
	FeedGroup   = "~feed"
	PrefixBytes = 8
)

// Hidden reports whether the group holds the engine's state, not cells.
func (g *Group) Hidden() bool { return strings.HasPrefix(g.Name, "~") }

func (g *Group) bytes() (total int64) {
	for _, f := range g.Files {
		total += f.Bytes
	}
	return total
}

// File is a tablet's reference to an SSTable, which others may share.
type File struct {
	Name string
	// Rows bounds what this reference may see. Without it, a merge would bring
	// back rows that the other half of a split had since deleted.
	Rows cell.Range
	// Bytes estimates the stored size of those rows.
	Bytes                    int64
	MinSequence, MaxSequence cell.Sequence
	// Families is the share of the whole file that each family takes, in millionths.
	Families map[cell.FamilyID]int64 `json:",omitempty"`
	// Expiry, unless zero, is when the last entry expires.
	Expiry cell.Sequence `json:",omitempty"`
	// Dropped is the sequence up to which drops were applied in writing it.
	Dropped cell.Sequence `json:",omitempty"`
}

// Drop hides what was written to some rows before a sequence.
type Drop struct {
	Rows     cell.Range
	Sequence cell.Sequence
}

func (d *Descriptor) String() string {
	return fmt.Sprintf("table %d [%.40q, %.40q)", d.Table, d.Range.Start, d.Range.End)
}

// Clone is a copy that may be changed.
func (d *Descriptor) Clone() *Descriptor {
	c := *d
	c.Drops, c.Groups = slices.Clone(d.Drops), slices.Clone(d.Groups)
	for i := range c.Groups {
		g := &c.Groups[i]
		g.Families, g.Files = slices.Clone(g.Families), slices.Clone(g.Files)
	}
	return &c
}

// Group finds a group by name, adding it if there is none.
func (d *Descriptor) Group(name string) *Group {
	i := slices.IndexFunc(d.Groups, func(g Group) bool { return g.Name == name })
	if i < 0 {
		i, d.Groups = len(d.Groups), append(d.Groups, Group{Name: name})
	}
	return &d.Groups[i]
}

// GroupOf is the name of the group that holds a family, or "".
func (d *Descriptor) GroupOf(family cell.FamilyID) string {
	for i := range d.Groups {
		if slices.Contains(d.Groups[i].Families, family) {
			return d.Groups[i].Name
		}
	}
	return ""
}

// LastFamily is the highest id of a family that may have cells in the files.
func (d *Descriptor) LastFamily() (last cell.FamilyID) {
	for i := range d.Groups {
		for _, id := range d.Groups[i].Families {
			last = max(last, id)
		}
	}
	return last
}

// Arrange gives each new family of the schema its group, and forgets dropped
// families, along with the files of any group that has no other.
func (d *Descriptor) Arrange(schema *catalog.Table) {
	for i := range schema.Families {
		if f := &schema.Families[i]; d.GroupOf(f.ID) == "" {
			g := d.Group(f.GroupName())
			g.Families = append(g.Families, f.ID)
		}
	}
	for i := range d.Groups {
		d.Groups[i].Families = slices.DeleteFunc(d.Groups[i].Families, func(id cell.FamilyID) bool {
			return id <= schema.LastFamily && schema.FamilyByID(id) == nil
		})
	}
	d.Groups = slices.DeleteFunc(d.Groups, func(g Group) bool { return !g.Hidden() && len(g.Families) == 0 })
}

// Append adds the families and files of groups, as newer than the tablet's own.
func (d *Descriptor) Append(groups []Group) {
	for _, from := range groups {
		to := d.Group(from.Name)
		to.Files = append(to.Files, from.Files...)
		for _, id := range from.Families {
			if !slices.Contains(to.Families, id) {
				to.Families = append(to.Families, id)
			}
		}
	}
}

// Bytes estimates the stored size of the tablet's cells.
func (d *Descriptor) Bytes() (total int64) {
	for i := range d.Groups {
		if g := &d.Groups[i]; !g.Hidden() {
			total += g.bytes()
		}
	}
	return total
}

// BytesWithHidden is Bytes and the hidden groups: all that a major compaction rewrites.
func (d *Descriptor) BytesWithHidden() (total int64) {
	for i := range d.Groups {
		total += d.Groups[i].bytes()
	}
	return total
}

// Stored is the part of Bytes that a family takes, or catalog.WholeTable.
func (d *Descriptor) Stored(family cell.FamilyID) (total int64) {
	if family == catalog.WholeTable {
		return d.Bytes()
	}
	for i := range d.Groups {
		for _, f := range d.Groups[i].Files {
			total += f.Bytes * f.Families[family] / 1e6
		}
	}
	return total
}

// Tile reports whether tablets, in order, cover every key exactly once.
func Tile(tablets []*Descriptor) bool {
	var next []byte
	for i, d := range tablets {
		if string(d.Range.Start) != string(next) || (len(d.Range.End) == 0) != (i == len(tablets)-1) {
			return false
		}
		next = d.Range.End
	}
	return len(tablets) > 0
}
