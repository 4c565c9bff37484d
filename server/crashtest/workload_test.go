package crashtest

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/metadata"
)

const (
	writers       = 3
	rowsPerWriter = 12
	// hotKey is incremented by every writer, so that writes build on pending ones.
	hotKey = "hot"
)

func keyOf(writer, i int) string { return fmt.Sprintf("%d-%02d", writer, i) }

// workload is a machine, a table on it, and what that table should hold.
type workload struct {
	*machine
	table  *catalog.Table
	ledger *ledger
	// copied is what copy, if there is one, was cloned with.
	copy         *catalog.Table
	copied       rows
	acknowledged atomic.Int64
}

func newWorkload(rng *rand.Rand, config server.Config) *workload {
	keys := []string{hotKey}
	for i := range writers * rowsPerWriter {
		keys = append(keys, keyOf(i/rowsPerWriter, i%rowsPerWriter))
	}
	return &workload{machine: newMachine(rng, config), ledger: newLedger(keys)}
}

// recover starts the node and checks all its data, which it returns.
func (w *workload) recover(ctx context.Context) (found rows, err error) {
	err = eventually(ctx, passing, func() (err error) {
		if w.node == nil {
			err = w.start(ctx)
		}
		if err == nil {
			w.table, err = w.machine.table(ctx, "t")
		}
		if err == nil {
			found, err = w.check(ctx)
		}
		return err
	})
	if err == nil {
		w.ledger.settle(found)
	}
	return found, err
}

func (w *workload) check(ctx context.Context) (rows, error) {
	if w.copy != nil {
		if found, err := w.read(ctx, w.copy.ID, cell.Range{}); err != nil {
			return nil, err
		} else if !maps.Equal(found, w.copied) {
			return nil, fmt.Errorf("%w: the clone holds %+v, not %+v", errWrong, found, w.copied)
		}
	}
	found, err := w.read(ctx, w.table.ID, cell.Range{})
	if err != nil {
		return nil, err
	}
	return found, w.ledger.verify(cell.Range{}, found)
}

// replaceCopy drops the clone and makes another, of a table that holds now.
func (w *workload) replaceCopy(ctx context.Context, now rows) (err error) {
	if old := w.copy; old != nil {
		w.copy = nil
		if err := w.forget(ctx, old.ID); err != nil {
			return err
		}
	}
	w.copied = now
	w.copy, err = w.clone(ctx, w.table, fmt.Sprint("copy", w.rng.Uint64()), catalog.Live)
	return err
}

// change makes one write and enters it in the ledger.
func (w *workload) change(ctx context.Context, key string, effect func(row) row, mutations ...api.Mutation) error {
	err := w.write(ctx, w.table, key, mutations...)
	w.ledger.record(cell.Only([]byte(key)), effect, err == nil)
	if err == nil {
		w.acknowledged.Add(1)
	}
	return err
}

func erase(row) row { return row{} }

func (w *workload) set(ctx context.Context, key string, rng *rand.Rand) error {
	value := fmt.Sprintf("%016x%016x", rng.Uint64(), rng.Uint64())
	return w.change(ctx, key, func(r row) row { return r.set(value) }, setCells(value)...)
}

func (w *workload) increment(ctx context.Context, key string) error {
	return w.change(ctx, key, func(r row) row { return row{r.first, r.second, r.third, r.count + 1} }, incrementCount)
}

func (w *workload) deleteRow(ctx context.Context, key string) error {
	return w.change(ctx, key, erase, api.Mutation{Op: api.DeleteRow})
}

func (w *workload) dropRows(ctx context.Context, from, to string) error {
	keys := cell.Range{Start: []byte(from), End: []byte(to)}
	err := w.DropRows(ctx, w.table, keys)
	w.ledger.record(keys, erase, err == nil)
	return err
}

// useRow does something at random with one of a writer's rows.
func (w *workload) useRow(ctx context.Context, writer int, rng *rand.Rand) error {
	i := rng.IntN(rowsPerWriter)
	key := keyOf(writer, i)
	switch n := rng.IntN(40); {
	case n < 20:
		return w.set(ctx, key, rng)
	case n < 24:
		return w.increment(ctx, key)
	case n < 28:
		return w.increment(ctx, hotKey)
	case n < 31:
		return w.deleteRow(ctx, key)
	case n < 34:
		return w.change(ctx, key, func(r row) row { return row{third: r.third, count: r.count} }, api.Mutation{Op: api.DeleteFamily, Family: left})
	case n < 35:
		return w.dropRows(ctx, key, keyOf(writer, i+1+rng.IntN(4)))
	}
	keys := cell.Only([]byte(key))
	found, err := w.read(ctx, w.table.ID, keys)
	if err != nil {
		return err
	}
	return w.ledger.verify(keys, found)
}

// operate does something at random that must change no answer.
func (w *workload) operate(ctx context.Context, rng *rand.Rand) error {
	switch rng.IntN(8) {
	case 0:
		return w.Flush(ctx, w.table.ID)
	case 1:
		return w.Compact(ctx, w.table.ID)
	case 2, 3:
		return w.sweep(ctx)
	case 4, 5:
		return w.Split(ctx, w.table.ID, []byte(keyOf(rng.IntN(writers), rng.IntN(rowsPerWriter))))
	}
	// One merge in four is of METADATA's tablets.
	table := w.table.ID
	if rng.IntN(4) == 0 {
		table = metadata.MetaTable
	}
	tablets, err := w.Describe(ctx, table)
	if err != nil {
		return err
	}
	return w.Merge(ctx, table, tablets[rng.IntN(len(tablets))].Range.Start)
}

// run keeps the writers and an operator at work until ctx ends.
func (w *workload) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for actor := range writers + 1 {
		rng := rand.New(rand.NewPCG(w.rng.Uint64(), 0))
		group.Go(func() (err error) {
			for ctx.Err() == nil && (err == nil || passing(err)) {
				if actor < writers {
					err = w.useRow(ctx, actor, rng)
				} else {
					err = w.operate(ctx, rng)
				}
				// The simulated disk never waits, so nothing else would give the others a turn.
				runtime.Gosched()
			}
			if passing(err) {
				return nil
			}
			return err
		})
	}
	return group.Wait()
}
