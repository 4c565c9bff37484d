package coord

import (
	"slices"
	"testing"
	"time"

	"github.com/tepuidb/tepui/coord/internal/state"
)

// leaseRig is a lease table with sessions 1 and 2, on a clock that the test moves.
type leaseRig struct {
	*leaseTable
	tree *state.Tree
	now  time.Time
}

func newLeaseRig() *leaseRig {
	r := &leaseRig{newLeaseTable(DefaultLease), state.NewTree().With(&state.Change{Index: 2, Opened: []SessionID{1, 2}}), time.Now()}
	r.review(r.tree, r.now)
	return r
}

// run holds so many punctual reviews, and returns the condemned.
func (r *leaseRig) run(reviews int) []SessionID {
	for range reviews {
		r.now = r.now.Add(r.reviewInterval())
		r.review(r.tree, r.now)
	}
	return slices.Sorted(slices.Values(r.condemn(r.now)))
}

func TestOnlyASilentSessionIsCondemned(t *testing.T) {
	r := newLeaseRig()
	if ids := r.run(reviewsPerLease - 1); ids != nil {
		t.Fatalf("a new leader condemned %v before a full lease", ids)
	}
	r.extend(1, 0, r.now)
	if ids := r.run(1); !slices.Equal(ids, []SessionID{2}) {
		t.Fatalf("condemned %v, want 2", ids)
	}
	if extended, condemned := r.extend(2, 0, r.now); extended || !condemned {
		t.Fatal("a condemned session was renewed")
	}
}

func TestAStalledLeaderBlamesNobody(t *testing.T) {
	r := newLeaseRig()
	r.now = r.now.Add(time.Hour)
	if ids := r.run(reviewsPerLease - 1); ids != nil {
		t.Fatalf("condemned %v after a stall", ids)
	}
	if ids := r.run(1); len(ids) != 2 {
		t.Fatalf("condemned %v a lease after the stall, want both", ids)
	}
}

func TestAClientThatHearsNoRepliesCannotRenew(t *testing.T) {
	r := newLeaseRig()
	ticket := r.nextTicket(1, 7, r.now)
	if extended, _ := r.extend(1, 7, r.now); extended {
		t.Fatal("renewed with a used ticket")
	}
	if again := r.nextTicket(1, 7, r.now); again != ticket {
		t.Fatalf("the lost ticket was %d, and its replacement %d", ticket, again)
	}
	if extended, _ := r.extend(1, ticket, r.now); !extended {
		t.Fatal("refused the current ticket")
	}
}

func TestTheOnlySessionIsSparedUntilThereIsASecond(t *testing.T) {
	r := newLeaseRig()
	r.tree = r.tree.With(&state.Change{Index: 3, Ended: []SessionID{2}})
	for range 3 * reviewsPerLease {
		if r.now = r.now.Add(r.reviewInterval()); r.review(r.tree, r.now) {
			t.Fatal("the only session is due to end")
		}
	}
	r.tree = r.tree.With(&state.Change{Index: 4, Opened: []SessionID{4}})
	if !r.review(r.tree, r.now) || !slices.Equal(r.condemn(r.now), []SessionID{1}) {
		t.Fatal("the silent session outlived the start of another")
	}
}
