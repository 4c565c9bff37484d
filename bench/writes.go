package main

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
)

// onFreshTables makes a workload whose every round has a table of its own.
func onFreshTables(s shape, run func(ctx context.Context, srv *server, t table, cfg config) (sample, error)) preparer {
	return func(_ context.Context, srv *server, cfg config) (round, error) {
		return func(ctx context.Context) (sample, error) {
			t, err := srv.createTable(ctx, s)
			if err != nil {
				return sample{}, err
			}
			result, err := run(ctx, srv, t, cfg)
			if err != nil {
				return sample{}, err
			}
			return result, t.delete(ctx)
		}, nil
	}
}

func writeRows(order func(int) rowID) preparer {
	return onFreshTables(kilobyteRow, func(ctx context.Context, srv *server, t table, cfg config) (sample, error) {
		result, err := srv.measure(ctx, pace{callers: manyCallers, duration: cfg.duration}, func(ctx context.Context, i int) error {
			return t.write(ctx, order(i), 0)
		})
		if err != nil {
			return sample{}, err
		}
		return result, t.scan(ctx, sortedRows(result.ops, order))
	})
}

// bulkLoad gives every server the same cfg.rows rows, however long they take.
var bulkLoad = onFreshTables(tenCellRow, func(ctx context.Context, srv *server, t table, cfg config) (sample, error) {
	var batches []batch
	for first := 0; first < cfg.rows; first += batchRows {
		batches = append(batches, t.shape.batchOf(inOrder, first, min(first+batchRows, cfg.rows)))
	}
	result, err := srv.measure(ctx, pace{callers: loadCallers, calls: len(batches)}, func(ctx context.Context, i int) error {
		return t.writeBatch(ctx, batches[i])
	})
	if err != nil {
		return sample{}, err
	}
	result.ops = cfg.rows
	return result, t.scan(ctx, everyRow(cfg.rows))
})

var incrementHotRow = onFreshTables(shape{}, func(ctx context.Context, srv *server, t table, cfg config) (sample, error) {
	const row, families, columns, cells, value = 1, 2, 2, 2, 2
	req := request{encode(&bigtablepb.ReadModifyWriteRowRequest{
		TableName: t.name(),
		RowKey:    []byte("hot"),
		Rules: []*bigtablepb.ReadModifyWriteRule{{
			FamilyName:      family,
			ColumnQualifier: []byte("count"),
			Rule:            &bigtablepb.ReadModifyWriteRule_IncrementAmount{IncrementAmount: 1},
		}},
	})}
	var mu sync.Mutex
	var counts []uint64
	result, err := srv.measure(ctx, pace{callers: manyCallers, duration: cfg.duration}, func(ctx context.Context, _ int) error {
		return srv.unary(ctx, bigtablepb.Bigtable_ReadModifyWriteRow_FullMethodName, req, func(message []byte) error {
			count := find(message, row, families, columns, cells, value).bytes
			if len(count) != 8 {
				return wrong("the count is %x", count)
			}
			mu.Lock()
			defer mu.Unlock()
			counts = append(counts, binary.BigEndian.Uint64(count))
			return nil
		})
	})
	if err != nil {
		return sample{}, err
	}
	// If increments are atomic, each count is returned exactly once.
	slices.Sort(counts)
	for i, count := range counts {
		if count != uint64(i+1) {
			return sample{}, wrong("increment %d returned %d", i+1, count)
		}
	}
	return result, nil
})

const wideRowColumns = 20_000

var addColumns = onFreshTables(shape{wideRowColumns, 1, randomBytes(10)}, func(ctx context.Context, srv *server, t table, cfg config) (sample, error) {
	if err := t.load(ctx, inOrder, 0, 1); err != nil {
		return sample{}, err
	}
	result, err := srv.measure(ctx, pace{callers: manyCallers, duration: cfg.duration}, func(ctx context.Context, i int) error {
		return t.write(ctx, 0, wideRowColumns+i)
	})
	if err != nil {
		return sample{}, err
	}
	t.shape.columns += result.ops
	return result, t.scan(ctx, everyRow(1))
})

// writeWhileScanning loads the even rows, and writes the odd ones at random while
// one caller scans the table over and over. Only writes count as operations, so
// the CPU time of each includes its share of the scans.
func writeWhileScanning(ctx context.Context, srv *server, cfg config) (round, error) {
	even := func(i int) rowID { return rowID(2 * i) }
	shuffled := rand.New(rand.NewPCG(1, 1)).Perm(cfg.rows)
	odd := func(i int) rowID { return rowID(2*shuffled[i%cfg.rows] + 1) }
	t, err := srv.loadedTable(ctx, kilobyteRow, cfg.rows, even)
	meanwhile := answer{t.shape, sortedRows(cfg.rows, even), func(row rowID) bool { return row%2 == 1 }}
	written := 0

	writeAndScan := func(ctx context.Context) (int, error) {
		scanCtx, stopScanning := context.WithCancel(ctx)
		var scanner sync.WaitGroup
		var scanErr error
		scanner.Go(func() {
			for scanErr == nil {
				scanErr = t.read(scanCtx, nil, meanwhile)
			}
			if scanCtx.Err() != nil && !errors.Is(scanErr, errWrongAnswer) {
				scanErr = nil
			}
		})
		writes, err := pace{callers: manyCallers, duration: cfg.duration}.drive(ctx, func(ctx context.Context, i int) error {
			return t.write(ctx, odd(written+i), 0)
		})
		stopScanning()
		scanner.Wait()
		return writes, errors.Join(err, scanErr)
	}

	return func(ctx context.Context) (sample, error) {
		result, err := srv.measureWork(func() (int, error) { return writeAndScan(ctx) })
		if err != nil {
			return sample{}, err
		}
		written += result.ops
		all := append(sortedRows(min(written, cfg.rows), odd), meanwhile.rows...)
		slices.Sort(all)
		return result, t.scan(ctx, all)
	}, err
}

// cycleTables is what a test suite does for each of its tests.
func cycleTables(_ context.Context, srv *server, cfg config) (round, error) {
	return func(ctx context.Context) (sample, error) {
		return srv.measure(ctx, pace{callers: 1, duration: cfg.duration}, func(ctx context.Context, i int) error {
			t, err := srv.createTable(ctx, kilobyteRow)
			if err != nil {
				return err
			}
			if err := t.write(ctx, rowID(i), 0); err != nil {
				return err
			}
			if err := t.get(ctx, rowID(i)); err != nil {
				return err
			}
			return t.delete(ctx)
		})
	}, nil
}
