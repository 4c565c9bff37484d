package testcontrol

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

const (
	statePrefix = ownPrefix + "states/"
	// copyLifetime is when the master drops a copy that was never put to use.
	copyLifetime = time.Hour
)

// state is everything that a user can see of a cluster. The zero state is that
// of a new one.
type state struct {
	Offset    time.Duration
	Tables    []savedTable
	Resources []catalog.Resource
	// Views are marshalled materialized views. They are filled afresh, since a
	// copy of a table lacks the feed in which they have their place.
	Views [][]byte
}

// savedTable is a table or backup whose schema and files are in a Frozen copy.
type savedTable struct {
	ID, Copy cell.TableID
	Name     string
	State    catalog.State
	Expires  time.Time
}

func findState(snapshot *catalog.Snapshot, name string) (*state, error) {
	record, ok := snapshot.Resource(statePrefix + name)
	if !ok {
		return nil, api.Errorf(api.NoTable, "no state has been saved as %q", name)
	}
	s := new(state)
	if err := json.Unmarshal(record.Data, s); err != nil {
		return nil, api.Errorf(api.Damaged, "the saved state %q: %v", name, err)
	}
	return s, nil
}

func (c *Controls) stateNames(ctx context.Context) (names []string, err error) {
	snapshot, err := c.Tables.Catalog.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	for record := range snapshot.Resources(statePrefix) {
		names = append(names, strings.TrimPrefix(record.Key, statePrefix))
	}
	return names, nil
}

// Save keeps the present state under a name, in place of any that had it.
func (c *Controls) Save(ctx context.Context, name string) error {
	const maxNameBytes = 200
	if name == "" || len(name) > maxNameBytes || strings.ToValidUTF8(name, "") != name {
		return api.Errorf(api.Invalid, "a state's name is text of 1 to %d bytes", maxNameBytes)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	snapshot, err := c.Tables.Catalog.Snapshot(ctx)
	if err != nil {
		return err
	}
	s, err := c.capture(ctx, snapshot)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return c.Tables.Catalog.Update(ctx, func(tx *catalog.Tx) error {
		if old, err := findState(tx.Snapshot, name); err == nil {
			old.drop(tx)
		}
		tx.PutResource(statePrefix+name, encoded)
		for _, saved := range s.Tables {
			table, err := findCopy(tx.Snapshot, saved.Copy)
			if err != nil {
				return err
			}
			table.Expires = time.Time{}
			if err := tx.PutTable(table); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Controls) capture(ctx context.Context, snapshot *catalog.Snapshot) (*state, error) {
	s := &state{Offset: c.Clock.Offset()}
	for record := range snapshot.Resources("") {
		if !strings.HasPrefix(record.Key, ownPrefix) && !access.Owns(record) && !slices.Contains(viewKinds, kindOf(record)) {
			s.Resources = append(s.Resources, record)
		}
	}
	for view := range resource.MaterializedViews.List(snapshot, "") {
		encoded, err := proto.Marshal(view.MaterializedView)
		if err != nil {
			return nil, err
		}
		s.Views = append(s.Views, encoded)
	}
	for table := range snapshot.AllTables() {
		if table.State == catalog.Deleted || strings.HasPrefix(table.Name, ownPrefix) || belongsToView(table) {
			continue
		}
		id, err := c.freeze(ctx, table, ownPrefix+table.Name)
		if err != nil {
			return nil, err
		}
		s.Tables = append(s.Tables, savedTable{table.ID, id, table.Name, table.State, table.Expires})
	}
	return s, nil
}

// freeze makes a copy that shares a table's files, and expires unless it is kept.
func (c *Controls) freeze(ctx context.Context, table *catalog.Table, name string) (cell.TableID, error) {
	frozen := table.Clone()
	frozen.Name, frozen.State, frozen.Expires, frozen.FeedRetention = name, catalog.Frozen, c.Clock.Now().Add(copyLifetime), 0
	frozen, err := c.Tables.Clone(ctx, table.ID, frozen, nil)
	if err != nil {
		return 0, fmt.Errorf("copy %s: %w", table.Name, err)
	}
	return frozen.ID, nil
}

// findCopy returns a schema that may be changed.
func findCopy(snapshot *catalog.Snapshot, id cell.TableID) (*catalog.Table, error) {
	if table := snapshot.TableByID(id); table != nil {
		return table.Clone(), nil
	}
	return nil, api.Errorf(api.Unavailable, "the copy of a table was dropped while it was in use")
}

func (s *state) drop(tx *catalog.Tx) {
	for _, table := range s.Tables {
		tx.DropTable(table.Copy)
	}
}

// Forget deletes a saved state.
func (c *Controls) Forget(ctx context.Context, name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Tables.Catalog.Update(ctx, func(tx *catalog.Tx) error {
		s, err := findState(tx.Snapshot, name)
		if err == nil {
			s.drop(tx)
			tx.DeleteResource(statePrefix + name)
		}
		return err
	})
}
