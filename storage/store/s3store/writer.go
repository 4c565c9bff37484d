package s3store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/tepuidb/tepui/storage/store"
)

const (
	// A busy writer could beat a sealer to every slot, so it looks for the
	// sealer's mark beside every so many appends.
	appendsPerMarkCheck = 8

	// A request is slow, and is raced by a second, once it has taken slowPut plus
	// its size at 10 MB/s.
	slowPut        = 500 * time.Millisecond
	slowPutPerByte = 100 * time.Nanosecond
)

// logWriter implements store.Log. It never passes a slot until it knows what
// holds it, so one seal is enough to stop it.
type logWriter struct {
	keys logKeys

	mu       sync.Mutex // held for the whole of an Append
	layout   layout     // whose last place is the next batch's
	attempts uint64
	inDoubt  bool  // a failed append may hold the next slot
	ended    error // set once sealed or closed

	trimming sync.Mutex // taken before mu
	floor    place      // the last that was cleared up to
}

func (w *logWriter) Append(ctx context.Context, batch []byte) (store.Position, error) {
	if len(batch) > maxBatchBytes {
		return 0, fmt.Errorf("log %s: a batch of %d bytes is over the limit of %d", w.keys.log, len(batch), maxBatchBytes)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended != nil {
		return 0, w.ended
	}
	w.attempts++
	if w.attempts%appendsPerMarkCheck == 0 {
		mark := make(chan error, 1)
		go func() { mark <- w.keys.checkMark(ctx) }()
		// A batch that won its slot is in the log, so only later ones are refused.
		defer func() { _ = w.note(<-mark) }()
	}
	if err := w.note(w.takeSlot(ctx, batch)); err != nil {
		w.inDoubt = true
		return 0, err
	}
	taken := w.layout.last
	w.layout.last, w.inDoubt = place{position: taken.position + 1, slot: taken.slot + 1}, false
	return taken.position, nil
}

// note remembers a seal.
func (w *logWriter) note(err error) error {
	if errors.Is(err, store.ErrSealed) {
		w.ended = err
	}
	return err
}

func (w *logWriter) takeSlot(ctx context.Context, batch []byte) error {
	for {
		key := w.keys.slotKey(w.layout.last.slot)
		err := w.race(ctx, key, record{layout: w.layout, attempt: w.attempts, batch: batch}.encode(key))
		if !errors.Is(err, errTaken) {
			return err
		}
		holder, err := w.holder(ctx)
		if err != nil || holder == w.attempts {
			return err
		}
		w.void()
	}
}

// holder returns the attempt that holds the next slot.
func (w *logWriter) holder(ctx context.Context) (uint64, error) {
	at := w.layout.last.slot
	key := w.keys.slotKey(at)
	data, err := w.keys.get(ctx, key)
	if err != nil {
		return 0, err
	}
	if len(data) == sealBytes {
		return 0, w.keys.sealedError()
	}
	r, ok := decodeRecord(key, at, data)
	if !ok {
		return 0, w.keys.corrupt(key, "checksum mismatch")
	}
	return r.attempt, nil
}

// void passes a slot that a failed append holds.
func (w *logWriter) void() {
	w.layout.voided = append(w.layout.voided, w.layout.last.position)
	w.layout.last.slot++
	w.inDoubt = false
}

// race is the paper's second log writer: a slow create-if-absent is sent again,
// and the first answer that settles the slot counts.
func (w *logWriter) race(ctx context.Context, key string, data []byte) error {
	var requests sync.WaitGroup
	defer requests.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan error, 2)
	send := func() { answers <- w.keys.put(ctx, key, data, ifAbsent) }
	requests.Go(send)
	select {
	case err := <-answers:
		return err
	case <-time.After(slowPut + time.Duration(len(data))*slowPutPerByte):
		requests.Go(send)
	}
	if err := <-answers; ignore(err, errTaken) == nil {
		return err
	}
	return <-answers
}

func (w *logWriter) Trim(ctx context.Context, before store.Position) error {
	w.trimming.Lock()
	defer w.trimming.Unlock()
	floor, err := w.findFloor(ctx, max(before, w.floor.position))
	if err != nil || floor == w.floor {
		return err
	}
	k := w.keys
	// Checking first keeps a writer that wakes late from leaving a floor behind.
	if err := k.checkMark(ctx); err != nil {
		return err
	}
	if err := k.put(ctx, k.floorsDir()+floor.name(), nil, overwrite); err != nil {
		return err
	}
	// With no mark yet, every sealer will see this floor and stay above it.
	if err := k.checkMark(ctx); err != nil {
		return err
	}
	w.mu.Lock()
	w.layout = w.layout.since(floor.position)
	w.mu.Unlock()
	w.floor = place{position: floor.position} // equals no floor, so a retry clears again
	if err := errors.Join(k.removeAfter(ctx, k.slotsDir(), floor.slot.name()), k.removeAfter(ctx, k.floorsDir(), floor.name())); err != nil {
		return err
	}
	w.floor = floor
	return nil
}

func (w *logWriter) findFloor(ctx context.Context, before store.Position) (place, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended != nil {
		return place{}, w.ended
	}
	if before >= w.layout.last.position && w.inDoubt {
		// The bytes of a failed append go with the rest.
		if _, err := w.holder(ctx); err == nil {
			w.void()
		} else if !errors.Is(err, store.ErrNotFound) {
			return place{}, w.note(err)
		}
	}
	return w.layout.find(min(before, w.layout.last.position)), nil
}

func (w *logWriter) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended == nil {
		w.ended = w.keys.explain(w.keys.slotsDir(), fs.ErrClosed)
	}
	return nil
}
