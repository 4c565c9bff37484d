package metadata

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// ErrConflict means that someone else changed a row first. The change was not
// made, unless it was and has since been overwritten, and never will be.
var ErrConflict = errors.New("the tablet's METADATA row has changed")

// Change replaces a row if it still has the stamp that New was derived from.
// Any other failure than ErrConflict leaves the outcome unknown; the same
// Change may then be applied again.
type Change struct {
	New  *Descriptor
	over Stamp
}

// Replace prepares to store d over the version whose stamp it carries, or as a
// new row if it has none, and gives d a new stamp.
func Replace(d *Descriptor) Change {
	over := d.Stamp
	d.Stamp = Stamp(rand.Uint64N(math.MaxUint64) + 1)
	return Change{d, over}
}

// Apply makes changes, each on its own, to rows of one level. It returns the
// first failure.
func (t *Table) Apply(ctx context.Context, changes ...Change) error {
	if len(changes) == 0 {
		return nil
	}
	if changes[0].New.Table == RootTable {
		return t.applyToRoot(ctx, changes[0])
	}
	writes := make([]api.RowWrite, len(changes))
	for i, c := range changes {
		value, err := c.New.encode()
		if err != nil {
			return err
		}
		set := []api.Mutation{{Op: api.SetCell, Family: cell.FirstFamily, Value: value}}
		// An absent row yields no cell, so creating one hangs on the test failing.
		test := stampTest{expected: c.over, own: c.New.Stamp, negated: c.over == 0}
		writes[i] = api.RowWrite{Row: rowKey(c.New.Table, c.New.Range.End), Mutations: set, Condition: &api.Condition{Test: test}}
		if test.negated {
			writes[i].Mutations, writes[i].Condition.Otherwise = nil, set
		}
	}
	results := make([]api.WriteResult, len(writes))
	t.Data.Write(ctx, holder(changes[0].New.Table), writes, results)
	var err error
	for i := 0; i < len(results) && err == nil; i++ {
		if result := results[i]; result.Err != nil || result.Matched == (changes[i].over == 0) {
			err = fmt.Errorf("save %v: %w", changes[i].New, cmp.Or(result.Err, ErrConflict))
		}
	}
	t.trouble.Store(&err)
	return err
}

// Trouble is the failure of the latest change, if the store was to blame.
func (t *Table) Trouble() error {
	if err := t.trouble.Load(); err != nil && slices.Contains([]api.Kind{api.Exhausted, api.Unavailable, api.Damaged}, api.KindOf(*err)) {
		return *err
	}
	return nil
}

// Touch writes rows over themselves, to learn whether the store takes changes.
// Whatever the outcome, they keep their stamps.
func (t *Table) Touch(ctx context.Context, rows ...*Descriptor) error {
	changes := make([]Change, len(rows))
	for i, d := range rows {
		changes[i] = Change{d, d.Stamp}
	}
	if err := t.Apply(ctx, changes...); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil
}

func (t *Table) applyToRoot(ctx context.Context, c Change) error {
	value, err := c.New.encode()
	if err != nil {
		return err
	}
	for {
		view, err := t.Coord.Sync(ctx)
		if err != nil {
			return err
		}
		file, _ := view.Get(rootPath)
		if stamp := stampOf(file.Data); stamp == c.New.Stamp {
			return nil
		} else if stamp != c.over {
			return fmt.Errorf("save the root tablet: %w", ErrConflict)
		}
		_, err = t.Coord.Commit(ctx, coord.Txn{
			If:  []coord.Condition{{Path: rootPath, Version: file.Version}},
			Put: []coord.Put{{Path: rootPath, Data: value}},
		})
		if !errors.Is(err, coord.ErrConflict) {
			return err
		}
	}
}

// Delete removes rows of tables that are gone.
func (t *Table) Delete(ctx context.Context, rows []*Descriptor) error {
	if len(rows) == 0 {
		return nil
	}
	writes := make([]api.RowWrite, len(rows))
	for i, d := range rows {
		writes[i] = api.RowWrite{Row: rowKey(d.Table, d.Range.End), Mutations: []api.Mutation{{Op: api.DeleteRow}}}
	}
	results := make([]api.WriteResult, len(writes))
	t.Data.Write(ctx, api.Table{ID: MetaTable}, writes, results)
	for _, result := range results {
		if result.Err != nil {
			return result.Err
		}
	}
	return nil
}
