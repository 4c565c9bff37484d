package crashtest

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/tepuidb/tepui/server"
)

// tour recovers and then goes through each operation once. Any step may fail,
// but the node must serve the right data afterwards with no help.
func (w *workload) tour(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := w.recover(ctx); err != nil {
		return err
	}
	middle := []byte(keyOf(1, 0))
	write := func() error {
		key := func(writer int) string { return keyOf(writer, w.rng.IntN(4)) }
		for _, err := range []error{w.set(ctx, key(0), w.rng), w.set(ctx, key(1), w.rng), w.increment(ctx, key(1)), w.deleteRow(ctx, key(0))} {
			if err != nil && !passing(err) {
				return err
			}
		}
		return nil
	}
	for i, step := range []func() error{
		write,
		func() error { return w.Flush(ctx, w.table.ID) },
		write,
		func() error { return w.Split(ctx, w.table.ID, middle) },
		func() error { return w.dropRows(ctx, keyOf(0, 3), keyOf(1, 1)) },
		write,
		func() error { return w.Merge(ctx, w.table.ID, middle) },
		func() error { return w.Compact(ctx, w.table.ID) }, // which sweeps too
		write,
	} {
		if err := step(); err != nil && !passing(err) {
			return fmt.Errorf("step %d: %w", i, err)
		}
	}
	return eventually(ctx, passing, func() error {
		if _, err := w.check(ctx); err != nil {
			return err
		}
		return w.increment(ctx, hotKey)
	})
}

func TestEachCallOnTheDiskMayFail(t *testing.T) {
	t.Parallel()
	for name, late := range map[string]bool{"before taking effect": false, "after taking effect": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkload(newRand(0), server.Config{})
			// Each tour recovers from a power cut at the end of the last, and so checks
			// it. The first meets no failure, and nor does the last.
			failed := 0
			for call, reached := 0, true; reached; {
				w.disk.FailCallAt(call, late)
				err := w.tour(t.Context())
				reached = w.disk.Calls() >= call
				if err := errors.Join(err, w.crash()); err != nil {
					t.Fatalf("seed %d, call %d: %v", *seed, call, err)
				}
				if call == 0 {
					call = 1 + w.rng.IntN(*stride)
				} else if reached {
					call, failed = call+*stride, failed+1
				}
			}
			t.Logf("failed %d calls", failed)
		})
	}
}
