package crashtest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// fileWith is the path of a file that has text in it and ends in suffix.
func (f *fixture) fileWith(text, suffix string) string {
	f.t.Helper()
	for _, path := range f.holding(text) {
		if filepath.Ext(path) == suffix {
			return path
		}
	}
	f.t.Fatalf("no %s file holds %q", suffix, text)
	return ""
}

// flushedHalves stops a node whose rows "a" and "z" lie in SSTables of two
// tablets, and returns a file of the first.
func flushedHalves(t *testing.T) (f *fixture, path string, sound []byte) {
	t.Helper()
	f = newFixture(t, server.Config{}, []byte("m"))
	f.must(f.put("a", "lower half"))
	f.must(f.put("z", "upper half"))
	f.must(f.Flush(f.ctx, f.table.ID))
	f.must(f.crash())
	path = f.fileWith("lower half", metadata.FileSuffix)
	return f, path, f.disk.ReadFile(path)
}

func TestADamagedSSTableCostsOnlyItsTablet(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(sound []byte) []byte{
		"a changed value": func(sound []byte) []byte { return bytes.Replace(sound, []byte("lower"), []byte("LOWER"), 1) },
		"cut short":       func(sound []byte) []byte { return sound[:len(sound)-1] },
		"empty":           func([]byte) []byte { return nil },
		"a future format": func(sound []byte) []byte {
			const footerBytes, versionAt = 32, 21
			file := bytes.Clone(sound[:len(sound)-4])
			footer := file[len(sound)-footerBytes:]
			footer[versionAt]++
			return binary.LittleEndian.AppendUint32(file, crc32.Checksum(footer, crc32.MakeTable(crc32.Castagnoli)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, path, sound := flushedHalves(t)
			f.disk.WriteFile(path, damage(sound))
			f.must(f.start(f.ctx))
			f.refused(f.get("a", "lower half"), codes.DataLoss, filepath.Base(path))
			f.refused(f.Compact(f.ctx, f.table.ID), codes.DataLoss, filepath.Base(path))
			f.must(f.get("z", "upper half"))
			f.must(f.put("y", "written meanwhile"))
			f.must(f.sweep(f.ctx))
			if !bytes.Equal(f.disk.ReadFile(path), damage(sound)) {
				t.Fatal("the file was changed")
			}

			f.disk.WriteFile(path, sound)
			f.must(f.get("a", "lower half"))
			f.must(f.Compact(f.ctx, f.table.ID))
			f.must(f.get("a", "lower half"))
		})
	}
}

func TestAMissingSSTableIsNotAnEmptyOne(t *testing.T) {
	t.Parallel()
	f, path, _ := flushedHalves(t)
	f.disk.RemoveFile(path)
	f.must(f.start(f.ctx))
	f.refused(f.get("a", "lower half"), codes.DataLoss, filepath.Base(path))
	f.must(f.get("z", "upper half"))
}

// Each round flips one bit of any file, METADATA's and the logs' included.
func TestNoFlippedBitGivesAWrongAnswer(t *testing.T) {
	t.Parallel()
	noticed := 0
	for round := range *flips {
		f := newFixture(t, server.Config{}, []byte("m"))
		f.must(f.put("a", "replaced"))
		f.must(f.put("b", "deleted"))
		f.must(f.put("z", "flushed"))
		f.must(f.Flush(f.ctx, f.table.ID))
		f.restart()
		f.must(f.put("a", "logged"))
		f.must(f.write(f.ctx, f.table, "b", api.Mutation{Op: api.DeleteRow}))
		f.must(f.crash())

		rng, paths := newRand(round), f.disk.Files()
		path, size := "", 0
		for size == 0 {
			path = paths[rng.IntN(len(paths))]
			size = len(bytes.TrimRight(f.disk.ReadFile(path), "\x00"))
		}
		bit := rng.Int64N(8 * int64(size))
		f.disk.FlipBit(path, bit)
		err := f.start(f.ctx)
		if err == nil {
			err = errors.Join(f.get("a", "logged"), f.get("b", ""), f.get("z", "flushed"))
		}
		reported := api.KindOf(err) == api.Damaged || errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrFutureFormat)
		if errors.Is(err, errWrong) || err != nil && !reported {
			t.Fatalf("bit %d of %s: %v", bit, path, err)
		}
		if reported {
			noticed++
		}
		f.must(f.crash())
	}
	if noticed == 0 {
		t.Error("no flip reached anything that is read")
	}
}

func TestADamagedLogCostsOnlyTheTabletsThatNeedIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, server.Config{}, []byte("m"))
	f.must(f.put("a", "only in the log"))
	f.must(f.put("y", "flushed"))
	_, err := f.Client.Control(f.ctx, api.ControlRequest{Table: api.Table{ID: f.table.ID}, Action: api.Flush, Range: cell.Only([]byte("y"))})
	f.must(err)
	f.must(f.put("z", "past the damage"))
	f.must(f.crash())
	path := f.fileWith("only in the log", ".seg")
	sound := f.disk.ReadFile(path)
	f.disk.FlipBit(path, 8*int64(bytes.Index(sound, []byte("only in the log"))))

	// Neither a sweep nor another restart may forget the log.
	for range 2 {
		f.restart()
		f.refused(f.get("a", "only in the log"), codes.DataLoss, path)
		f.refused(f.put("b", "refused"), codes.DataLoss, path)
		f.must(f.get("y", "flushed"))
		f.must(f.get("z", "past the damage"))
		f.must(f.put("x", "written meanwhile"))
		f.must(f.sweep(f.ctx))
	}

	f.disk.WriteFile(path, sound)
	f.await(func() error { return f.get("a", "only in the log") })
	f.must(f.get("b", ""))
	f.must(f.get("x", "written meanwhile"))
}

func TestDamagedMetadataCostsOnlyTheTablesThatItDescribes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, server.Config{})
	spared := f.table
	f.must(f.put("a", "spared"))
	// METADATA's rows start with the table's id, so this gives the next table's a tablet.
	f.must(f.Split(f.ctx, metadata.MetaTable, binary.BigEndian.AppendUint64(nil, uint64(spared.ID+1))))
	lost, err := f.machine.table(f.ctx, "lost")
	f.must(err)
	f.table = lost
	f.must(f.put("a", "out of reach"))
	f.must(f.Flush(f.ctx, metadata.MetaTable))
	tablets, err := f.Describe(f.ctx, metadata.MetaTable)
	f.must(err)
	f.must(f.crash())
	name := tablets[1].Groups[0].Files[0].Name
	path := f.files(name)[0]
	sound := f.disk.ReadFile(path)

	// Damage to the data stops reads of the row; damage to the filter, which lies
	// just before the footer, only changes to it.
	for _, at := range []int{len(sound) - 40, 10} {
		f.must(f.crash())
		f.disk.WriteFile(path, sound)
		f.disk.FlipBit(path, 8*int64(at))
		f.must(f.start(f.ctx))
		f.table = spared
		f.must(f.get("a", "spared"))
		f.table = lost
		f.refused(f.get("a", "out of reach"), codes.DataLoss, name)
	}
	f.disk.WriteFile(path, sound)
	f.await(func() error { return f.get("a", "out of reach") })
}

func TestAStoreFromTheFutureIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	f := newFixture(t, server.Config{})
	f.must(f.put("a", "kept"))
	f.must(f.crash())
	marker := filepath.Join("/store", store.FormatName)
	f.disk.WriteFile(marker, fmt.Appendln(nil, "tepui store", 2))
	before := f.disk.Contents()
	if err := f.start(f.ctx); !errors.Is(err, store.ErrFutureFormat) {
		t.Fatalf("started with %v", err)
	}
	if !maps.EqualFunc(before, f.disk.Contents(), bytes.Equal) {
		t.Fatal("the store was changed")
	}
	f.disk.WriteFile(marker, []byte(store.FormatMarker))
	f.must(f.start(f.ctx))
	f.must(f.get("a", "kept"))
}
