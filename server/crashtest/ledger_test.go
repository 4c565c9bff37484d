package crashtest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

const (
	left = cell.FirstFamily + iota
	right
)

var errWrong = errors.New("wrong answer")

// row is the cells that the tests use. The zero row is an absent one.
type row struct {
	first, second string // in the family left
	third         string // in the family right, like count
	count         int64
}

func (r row) set(value string) row { return row{value, value, value, r.count} }

// setCells is the mutations that row.set stands for.
func setCells(value string) []api.Mutation {
	return []api.Mutation{
		{Op: api.SetCell, Family: left, Qualifier: []byte("first"), Value: []byte(value)},
		{Op: api.SetCell, Family: left, Qualifier: []byte("second"), Value: []byte(value)},
		{Op: api.SetCell, Family: right, Qualifier: []byte("third"), Value: []byte(value)},
	}
}

var incrementCount = api.Mutation{Op: api.Increment, Family: right, Qualifier: []byte("count"), Value: binary.BigEndian.AppendUint64(nil, 1)}

// rows gathers a read.
type rows map[string]row

func (found rows) Row(from *cell.Row) error {
	var r row
	for _, c := range slices.Backward(from.Cells) { // so that the newest version stays
		switch string(c.Qualifier) {
		case "first":
			r.first = string(c.Value)
		case "second":
			r.second = string(c.Value)
		case "third":
			r.third = string(c.Value)
		case "count":
			r.count = int64(binary.BigEndian.Uint64(c.Value))
		default:
			return fmt.Errorf("%w: row %s has a column %q", errWrong, from.Key, c.Qualifier)
		}
	}
	found[string(from.Key)] = r
	return nil
}

func (rows) Pause([]byte) error { return nil }

// ledger knows every state that each row may be in. A row has several only
// after a change whose outcome is unknown.
type ledger struct {
	mu       sync.Mutex
	possible map[string][]row
}

func newLedger(keys []string) *ledger {
	l := &ledger{possible: map[string][]row{}}
	for _, key := range keys {
		l.possible[key] = []row{{}}
	}
	return l
}

// record notes a change to some rows. Changes to one row must either come one
// at a time or commute.
func (l *ledger) record(keys cell.Range, change func(row) row, acknowledged bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, before := range l.possible {
		if !keys.Contains([]byte(key)) {
			continue
		}
		after := map[row]bool{}
		for _, r := range before {
			if after[change(r)] = true; !acknowledged {
				after[r] = true
			}
		}
		l.possible[key] = slices.Collect(maps.Keys(after))
	}
}

// verify judges a read of some rows, made while none of them was being changed.
func (l *ledger) verify(keys cell.Range, found rows) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, r := range found {
		if l.possible[key] == nil {
			return fmt.Errorf("%w: row %s was never written, yet is %+v", errWrong, key, r)
		}
	}
	for key, possible := range l.possible {
		if keys.Contains([]byte(key)) && !slices.Contains(possible, found[key]) {
			return fmt.Errorf("%w: row %s is %+v, not one of %+v", errWrong, key, found[key], possible)
		}
	}
	return nil
}

// settle takes what recovery made of the unknown outcomes as final.
func (l *ledger) settle(found rows) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range l.possible {
		l.possible[key] = []row{found[key]}
	}
}
