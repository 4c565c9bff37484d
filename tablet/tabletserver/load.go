package tabletserver

import (
	"context"
	"slices"
	"time"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/metadata"
)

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
