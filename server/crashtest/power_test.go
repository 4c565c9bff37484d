package crashtest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/metadata"
)

const (
	// cutsPerDisk lets damage build up, yet keeps a failure's history short.
	cutsPerDisk = 20
	// Starting and recovering take about so many calls on the disk.
	recoveryCalls = 300
	workCalls     = 1000
)

// tally is what a run of power cuts came across.
type tally struct {
	cuts, inRecovery, splitMetadata int
	acknowledged                    int64
}

// live runs a node from its start until the power goes, and checks its data if
// it gets that far.
func (w *workload) live(ctx context.Context, seen *tally) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	dark := w.disk.Dark()
	watcher.Go(func() {
		select {
		case <-dark:
			cancel()
		case <-ctx.Done():
		}
	})
	// The clock may have been set back or forward meanwhile.
	skew := time.Duration(w.rng.IntN(7)-3) * time.Minute
	w.config.Now = func() time.Time { return time.Now().Add(skew) }
	early := w.rng.IntN(4) == 0
	if early {
		w.disk.CutPowerAfter(w.rng.IntN(recoveryCalls))
	}
	found, err := w.recover(ctx)
	if err != nil {
		seen.inRecovery++
	} else {
		if tablets, _ := w.Describe(ctx, metadata.MetaTable); len(tablets) > 1 {
			seen.splitMetadata++
		}
		if !early {
			w.disk.CutPowerAfter(w.disk.Calls() + w.rng.IntN(workCalls))
		}
		if w.rng.IntN(8) == 0 {
			err = w.replaceCopy(ctx, found)
		}
		if err == nil || passing(err) {
			err = w.run(ctx)
		}
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errors.Join(errors.New("the node is stuck"), err)
	}
	if passing(err) {
		return nil
	}
	return err
}

// cutPower takes one disk through some power cuts, with the matching syncs left out.
func cutPower(ctx context.Context, disk, count int, skipSync func(path string) bool, seen *tally) (err error) {
	w := newWorkload(newRand(disk), server.Config{SplitBytes: 4 << 10})
	defer func() { seen.acknowledged += w.acknowledged.Load() }()
	for i := range count {
		w.disk.IgnoreSync(skipSync)
		if err := errors.Join(w.live(ctx, seen), w.crash()); err != nil {
			return fmt.Errorf("seed %d, disk %d, after %d cuts: %w", *seed, disk, i, err)
		}
		seen.cuts++
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err = w.recover(ctx)
	return errors.Join(err, w.crash())
}

func TestPowerCutsLoseNothing(t *testing.T) {
	t.Parallel()
	var seen tally
	for disk := 0; seen.cuts < *cuts; disk++ {
		if err := cutPower(t.Context(), disk, min(cutsPerDisk, *cuts-seen.cuts), nil, &seen); err != nil {
			t.Fatal(err)
		}
	}
	t.Logf("seed %d: %d cuts, %d of them during recovery and %d with METADATA split; %d writes acknowledged",
		*seed, seen.cuts, seen.inRecovery, seen.splitMetadata, seen.acknowledged)
	if seen.acknowledged == 0 {
		t.Error("no write was acknowledged")
	}
}

func TestPowerCutsShowAMissingSync(t *testing.T) {
	t.Parallel()
	for name, match := range map[string]func(string) bool{
		"log":      func(path string) bool { return strings.Contains(path, "-data") && strings.HasSuffix(path, ".seg") },
		"SSTables": func(path string) bool { return strings.Contains(path, metadata.FileSuffix) },
	} {
		t.Run(name, func(t *testing.T) {
			err := cutPower(t.Context(), 0, 200, match, new(tally))
			if !errors.Is(err, errWrong) && api.KindOf(err) != api.Damaged {
				t.Fatalf("the loss went unnoticed: %v", err)
			}
			t.Log(err)
		})
	}
}
