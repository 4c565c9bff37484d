package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/tepuidb/tepui/storage/store"
)

// NewLog creates a log, appends the batches, and closes it when the test ends.
func NewLog(t testing.TB, s store.Store, name string, batches ...[]byte) store.Log {
	t.Helper()
	log, err := s.CreateLog(t.Context(), name)
	Check(t, err)
	t.Cleanup(func() { _ = log.Close() }) // the test may have broken the store
	for i, batch := range batches {
		Append(t, log, store.Position(i+1), batch)
	}
	return log
}

// Append appends a batch that must get the given position.
func Append(t testing.TB, log store.Log, want store.Position, batch []byte) {
	t.Helper()
	lent := bytes.Clone(batch)
	got, err := log.Append(t.Context(), lent)
	Check(t, err)
	clear(lent)
	if got != want {
		t.Fatalf("batch got position %d, want %d", got, want)
	}
}

// ReadPart collects the batches of part, and checks their positions.
func ReadPart(ctx context.Context, s store.Store, name string, part store.Extent) ([][]byte, error) {
	var batches [][]byte
	err := s.ReadLog(ctx, name, part, func(position store.Position, batch []byte) error {
		if want := part.First + store.Position(len(batches)); position != want {
			return fmt.Errorf("replayed position %d, want %d", position, want)
		}
		batches = append(batches, bytes.Clone(batch))
		return nil
	})
	return batches, err
}

// WantPart checks part of a sealed log against all the batches from position 1.
func WantPart(t testing.TB, s store.Store, name string, part store.Extent, all [][]byte) {
	t.Helper()
	got, err := ReadPart(t.Context(), s, name, part)
	Check(t, err)
	if !slices.EqualFunc(got, all[part.First-1:part.End-1], bytes.Equal) {
		t.Fatalf("log %s replays the wrong batches in %v", name, part)
	}
}

// WantLog seals a log, which must end with the last of all the batches and hold
// those from untrimmed on.
func WantLog(t testing.TB, s store.Store, name string, untrimmed store.Position, all [][]byte) {
	t.Helper()
	extent, err := s.SealLog(t.Context(), name)
	Check(t, err)
	if extent.First > untrimmed || extent.End != store.Position(len(all)+1) {
		t.Fatalf("log %s has extent %v, want [%d, %d)", name, extent, untrimmed, len(all)+1)
	}
	WantPart(t, s, name, extent, all)
}

// Batches returns distinct batches of the given sizes.
func Batches(sizes ...int) [][]byte {
	batches := make([][]byte, len(sizes))
	for i, size := range sizes {
		batches[i] = Noise(uint64(i), size)
	}
	return batches
}

func wantLogs(t *testing.T, s store.Store, want ...string) {
	t.Helper()
	got, err := s.ListLogs(t.Context())
	Check(t, err)
	if !slices.Equal(got, want) {
		t.Fatalf("logs are %q, want %q", got, want)
	}
}

func wantFenced(t *testing.T, s store.Store, name string, log store.Log) {
	t.Helper()
	for range 2 {
		_, err := log.Append(t.Context(), make([]byte, 100_000))
		WantError(t, err, store.ErrSealed)
	}
	_, err := s.CreateLog(t.Context(), name)
	WantError(t, err, store.ErrSealed)
}

func logReplays(t *testing.T, s store.Store) {
	all := Batches(10, 0, 486, 487, 996, 100_000, 1, 3<<20, 5000)
	Check(t, NewLog(t, s, "log", all...).Close())
	NewLog(t, s, "log.2")
	if _, err := s.CreateLog(t.Context(), "log.2"); err == nil {
		t.Fatal("a log got two writers")
	}
	if _, err := ReadPart(t.Context(), s, "log", store.Extent{First: 1, End: 2}); err == nil {
		t.Fatal("a log was read before it was sealed")
	}
	wantLogs(t, s, "log", "log.2")
	wantFiles(t, s)
	WantLog(t, s, "log", 1, all)
	WantLog(t, s, "log.2", 1, nil)
	for _, part := range []store.Extent{{First: 1, End: 2}, {First: 3, End: 7}, {First: 4, End: 4}, {First: 9, End: 10}} {
		WantPart(t, s, "log", part, all)
	}
	_, err := ReadPart(t.Context(), s, "log", store.Extent{First: 9, End: 11})
	WantError(t, err, store.ErrCorrupt)

	stop, visits := errors.New("stop"), 0
	err = s.ReadLog(t.Context(), "log", store.Extent{First: 1, End: 10}, func(store.Position, []byte) error {
		visits++
		return stop
	})
	WantError(t, err, stop)
	if visits != 1 {
		t.Fatalf("replay went on for %d batches after an error", visits-1)
	}
}

func sealFencesWriter(t *testing.T, s store.Store) {
	all := Batches(10, 20)
	log := NewLog(t, s, "log", all...)
	WantLog(t, s, "log", 1, all)
	wantFenced(t, s, "log", log)
	if err := log.Trim(t.Context(), 3); err != nil {
		WantError(t, err, store.ErrSealed)
	}
	Check(t, log.Close())
	WantLog(t, s, "log", 1, all)
}

func sealBeforeCreate(t *testing.T, s store.Store) {
	WantLog(t, s, "log", 1, nil)
	_, err := s.CreateLog(t.Context(), "log")
	WantError(t, err, store.ErrSealed)
	WantLog(t, s, "log", 1, nil)
	wantLogs(t, s)
}

func deletedLogStaysFenced(t *testing.T, s store.Store) {
	for name, all := range map[string][][]byte{"used": Batches(10, 20), "unused": nil} {
		log := NewLog(t, s, name, all...)
		WantLog(t, s, name, 1, all)
		for range 2 {
			Check(t, s.DeleteLog(t.Context(), name))
		}
		wantFenced(t, s, name, log)
		Check(t, log.Close())
		WantLog(t, s, name, 1, nil)
		_, err := ReadPart(t.Context(), s, name, store.Extent{First: 1, End: 2})
		WantError(t, err, store.ErrNotFound)
		wantLogs(t, s)
	}
	Check(t, s.DeleteLog(t.Context(), "never-created"))
}

func trim(t *testing.T, s store.Store) {
	all := Batches(50_000, 50_000, 300_000, 10, 2<<20, 10)
	for _, before := range []store.Position{0, 4, 7, 100} {
		name := fmt.Sprint("log-", before)
		log := NewLog(t, s, name, all...)
		Check(t, log.Trim(t.Context(), before))
		Check(t, log.Trim(t.Context(), 1))
		WantLog(t, s, name, max(before, 1), all)
		extent, err := s.SealLog(t.Context(), name)
		Check(t, err)
		if before >= 7 && !extent.Empty() {
			t.Fatalf("a log that was trimmed whole holds %v", extent)
		}
	}
	log := NewLog(t, s, "resumed", all[:5]...)
	Check(t, log.Trim(t.Context(), 100))
	Append(t, log, 6, all[5])
	WantLog(t, s, "resumed", 6, all)
	_, err := ReadPart(t.Context(), s, "resumed", store.Extent{First: 5, End: 7})
	WantError(t, err, store.ErrCorrupt)
}

func cancelledAppend(t *testing.T, s store.Store) {
	all := Batches(10)
	log := NewLog(t, s, "log", all...)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := log.Append(ctx, []byte("cancelled")); err == nil {
		all = append(all, []byte("cancelled"))
	}
	all = append(all, []byte("last"))
	Append(t, log, store.Position(len(all)), []byte("last"))
	WantLog(t, s, "log", 1, all)
}

// sealersRaceWriter seals a log from three sides while it is appended to and trimmed.
func sealersRaceWriter(t *testing.T, s store.Store) {
	for round := range 8 {
		name := fmt.Sprint("log-", round)
		log := NewLog(t, s, name)
		var (
			group     sync.WaitGroup
			all       [][]byte // the last was refused
			writerErr error
			trimErr   error
			extents   [3]store.Extent
			sealErrs  [3]error
		)
		start := make(chan struct{})
		begin := sync.OnceFunc(func() { close(start) })
		untrimmed := store.Position(1 + round)
		group.Go(func() {
			defer begin()
			for writerErr == nil {
				all = append(all, Noise(uint64(len(all)), 1+round*3000))
				if _, writerErr = log.Append(t.Context(), all[len(all)-1]); len(all) > round {
					begin()
				}
			}
		})
		group.Go(func() {
			<-start
			trimErr = log.Trim(t.Context(), untrimmed)
		})
		for i := range extents {
			group.Go(func() {
				<-start
				extents[i], sealErrs[i] = s.SealLog(t.Context(), name)
			})
		}
		group.Wait()
		WantError(t, writerErr, store.ErrSealed)
		if trimErr != nil {
			WantError(t, trimErr, store.ErrSealed)
		}
		Check(t, errors.Join(sealErrs[:]...))
		for _, extent := range extents {
			if extent.End != extents[0].End || extent.First > untrimmed || extent.End < store.Position(len(all)) {
				t.Fatalf("sealers got %v after %d acknowledged batches", extents, len(all)-1)
			}
			WantPart(t, s, name, extent, all)
		}
	}
}

func sealerRacesCreate(t *testing.T, s store.Store) {
	for round := range 8 {
		name := fmt.Sprint("log-", round)
		var (
			group     sync.WaitGroup
			acked     store.Position
			writerErr error
		)
		group.Go(func() {
			var log store.Log
			if log, writerErr = s.CreateLog(t.Context(), name); writerErr == nil {
				acked, writerErr = log.Append(t.Context(), []byte("batch"))
				writerErr = errors.Join(writerErr, log.Close())
			}
		})
		extent, err := s.SealLog(t.Context(), name)
		group.Wait()
		Check(t, err)
		if writerErr != nil {
			WantError(t, writerErr, store.ErrSealed)
		}
		if extent.End <= acked {
			t.Fatalf("extent %v leaves out an acknowledged batch", extent)
		}
		WantLog(t, s, name, 1, [][]byte{[]byte("batch")}[:extent.End-1])
	}
}
