// Package store stands in for GFS: every byte of table data goes through it.
//
// A store holds immutable files, and logs that can be appended to, sealed and
// replayed. Several nodes may share one. Names are made of letters, digits,
// '-' and '.' (see CheckName), and are never reused.
package store

import (
	"context"
	"errors"
	"io"
)

// Errors that callers act on. Implementations wrap them with the file's name.
var (
	ErrNotFound = errors.New("not found")
	// ErrSealed means that another process has ended the log.
	ErrSealed = errors.New("log is sealed")
	// ErrFull means that the store has no room.
	ErrFull = errors.New("no space left in the store")
	// ErrCorrupt marks stored bytes that are damaged or missing.
	ErrCorrupt = errors.New("stored data is damaged")
	// ErrFutureFormat marks bytes that a later release wrote.
	ErrFutureFormat = errors.New("written in a newer format than this release reads")
)

// Store is safe for concurrent use.
type Store interface {
	// Create starts a file, which appears whole at Commit or not at all.
	Create(ctx context.Context, name string) (Writer, error)
	Open(ctx context.Context, name string) (File, error)
	// List names the files, including any that a dead writer left unfinished.
	List(ctx context.Context) ([]string, error)
	// Delete removes a file, finished or not. A missing file is no error.
	Delete(ctx context.Context, name string) error

	// CreateLog starts a log. It fails with ErrSealed if the name was sealed.
	CreateLog(ctx context.Context, name string) (Log, error)
	// SealLog ends a log for good, even if its writer is alive or has yet to
	// create it. The extent holds every acknowledged append that is not
	// trimmed, and perhaps some that are. Every caller gets the same end until
	// the log is deleted; a deleted or never created log has the extent [1, 1).
	// Damage that hides the end is ErrCorrupt, and the writer is still fenced out.
	SealLog(ctx context.Context, name string) (Extent, error)
	// ReadLog replays the batches of a sealed log that lie in part, in order.
	// A batch's bytes are valid only during the call. Damage within part, or a
	// missing batch, is ErrCorrupt; damage before part is not an error. A
	// deleted log is ErrNotFound, unless part is empty.
	ReadLog(ctx context.Context, name string, part Extent, visit func(Position, []byte) error) error
	// ListLogs names the logs that have been created and not deleted.
	ListLogs(ctx context.Context) ([]string, error)
	// DeleteLog frees a sealed log. Its writer stays fenced out. A missing log
	// is no error.
	DeleteLog(ctx context.Context, name string) error
}

// Writer builds one file. It does its own buffering.
type Writer interface {
	io.Writer
	// Commit makes the file durable and visible.
	Commit() error
	// Abort discards the file. After a successful Commit it does nothing.
	Abort()
}

// File is an open immutable file, safe for concurrent use. Holding one costs
// no descriptor for long, so a server may keep any number open.
type File interface {
	// Read returns exactly length bytes, which the caller must not change. It
	// uses scratch if that is large enough and a copy is needed.
	Read(ctx context.Context, offset int64, length int, scratch []byte) ([]byte, error)
	Size() int64
	// Resident reports that Read returns the store's own memory without
	// copying, so that caching the result would gain nothing.
	Resident() bool
	Close() error
}

// Position numbers the batches of a log. Positions start at 1 and only grow.
type Position uint64

// Extent is the positions from First up to, but not including, End.
type Extent struct{ First, End Position }

// Empty reports that the extent holds no position.
func (e Extent) Empty() bool { return e.First >= e.End }

// Log is the writing side of a log. Append has one caller at a time; Trim may
// run beside it.
type Log interface {
	// Append returns once the batch is durable and certain to be replayed. It
	// does not keep the bytes.
	//
	// After a failure other than ErrSealed the log stays usable. The failed
	// batch may be replayed if the log ends there, but never once a later
	// Append has succeeded. That one takes its position, so positions have no gaps.
	Append(ctx context.Context, batch []byte) (Position, error)
	// Trim lets the store free the batches before a position. Once everything
	// appended is trimmed, none of it remains in the store. It may fail with
	// ErrSealed.
	Trim(ctx context.Context, before Position) error
	// Close releases the writer. It does not seal the log.
	Close() error
}

// Has reports whether a store has a finished file of some name.
func Has(ctx context.Context, s Store, name string) (bool, error) {
	file, err := s.Open(ctx, name)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, file.Close()
}
