// Package api holds the requests, errors and interfaces through which front
// ends reach tablets. It is a leaf: it knows nothing of who serves them.
package api

import (
	"context"

	"github.com/tepuidb/tepui/storage/cell"
)

// Table names a table and the version of its schema that a request was checked
// against. A server whose schema is older catches up before it answers.
type Table struct {
	ID      cell.TableID
	Version uint64
}

// Data is the whole of a cluster's data, as front ends see it. It finds the
// tablets, and holds and re-routes a call through splits, moves and failover.
type Data interface {
	// Write applies each row's write atomically, and those of one row in
	// order. It fills results, which has one element for each write.
	Write(ctx context.Context, table Table, writes []RowWrite, results []WriteResult)
	// Read hands the matching rows to sink, in order, on the caller's goroutine.
	Read(ctx context.Context, req *ReadRequest, sink RowSink) (ReadStats, error)
	// Changes reads the change feed of the tablet that holds req.Range.Start.
	Changes(ctx context.Context, req *ChangesRequest) (*ChangesResult, error)
	// Tablets describes a table's tablets in key order. They tile the table.
	Tablets(ctx context.Context, table Table) ([]TabletStats, error)
}

// TabletStats is the size and load of one tablet.
type TabletStats struct {
	Table cell.TableID
	Range cell.Range
	// Bytes estimates the stored size, memtables included.
	Bytes int64
	// Load is the recent share of one core spent serving the tablet.
	Load float64
}
