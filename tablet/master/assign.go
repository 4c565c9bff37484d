package master

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/master/plan"
	"github.com/tepuidb/tepui/tablet/metadata"
)

var errUnsettled = api.Errorf(api.NotServing, "the table's tablets are being split, merged or recovered")

// repairAll takes the paper's start-up steps: the root tablet, then METADATA,
// then every tablet that METADATA lists. It reports whether any is damaged.
func (m *Master) repairAll(ctx context.Context, view *coord.View) (damaged bool, err error) {
	obstacles := metadata.Obstacles{}
	maps.Copy(obstacles, metadata.ObstaclesIn(view))
	for _, table := range []cell.TableID{metadata.RootTable, metadata.MetaTable} {
		lost, err := m.repairTable(ctx, view, table, obstacles)
		if damaged = damaged || lost; err != nil {
			return damaged, err
		}
	}
	if len(obstacles) == 0 {
		rows, err := m.config.Metadata.UserRows(ctx)
		lost := false
		if err == nil {
			lost, err = m.repair(ctx, view, rows, true)
		}
		if api.KindOf(err) != api.Damaged {
			return damaged || lost, err
		}
	}
	// Some of METADATA is damaged. Going table by table saves those that it spares.
	snapshot, err := m.config.Catalog.Snapshot(ctx)
	if err != nil {
		return true, err
	}
	maps.DeleteFunc(obstacles, func(table cell.TableID, _ string) bool { return snapshot.Gone(table) })
	errs := []error{m.config.Metadata.Publish(ctx, obstacles)}
	for table := range snapshot.AllTables() {
		lost, err := m.repairTable(ctx, view, table.ID, obstacles)
		damaged, errs = damaged || lost, append(errs, err)
	}
	return damaged, errors.Join(errs...)
}

// repairTable is repair for one table. It keeps the table's entry in obstacles
// up to date, and publishes them.
func (m *Master) repairTable(ctx context.Context, view *coord.View, table cell.TableID, obstacles metadata.Obstacles) (damaged bool, err error) {
	rows, err := m.config.Metadata.Rows(ctx, table, cell.Range{})
	if err == nil && len(rows) == 0 && metadata.System(table) {
		rows = []*metadata.Descriptor{{Table: table, Compacted: cell.SequenceAt(m.config.Now())}}
		err = m.config.Metadata.Apply(ctx, metadata.Replace(rows[0]))
	}
	if err == nil && obstacles[table] != "" {
		// Each recovery that could not be recorded would leave its files behind.
		err = m.config.Metadata.Touch(ctx, rows...)
	}
	if err == nil {
		damaged, err = m.repair(ctx, view, rows, true)
	}
	switch {
	case api.KindOf(err) == api.Damaged:
		if obstacles[table] == "" {
			m.config.Log.Error("cannot use a table's METADATA", zap.Uint64("table", uint64(table)), zap.Error(err))
		}
		damaged, obstacles[table] = true, err.Error()
	case err != nil:
		return damaged, err
	default:
		delete(obstacles, table)
	}
	return damaged, m.config.Metadata.Publish(ctx, obstacles)
}

// repairIncomplete looks into the tables that the servers' reports do not
// cover, and reports whether there were none.
func (m *Master) repairIncomplete(ctx context.Context, view *coord.View, tablets []plan.Tablet) (whole bool, err error) {
	m.mu.Lock()
	reshaping := m.mu.reshaping > 0
	m.mu.Unlock()
	snapshot, err := m.config.Catalog.Snapshot(ctx)
	if err != nil || reshaping || len(metadata.ObstaclesIn(view)) > 0 {
		return false, err
	}
	// reached is how far each table's tablets go without a gap.
	reached, complete := map[cell.TableID]string{}, map[cell.TableID]bool{}
	for _, t := range tablets {
		if string(t.Range.Start) == reached[t.Table] {
			reached[t.Table], complete[t.Table] = string(t.Range.End), len(t.Range.End) == 0
		}
	}
	wanted := []cell.TableID{metadata.RootTable, metadata.MetaTable}
	for table := range snapshot.Tables("") {
		wanted = append(wanted, table.ID)
	}
	whole = true
	for _, table := range slices.DeleteFunc(wanted, func(id cell.TableID) bool { return complete[id] }) {
		rows, err := m.config.Metadata.Rows(ctx, table, cell.Range{})
		damaged := false
		if err == nil {
			damaged, err = m.repair(ctx, view, rows, false)
		}
		if err != nil || damaged && metadata.System(table) {
			return false, err
		}
		whole = whole && damaged
	}
	return whole, nil
}

// assignTable serves a table that has just been created or undeleted.
func (m *Master) assignTable(ctx context.Context, table cell.TableID) error {
	rows, err := m.config.Metadata.Rows(ctx, table, cell.Range{})
	if err != nil {
		return err
	}
	if !metadata.Settled(rows) {
		return errUnsettled
	}
	return m.assign(ctx, metadata.Tablets(rows), 0)
}

// repair gets the tablets of some rows served: it finishes splits and merges
// that were cut short, recovers the tablets of dead servers and assigns those
// that have none. The rows are whole tables, of one level, in order.
func (m *Master) repair(ctx context.Context, view *coord.View, rows []*metadata.Descriptor, retryDamaged bool) (damaged bool, err error) {
	snapshot, err := m.config.Catalog.Snapshot(ctx)
	if err != nil {
		return false, err
	}
	var errs []error
	var ready []*metadata.Descriptor
	orphans := map[api.ServerID][]*metadata.Descriptor{}
	tables := metadata.ByTable(rows)
	for _, table := range slices.Sorted(maps.Keys(tables)) {
		schema := metadata.Schema(snapshot, table)
		if schema == nil {
			continue // it is being built, or is the sweep's to remove
		}
		rows, err := m.settle(ctx, view, tables[table])
		if err != nil {
			errs = append(errs, err)
			continue
		}
		for _, d := range metadata.Tablets(rows) {
			switch {
			case d.Damage != "" && !retryDamaged:
				damaged = true
			case d.Server != 0 && fleet.Dead(view, d.Server):
				orphans[d.Server] = append(orphans[d.Server], d)
			case schema.State == catalog.Live:
				ready = append(ready, d)
			}
		}
	}
	for server, tablets := range orphans {
		lost, err := m.recover(ctx, view, server, tablets)
		damaged, errs = damaged || lost, append(errs, err)
	}
	return damaged, errors.Join(append(errs, m.assign(ctx, ready, 0))...)
}

// settle finishes a table's merges, and the splits whose servers have died.
func (m *Master) settle(ctx context.Context, view *coord.View, rows []*metadata.Descriptor) ([]*metadata.Descriptor, error) {
	if metadata.Settled(rows) {
		return rows, nil
	}
	live := slices.DeleteFunc(slices.Clone(rows), func(d *metadata.Descriptor) bool { return d.Merged })
	for i, d := range live {
		var err error
		if d.Child != nil && fleet.Dead(view, d.Server) {
			_, _, err = m.config.Metadata.FinishSplit(ctx, d)
		} else if d.Merging && i+1 < len(live) {
			err = m.config.Metadata.Merge(ctx, d, live[i+1])
		}
		if err != nil {
			return nil, err
		}
	}
	rows, err := m.config.Metadata.Rows(ctx, rows[0].Table, cell.Range{})
	if err == nil && !metadata.Settled(rows) {
		err = errUnsettled
	}
	return rows, err
}

// place gives a tablet its next epoch, on the wanted server or else the best.
func (m *Master) place(d *metadata.Descriptor, wanted api.ServerID) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if wanted == 0 && m.mu.fleet != nil {
		wanted = m.mu.fleet.Place(api.TabletStats{Table: d.Table, Bytes: d.Bytes()})
	}
	if wanted == 0 {
		return errNotMaster
	}
	d.Server, d.Epoch, d.Redo = wanted, d.Epoch+1, 0
	return nil
}

// assign gives a server to those of the tablets that have none, and has all of
// them loaded. They are of one level, and in METADATA's order.
func (m *Master) assign(ctx context.Context, tablets []*metadata.Descriptor, wanted api.ServerID) error {
	var changes []metadata.Change
	tablets = slices.Clone(tablets)
	for i, d := range tablets {
		if d.Server == 0 {
			tablets[i] = d.Clone()
			if err := m.place(tablets[i], wanted); err != nil {
				return err
			}
			changes = append(changes, metadata.Replace(tablets[i]))
		}
	}
	// Those that conflicted must not hold up the rest, and loading them is harmless.
	return errors.Join(m.config.Metadata.Apply(ctx, changes...), m.load(ctx, tablets))
}

// load has each server load its share of the tablets.
func (m *Master) load(ctx context.Context, tablets []*metadata.Descriptor) error {
	spans := map[api.ServerID][]fleet.Span{}
	for _, d := range tablets {
		list := spans[d.Server]
		if n := len(list); n > 0 && list[n-1].Table == d.Table {
			list[n-1].Range.End = d.Range.End
		} else if d.Server != 0 {
			spans[d.Server] = append(list, fleet.Span{Table: d.Table, Range: d.Range})
		}
	}
	var loading errgroup.Group
	for id, list := range spans {
		load := func() error {
			return m.call(ctx, id, func(server fleet.Server) (err error) {
				for i := 0; i < len(list) && err == nil; i++ {
					err = server.Load(ctx, &list[i])
				}
				return err
			})
		}
		if len(spans) == 1 {
			return load()
		}
		loading.Go(load)
	}
	return loading.Wait()
}
