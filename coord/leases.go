package coord

import (
	"maps"
	"sync"
	"time"

	"github.com/tepuidb/tepui/coord/internal/state"
	"github.com/tepuidb/tepui/internal/notify"
)

const reviewsPerLease = 8

// leaseTable is what one reign knows about the sessions. None of it is stored:
// a new leader gives everyone a full lease. Callers supply the time.
type leaseTable struct {
	length time.Duration
	// acknowledged announces that some session has a newer view.
	acknowledged notify.Signal

	mu       sync.Mutex
	leases   map[SessionID]*lease
	reviewed time.Time
}

type lease struct {
	deadline  time.Time
	seen      Index  // the session's view is at least this new
	ticket    uint64 // the next renewal must show this
	condemned bool   // its end is being logged, so it cannot be renewed
}

func newLeaseTable(length time.Duration) *leaseTable {
	return &leaseTable{length: length, leases: map[SessionID]*lease{}}
}

func (t *leaseTable) reviewInterval() time.Duration { return t.length / reviewsPerLease }

func (t *leaseTable) get(id SessionID, now time.Time) *lease {
	l, ok := t.leases[id]
	if !ok {
		l = &lease{deadline: now.Add(t.length)}
		t.leases[id] = l
	}
	return l
}

func (t *leaseTable) acknowledge(id SessionID, index Index, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.get(id, now); index > l.seen {
		l.seen = index
		t.acknowledged.Broadcast()
	}
}

func (t *leaseTable) hasSeen(id SessionID, index Index) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	l, ok := t.leases[id]
	return ok && l.seen >= index
}

// extend renews a lease if the client shows the ticket from the last reply. One
// that can send but not receive would otherwise keep its locks for ever.
func (t *leaseTable) extend(id SessionID, ticket uint64, now time.Time) (extended, condemned bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.get(id, now)
	if l.condemned || ticket < l.ticket {
		return false, l.condemned
	}
	if deadline := now.Add(t.length); deadline.After(l.deadline) {
		l.deadline = deadline
	}
	return true, false
}

// nextTicket is the ticket for the reply to a renewal that showed this one.
func (t *leaseTable) nextTicket(id SessionID, shown uint64, now time.Time) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.get(id, now)
	l.ticket = max(l.ticket, shown+1)
	return l.ticket
}

// review follows the sessions of tree, and reports whether any lease has run
// out. A late review means that the leader was stalled and could hear nobody, so
// that time counts against no lease. The only session is in nobody's way, and is
// spared: an emulator on a starved machine would otherwise fail calls.
func (t *leaseTable) review(tree *state.Tree, now time.Time) (overdue bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	stalled := max(0, now.Sub(t.reviewed)-t.reviewInterval())
	t.reviewed = now
	maps.DeleteFunc(t.leases, func(id SessionID, _ *lease) bool { return Index(id) <= tree.Index() && !tree.Alive(id) })
	sessions, condemned := 0, false
	for id := range tree.Sessions() {
		l := t.get(id, now)
		if left := l.deadline.Sub(now); left < t.length {
			l.deadline = l.deadline.Add(min(stalled, t.length-left))
		}
		sessions, condemned, overdue = sessions+1, condemned || l.condemned, overdue || l.overdue(now)
	}
	return condemned || overdue && sessions > 1
}

func (l *lease) overdue(now time.Time) bool { return l.condemned || !l.deadline.After(now) }

// condemn returns the sessions whose leases had run out by now, for good.
func (t *leaseTable) condemn(now time.Time) []SessionID {
	t.mu.Lock()
	defer t.mu.Unlock()
	var ids []SessionID
	for id, l := range t.leases {
		if l.overdue(now) {
			l.condemned = true
			ids = append(ids, id)
		}
	}
	return ids
}
