// Package cell is the data model that every layer shares: rows, cells, key
// ranges and time spans.
package cell

import (
	"bytes"
	"cmp"
	"math"
	"time"
)

// TableID names a table for good: ids are never reused, so the data of a
// dropped table cannot return under its name.
type TableID uint64

// FamilyID names a column family within a table. Ids are never reused, and
// their order is the order of families in a row.
type FamilyID uint32

// FirstFamily is the lowest id of a user's family. The engine keeps its own
// state under the ids below it.
const FirstFamily FamilyID = 8

// Sequence orders the mutations of a tablet. It is the commit time in Unix
// nanoseconds, raised where needed so that it always grows.
type Sequence int64

// Time is the commit time that s stands for.
func (s Sequence) Time() time.Time { return time.Unix(0, int64(s)) }

// SequenceAt is the sequence of a commit at t.
func SequenceAt(t time.Time) Sequence { return Sequence(t.UnixNano()) }

// Cell is one version of one column.
type Cell struct {
	Family    FamilyID
	Timestamp int64 // in the table's Unit
	Qualifier []byte
	Value     []byte
	Label     string // set by row programs, never stored
	// Expiry, unless zero, is when the cell vanishes. It is known only next to the data.
	Expiry Sequence
}

const (
	// MaxKeyBytes is the longest row key that Cloud Bigtable takes. The engine has no limit.
	MaxKeyBytes = 4 << 10
	// MaxValueBytes is the largest value of a cell.
	MaxValueBytes = 100 << 20
)

// Row is a key with cells in the order of Compare.
type Row struct {
	Key   []byte
	Cells []Cell
}

// Compare orders cells by family, then qualifier, then newest first.
func Compare(a, b *Cell) int {
	if a.Family != b.Family {
		return cmp.Compare(a.Family, b.Family)
	}
	if c := bytes.Compare(a.Qualifier, b.Qualifier); c != 0 {
		return c
	}
	return cmp.Compare(b.Timestamp, a.Timestamp)
}

// Span is the timestamps from Min to Max, both included.
type Span struct{ Min, Max int64 }

// AllTime holds every timestamp.
var AllTime = Span{math.MinInt64, math.MaxInt64}

// Contains reports whether the timestamp lies in s.
func (s Span) Contains(timestamp int64) bool { return s.Min <= timestamp && timestamp <= s.Max }

// Unit is the length of one step of a table's timestamps, in microseconds.
// Storing steps, not microseconds, lets a table of milliseconds use the whole
// int64 range.
type Unit int64

// The units that a table can have.
const (
	Micros Unit = 1
	Millis Unit = 1000
)

// ToMicros converts a stored timestamp, stopping at the largest whole step.
func (u Unit) ToMicros(timestamp int64) int64 {
	const safe = math.MaxInt64 / int64(Millis)
	if timestamp > safe {
		timestamp = min(timestamp, math.MaxInt64/int64(u))
	}
	return timestamp * int64(u)
}

// split divides a table's timestamps by a constant, which is several times quicker than by u.
func (u Unit) split(micros int64) (steps, rest int64) {
	switch u {
	case Micros:
		return micros, 0
	case Millis:
		return micros / int64(Millis), micros % int64(Millis)
	}
	return micros / int64(u), micros % int64(u)
}

// Floor is the latest timestamp at or before micros.
func (u Unit) Floor(micros int64) int64 {
	steps, rest := u.split(micros)
	if rest < 0 {
		steps--
	}
	return steps
}

// Ceil is the earliest timestamp at or after micros.
func (u Unit) Ceil(micros int64) int64 {
	steps, rest := u.split(micros)
	if rest > 0 {
		steps++
	}
	return steps
}
