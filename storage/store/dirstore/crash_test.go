package dirstore_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/storage/store/dirstore"
	"github.com/tepuidb/tepui/storage/store/storetest"
)

// history is what a workload was told, and so what must hold after a restart.
type history struct {
	acked     [][]byte
	inDoubt   [][]byte // refused since the last acknowledged batch
	untrimmed store.Position
	end       store.Position // if a seal succeeded
	deleting  bool
	committed map[string]bool // false: deleted
}

func fileBytes(name string) []byte { return bytes.Repeat([]byte(name), 3000) }

// runWorkload uses every part of the store, and carries on past failures.
func runWorkload(ctx context.Context, disk *storetest.Disk, seed uint64) *history {
	rng := rand.New(rand.NewPCG(seed, 0))
	h := &history{untrimmed: 1, committed: map[string]bool{}}
	s, err := dirstore.OpenFS(disk, root)
	if err != nil {
		if s, err = dirstore.OpenFS(disk, root); err != nil {
			return h
		}
	}
	log, err := s.CreateLog(ctx, "log")
	if err != nil {
		return h
	}
	for step := range 24 {
		switch rng.IntN(10) {
		case 0:
			h.untrimmed = max(h.untrimmed, store.Position(1+len(h.acked)-rng.IntN(min(3, 1+len(h.acked)))))
			_ = log.Trim(ctx, h.untrimmed)
		case 1:
			h.writeFile(ctx, s, fmt.Sprint("file-", step), rng.IntN(3) == 0)
		default:
			batch := storetest.Noise(uint64(step), rng.IntN([]int{400, 3000, 40_000}[rng.IntN(3)]))
			if rng.IntN(4) == 0 {
				clear(batch) // sectors of zeros look most like unwritten ones
			}
			h.inDoubt = append(h.inDoubt, batch)
			if _, err := log.Append(ctx, batch); err == nil {
				h.acked, h.inDoubt = append(h.acked, batch), nil
			}
		}
	}
	if seed%2 == 0 {
		_ = log.Close()
	}
	if extent, err := s.SealLog(ctx, "log"); err == nil {
		h.end = extent.End
	}
	if h.deleting = seed%8 == 7; h.deleting {
		_ = s.DeleteLog(ctx, "log")
	}
	return h
}

func (h *history) writeFile(ctx context.Context, s store.Store, name string, thenDelete bool) {
	w, err := s.Create(ctx, name)
	if err != nil {
		return
	}
	defer w.Abort()
	if _, err := w.Write(fileBytes(name)); err != nil || w.Commit() != nil {
		return
	}
	if !thenDelete || s.Delete(ctx, name) == nil {
		h.committed[name] = !thenDelete
	}
}

func (h *history) verify(ctx context.Context, disk *storetest.Disk) error {
	s, err := dirstore.OpenFS(disk, root)
	if err != nil {
		return err
	}
	return errors.Join(h.verifyFiles(ctx, s), s.VerifyLog(ctx, "log"), h.verifyLog(ctx, s), s.Close())
}

func (h *history) verifyFiles(ctx context.Context, s store.Store) error {
	names, err := s.List(ctx)
	if err != nil {
		return err
	}
	for name, kept := range h.committed {
		if slices.Contains(names, name) != kept {
			return fmt.Errorf("files are %q, but %s was kept: %v", names, name, kept)
		}
	}
	for _, name := range names {
		f, err := s.Open(ctx, name)
		if errors.Is(err, store.ErrNotFound) && !h.committed[name] {
			continue
		} else if err != nil {
			return err
		}
		if got, err := f.Read(ctx, 0, int(f.Size()), nil); !bytes.Equal(got, fileBytes(name)) {
			return errors.Join(fmt.Errorf("file %s is not whole", name), err)
		}
	}
	return nil
}

func (h *history) verifyLog(ctx context.Context, s store.Store) error {
	extent, err := s.SealLog(ctx, "log")
	if err != nil {
		return err
	}
	batches, err := storetest.ReadPart(ctx, s, "log", extent)
	if err != nil || h.deleting && extent.End == 1 {
		return err
	}
	if extent.First > h.untrimmed || int(extent.End) <= len(h.acked) || h.end != 0 && extent.End != h.end {
		return fmt.Errorf("extent %v, want [%d, %d) and the sealed end %d", extent, h.untrimmed, len(h.acked)+1, h.end)
	}
	for i, batch := range batches {
		index := int(extent.First) - 1 + i
		allowed := h.inDoubt
		if index < len(h.acked) {
			allowed = h.acked[index : index+1]
		}
		if index > len(h.acked) || !slices.ContainsFunc(allowed, func(b []byte) bool { return bytes.Equal(b, batch) }) {
			return fmt.Errorf("wrong batch at position %d", index+1)
		}
	}
	return nil
}

// crash runs a workload on a disk with faults set, cuts the power, cuts it again
// during recovery, and checks what is left.
func crash(ctx context.Context, seed uint64, rng *rand.Rand, setFaults func(*storetest.Disk)) error {
	disk := storetest.NewDisk()
	setFaults(disk)
	h := runWorkload(ctx, disk, seed)
	if rng.IntN(2) == 0 { // otherwise only the process has died so far
		disk = disk.CutPower(rng)
	}
	disk.CutPowerAfter(disk.Calls() + rng.IntN(40))
	if s, err := dirstore.OpenFS(disk, root); err == nil {
		if extent, err := s.SealLog(ctx, "log"); err == nil && h.end == 0 {
			h.end = extent.End
		}
	}
	return h.verify(ctx, disk.CutPower(rng))
}

// eachCall runs a trial for every call that some seeded workloads make.
func eachCall(ctx context.Context, seeds uint64, setFaults func(disk *storetest.Disk, call int, rng *rand.Rand)) error {
	for seed := range seeds {
		clean := storetest.NewDisk()
		runWorkload(ctx, clean, seed)
		for call := 1; call <= clean.Calls(); call++ {
			rng := rand.New(rand.NewPCG(seed, uint64(call)))
			if err := crash(ctx, seed, rng, func(disk *storetest.Disk) { setFaults(disk, call, rng) }); err != nil {
				return fmt.Errorf("seed %d, call %d: %w", seed, call, err)
			}
		}
	}
	return nil
}

func TestPowerCutAfterEachCall(t *testing.T) {
	check(t, eachCall(t.Context(), 8, func(disk *storetest.Disk, call int, _ *rand.Rand) { disk.CutPowerAfter(call) }))
}

func TestEachCallFails(t *testing.T) {
	for _, late := range []bool{false, true} {
		check(t, eachCall(t.Context(), 2, func(disk *storetest.Disk, call int, _ *rand.Rand) { disk.FailCallAt(call, late) }))
	}
}

func TestPowerCutSoonAfterAFailure(t *testing.T) {
	check(t, eachCall(t.Context(), 8, func(disk *storetest.Disk, call int, rng *rand.Rand) {
		disk.FailCall(call)
		disk.CutPowerAfter(call + rng.IntN(25))
	}))
}

func TestRemovedSyncIsCaught(t *testing.T) {
	for _, part := range []string{".seg", "index_new", "end_", "commitlogs/log$", "commitlogs$", "files/file-", "files$", "FORMAT", "store$", "data$"} {
		err := eachCall(t.Context(), 8, func(disk *storetest.Disk, call int, _ *rand.Rand) {
			disk.IgnoreSync(func(path string) bool { return strings.Contains(filepath.ToSlash(path)+"$", part) })
			disk.CutPowerAfter(call + 100)
		})
		if err == nil {
			t.Errorf("nothing was lost without syncs of %s", part)
		}
	}
}
