package metadata

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tepuidb/tepui/storage/cell"
)

// BeginSplit prepares the one change that commits a split: the parent's row
// becomes upper's, and carries lower until that has a row of its own.
func (t *Table) BeginSplit(ctx context.Context, lower, upper *Descriptor) (Change, error) {
	marker, err := t.row(ctx, lower)
	if err != nil {
		return Change{}, err
	}
	if marker != nil {
		if !marker.Merged {
			return Change{}, fmt.Errorf("split %v: a merge at that key is not finished", upper)
		}
		upper.ChildOver = marker.Stamp
	}
	upper.Child = lower
	return Replace(upper), nil
}

// row reads the row in which d belongs, or returns nil.
func (t *Table) row(ctx context.Context, d *Descriptor) (*Descriptor, error) {
	rows, err := t.read(ctx, holder(d.Table), cell.Only(rowKey(d.Table, d.Range.End)), 1)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return rows[0], nil
}

// FinishSplit gives the child of a committed split its row, and returns both
// halves as they now stand. Anyone may call it, any number of times.
func (t *Table) FinishSplit(ctx context.Context, committed *Descriptor) (lower, upper *Descriptor, err error) {
	child := committed.Child.Clone()
	child.Stamp = committed.ChildOver
	parent := committed.Clone()
	parent.Child, parent.ChildOver = nil, 0
	for _, step := range []*Descriptor{child, parent} {
		// A conflict means that the step has been taken already.
		if err := t.Apply(ctx, Replace(step)); err != nil && !errors.Is(err, ErrConflict) {
			return nil, nil, err
		}
	}
	if lower, err = t.row(ctx, child); err != nil {
		return nil, nil, err
	}
	if upper, err = t.row(ctx, parent); err == nil && (lower == nil || upper == nil) {
		err = ErrConflict
	}
	return lower, upper, err
}

// Settled reports whether a table's rows show no split or merge under way.
func Settled(rows []*Descriptor) bool {
	return Tile(Tablets(rows)) && !slices.ContainsFunc(rows, func(d *Descriptor) bool { return d.Merging || d.Child != nil })
}

// Steady reports whether d is a tablet's present row, with no split or merge
// left to finish. Only such a tablet may be assigned or merged: that a merge has
// committed shows only for as long as the upper tablet stays as it was.
func (t *Table) Steady(ctx context.Context, d *Descriptor) (bool, error) {
	rows, err := t.Rows(ctx, d.Table, d.Range)
	rows = slices.DeleteFunc(rows, func(row *Descriptor) bool { return row.Merged })
	return err == nil && len(rows) == 1 && rows[0].Stamp == d.Stamp && !d.Merging && d.Child == nil, err
}

// Mergeable reports whether two tablets keep each family in the same group.
func Mergeable(lower, upper *Descriptor) bool {
	for _, g := range lower.Groups {
		for _, family := range g.Families {
			if other := upper.GroupOf(family); other != "" && other != g.Name {
				return false
			}
		}
	}
	return true
}

// Merge has upper take over lower, the tablet before it. Both must be Steady
// and have no server. The step that commits is the change to upper's row; if
// that row has changed in a way that rules the merge out, lower is put back.
// Anyone who finds a Merging row calls this to finish the job, with the row
// that it read next.
func (t *Table) Merge(ctx context.Context, lower, upper *Descriptor) error {
	lower, upper = lower.Clone(), upper.Clone()
	if upper.Range.Overlaps(lower.Range) {
		return t.leaveMarker(ctx, lower)
	}
	// Changing lower's row shows that nobody has called the merge off since upper
	// was read. Whoever does so later has seen a newer upper, which makes the
	// commit below conflict.
	lower.Merging = upper.Server == 0 && !upper.Merging && upper.Child == nil &&
		bytes.Equal(lower.Range.End, upper.Range.Start) && Mergeable(lower, upper)
	if err := t.Apply(ctx, Replace(lower)); err != nil || !lower.Merging {
		return err
	}
	upper.Range.Start = lower.Range.Start
	upper.Append(lower.Groups)
	upper.Drops = append(upper.Drops, lower.Drops...)
	upper.Flushed, upper.Epoch = max(lower.Flushed, upper.Flushed), max(lower.Epoch, upper.Epoch)
	upper.Compacted = min(lower.Compacted, upper.Compacted)
	if err := t.Apply(ctx, Replace(upper)); err != nil {
		return err
	}
	return t.leaveMarker(ctx, lower)
}

func (t *Table) leaveMarker(ctx context.Context, lower *Descriptor) error {
	return t.Apply(ctx, Replace(&Descriptor{Table: lower.Table, Range: lower.Range, Stamp: lower.Stamp, Merged: true}))
}
