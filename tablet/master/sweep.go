package master

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/metadata"
)

const (
	sweepInterval     = 500 * time.Millisecond
	maxSweepInterval  = 10 * time.Second
	idleSweepInterval = time.Minute
)

var errVoidMark = api.Errorf(api.NotServing, "tablets changed while their files were being marked")

// sweepRegularly sweeps whenever there may be garbage, for at most a tenth of
// the time.
func (m *Master) sweepRegularly(ctx context.Context) {
	var swept struct {
		at       time.Time
		released uint64
		snapshot *catalog.Snapshot
	}
	for wait := sweepInterval; ; {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		m.mu.Lock()
		released := m.mu.released
		m.mu.Unlock()
		snapshot, err := m.config.Catalog.Snapshot(ctx)
		if err != nil || released == swept.released && snapshot == swept.snapshot && m.config.Now().Sub(swept.at).Abs() < idleSweepInterval {
			continue
		}
		began := time.Now()
		err = errors.Join(m.tendCatalog(ctx), m.sweep(ctx))
		wait = min(max(sweepInterval, 10*time.Since(began)), maxSweepInterval)
		if err == nil {
			swept.at, swept.released, swept.snapshot = m.config.Now(), released, snapshot
		} else if api.KindOf(err) != api.NotServing && ctx.Err() == nil {
			m.config.Log.Warn("cannot delete unused files", zap.Error(err))
			wait = maxSweepInterval
		}
	}
}

// mark is what a sweep must keep.
type mark struct {
	files map[string]bool
	// servers still have tablets that their logs may be needed for.
	servers map[api.ServerID]bool
}

// sweep deletes the files, logs and METADATA rows that nothing needs.
//
// A file that was listed first is by the next step held by its writer, or in
// METADATA, or garbage. From METADATA it can only move to a split or merged
// tablet, which the check that tablets tile catches, or to a clone.
func (m *Master) sweep(ctx context.Context) error {
	m.sweeping.Lock()
	defer m.sweeping.Unlock()
	files, err := m.config.Store.List(ctx)
	if err != nil {
		return err
	}
	logs, err := m.config.Store.ListLogs(ctx)
	if err != nil {
		return err
	}
	view, err := m.config.Coord.Sync(ctx)
	if err != nil {
		return err
	}
	members := fleet.Members(view)
	keep := mark{map[string]bool{}, map[api.ServerID]bool{}}
	if err := m.markHeld(ctx, members, keep); err != nil {
		return err
	}
	if err := m.markTablets(ctx, members, keep); err != nil {
		return err
	}
	// A reader may have taken up a file just before its tablet let go of it.
	if err := m.markHeld(ctx, members, keep); err != nil {
		return err
	}
	var errs []error
	for _, name := range files {
		if strings.HasSuffix(name, metadata.FileSuffix) && !keep.files[name] {
			errs = append(errs, m.config.Store.Delete(ctx, name))
		}
	}
	for _, name := range logs {
		errs = append(errs, m.deleteLog(ctx, view, name, keep))
	}
	return errors.Join(errs...)
}

func (m *Master) markHeld(ctx context.Context, members []fleet.Member, keep mark) error {
	reports, err := m.poll(ctx, members, &fleet.ReportRequest{Files: true})
	if err != nil {
		return errVoidMark
	}
	for _, report := range reports {
		for _, name := range report.HeldFiles {
			keep.files[name] = true
		}
	}
	return nil
}

func (m *Master) markTablets(ctx context.Context, asked []fleet.Member, keep mark) error {
	before, err := m.config.Catalog.Snapshot(ctx)
	if err != nil {
		return err
	}
	rows, err := m.config.Metadata.UserRows(ctx)
	for _, table := range []cell.TableID{metadata.MetaTable, metadata.RootTable} {
		if err == nil {
			var more []*metadata.Descriptor
			more, err = m.config.Metadata.Rows(ctx, table, cell.Range{})
			rows = append(rows, more...)
		}
	}
	if err != nil {
		return err
	}
	after, err := m.config.Catalog.Sync(ctx)
	if err != nil {
		return err
	}
	tables := metadata.ByTable(rows)
	whole := func(table cell.TableID) bool { return metadata.Tile(metadata.Tablets(tables[table])) }
	void := after.ClonedSince(before) || !whole(metadata.RootTable) || !whole(metadata.MetaTable)
	for table := range before.AllTables() {
		void = void || !whole(table.ID) && !after.Gone(table.ID)
	}
	var gone []*metadata.Descriptor
	for _, d := range rows {
		if before.Gone(d.Table) {
			gone = append(gone, d)
			continue
		}
		// An owner that was not asked may be about to register a file, and so may
		// whoever recovers from a dead one.
		answered := slices.ContainsFunc(asked, func(member fleet.Member) bool { return member.ID == d.Server })
		void = void || d.Server != 0 && d.Damage == "" && !answered
		keep.servers[d.Server] = true
		for ; d != nil; d = d.Child {
			for _, g := range d.Groups {
				for _, f := range g.Files {
					keep.files[f.Name] = true
				}
			}
		}
	}
	if err := errors.Join(m.config.Metadata.Delete(ctx, gone), m.capDeleted(ctx, after, tables)); err != nil || !void {
		return err
	}
	return errVoidMark
}

func (m *Master) deleteLog(ctx context.Context, view *coord.View, name string, keep mark) error {
	server, ok := metadata.LogOwner(name)
	if !ok || keep.servers[server] || !fleet.Dead(view, server) {
		return nil
	}
	if _, err := m.config.Store.SealLog(ctx, name); err != nil && !errors.Is(err, store.ErrCorrupt) {
		return err
	}
	return m.config.Store.DeleteLog(ctx, name)
}

// purge empties the logs of every server, since a tablet may have been on any.
func (m *Master) purge(ctx context.Context) error {
	view, err := m.config.Coord.View(ctx)
	if err != nil {
		return err
	}
	var emptying errgroup.Group
	for _, member := range fleet.Members(view) {
		emptying.Go(func() error {
			return m.call(ctx, member.ID, func(server fleet.Server) error { return server.EmptyLogs(ctx) })
		})
	}
	if err := emptying.Wait(); err != nil {
		return err
	}
	return m.sweep(ctx)
}
