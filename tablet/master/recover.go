package master

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// minPartBatches keeps a short log from being cut into many small files.
const minPartBatches = 64

// recover takes tablets from a dead server: it seals the log, has the fleet sort
// it into SSTables, and registers those in the same change that gives each
// tablet its next epoch. It reports whether damage kept any from recovering.
func (m *Master) recover(ctx context.Context, view *coord.View, dead api.ServerID, orphans []*metadata.Descriptor) (damaged bool, err error) {
	began, log := time.Now(), metadata.LogName(dead, orphans[0].Table)
	// Fence before replay, or the old owner could acknowledge a write never read.
	extent, err := m.config.Store.SealLog(ctx, log)
	if errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrFutureFormat) {
		return true, m.setDamage(ctx, orphans, err.Error())
	} else if err != nil {
		return false, err
	}
	// The sweep passes over damaged tablets, but must wait for those in recovery.
	if err := m.setDamage(ctx, orphans, ""); err != nil {
		return false, err
	}
	snapshot, err := m.config.Catalog.Sync(ctx)
	if err != nil {
		return false, err
	}
	var tablets []*metadata.Descriptor
	for _, d := range orphans {
		if schema := metadata.Schema(snapshot, d.Table); schema != nil {
			d = d.Clone()
			d.Arrange(schema)
			tablets = append(tablets, d)
		}
	}
	for len(tablets) > 0 {
		redo := slices.MinFunc(tablets, func(a, b *metadata.Descriptor) int { return cmp.Compare(a.Redo, b.Redo) }).Redo
		from := max(redo, extent.First)
		err := m.sortLog(ctx, view, log, store.Extent{First: from, End: extent.End}, tablets)
		if err == nil {
			break
		} else if api.KindOf(err) != api.Damaged {
			return damaged, err
		}
		// Tablets whose redo points lie past the damage have lost nothing.
		concerned := func(d *metadata.Descriptor) bool { return d.Redo <= from }
		lost := slices.DeleteFunc(slices.Clone(tablets), func(d *metadata.Descriptor) bool { return !concerned(d) })
		if err := m.setDamage(ctx, lost, err.Error()); err != nil {
			return true, err
		}
		damaged, tablets = true, slices.DeleteFunc(tablets, concerned)
	}

	changes := make([]metadata.Change, len(tablets))
	for i, d := range tablets {
		if d.Server, d.Redo = 0, 0; metadata.Live(snapshot, d.Table) {
			if err := m.place(d, 0); err != nil {
				return damaged, err
			}
		}
		changes[i] = metadata.Replace(d)
	}
	if err = errors.Join(m.config.Metadata.Apply(ctx, changes...), m.load(ctx, tablets)); err == nil && len(tablets) > 0 {
		m.config.Log.Info("recovered tablets", zap.String("log", log), zap.Int("tablets", len(tablets)), zap.Duration("took", time.Since(began)))
	}
	return damaged, err
}

// setDamage records why tablets cannot be served, or clears that, and puts their
// new descriptors in the list.
func (m *Master) setDamage(ctx context.Context, tablets []*metadata.Descriptor, damage string) error {
	var changes []metadata.Change
	for i, d := range tablets {
		if d.Damage != damage {
			tablets[i] = d.Clone()
			tablets[i].Damage = damage
			changes = append(changes, metadata.Replace(tablets[i]))
		}
	}
	if len(changes) > 0 && damage != "" {
		m.config.Log.Error("cannot recover tablets", zap.Int("tablets", len(changes)), zap.String("cause", damage))
	}
	return m.config.Metadata.Apply(ctx, changes...)
}

// sortLog has each server sort a part of the log, so that it is read once, and
// adds the resulting files to the tablets only if all succeed.
func (m *Master) sortLog(ctx context.Context, view *coord.View, log string, extent store.Extent, tablets []*metadata.Descriptor) error {
	if extent.Empty() {
		return nil
	}
	members, batches := fleet.Members(view), extent.End-extent.First
	if len(members) == 0 {
		return errNotMaster
	}
	// A small log is sorted here, where no other failure can hold it up.
	if local := slices.IndexFunc(members, func(member fleet.Member) bool { return m.config.Directory.IsLocal(member.ID) }); local > 0 {
		members[0], members[local] = members[local], members[0]
	}
	parts := min(store.Position(len(members)), max(batches/minPartBatches, 1))
	results := make([][]fleet.Recovered, parts)
	sorting, sortCtx := errgroup.WithContext(ctx)
	for i := range parts {
		part := store.Extent{First: extent.First + batches*i/parts, End: extent.First + batches*(i+1)/parts}
		sorting.Go(func() error {
			return m.call(sortCtx, members[i].ID, func(server fleet.Server) (err error) {
				results[i], err = server.Recover(sortCtx, &fleet.RecoverRequest{Log: log, Part: part, Tablets: tablets})
				return err
			})
		})
	}
	if err := sorting.Wait(); err != nil {
		return err
	}
	for _, part := range results {
		for i, recovered := range part {
			tablets[i].Append(recovered.Groups)
			tablets[i].Flushed = max(tablets[i].Flushed, recovered.Last)
		}
	}
	return nil
}
