package s3store

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tepuidb/tepui/storage/store"
)

// Replay keeps as many reads in flight as fit prefetchBytes, judging by the
// largest batch so far.
const (
	prefetchBytes = 16 << 20
	minPrefetch   = 2
	maxPrefetch   = 32
)

// SealLog implements store.Store.
func (s *Store) SealLog(ctx context.Context, name string) (store.Extent, error) {
	k, err := s.logKeys(name)
	if err != nil {
		return store.Extent{}, err
	}
	at, err := k.seal(ctx)
	if err != nil {
		return store.Extent{}, err
	}
	extent, _, err := k.describe(ctx, at)
	if err = k.checkDeleted(ctx, err); errors.Is(err, store.ErrNotFound) {
		return store.Extent{First: origin.position, End: origin.position}, nil
	}
	return extent, err
}

// seal takes the writer's next slot, unless another sealer has, and returns it.
func (k logKeys) seal(ctx context.Context) (slot, error) {
	// The mark stops trimming, which would reopen the slots from this floor on.
	if err := k.put(ctx, k.sealedMark(), nil, overwrite); err != nil {
		return 0, err
	}
	floor, err := k.floor(ctx)
	if err != nil {
		return 0, err
	}
	// Even a sealer that wins looks again: it may have slept through the log's
	// deletion, and won a slot below the real seal.
	for tried := slot(0); ; {
		at, isSeal, err := k.newest(ctx)
		if err != nil || isSeal {
			return at, err
		}
		next := max(at+1, floor.slot)
		if next == tried {
			return 0, fmt.Errorf("%s: the service's listing leaves out an object that exists", k.url(k.slotKey(next)))
		}
		err = k.put(ctx, k.slotKey(next), encodeSeal(k.slotKey(next), floor), ifAbsent)
		if err := ignore(err, errTaken); err != nil {
			return 0, err
		}
		tried = next
	}
}

// describe reads what a seal and the batch before it say about the log.
func (k logKeys) describe(ctx context.Context, seal slot) (store.Extent, layout, error) {
	key := k.slotKey(seal)
	data, err := k.get(ctx, key)
	if err != nil {
		return store.Extent{}, layout{}, k.missing(key, err)
	}
	floor, ok := decodeSeal(key, data)
	if !ok {
		return store.Extent{}, layout{}, k.corrupt(key, "checksum mismatch")
	}
	if seal == floor.slot {
		return store.Extent{First: floor.position, End: floor.position}, layout{}, nil
	}
	last, err := k.readRecord(ctx, seal-1)
	if err != nil {
		return store.Extent{}, layout{}, err
	}
	return store.Extent{First: floor.position, End: last.last.position + 1}, last.layout, nil
}

func (k logKeys) readRecord(ctx context.Context, at slot) (record, error) {
	key := k.slotKey(at)
	data, err := k.get(ctx, key)
	if err != nil {
		return record{}, k.missing(key, err)
	}
	r, ok := decodeRecord(key, at, data)
	if !ok {
		return record{}, k.corrupt(key, "checksum mismatch")
	}
	return r, nil
}

// missing turns the absence of an object that must exist into damage.
func (k logKeys) missing(key string, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return k.corrupt(key, "object is missing")
	}
	return err
}

// checkDeleted completes a reader's step that ended with err. A log that is
// deleted is store.ErrNotFound rather than damaged.
func (k logKeys) checkDeleted(ctx context.Context, err error) error {
	deleted, checkErr := k.exists(ctx, k.deletedMark())
	if deleted {
		return k.explain(k.slotsDir(), store.ErrNotFound)
	}
	if checkErr != nil {
		return checkErr
	}
	return err
}

// ReadLog implements store.Store.
func (s *Store) ReadLog(ctx context.Context, name string, part store.Extent, visit func(store.Position, []byte) error) error {
	k, err := s.logKeys(name)
	if err != nil || part.Empty() {
		return err
	}
	if err = k.replay(ctx, part, visit); errors.Is(err, store.ErrCorrupt) {
		return k.checkDeleted(ctx, err)
	}
	return err
}

func (k logKeys) replay(ctx context.Context, part store.Extent, visit func(store.Position, []byte) error) error {
	seal, sealed, err := k.newest(ctx)
	if err != nil {
		return err
	}
	if !sealed {
		return fmt.Errorf("%s: log is not sealed", k.url(k.slotsDir()))
	}
	held, slots, err := k.describe(ctx, seal)
	if err != nil {
		return err
	}
	if err := store.CheckPart(k.url(k.slotsDir()), held, part); err != nil {
		return err
	}

	var reads sync.WaitGroup
	defer reads.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var queue []chan fetched
	depth, largest := minPrefetch, 1
	for position := part.First; position < part.End; position++ {
		for next := position + store.Position(len(queue)); len(queue) < depth && next < part.End; next++ {
			result, at := make(chan fetched, 1), slots.find(next)
			queue = append(queue, result)
			reads.Go(func() { result <- k.fetch(ctx, at) })
		}
		got := <-queue[0]
		queue = queue[1:]
		if got.err != nil {
			return got.err
		}
		if err := visit(position, got.batch); err != nil {
			return err
		}
		largest = max(largest, len(got.batch))
		depth = max(minPrefetch, min(depth+2, maxPrefetch, prefetchBytes/largest))
	}
	return nil
}

type fetched struct {
	batch []byte
	err   error
}

func (k logKeys) fetch(ctx context.Context, at place) fetched {
	r, err := k.readRecord(ctx, at.slot)
	if err == nil && r.last != at {
		err = k.corrupt(k.slotKey(at.slot), fmt.Sprintf("holds batch %d instead of %d", r.last.position, at.position))
	}
	return fetched{batch: r.batch, err: err}
}
