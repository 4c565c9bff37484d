package dirstore_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/storage/store/storetest"
)

// logFixture is a log of three segments, the last of which ends in a batch of zeros.
type logFixture struct {
	disk     *storetest.Disk
	all      [][]byte
	segments []string
}

func newLogFixture(t *testing.T, closed bool) (f logFixture) {
	// On a fake clock, a busy machine cannot start the second writer.
	synctest.Test(t, func(t *testing.T) { f = writeLogFixture(t, closed) })
	return f
}

func writeLogFixture(t *testing.T, closed bool) logFixture {
	disk, all := storetest.NewDisk(), storetest.Batches(100, 700, 100, 900, 100, 100, 1200)
	clear(all[6])
	log := storetest.NewLog(t, openDisk(t, disk), "log")
	for i, batch := range all {
		if i == 2 || i == 4 {
			// A failed append ends its segment.
			disk.FailCallAt(disk.Calls()+1, false)
			_, err := log.Append(t.Context(), batch)
			wantError(t, err, storetest.ErrInjected)
		}
		storetest.Append(t, log, store.Position(i+1), batch)
	}
	if closed {
		check(t, log.Close())
	}
	return logFixture{disk: restart(disk), all: all, segments: segmentsOf(disk)}
}

func segmentsOf(disk *storetest.Disk) []string {
	return slices.DeleteFunc(disk.Files(), func(path string) bool { return !strings.HasSuffix(path, ".seg") })
}

func restart(disk *storetest.Disk) *storetest.Disk { return disk.CutPower(rand.New(rand.NewPCG(1, 1))) }

// usedBytes is the length of a segment's frames.
func usedBytes(disk *storetest.Disk, path string) int64 {
	return int64(len(bytes.TrimRight(disk.ReadFile(path), "\x00")))
}

// wantDamage requires that both the checker and recovery blame a file.
func wantDamage(t *testing.T, disk *storetest.Disk, path string) {
	t.Helper()
	s := openDisk(t, disk)
	verifyErr := s.VerifyLog(t.Context(), "log")
	extent, recoverErr := s.SealLog(t.Context(), "log")
	if recoverErr == nil {
		_, recoverErr = storetest.ReadPart(t.Context(), s, "log", extent)
	}
	for _, err := range []error{verifyErr, recoverErr} {
		if !errors.Is(err, store.ErrCorrupt) || !strings.Contains(err.Error(), path) {
			t.Fatalf("got %v, want damage in %s", err, path)
		}
	}
}

func TestFlippedBitInAnyByte(t *testing.T) {
	f := newLogFixture(t, false)
	index := root + "/commitlogs/log/index"
	for _, path := range append(f.segments, index) {
		for offset := range usedBytes(f.disk, path) {
			if inSector := offset % 512; inSector > 40 && inSector < 505 && offset%37 != 0 {
				continue
			}
			disk := restart(f.disk)
			disk.FlipBit(path, offset*8+offset%8)
			wantDamage(t, disk, path)
		}
	}
}

func TestSegmentMissingOrCutShort(t *testing.T) {
	for _, closed := range []bool{false, true} {
		f := newLogFixture(t, closed)
		if len(f.segments) != 3 {
			t.Fatalf("segments are %q", f.segments)
		}
		for _, path := range f.segments {
			disk := restart(f.disk)
			disk.RemoveFile(path)
			wantDamage(t, disk, path)
			for size := int64(0); size < usedBytes(f.disk, path); size += 256 {
				disk := restart(f.disk)
				disk.WriteFile(path, disk.ReadFile(path)[:size])
				wantDamage(t, disk, path)
			}
		}
	}
}

func TestIndexOrDirectoryMissing(t *testing.T) {
	f := newLogFixture(t, false)
	for _, path := range []string{root + "/commitlogs/log/index", root + "/commitlogs/log"} {
		disk := restart(f.disk)
		disk.RemoveFile(path)
		wantDamage(t, disk, path)
		if names, err := openDisk(t, disk).ListLogs(t.Context()); len(names) != 1 {
			t.Fatalf("logs are %q, %v", names, err)
		}
	}
}

func TestDamagedEnd(t *testing.T) {
	f := newLogFixture(t, false)
	storetest.WantLog(t, openDisk(t, f.disk), "log", 1, f.all)
	path := root + "/commitlogs/log/end"
	f.disk.FlipBit(path, 33)
	wantDamage(t, f.disk, path)
}

// A sector that turns to zeros looks torn only in the last batch of a log that
// was neither closed nor sealed.
func TestZeroedSector(t *testing.T) {
	const lastBatchOffset = 1024
	for _, closed := range []bool{false, true} {
		f := newLogFixture(t, closed)
		path := f.segments[2]
		for offset := int64(0); offset < usedBytes(f.disk, path); offset += 512 {
			disk := restart(f.disk)
			data := disk.ReadFile(path)
			clear(data[offset : offset+512])
			disk.WriteFile(path, data)
			if closed || offset < lastBatchOffset {
				wantDamage(t, disk, path)
			} else {
				storetest.WantLog(t, openDisk(t, disk), "log", 1, f.all[:6])
			}
		}
	}
}

func TestPartsAroundDamageReplay(t *testing.T) {
	f := newLogFixture(t, false)
	for name, c := range map[string]struct {
		damage func(*storetest.Disk)
		lost   store.Extent
	}{
		"header":  {func(d *storetest.Disk) { d.FlipBit(f.segments[2], 130) }, store.Extent{First: 5, End: 6}},
		"batch":   {func(d *storetest.Disk) { d.FlipBit(f.segments[2], 8*600) }, store.Extent{First: 6, End: 7}},
		"segment": {func(d *storetest.Disk) { d.RemoveFile(f.segments[1]) }, store.Extent{First: 3, End: 5}},
	} {
		t.Run(name, func(t *testing.T) {
			disk := restart(f.disk)
			c.damage(disk)
			s := openDisk(t, disk)
			extent, err := s.SealLog(t.Context(), "log")
			check(t, err)
			storetest.WantPart(t, s, "log", store.Extent{First: 1, End: c.lost.First}, f.all)
			storetest.WantPart(t, s, "log", store.Extent{First: c.lost.End, End: 8}, f.all)
			_, err = storetest.ReadPart(t.Context(), s, "log", extent)
			wantError(t, err, store.ErrCorrupt)
		})
	}
}

func TestFileCutShortWhileOpen(t *testing.T) {
	disk := storetest.NewDisk()
	s := openDisk(t, disk)
	storetest.PutFile(t, s, "file", []byte("data"))
	f, err := s.Open(t.Context(), "file")
	check(t, err)
	disk.WriteFile(root+"/files/file", []byte("da"))
	_, err = f.Read(t.Context(), 0, 4, nil)
	wantError(t, err, store.ErrCorrupt)
}
