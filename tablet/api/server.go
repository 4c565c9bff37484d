package api

import (
	"context"
	"fmt"

	"github.com/tepuidb/tepui/storage/cell"
)

// ServerID names one life of a tablet server: a restarted node has a new one.
// It is the id of the server's coord session.
type ServerID uint64

func (id ServerID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// Server is a tablet server as the tablet client sees it. A call for rows that
// it does not host fails with NotServing.
type Server interface {
	// Write is Data.Write. Once a write is refused with NotServing, so are all
	// after it, which keeps the writes of a row in order across retries.
	Write(ctx context.Context, table Table, writes []RowWrite, results []WriteResult)
	// Read delivers one batch from one tablet. It never calls sink.Pause.
	Read(ctx context.Context, req *BatchRequest, sink RowSink) (Batch, error)
	// Changes is Data.Changes.
	Changes(ctx context.Context, req *ChangesRequest) (*ChangesResult, error)
	// Control acts on the tablet that holds req.Range.Start, and describes it
	// as it was beforehand.
	Control(ctx context.Context, req *ControlRequest) (*TabletStats, error)
}

// BatchRequest asks for the next batch of a read.
type BatchRequest struct {
	ReadRequest
	// Window narrows Ranges to keys that one tablet holds.
	Window cell.Range
	// Continued marks a long read, whose blocks are not worth caching.
	Continued bool
}

// Batch is the outcome of a BatchRequest.
type Batch struct {
	ReadStats
	// Rows and Bytes count what the sink got.
	Rows, Bytes int64
	// More reports that the batch ended before its window did.
	More bool
	// Ended reports that the program has ended the read.
	Ended bool
	// LastScanned is the last key examined. It is set if More is.
	LastScanned []byte
}

// Action is what a ControlRequest does.
type Action uint8

// The actions.
const (
	Describe Action = iota
	// Flush writes the memtable out.
	Flush
	// Compact is a major compaction, after which no deleted data is left in the
	// tablet's files.
	Compact
	// Split makes Range.Start a boundary that automatic merges respect.
	Split
	// Drop deletes the tablet's rows that lie in Range.
	Drop
)

// ControlRequest asks for work on a whole tablet.
type ControlRequest struct {
	Table  Table
	Action Action
	Range  cell.Range
}
