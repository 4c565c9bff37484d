package tabletserver

import (
	"slices"
	"sync"
	"time"

	"github.com/tepuidb/tepui/tablet"
	"github.com/tepuidb/tepui/tablet/fleet"
)

const keptEvents = 2048

// history is the latest events on a server.
type history struct {
	mu     sync.Mutex
	events []fleet.Event
}

func (h *history) list() []fleet.Event {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.events)
}

func (s *Server) note(t *tablet.Tablet, kind fleet.EventKind, bytes int64, began time.Time) {
	switch counters := s.config.Counters; kind {
	case fleet.Flushed:
		counters.MinorCompactions.Add(1)
	case fleet.Compacted:
		counters.MergingCompactions.Add(1)
	case fleet.Majored:
		counters.MajorCompactions.Add(1)
	case fleet.Parted:
		counters.Splits.Add(1)
	}
	event := fleet.Event{Span: fleet.Span{Table: t.Table(), Range: t.Range()}, Kind: kind, At: began, Took: time.Since(began), Bytes: bytes}
	h := &s.history
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events = append(h.events[max(len(h.events)+1-keptEvents, 0):], event)
}
