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

func writeRows(d dataset, order func(int) rowID) preparer {
	return onFreshTables(d, func(ctx context.Context, t table, cfg config) (sample, error) {
		result, err := t.server.measure(ctx, cfg.pace(manyCallers), func(ctx context.Context, i int) error {
			return t.write(ctx, order(i), 0)
		})
		if err != nil {
			return sample{}, err
		}
		return result, t.scan(ctx, sortedRows(result.ops, order))
	})
}

// addCells gives random rows of a full table one more column each time round. No
// other workload can use the table afterwards.
func addCells(d dataset) preparer {
	const checks = 100
	return func(ctx context.Context, s *server, cfg config) (round, error) {
		t, err := s.sharedTable(ctx, d, cfg)
		delete(s.shared, d)
		order := rand.New(rand.NewPCG(1, 1)).Perm(len(t.rows))
		cell := func(i int) (rowID, int) { return t.rows[order[i%len(order)]], d.shape.columns + i/len(order) }
		done := 0
		return func(ctx context.Context) (sample, error) {
			result, err := s.measure(ctx, cfg.pace(manyCallers), func(ctx context.Context, i int) error {
				row, column := cell(done + i)
				return t.write(ctx, row, column)
			})
			for i := 0; i < checks && err == nil; i++ {
				row, column := cell(done + pick(i, result.ops))
				added := columnRange(column, 1)
				err = t.read(ctx, append(t.keysQuery(row), added.query()...), added.of(t.whole(row)))
			}
			done += result.ops
			return result, err
		}, err
	}
}

// bulkLoad gives every server the same rows, however long they take.
func bulkLoad(d dataset) preparer {
	return onFreshTables(d, func(ctx context.Context, t table, cfg config) (sample, error) {
		rows, size := d.rows(cfg), t.shape.batchRows()
		var batches []batch
		for first := 0; first < rows; first += size {
			batches = append(batches, t.shape.batchOf(inOrder, first, min(first+size, rows)))
		}
		result, err := t.server.measure(ctx, pace{callers: loadCallers, calls: len(batches)}, func(ctx context.Context, i int) error {
			return t.writeBatch(ctx, batches[i])
		})
		if err != nil {
			return sample{}, err
		}
		result.ops = rows
		return result, t.scan(ctx, everyRow(rows))
	})
}

var incrementHotRow = onFreshTables(dataset{}, func(ctx context.Context, t table, cfg config) (sample, error) {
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
	result, err := t.server.measure(ctx, cfg.pace(manyCallers), func(ctx context.Context, _ int) error {
		return t.server.unary(ctx, bigtablepb.Bigtable_ReadModifyWriteRow_FullMethodName, req, func(message []byte) error {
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

var addColumns = onFreshTables(dataset{shape: shape{columns: wideRowColumns, versions: 1, valueBytes: 10}}, func(ctx context.Context, t table, cfg config) (sample, error) {
	if err := t.load(ctx, inOrder, 0, 1); err != nil {
		return sample{}, err
	}
	result, err := t.server.measure(ctx, cfg.pace(manyCallers), func(ctx context.Context, i int) error {
		return t.write(ctx, 0, wideRowColumns+i)
	})
	if err != nil {
		return sample{}, err
	}
	want := t.whole(0)
	want.shape.columns += result.ops
	return result, t.read(ctx, nil, want)
})

// writeWhileScanning loads the even rows, and writes the odd ones at random while
// one caller scans the table over and over. Only writes count as operations, so
// the CPU time of each includes its share of the scans.
func writeWhileScanning(ctx context.Context, srv *server, cfg config) (round, error) {
	odd := oddAmong(cfg.rows)
	t, err := srv.loadedTable(ctx, kilobyteRow, cfg.rows, even)
	meanwhile := answer{shape: kilobyteRow, rows: sortedRows(cfg.rows, even), racing: func(row rowID) bool { return row%2 == 1 }}
	var written, scanned int

	writeAndScan := func(ctx context.Context) (int, error) {
		scanCtx, stopScanning := context.WithCancel(ctx)
		var scanner sync.WaitGroup
		var scanErr error
		scanner.Go(func() {
			for scanErr == nil {
				check := &rowChecker{answer: meanwhile}
				scanErr = srv.stream(scanCtx, bigtablepb.Bigtable_ReadRows_FullMethodName, request{t.start(0)}, check)
				scanned += check.started
			}
			if scanCtx.Err() != nil && !errors.Is(scanErr, errWrongAnswer) {
				scanErr = nil
			}
		})
		writes, err := cfg.pace(manyCallers).drive(ctx, func(ctx context.Context, i int) error {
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
		result.scanned, scanned = scanned, 0
		return result, t.scan(ctx, evenAndOdd(cfg.rows, written))
	}, err
}
