// Package tables holds the operations on whole tables that front ends share:
// create, delete, back up, restore, drop rows, and the operator's controls. A
// change that touches only a schema needs no more than catalog.Update.
package tables

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/client"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// undeleteWindow is how long a deleted table is kept.
const undeleteWindow = 7 * 24 * time.Hour

// Service carries out operations on tables.
type Service struct {
	Catalog *catalog.Catalog
	Client  *client.Client
	// Now is the cluster's clock.
	Now func() time.Time
	// GCDelay is the delay to give catalog.Family.SetRule.
	GCDelay time.Duration

	// spare, unless zero, is an id that the last Create reserved, to save the next a commit.
	spare atomic.Uint64
}

// Guard runs inside the transaction that publishes a new table. It may check
// and change the catalog, and amend the table, whose ID is set. If it fails, no
// table is made and its error is returned as it is. It may run more than once.
type Guard func(tx *catalog.Tx, table *catalog.Table) error

// Create makes a Live table with one tablet more than there are splits, which
// may come in any order, and returns once it serves. A name in use is api.Exists.
func (s *Service) Create(ctx context.Context, table *catalog.Table, splits [][]byte, guard Guard) (*catalog.Table, error) {
	splits = slices.DeleteFunc(slices.Clone(splits), func(key []byte) bool { return len(key) == 0 })
	slices.SortFunc(splits, bytes.Compare)
	return s.build(ctx, table, false, guard, func() (tablets []*metadata.Descriptor, _ error) {
		var start []byte
		now := cell.SequenceAt(s.Now())
		for _, end := range append(slices.CompactFunc(splits, bytes.Equal), nil) {
			tablets = append(tablets, &metadata.Descriptor{Range: cell.Range{Start: start, End: end}, Fixed: end != nil, Compacted: now})
			start = end
		}
		return tablets, nil
	})
}

// Clone makes a table that shares the SSTables of source, a Live or Frozen
// table, and holds every write to it that was acknowledged before the call.
// The caller derives table from source.Clone(), and sets its Name, State (Live
// or Frozen) and Expires.
func (s *Service) Clone(ctx context.Context, source cell.TableID, table *catalog.Table, guard Guard) (*catalog.Table, error) {
	return s.build(ctx, table, true, guard, func() ([]*metadata.Descriptor, error) {
		snapshot, err := s.Catalog.Snapshot(ctx)
		if err != nil {
			return nil, err
		}
		if from := snapshot.TableByID(source); from == nil || from.State != catalog.Frozen {
			if err := s.Flush(ctx, source); err != nil {
				return nil, err
			}
		}
		tablets, err := s.Describe(ctx, source)
		for i, d := range tablets {
			tablets[i] = &metadata.Descriptor{
				Range: d.Range, Fixed: d.Fixed, Flushed: d.Flushed, Drops: d.Drops, Compacted: d.Compacted,
				Groups: slices.DeleteFunc(d.Clone().Groups, func(g metadata.Group) bool { return g.Hidden() }),
			}
		}
		return tablets, err
	})
}

// build writes a new table's METADATA rows under a reserved id, and only then
// names it in the catalog, so that a crash leaves nothing but garbage.
func (s *Service) build(ctx context.Context, table *catalog.Table, clone bool,
	guard Guard, describe func() ([]*metadata.Descriptor, error)) (*catalog.Table, error) {
	var id, next cell.TableID
	if !clone {
		id = cell.TableID(s.spare.Swap(0))
	}
	// A reservation must not be forgotten, even by a call that is cancelled.
	uncancelled := context.WithoutCancel(ctx)
	spare := id
	err := s.Catalog.Update(uncancelled, func(tx *catalog.Tx) error {
		if clone {
			id = tx.ReserveClone()
		} else if !tx.Reserved(spare) {
			id = tx.Reserve()
		}
		return nil
	})
	var tablets []*metadata.Descriptor
	if err == nil {
		tablets, err = describe()
	}
	if err == nil {
		changes := make([]metadata.Change, len(tablets))
		for i, d := range tablets {
			d.Table = id
			changes[i] = metadata.Replace(d)
		}
		err = s.Client.Metadata.Apply(ctx, changes...)
	}
	var made *catalog.Table
	if err == nil {
		err = s.Catalog.Update(uncancelled, func(tx *catalog.Tx) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			made = table.Clone()
			made.ID = id
			if err := admit(tx, made, guard); err != nil {
				return err
			}
			// The source may have gained a family since the schema was copied, and
			// its cells must not turn up in a later family of the new table.
			for _, d := range tablets {
				made.LastFamily = max(made.LastFamily, d.LastFamily())
			}
			if next = 0; s.spare.Load() == 0 {
				next = tx.Reserve()
			}
			return tx.Adopt(made)
		})
	}
	if err != nil {
		s.abandon(uncancelled, id)
		return nil, err
	}
	if next != 0 && !s.spare.CompareAndSwap(0, uint64(next)) {
		s.abandon(uncancelled, next)
	}
	return s.serve(ctx, made)
}

// abandon ends a reservation. Should that fail, it ends with the session.
func (s *Service) abandon(ctx context.Context, id cell.TableID) {
	_ = s.Catalog.Update(ctx, func(tx *catalog.Tx) error {
		tx.Abandon(id)
		return nil
	})
}

func admit(tx *catalog.Tx, table *catalog.Table, guard Guard) error {
	if table.State == catalog.Live && tx.Table(table.Name) != nil {
		return api.Errorf(api.Exists, "Table already exists: %s", table.Name)
	}
	if guard == nil {
		return nil
	}
	return guard(tx, table)
}

// serve has a Live table's tablets assigned, and returns its stored schema.
func (s *Service) serve(ctx context.Context, table *catalog.Table) (*catalog.Table, error) {
	snapshot, err := s.Catalog.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	if stored := snapshot.TableByID(table.ID); stored != nil {
		table = stored
	}
	if table.State == catalog.Live {
		// A table that someone has deleted since was still made.
		if err := s.Client.Command(ctx, fleet.Command{Verb: fleet.Assign, Table: table.ID}); err != nil && api.KindOf(err) != api.NoTable {
			return nil, err
		}
	}
	return table, nil
}

// Delete makes a Live table Deleted, within a transaction of the caller's.
// Snapshot.AllTables yields it for up to seven days.
func (s *Service) Delete(tx *catalog.Tx, table *catalog.Table) error {
	table = table.Clone()
	table.State, table.Expires = catalog.Deleted, s.Now().Add(undeleteWindow)
	return tx.PutTable(table)
}

// Undelete makes the most recently deleted table of a name Live again, and
// returns once it serves. It fails with api.NoTable or api.Exists.
func (s *Service) Undelete(ctx context.Context, name string, guard Guard) (*catalog.Table, error) {
	var table *catalog.Table
	err := s.Catalog.Update(ctx, func(tx *catalog.Tx) error {
		table = nil
		for t := range tx.AllTables() {
			if t.Name == name && t.State == catalog.Deleted && t.Expires.After(s.Now()) && (table == nil || t.Version > table.Version) {
				table = t.Clone()
			}
		}
		if table == nil {
			return admit(tx, &catalog.Table{Name: name}, nil)
		}
		table.State, table.Expires = catalog.Live, time.Time{}
		if err := admit(tx, table, guard); err != nil {
			return err
		}
		return tx.PutTable(table)
	})
	if err != nil {
		return nil, err
	}
	if table == nil {
		return nil, api.Errorf(api.NoTable, "Not found: no deleted table is named %s", name)
	}
	return s.serve(ctx, table)
}

// DropRows deletes the rows of a range.
func (s *Service) DropRows(ctx context.Context, table *catalog.Table, rows cell.Range) error {
	_, err := s.Client.Control(ctx, api.ControlRequest{Table: api.Table{ID: table.ID, Version: table.Version}, Action: api.Drop, Range: rows})
	return err
}
