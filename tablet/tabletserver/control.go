package tabletserver

import (
	"bytes"
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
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
