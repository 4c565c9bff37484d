package dirstore_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/storage/store/storetest"
)

// Tests that count calls or segments run on a fake clock, where a busy machine
// cannot make an append slow and start the second writer.

func holds(disk *storetest.Disk, text string) bool {
	return slices.ContainsFunc(disk.Files(), func(path string) bool { return bytes.Contains(disk.ReadFile(path), []byte(text)) })
}

func segment(serial int) func(string) bool {
	return func(path string) bool { return strings.HasSuffix(path, fmt.Sprintf("%08d.seg", serial)) }
}

func TestCommitCosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := storetest.NewDisk()
		log := storetest.NewLog(t, openDisk(t, disk), "log", []byte("first"))
		before := disk.Calls()
		storetest.Append(t, log, 2, []byte("second"))
		if calls := disk.Calls() - before; calls != 3 {
			t.Errorf("an append made %d calls, want a write, a sync and a look for the seal", calls)
		}
		if size := len(disk.ReadFile(segmentsOf(disk)[0])); size > 64<<10 {
			t.Errorf("a quiet log takes %d bytes", size)
		}
	})
}

func TestFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, all := storetest.NewDisk(), storetest.Batches(10, 20)
		s := openDisk(t, disk)
		storetest.PutFile(t, s, "old", []byte("data"))
		log := storetest.NewLog(t, s, "log", all[0])
		w, err := s.Create(t.Context(), "new")
		check(t, err)
		_, err = w.Write([]byte("data"))
		check(t, err)

		disk.SetFull(true)
		wantError(t, w.Commit(), store.ErrFull)
		for range 3 {
			_, err = log.Append(t.Context(), []byte("refused"))
			wantError(t, err, store.ErrFull)
		}
		_, err = s.Create(t.Context(), "newer")
		wantError(t, err, store.ErrFull)
		check(t, s.Delete(t.Context(), "old"))

		disk.SetFull(false)
		storetest.Append(t, log, 2, all[1])
		storetest.WantLog(t, s, "log", 1, all)
	})
}

func TestRefusedBatchDoesNotReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, size := range []int{10, 100_000} { // in the same segment, and in a new one
			for call := 1; ; call++ {
				disk, all := storetest.NewDisk(), storetest.Batches(10)
				log := storetest.NewLog(t, openDisk(t, disk), "log", all...)
				failing := disk.Calls() + call
				disk.FailCallAt(failing, true)
				if _, err := log.Append(t.Context(), make([]byte, size)); err != nil {
					storetest.WantLog(t, openDisk(t, restart(disk)), "log", 1, all)
				} else if disk.Calls() < failing {
					break
				}
			}
		}
	})
}

func TestTrimLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for call := range 40 {
			disk := storetest.NewDisk()
			log := storetest.NewLog(t, openDisk(t, disk), "log", []byte("secret"))
			disk.FailCall(disk.Calls() + call)
			_, _ = log.Append(t.Context(), bytes.Repeat([]byte("secret"), 20_000))
			_, _ = log.Append(t.Context(), []byte("secret"))
			if !holds(disk, "secret") {
				t.Fatal("the search cannot see batches")
			}
			if log.Trim(t.Context(), 100) != nil {
				check(t, log.Trim(t.Context(), 100))
			}
			if holds(restart(disk), "secret") {
				t.Fatalf("after call %d failed, a trimmed batch remains in %q", call, disk.Files())
			}
		}
	})
}

func TestTrimCatchesUpWithATrickle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := storetest.NewDisk()
		log := storetest.NewLog(t, openDisk(t, disk), "log", []byte("secret"), []byte("2"))
		check(t, log.Trim(t.Context(), 2))
		storetest.Append(t, log, 3, []byte("3"))
		check(t, log.Trim(t.Context(), 3))
		if holds(disk, "secret") {
			t.Fatal("a batch outlived two trims")
		}
	})
}

func TestSecondWriterOvertakesAStalledOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, all := storetest.NewDisk(), storetest.Batches(10, 2000, 30)
		log := storetest.NewLog(t, openDisk(t, disk), "log", all[0])
		defer disk.StallSyncs(segment(1))()
		storetest.Append(t, log, 2, all[1])
		storetest.Append(t, log, 3, all[2])
		storetest.WantLog(t, openDisk(t, restart(disk)), "log", 1, all)
	})
}

func TestSecondWriterThatLosesHidesNothing(t *testing.T) {
	for _, secondFinishes := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			disk, all := storetest.NewDisk(), storetest.Batches(10, 2000, 30)
			log := storetest.NewLog(t, openDisk(t, disk), "log", all[0])
			resumeFirst := disk.StallSyncs(segment(1))
			appended := make(chan error)
			go func() {
				_, err := log.Append(t.Context(), all[1])
				appended <- err
			}()
			synctest.Wait()
			resumeSecond := disk.StallSyncs(segment(2))
			defer resumeSecond()
			time.Sleep(time.Second)
			if len(segmentsOf(disk)) != 2 {
				t.Error("no second writer started")
			}
			resumeFirst()
			check(t, <-appended)
			storetest.Append(t, log, 3, all[2])
			if secondFinishes {
				resumeSecond()
				synctest.Wait()
				if len(segmentsOf(disk)) != 1 {
					t.Error("the loser's segment remains")
				}
			}
			storetest.WantLog(t, openDisk(t, restart(disk)), "log", 1, all)
		})
	}
}

func TestEachCallOfARaceFails(t *testing.T) {
	for trial := range 40 {
		synctest.Test(t, func(t *testing.T) {
			disk, all := storetest.NewDisk(), storetest.Batches(10)
			log := storetest.NewLog(t, openDisk(t, disk), "log", all...)
			time.AfterFunc(time.Second, disk.StallSyncs(segment(1)))
			disk.FailCallAt(disk.Calls()+1+trial/2, trial%2 == 0)
			for _, batch := range storetest.Batches(700, 800, 900) {
				if _, err := log.Append(t.Context(), batch); err == nil {
					all = append(all, batch)
				}
			}
			storetest.WantLog(t, openDisk(t, restart(disk)), "log", 1, all)
		})
	}
}

// The writer freezes at each of its syncs while another process recovers the log.
func TestFrozenWriterIsRefusedAndRecreatesNothing(t *testing.T) {
	for freezeAt := 1; freezeAt <= 9; freezeAt++ {
		synctest.Test(t, func(t *testing.T) {
			disk, syncs := storetest.NewDisk(), 0
			s := openDisk(t, disk)
			resume := disk.StallSyncs(func(string) bool { syncs++; return syncs == freezeAt })
			woke := make(chan error)
			go func() {
				log, err := s.CreateLog(t.Context(), "log")
				if err == nil {
					for err == nil {
						_, err = log.Append(t.Context(), []byte("batch"))
					}
					_ = log.Close()
				}
				woke <- err
			}()
			synctest.Wait()
			_, err := s.SealLog(t.Context(), "log")
			check(t, err)
			check(t, s.DeleteLog(t.Context(), "log"))
			time.Sleep(time.Second)
			resume()
			wantError(t, <-woke, store.ErrSealed)
			names, err := s.ListLogs(t.Context())
			if files := disk.Files(); err != nil || len(names) != 0 || len(files) != 2 {
				t.Fatalf("logs %q and files %q remain, error %v", names, files, err)
			}
		})
	}
}

func TestPartReadsLittleElse(t *testing.T) {
	disk, all := storetest.NewDisk(), storetest.Batches(slices.Repeat([]int{2000}, 6000)...)
	s := openDisk(t, disk)
	storetest.NewLog(t, s, "log", all...)
	storetest.WantLog(t, s, "log", 1, all)
	for first := store.Position(1); first < 5990; first += 293 {
		before := disk.BytesRead()
		storetest.WantPart(t, s, "log", store.Extent{First: first, End: first + 10}, all)
		if read := disk.BytesRead() - before; read > 1<<20 {
			t.Fatalf("read %d bytes for ten batches from %d", read, first)
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{1 << 10, 32 << 10, 2 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			log, batch := storetest.NewLog(b, openDir(b, b.TempDir()), "log"), storetest.Noise(1, size)
			b.SetBytes(int64(size))
			for b.Loop() {
				_, err := log.Append(b.Context(), batch)
				check(b, err)
			}
		})
	}
}

func BenchmarkSealAndReplay(b *testing.B) {
	const total, size = 250 << 20, 32 << 10
	s := openDir(b, b.TempDir())
	b.SetBytes(total)
	for round := 0; b.Loop(); round++ {
		b.StopTimer()
		name := fmt.Sprint(round)
		storetest.NewLog(b, s, name, slices.Repeat(storetest.Batches(size), total/size)...)
		b.StartTimer()
		extent, err := s.SealLog(b.Context(), name)
		check(b, err)
		check(b, s.ReadLog(b.Context(), name, extent, func(store.Position, []byte) error { return nil }))
	}
}
