package fleet

import (
	"context"
	"time"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// Server is a tablet server, in this process or another.
type Server interface {
	api.Server
	// Load serves the tablets within a span that METADATA assigns to the server.
	Load(ctx context.Context, span *Span) error
	// Unload flushes and releases the tablet that has exactly this span.
	Unload(ctx context.Context, span *Span) error
	// Recover sorts part of a dead server's log into SSTables.
	Recover(ctx context.Context, req *RecoverRequest) ([]Recovered, error)
	// EmptyLogs rids the server's logs of every record so far, by flushing its tablets.
	EmptyLogs(ctx context.Context) error
	Report(ctx context.Context, req *ReportRequest) (*Report, error)
}

// Span is some rows of a table.
type Span struct {
	Table cell.TableID
	Range cell.Range
}

// RecoverRequest names a part of a sealed log, and the tablets to recover from
// it, in METADATA's order and arranged for their schemas.
type RecoverRequest struct {
	Log     string
	Part    store.Extent
	Tablets []*metadata.Descriptor
}

// Recovered is what part of a log held for one tablet.
type Recovered struct {
	// Groups have the new files, oldest first.
	Groups []metadata.Group `json:",omitempty"`
	// Last is the highest sequence in them.
	Last cell.Sequence `json:",omitempty"`
}

// ReportRequest says what a Report should have.
type ReportRequest struct {
	// Files asks for HeldFiles in place of Tablets.
	Files bool
	// Events asks for Events as well.
	Events bool
	// Find asks only whether the server's store has this file.
	Find string `json:",omitempty"`
	// Usage asks for that in place of Tablets, once the server has taken Grants.
	Usage  bool
	Grants []Grant `json:",omitempty"`
}

// Report is a server's account of itself.
type Report struct {
	// Server may not be the one asked, if another has its address now.
	Server  api.ServerID
	Tablets []TabletReport
	// HeldFiles are being read or written.
	HeldFiles []string
	// ReleasedFiles grows whenever a file may have become garbage.
	ReleasedFiles uint64
	MemtableBytes int64
	// Found answers Find.
	Found bool `json:",omitempty"`
	// Usage covers the tablets of tables that have quotas.
	Usage []TabletUsage `json:",omitempty"`
	// Events are the latest few thousand, oldest first.
	Events []Event `json:",omitempty"`
}

// EventKind is something that happens to a tablet.
type EventKind string

// The kinds of event.
const (
	Loaded    EventKind = "load"
	Unloaded  EventKind = "unload"
	Flushed   EventKind = "minor compaction"
	Compacted EventKind = "merging compaction"
	Majored   EventKind = "major compaction"
	Parted    EventKind = "split"
)

// Event is one line of a tablet's history.
type Event struct {
	Span
	Kind EventKind
	At   time.Time
	Took time.Duration
	// Bytes is the size of the files written.
	Bytes int64
}

// TabletReport describes one tablet of a server.
type TabletReport struct {
	api.TabletStats
	// Fixed marks the tablet's end as a boundary that a user asked for.
	Fixed bool `json:",omitempty"`
}

// Master is the master, in this process or another.
type Master interface {
	Command(ctx context.Context, command *Command) error
}

// Verb is what a Command asks for.
type Verb uint8

// The verbs.
const (
	// Assign returns once all of Table's tablets are served.
	Assign Verb = iota + 1
	// Merge joins the two tablets of Table that meet at Key.
	Merge
	// Move puts the tablet of Table that holds Key on Server.
	Move
	// Sweep deletes the files and logs that nothing needs.
	Sweep
	// Purge is Sweep, once every server has emptied its logs.
	Purge
	// Balance makes a round of moves now, and returns once they are made.
	Balance
)

// Command is a request to the master. Each is safe to repeat.
type Command struct {
	Verb   Verb
	Table  cell.TableID
	Key    []byte
	Server api.ServerID
}
