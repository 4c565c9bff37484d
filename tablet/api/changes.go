package api

import (
	"time"

	"github.com/tepuidb/tepui/storage/cell"
)

// Change is one atomic change to a row, as a table's feed keeps it.
type Change struct {
	Sequence cell.Sequence
	Row      []byte
	// Garbage tells garbage collection from a user's write.
	Garbage bool
	// Mutations are SetCell with its real timestamp, Merge, DeleteColumn and
	// DeleteFamily. Increment and Append appear as SetCell, and DeleteRow as a
	// DeleteFamily for each family that held data.
	Mutations []Mutation
}

// ChangesRequest asks for the changes to a range after a sequence.
type ChangesRequest struct {
	Table Table
	Range cell.Range
	After cell.Sequence
	// Wait is how long the call may wait for a first change.
	Wait time.Duration
}

// ChangesResult covers the part of the requested range that lies in Tablet.
type ChangesResult struct {
	// Tablet is the whole range of the tablet that answered.
	Tablet cell.Range
	// Changes are durable, and ordered by sequence, then row.
	Changes []Change
	// Resume is the After of the next request. It misses nothing, whatever
	// becomes of the tablet and of the clocks.
	Resume cell.Sequence
	// Watermark is a time up to which the changes are complete, as long as the
	// servers' clocks agree. It advances even while nothing is written.
	Watermark cell.Sequence
}
