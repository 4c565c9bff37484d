package master

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/master/plan"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// reshape carries out some merges or, when there are none, some moves.
func (m *Master) reshape(ctx context.Context, f *plan.Fleet, tablets []plan.Tablet) error {
	var errs []error
	merges := f.Merges(tablets)
	for _, lower := range merges[:min(len(merges), movesPerPass)] {
		errs = append(errs, m.merge(ctx, lower.Table, lower.Range.End))
	}
	if len(merges) == 0 || errors.Join(errs...) != nil {
		errs = append(errs, m.balance(ctx, f))
	}
	return ignoreRefusals(errs)
}

// balance makes some moves: with balancing off, only those off draining servers.
func (m *Master) balance(ctx context.Context, f *plan.Fleet) error {
	view, err := m.config.Coord.View(ctx)
	if err != nil {
		return err
	}
	members := fleet.Members(view)
	var errs []error
	for _, move := range f.Balance(movesPerPass) {
		if fleet.Balancing(view) || slices.ContainsFunc(members, func(n fleet.Member) bool { return n.ID == move.Tablet.Server && n.Draining }) {
			errs = append(errs, m.move(ctx, move.Tablet.Table, move.Tablet.Range.Start, move.To))
		}
	}
	return ignoreRefusals(errs)
}

// balanceNow is balance between passes.
func (m *Master) balanceNow(ctx context.Context) error {
	view, err := m.config.Coord.Sync(ctx) // a node may have only just joined
	if err != nil {
		return err
	}
	members := fleet.Members(view)
	reports, err := m.poll(ctx, members, &fleet.ReportRequest{})
	if err != nil {
		return err
	}
	return m.balance(ctx, plan.NewFleet(members, reports, m.config.SplitBytes))
}

// ignoreRefusals drops the errors that mean that the tablets are no longer as they
// were reported.
func ignoreRefusals(errs []error) error {
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool {
		return api.KindOf(err) == api.Precondition || api.KindOf(err) == api.NoTable
	})...)
}

// whileUnloaded runs steps that leave tablets without a server for a moment. If
// they fail, the next pass comes at once to put that right.
func (m *Master) whileUnloaded(steps func() error) error {
	add := func(n int) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.mu.reshaping += n
	}
	add(1)
	err := steps()
	add(-1)
	if err != nil {
		select {
		case m.wake <- struct{}{}:
		default:
		}
	}
	return err
}

// around reads the rows of the tablet that holds key and of the one before it,
// if there is one.
func (m *Master) around(ctx context.Context, table cell.TableID, key []byte) (before, holder *metadata.Descriptor, err error) {
	snapshot, err := m.config.Catalog.Snapshot(ctx)
	if err != nil {
		return nil, nil, err
	}
	if !metadata.Live(snapshot, table) {
		return nil, nil, api.ErrTableDeleted
	}
	end := key
	if len(key) == 0 {
		end = cell.Successor(nil)
	}
	tablets, err := m.config.Metadata.Find(ctx, table, end, 2)
	if err != nil {
		return nil, nil, err
	}
	for _, d := range tablets {
		if d.Damage != "" && d.Range.Contains(key) {
			return nil, nil, api.Errorf(api.Damaged, "%s", d.Damage)
		} else if d.Damage != "" {
			continue
		}
		if steady, err := m.config.Metadata.Steady(ctx, d); err != nil {
			return nil, nil, err
		} else if !steady {
			break
		}
		if d.Range.Contains(key) {
			return before, d, nil
		}
		before = d
	}
	return nil, nil, errUnsettled
}

func (m *Master) unload(ctx context.Context, d *metadata.Descriptor) error {
	if d.Server == 0 {
		return nil
	}
	return m.call(ctx, d.Server, func(server fleet.Server) error {
		return server.Unload(ctx, &fleet.Span{Table: d.Table, Range: d.Range})
	})
}

// move puts the tablet that holds key on a server. The old one flushes it
// first, so the new one replays nothing and copies nothing.
func (m *Master) move(ctx context.Context, table cell.TableID, key []byte, to api.ServerID) error {
	view, err := m.config.Coord.Sync(ctx) // the server may have only just joined
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(fleet.Members(view), func(member fleet.Member) bool { return member.ID == to }) {
		return api.Errorf(api.Precondition, "server %v is not alive", to)
	}
	_, d, err := m.around(ctx, table, key)
	if err != nil {
		return err
	}
	err = m.whileUnloaded(func() (err error) {
		if d.Server != to {
			if err = m.unload(ctx, d); err == nil {
				_, d, err = m.around(ctx, table, key)
			}
		}
		if err != nil {
			return err
		}
		return m.assign(ctx, []*metadata.Descriptor{d}, to)
	})
	if err == nil {
		m.config.Log.Info("moved a tablet", zap.Uint64("table", uint64(table)), zap.Stringer("to", to))
	}
	return err
}

// merge joins the two tablets that meet at key, if there are two.
func (m *Master) merge(ctx context.Context, table cell.TableID, key []byte) error {
	lower, upper, err := m.around(ctx, table, key)
	if err != nil || len(key) == 0 || !bytes.Equal(upper.Range.Start, key) {
		return err
	}
	if lower == nil {
		return errUnsettled
	}
	if !metadata.Mergeable(lower, upper) {
		return api.Errorf(api.Precondition, "one of the tablets has yet to move to the table's new locality groups")
	}
	return m.whileUnloaded(func() error {
		// Whether or not it comes off, what was unloaded needs a server again.
		return errors.Join(m.join(ctx, lower, upper), m.assignTable(ctx, table))
	})
}

// join unloads two neighbours and makes them one tablet, which has no server.
func (m *Master) join(ctx context.Context, lower, upper *metadata.Descriptor) (err error) {
	table, key := upper.Table, upper.Range.Start
	var unloading errgroup.Group
	for _, d := range []*metadata.Descriptor{lower, upper} {
		unloading.Go(func() error { return m.unload(ctx, d) })
	}
	if err = unloading.Wait(); err == nil {
		lower, upper, err = m.around(ctx, table, key)
	}
	if err == nil && (lower == nil || lower.Server != 0 || upper.Server != 0 || !bytes.Equal(lower.Range.End, upper.Range.Start)) {
		err = errUnsettled
	}
	if err == nil {
		err = m.config.Metadata.Merge(ctx, lower, upper)
	}
	if err == nil {
		m.config.Log.Info("merged two tablets", zap.Uint64("table", uint64(table)))
	}
	return err
}
