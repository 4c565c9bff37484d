package run

import (
	"cmp"
	"math"

	"github.com/tepuidb/tepui/storage/cell"
)

// Bounds sums up some entries.
type Bounds struct {
	MinSequence, MaxSequence cell.Sequence
	// Expiry is when the last of them expires, or Never.
	Expiry cell.Sequence
}

// Never is later than any sequence.
const Never cell.Sequence = math.MaxInt64

// NoEntries is the bounds of nothing.
var NoEntries = Bounds{MinSequence: Never}

// Add takes in an entry, or with no expiry a tombstone.
func (b *Bounds) Add(sequence, expiry cell.Sequence) {
	b.MinSequence, b.MaxSequence = min(b.MinSequence, sequence), max(b.MaxSequence, sequence)
	b.Expiry = max(b.Expiry, cmp.Or(expiry, Never))
}

// Keeper decides which cells a copy of a row keeps.
type Keeper interface {
	// Column comes before each column's cells, and again if they are shown again.
	Column()
	Keep(*Entry) bool
}

// CopyUnchanged follows CopyColumn. It copies the family's next columns whole, which is
// several times quicker, for as long as each would be written just as it is stored and
// they fit in room. It adds them to bounds, and leaves the walker on the last.
func (w *Walker) CopyUnchanged(to *Builder, bounds *Bounds, room int, keeper Keeper) {
	c := &w.cursors[0]
	if len(w.cursors) > 1 || w.spans || len(c.rest) == 0 || c.first != to.first {
		return
	}
	rest, last, e := c.rest, c.column.Qualifier, &w.entry
	for len(rest) > 0 {
		var column Column
		entries, after, ok := splitColumn(rest, &column)
		if !ok || column.Slot != w.Column.Slot || len(c.rest)-len(after) > room || len(after) == 0 && c.piece.Split {
			break
		}
		with := *bounds
		for keeper.Column(); ok; {
			entries, ok = splitEntry(entries, &c.first, e) // which refuses a tombstone
			ok = ok && !e.apart && e.Sequence >= w.family.floor && keeper.Keep(e)
			if with.Add(e.Sequence, e.Expiry); len(entries) == 0 {
				break
			}
		}
		if !ok {
			break
		}
		last, *bounds, rest = column.Qualifier, with, after
	}
	to.Bytes = append(to.Bytes, c.rest[:len(c.rest)-len(rest)]...)
	c.column.Qualifier, c.rest, w.Column.Qualifier = last, rest, last
}
