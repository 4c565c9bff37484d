// Package commitlog keeps mutations durable until an SSTable holds them. It
// gathers the records of concurrent writers into one append to the store.
//
//	batch: | format version 1 | (length uvarint | record)... |
//
// The store frames and checksums each batch, and replays it whole or not at all.
package commitlog

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tepuidb/tepui/internal/wire"
	"github.com/tepuidb/tepui/storage/store"
)

const (
	formatVersion = 1
	// keptBufferBytes bounds the buffers kept between batches.
	keptBufferBytes = 4 << 20
)

// State is how far a Commit has got.
type State int32

// The states. Durable and Failed are final.
const (
	Pending State = iota
	Durable
	Failed
)

// Commit is the fate of one batch of records. Nil is Durable.
type Commit struct {
	state atomic.Int32
	err   error // set before state is Failed
}

// State takes no lock.
func (c *Commit) State() State {
	if c == nil {
		return Durable
	}
	return State(c.state.Load())
}

// Log is the writing side of a commit log. It has no goroutine: whoever waits
// first writes the batch for everyone in it.
type Log struct {
	ctx  context.Context
	file store.Log
	// next is no later than the position of any batch yet to be written.
	next    atomic.Uint64
	written atomic.Int64
	total   *atomic.Int64

	mu      sync.Mutex
	settled sync.Cond
	open    *Commit // gathering records in batch; nil if there are none
	batch   []byte
	spare   []byte
	writing bool
	// crowded reports that someone has had to wait since the last batch began.
	crowded bool
}

// New writes to file for as long as ctx lasts, and adds the bytes to total.
func New(ctx context.Context, file store.Log, total *atomic.Int64) *Log {
	l := &Log{ctx: ctx, file: file, total: total}
	l.settled.L = &l.mu
	l.next.Store(1)
	return l
}

// Append queues a record, which the caller must then Wait for. If the record
// builds on an earlier one, after is that one's Commit: they fail together.
func (l *Log) Append(record []byte, after *Commit) (*Commit, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if after.State() == Failed {
		return nil, after.err
	}
	if l.open == nil {
		l.open = new(Commit)
		l.batch = append(l.batch, formatVersion)
	}
	l.batch = wire.AppendBytes(l.batch, record)
	return l.open, nil
}

// Wait returns once c is Durable, or with the reason that it Failed. A failed
// record is replayed only if nothing was committed after it.
func (l *Log) Wait(c *Commit) error {
	if c.State() == Durable {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for c.State() == Pending {
		if l.writing {
			l.crowded = true
			l.settled.Wait()
		} else {
			l.write()
		}
	}
	return c.err
}

// gather lets writers that are ready to run join the open batch, since a sync costs
// much the same for any number. It waits for nobody.
func (l *Log) gather() {
	const rounds = 4
	for i, size := 0, 0; i < rounds && size < len(l.batch); i++ {
		size = len(l.batch)
		l.mu.Unlock()
		runtime.Gosched()
		l.mu.Lock()
	}
}

// write commits the open batch, letting go of the lock meanwhile.
func (l *Log) write() {
	if l.writing = true; l.crowded {
		l.gather()
	}
	c, batch := l.open, l.batch
	l.open, l.batch, l.spare, l.crowded = nil, l.spare, nil, false
	l.mu.Unlock()
	position, err := l.file.Append(l.ctx, batch)
	l.mu.Lock()
	if err == nil {
		l.next.Store(uint64(position) + 1)
		l.written.Add(int64(len(batch)))
		l.total.Add(int64(len(batch)))
		c.state.Store(int32(Durable))
	} else {
		// What queued up meanwhile may build on the batch that failed.
		for _, failed := range []*Commit{c, l.open} {
			if failed != nil {
				failed.err = fmt.Errorf("write the commit log: %w", err)
				failed.state.Store(int32(Failed))
			}
		}
		l.open, l.batch = nil, l.batch[:0]
	}
	if cap(batch) <= keptBufferBytes {
		l.spare = batch[:0]
	}
	l.writing = false
	l.settled.Broadcast()
}

// Next is a redo point for every record appended from now on.
func (l *Log) Next() store.Position { return store.Position(l.next.Load()) }

// Written is the bytes committed so far.
func (l *Log) Written() int64 { return l.written.Load() }

// Trim frees the records before a redo point.
func (l *Log) Trim(before store.Position) error { return l.file.Trim(l.ctx, before) }

// Close waits for the batch being written. Later ones fail.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.writing {
		l.settled.Wait()
	}
	return l.file.Close()
}

// Replay visits the records in part of a sealed log. A record's bytes are valid
// only during the call.
func Replay(ctx context.Context, s store.Store, name string, part store.Extent, visit func(record []byte) error) error {
	return s.ReadLog(ctx, name, part, func(position store.Position, batch []byte) error {
		r := wire.NewReader(batch)
		if r.Uint() > formatVersion {
			return fmt.Errorf("log %s: %w", name, store.ErrFutureFormat)
		}
		for r.More() {
			if record := r.Bytes(); r.Err() == nil {
				if err := visit(record); err != nil {
					return err
				}
			}
		}
		if r.Err() != nil {
			return fmt.Errorf("log %s, batch %d: %w", name, position, store.ErrCorrupt)
		}
		return nil
	})
}
