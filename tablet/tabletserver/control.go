package tabletserver

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// Control implements api.Server.
func (s *Server) Control(ctx context.Context, req *api.ControlRequest) (*api.TabletStats, error) {
	schema, err := s.schema(ctx, req.Table)
	if err != nil {
		return nil, err
	}
	h, err := s.tablets.find(req.Table.ID, req.Range.Start)
	if err != nil {
		return nil, err
	}
	state := h.State()
	if state.Descriptor == nil {
		return nil, errNotHosted
	}
	stats := h.stats(state)
	if req.Action == api.Describe {
		return &stats, nil
	}
	action, rows := req.Action, cell.Range{Start: slices.Clone(req.Range.Start), End: slices.Clone(req.Range.End)}
	return &stats, s.attend(ctx, func() error { return s.act(ctx, h, schema, action, rows) })
}

func (s *Server) act(ctx context.Context, h *hosted, schema *catalog.Table, action api.Action, rows cell.Range) (err error) {
	switch action {
	case api.Flush:
		if err = h.Flush(s.ctx); err == nil {
			err = s.trim(s.logOf(h.Table()))
		}
	case api.Compact:
		err = h.CompactFully(s.ctx)
	case api.Split:
		if !bytes.Equal(rows.Start, h.Range().Start) {
			err = s.split(h, rows.Start)
		}
	case api.Drop:
		err = h.Drop(s.ctx, schema, rows, func(context.Context) error { return s.admit(ctx, h) })
	default:
		err = api.Errorf(api.Invalid, "unknown action %d", action)
	}
	h.review()
	s.progress.Broadcast()
	return err
}

// attend runs work that cannot stop halfway, and so may outlast its caller. A
// master that waited for it could never recover the METADATA that it waits for.
func (s *Server) attend(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	s.intake.Lock()
	if s.ctx.Err() == nil {
		s.workers.Go(func() { done <- work() })
	} else {
		done <- errNotHosted
	}
	s.intake.Unlock()
	select {
	case err := <-done:
		return s.unlessFenced(err)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// unlessFenced turns a failure that came of losing the tablet into NotServing,
// so that the caller tries the new owner.
func (s *Server) unlessFenced(err error) error {
	if err != nil && (s.ctx.Err() != nil || !s.session.Valid()) {
		return errNotHosted
	}
	return err
}

func (s *Server) split(h *hosted, key []byte) error {
	if h.Table() == metadata.RootTable {
		return api.Errorf(api.Invalid, "the root tablet never splits")
	}
	began := time.Now()
	lower, upper, err := h.Split(s.ctx, key)
	if err != nil {
		return err
	}
	s.tablets.replace(h.Table(), h, lower, upper)
	s.note(h.Tablet, fleet.Parted, 0, began)
	s.config.Log.Debug("split a tablet", zap.Uint64("table", uint64(h.Table())))
	return nil
}

// EmptyLogs implements fleet.Server.
func (s *Server) EmptyLogs(ctx context.Context) error {
	return s.attend(ctx, func() error {
		// If writes go on, the first checkpoint only ends the segment that they are in.
		if err := s.Checkpoint(); err != nil {
			return err
		}
		return s.Checkpoint()
	})
}

// Checkpoint flushes every tablet and trims the logs.
func (s *Server) Checkpoint() error {
	tablets := s.tablets.all()
	// Each level's flush writes to the one above it.
	for level := range s.loading {
		var flushes errgroup.Group
		flushes.SetLimit(8)
		for _, h := range tablets {
			if levelOf(h.Table()) == level {
				flushes.Go(func() error {
					if err := h.Flush(s.ctx); api.KindOf(err) != api.NotServing && api.KindOf(err) != api.NoTable {
						return err
					}
					return nil
				})
			}
		}
		if err := flushes.Wait(); err != nil {
			return err
		}
	}
	return errors.Join(s.trim(s.dataLog), s.trim(s.metadataLog))
}

// levelOf is 0 for users' tables, 1 for METADATA and 2 for the root.
func levelOf(table cell.TableID) int {
	switch table {
	case metadata.RootTable:
		return 2
	case metadata.MetaTable:
		return 1
	}
	return 0
}

// Load implements fleet.Server.
func (s *Server) Load(ctx context.Context, span *fleet.Span) error {
	loading := &s.loading[levelOf(span.Table)]
	loading.Lock()
	defer loading.Unlock()
	// A row is trusted only if no tablet was here to change it during the read,
	// so a late or repeated request can do no harm.
	before := s.tablets.of(span.Table)
	rows, err := s.config.Metadata.Rows(ctx, span.Table, span.Range)
	if err != nil {
		return err
	}
	var opened []*tablet.Tablet
	for _, d := range rows {
		if d.Server == s.id && !slices.ContainsFunc(before, func(h *hosted) bool { return h.Range().Overlaps(d.Range) }) {
			opened = append(opened, tablet.Open(&s.host, s.logOf(d.Table).Log, d))
			s.note(opened[len(opened)-1], fleet.Loaded, 0, time.Now())
		}
	}
	s.tablets.replace(span.Table, nil, opened...)
	return nil
}

// Unload implements fleet.Server.
func (s *Server) Unload(ctx context.Context, span *fleet.Span) error {
	h, err := s.tablets.find(span.Table, span.Range.Start)
	if err != nil || !h.Range().Equal(span.Range) {
		return errNotHosted
	}
	return s.attend(ctx, func() error { return s.release(h) })
}

func (s *Server) release(h *hosted) error {
	began := time.Now()
	err := h.Release(s.ctx)
	if err == nil {
		s.note(h.Tablet, fleet.Unloaded, 0, began)
	}
	// A release whose reply was lost can fail although it took effect. If the
	// closed tablet stayed, it would keep its rows from being loaded here again.
	if h.State().Descriptor == nil {
		s.tablets.replace(h.Table(), h)
	}
	return err
}

// Recover implements fleet.Server.
func (s *Server) Recover(ctx context.Context, req *fleet.RecoverRequest) ([]fleet.Recovered, error) {
	// The log may have been written under a schema that has not reached here.
	if _, err := s.config.Catalog.Sync(ctx); err != nil {
		return nil, err
	}
	return tablet.Recover(ctx, &s.host, req, max(s.config.MemtableBytes-s.host.Memory.Load(), s.flushBytes()))
}

// Report implements fleet.Server.
func (s *Server) Report(ctx context.Context, req *fleet.ReportRequest) (_ *fleet.Report, err error) {
	report := &fleet.Report{Server: s.id, ReleasedFiles: s.host.Files.Released(), MemtableBytes: s.host.Memory.Load()}
	if req.Events {
		report.Events = s.history.list()
	}
	if req.Find != "" {
		report.Found, err = store.Has(ctx, s.config.Store, req.Find)
		return report, tablet.Classify(err)
	}
	if req.Usage {
		report.Usage, err = s.reportUsage(ctx, req.Grants)
		return report, err
	}
	if req.Files {
		// A stopping server lets go of files that it may yet prove to have registered.
		if report.HeldFiles = s.host.Files.Held(); s.ctx.Err() != nil {
			return nil, errStopped
		}
		return report, nil
	}
	for _, h := range s.tablets.all() {
		if state := h.State(); state.Descriptor != nil {
			report.Tablets = append(report.Tablets, fleet.TabletReport{TabletStats: h.stats(state), Fixed: state.Descriptor.Fixed})
		}
	}
	return report, nil
}
