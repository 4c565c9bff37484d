package run

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tepuidb/tepui/storage/cell"
)

// newest keeps so many versions of each column.
type newest struct{ versions, seen int }

func (k *newest) Column() { k.seen = 0 }

func (k *newest) Keep(*Entry) bool {
	k.seen++
	return k.seen <= k.versions
}

// randomRun draws from few timestamps and sequences, so that many equal the first.
func randomRun(random *rand.Rand) []byte {
	var b Builder
	sequence := func() cell.Sequence { return 1 + cell.Sequence(random.IntN(30)/8) }
	for family := cell.FirstFamily; family < cell.FirstFamily+2; family++ {
		if random.IntN(10) == 0 {
			b.Column(&Column{Slot: FamilySlot(family)})
			b.Tombstone(Tombstone{cell.AllTime, sequence()})
		}
		for i := range random.IntN(8) {
			b.Column(&Column{ColumnSlot(family), fmt.Append(nil, i)})
			if random.IntN(10) == 0 {
				b.Tombstone(Tombstone{cell.Span{Min: 2, Max: 3}, sequence()})
			}
			for timestamp := 1 + random.Int64N(3); timestamp > 0; timestamp-- {
				s := sequence()
				b.Entry(&Entry{Timestamp: timestamp, Sequence: s, Since: s - cell.Sequence(random.IntN(2)), Expiry: cell.Sequence(random.IntN(3)), Value: fmt.Append(nil, timestamp)})
			}
		}
	}
	return b.Bytes
}

// boundedSink notes the bounds of what it is given.
type boundedSink struct {
	Builder
	bounds Bounds
}

func (s *boundedSink) Entry(e *Entry) {
	s.bounds.Add(e.Sequence, e.Expiry)
	s.Builder.Entry(e)
}

func TestCopyingColumnsWholeChangesNoByte(t *testing.T) {
	random, copiedWhole := rand.New(rand.NewPCG(1, 1)), 0
	for range 5000 {
		run, floor, tombstones := randomRun(random), cell.Sequence(random.IntN(3)), random.IntN(2) == 0
		keeper := &newest{versions: 2 + random.IntN(2)}
		copyRun := func(room int) *boundedSink {
			sink := &boundedSink{bounds: NoEntries}
			var w Walker
			w.Reset(floor)
			for w.Add(&Piece{Bytes: run}); w.Next(); {
				if w.CopyColumn(sink, tombstones, keeper) {
					before := len(sink.Bytes)
					w.CopyUnchanged(&sink.Builder, &sink.bounds, room, keeper)
					if copiedWhole += len(sink.Bytes) - before; len(sink.Bytes)-before > room {
						t.Fatalf("copied %d bytes into room for %d", len(sink.Bytes)-before, room)
					}
				}
			}
			if w.Err() != nil {
				t.Fatal(w.Err())
			}
			return sink
		}
		want, got := copyRun(0), copyRun(random.IntN(400))
		if !bytes.Equal(got.Bytes, want.Bytes) || got.bounds != want.bounds {
			t.Fatalf("run %x became %x within %v, not %x within %v", run, got.Bytes, got.bounds, want.Bytes, want.bounds)
		}
	}
	if copiedWhole == 0 {
		t.Error("nothing was copied whole")
	}
}

func TestCellsOfOneWriteStoreTheirTimeOnce(t *testing.T) {
	var b Builder
	entry := Entry{Timestamp: 5, Sequence: 7, Since: 7, Value: []byte("v")}
	var sizes []int
	for _, qualifier := range []string{"a", "b"} {
		b.Column(&Column{ColumnSlot(cell.FirstFamily), []byte(qualifier)})
		b.Entry(&entry)
		sizes = append(sizes, len(b.Bytes))
	}
	if saved := 2*sizes[0] - sizes[1]; saved != 16 {
		t.Errorf("the second cell saves %d bytes", saved)
	}
	var w Walker
	w.Add(&Piece{Bytes: b.Bytes})
	for range sizes {
		if !w.Next() {
			t.Fatal(w.Err())
		}
		if e := w.Entry(); e == nil || e.Timestamp != 5 || e.Sequence != 7 || e.Since != 7 {
			t.Errorf("column %s has %+v", w.Column.Qualifier, e)
		}
	}
}
