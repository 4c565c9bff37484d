// Package storetest holds the contract that every store is tested against, and
// a simulated disk on which a directory store can lose power, fill up and fail.
package storetest

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tepuidb/tepui/storage/store"
)

// Contract tests what package store promises. Open returns an empty store.
func Contract(t *testing.T, open func(t *testing.T) store.Store) {
	for _, c := range []struct {
		name string
		test func(*testing.T, store.Store)
	}{
		{"FileReadsBack", fileReadsBack},
		{"FileAppearsAtCommit", fileAppearsAtCommit},
		{"UnfinishedFileIsCollected", unfinishedFileIsCollected},
		{"BadNames", badNames},
		{"LogReplays", logReplays},
		{"SealFencesWriter", sealFencesWriter},
		{"SealBeforeCreate", sealBeforeCreate},
		{"DeletedLogStaysFenced", deletedLogStaysFenced},
		{"Trim", trim},
		{"CancelledAppend", cancelledAppend},
		{"SealersRaceWriter", sealersRaceWriter},
		{"SealerRacesCreate", sealerRacesCreate},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(t, open(t)) })
	}
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantError fails the test unless err is of the given kind.
func WantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// Noise returns bytes that depend only on the seed.
func Noise(seed uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16), byte(seed >> 24)}).Read(data)
	return data
}

// PutFile writes and commits a file.
func PutFile(t testing.TB, s store.Store, name string, writes ...[]byte) {
	t.Helper()
	w, err := s.Create(t.Context(), name)
	Check(t, err)
	defer w.Abort()
	for _, p := range writes {
		_, err := w.Write(p)
		Check(t, err)
	}
	Check(t, w.Commit())
}

func wantFiles(t *testing.T, s store.Store, want ...string) {
	t.Helper()
	got, err := s.List(t.Context())
	Check(t, err)
	if !slices.Equal(got, want) {
		t.Fatalf("files are %q, want %q", got, want)
	}
}

func fileReadsBack(t *testing.T, s store.Store) {
	rng := rand.New(rand.NewPCG(1, 2))
	for name, sizes := range map[string][]int{
		"empty":   nil,
		"small":   {1, 0, 100},
		"large.1": {3000, 5000, 70_000, 1, 2 << 20, 4096, 9 << 20, 17},
	} {
		var writes [][]byte
		for i, size := range sizes {
			writes = append(writes, Noise(uint64(i), size))
		}
		want := slices.Concat(writes...)
		PutFile(t, s, name, writes...)
		for _, p := range writes {
			clear(p)
		}
		f, err := s.Open(t.Context(), name)
		Check(t, err)
		if f.Size() != int64(len(want)) {
			t.Fatalf("%s has size %d, want %d", name, f.Size(), len(want))
		}
		ranges := [][2]int{{0, len(want)}, {len(want), 0}}
		for range 20 {
			offset := rng.IntN(len(want)>>rng.IntN(12) + 1)
			ranges = append(ranges, [2]int{offset, rng.IntN(min(len(want)-offset, 100_000) + 1)})
		}
		for _, r := range ranges {
			got, err := f.Read(t.Context(), int64(r[0]), r[1], make([]byte, rng.IntN(50_000)))
			Check(t, err)
			if !bytes.Equal(got, want[r[0]:r[0]+r[1]]) {
				t.Fatalf("%s: wrong bytes at offset %d, length %d", name, r[0], r[1])
			}
		}
		for _, r := range [][2]int{{0, len(want) + 1}, {len(want), 1}, {-1, 1}, {0, -1}} {
			_, err := f.Read(t.Context(), int64(r[0]), r[1], nil)
			WantError(t, err, store.ErrCorrupt)
		}
		Check(t, f.Close())
	}
	wantFiles(t, s, "empty", "large.1", "small")
}

func fileAppearsAtCommit(t *testing.T, s store.Store) {
	for _, name := range []string{"kept", "aborted"} {
		w, err := s.Create(t.Context(), name)
		Check(t, err)
		_, err = w.Write([]byte("data"))
		Check(t, err)
		_, err = s.Open(t.Context(), name)
		WantError(t, err, store.ErrNotFound)
		if name == "kept" {
			Check(t, w.Commit())
		}
		w.Abort()
		if _, err := w.Write([]byte("more")); err == nil || w.Commit() == nil {
			t.Fatalf("the writer of the %s file is still usable", name)
		}
	}
	wantFiles(t, s, "kept")
	for range 2 {
		Check(t, s.Delete(t.Context(), "kept"))
	}
	_, err := s.Open(t.Context(), "kept")
	WantError(t, err, store.ErrNotFound)
	wantFiles(t, s)
}

func unfinishedFileIsCollected(t *testing.T, s store.Store) {
	w, err := s.Create(t.Context(), "orphan")
	Check(t, err)
	defer w.Abort()
	// More than any store buffers.
	_, err = w.Write(make([]byte, 9<<20))
	Check(t, err)
	wantFiles(t, s, "orphan")
	Check(t, s.Delete(t.Context(), "orphan"))
	if w.Commit() == nil {
		t.Fatal("a deleted file was committed")
	}
	wantFiles(t, s)
}

func badNames(t *testing.T, s store.Store) {
	for _, name := range []string{"", "..", "a/b", "../a", "a_new", string(bytes.Repeat([]byte("a"), 201))} {
		_, createErr := s.Create(t.Context(), name)
		_, openErr := s.Open(t.Context(), name)
		_, logErr := s.CreateLog(t.Context(), name)
		_, sealErr := s.SealLog(t.Context(), name)
		if slices.Contains([]error{createErr, openErr, logErr, sealErr, s.DeleteLog(t.Context(), name)}, nil) {
			t.Errorf("the name %q was accepted", name)
		}
	}
}
