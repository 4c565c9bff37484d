package bttest

import (
	"context"
	"time"

	"github.com/tepuidb/tepui/server/fault"
)

// Reset deletes every table and other resource, clears the fault rules, sets the
// clock back to real time and loads the seed again. Saved states stay.
func (s *Server) Reset(ctx context.Context) error { return s.node.TestControls().Reset(ctx) }

// Save keeps the present state under a name. It copies no rows.
func (s *Server) Save(ctx context.Context, name string) error {
	return s.node.TestControls().Save(ctx, name)
}

// Restore returns to a saved state, with the clock as far ahead as it was then,
// and clears the fault rules.
func (s *Server) Restore(ctx context.Context, name string) error {
	return s.node.TestControls().Restore(ctx, name)
}

// Forget deletes a saved state.
func (s *Server) Forget(ctx context.Context, name string) error {
	return s.node.TestControls().Forget(ctx, name)
}

// Now is the time by the server's clock.
func (s *Server) Now() time.Time { return s.node.TestControls().Clock.Now() }

// Advance moves forward the clock that server timestamps, garbage collection and
// backup expiry use.
func (s *Server) Advance(ctx context.Context, by time.Duration) error {
	return s.node.TestControls().Advance(ctx, by)
}

// Collect makes every cell that a garbage-collection rule now covers unreadable.
func (s *Server) Collect(ctx context.Context) error { return s.node.TestControls().Collect(ctx) }

// Fault is a rule that chooses calls and says what happens to them.
type Fault = fault.Rule

// The kinds of Fault.
const (
	// Error fails the call, which changes nothing.
	Error = fault.Error
	// Delay holds the call, which then runs as usual.
	Delay = fault.Delay
	// Cut fails a stream that has more to send after Fault.Rows.
	Cut = fault.Cut
	// Entries fails some entries of MutateRows, and applies the others.
	Entries = fault.Entries
	// LostReply lets the call take effect, then fails it.
	LostReply = fault.LostReply
)

// AddFault puts a rule in force. A call is hit by the first rule that chooses it.
func (s *Server) AddFault(rule Fault) error { return s.node.TestControls().Faults.Add(rule) }

// FaultHits is how many calls each rule has hit, in the order that they were added.
func (s *Server) FaultHits() (hits []int) {
	for _, tally := range s.node.TestControls().Faults.Tallies() {
		hits = append(hits, tally.Hits)
	}
	return hits
}

// ClearFaults removes every rule.
func (s *Server) ClearFaults() { s.node.TestControls().Faults.Clear() }
