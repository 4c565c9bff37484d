package dirstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/tepuidb/tepui/storage/store"
)

const (
	maxBatchBytes = 1<<31 - 1<<24

	// A write is slow, and is raced by a second, once it has taken slowWrite
	// plus its size at 20 MB/s.
	slowWrite        = 200 * time.Millisecond
	slowWritePerByte = 50 * time.Nanosecond
)

// logWriter implements store.Log.
//
// Whenever a batch is in doubt, because its write failed or is slow, the writer
// leaves the segment alone and starts another at that position. Erasing the
// frame instead could take it from under a sealer that has counted it.
type logWriter struct {
	dir    logDir
	writes sync.WaitGroup // includes the losers of races

	mu     sync.Mutex // held across I/O: it puts changes of the index in order
	index  index
	next   store.Position
	active *segment // nil when the next batch starts a segment
	used   int64    // bytes of frames in the latest segment
	serial uint64   // of the latest segment started
	frame  []byte
	untidy bool  // the directory may hold segments that index does not list
	ended  error // set once sealed or closed
}

func (w *logWriter) Append(ctx context.Context, batch []byte) (store.Position, error) {
	if len(batch) > maxBatchBytes {
		return 0, fmt.Errorf("%s: a batch of %d bytes is over the limit of %d", w.dir.dir, len(batch), maxBatchBytes)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended != nil {
		return 0, w.ended
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	w.frame = encodeFrame(w.frame, w.dir.seed, w.next, batch)
	if err := w.checkSeal(w.write(w.frame)); err != nil {
		w.retire()
		w.untidy = true
		if w.ended == nil {
			// If this fails too, the next segment's index voids the batch.
			_ = w.dir.publish(w.index)
		}
		return 0, err
	}
	w.next++
	return w.next - 1, nil
}

// write makes a frame durable in a listed segment.
func (w *logWriter) write(frame []byte) error {
	size := int64(len(frame))
	if w.active == nil || w.used+size > w.active.size {
		w.retire()
		s, err := w.dir.startSegment(w.plan(frame), frame)
		if err != nil {
			return err
		}
		return w.adopt(s, frame)
	}
	s, offset, done := w.active, w.used, make(chan error, 1)
	w.used += size
	w.writes.Go(func() { done <- s.write(frame, offset) })
	slow := time.NewTimer(slowWrite + time.Duration(size)*slowWritePerByte)
	defer slow.Stop()
	select {
	case err := <-done:
		return err
	case <-slow.C:
		return w.race(frame, done)
	}
}

// race is the paper's second log writer: it writes the frame to a new segment
// too, and goes on with whichever has it first. A new segment that loses is
// never listed, so it hides nothing.
func (w *logWriter) race(frame []byte, first <-chan error) error {
	w.frame, w.untidy = nil, true // the loser goes on reading the frame
	info, second := w.plan(frame), make(chan *segment, 1)
	w.writes.Go(func() {
		s, _ := w.dir.startSegment(info, frame) // on failure the first write decides
		second <- s
	})
	select {
	case err := <-first:
		if err == nil {
			w.writes.Go(func() {
				if s := <-second; s != nil {
					w.dir.abandon(s)
				}
			})
			return nil
		}
		if s := <-second; s != nil {
			w.retire()
			return w.adopt(s, frame)
		}
		return err
	case s := <-second:
		if s == nil {
			return <-first
		}
		stalled := w.active
		w.active = nil
		w.writes.Go(func() {
			<-first //nolint:errcheck // its frame is superseded, whatever became of it
			release(stalled.handle)
		})
		return w.adopt(s, frame)
	}
}

// plan describes a new segment that starts with the frame.
func (w *logWriter) plan(frame []byte) segmentInfo {
	w.serial++
	return segmentInfo{serial: w.serial, first: w.next, size: segmentSize(w.used, frame)}
}

// adopt lists a started segment and makes it the active one.
func (w *logWriter) adopt(s *segment, frame []byte) error {
	listed := w.index.followedBy(s.segmentInfo)
	if err := w.dir.draftIndex(listed); err != nil {
		w.dir.abandon(s)
		return err
	}
	w.index, w.active, w.used = listed, s, int64(len(frame))
	return w.dir.installIndex()
}

// retire ends the active segment after the last acknowledged batch.
func (w *logWriter) retire() {
	if w.active != nil {
		release(w.active.handle)
	}
	w.active, w.index = nil, w.index.endingAt(w.next)
}

func (w *logWriter) checkSeal(err error) error {
	err = w.dir.checkSeal(err)
	if errors.Is(err, store.ErrSealed) {
		w.ended = err
	}
	return classify(err)
}

func (w *logWriter) Trim(_ context.Context, before store.Position) error {
	doomed, err := w.unlist(before)
	if err != nil || len(doomed) == 0 {
		return err
	}
	// Appends go on while the blocks are freed.
	for _, path := range doomed {
		err = errors.Join(err, remove(w.dir.fs, path))
	}
	err = errors.Join(err, w.dir.fs.SyncDir(w.dir.dir))
	if err == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.untidy = true
	return w.checkSeal(err)
}

// unlist drops segments from the index, and returns the paths of those that no
// sealer can have seen listed.
func (w *logWriter) unlist(before store.Position) ([]string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended != nil {
		return nil, w.ended
	}
	if w.active != nil && before > w.active.first {
		// Otherwise a trickle of appends would keep trimmed batches for ever.
		w.retire()
		w.frame = nil
	}
	kept := w.index.trimmed(before)
	if len(kept.segments) == len(w.index.segments) && !w.untidy {
		return nil, nil
	}
	w.index, w.untidy = kept, true
	var entries []string
	err := w.dir.publish(kept)
	if err == nil {
		entries, err = w.dir.fs.ReadDir(w.dir.dir)
	}
	if err := w.checkSeal(err); err != nil {
		return nil, err
	}
	w.untidy = false
	listed := make(map[string]bool, len(kept.segments))
	for _, s := range kept.segments {
		listed[w.dir.segmentPath(s.serial)] = true
	}
	var doomed []string
	for _, entry := range entries {
		if path := w.dir.path(entry); strings.HasSuffix(entry, segmentSuffix) && !listed[path] {
			doomed = append(doomed, path)
		}
	}
	return doomed, nil
}

// Close records where the log ends, so that no damage to its last batch can
// pass for a torn write.
func (w *logWriter) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.writes.Wait()
	unrecorded := w.ended == nil && (len(w.index.segments) > 0 || w.untidy)
	w.retire()
	if w.ended == nil {
		w.ended = &fs.PathError{Op: "write", Path: w.dir.dir, Err: fs.ErrClosed}
	}
	if !unrecorded {
		return nil
	}
	err := w.checkSeal(nil)
	if err == nil {
		err = w.checkSeal(w.dir.publish(w.index))
	}
	return ignore(err, store.ErrSealed)
}
