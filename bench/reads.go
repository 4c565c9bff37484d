package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"slices"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc/metadata"
)

// reading makes a workload of calls to a table of cfg.rows rows, loaded in order.
func reading(s shape, callers int, op func(ctx context.Context, t table, rows []rowID, i int) error) preparer {
	return func(ctx context.Context, srv *server, cfg config) (round, error) {
		t, err := srv.loadedTable(ctx, s, cfg.rows, inOrder)
		rows := sortedRows(cfg.rows, inOrder)
		done := 0 // so that a round does not repeat the keys of the last
		return func(ctx context.Context) (sample, error) {
			result, err := srv.measure(ctx, pace{callers: callers, duration: cfg.duration}, func(ctx context.Context, i int) error {
				return op(ctx, t, rows, done+i)
			})
			done += result.ops
			return result, err
		}, err
	}
}

func inTurn(i, n int) int { return i % n }

// fromHotSet picks from one row in a hundred.
func fromHotSet(i, n int) int { return 100 * pick(i, n/100) }

func readRows(callers int, choose func(i, n int) int) preparer {
	return reading(kilobyteRow, callers, func(ctx context.Context, t table, rows []rowID, i int) error {
		return t.get(ctx, rows[choose(i, len(rows))])
	})
}

var (
	newestFilter   = &bigtablepb.RowFilter{Filter: &bigtablepb.RowFilter_CellsPerColumnLimitFilter{CellsPerColumnLimitFilter: 1}}
	endsIn42Filter = &bigtablepb.RowFilter{Filter: &bigtablepb.RowFilter_ValueRegexFilter{ValueRegexFilter: []byte(`[0-9]*42`)}}
)

func everyRow(n int) []rowID { return sortedRows(n, inOrder) }

func endsIn42(n int) []rowID {
	return slices.DeleteFunc(everyRow(n), func(row rowID) bool { return row%100 != 42 })
}

// scanRows counts the rows that are scanned, whether or not they are kept.
func scanRows(s shape, filter *bigtablepb.RowFilter, kept func(n int) []rowID) preparer {
	return func(ctx context.Context, srv *server, cfg config) (round, error) {
		query, want := filterQuery(filter), answer{shape: s.newest(), rows: kept(cfg.rows)}
		scans, err := reading(s, 1, func(ctx context.Context, t table, _ []rowID, _ int) error {
			return t.read(ctx, query, want)
		})(ctx, srv, cfg)
		return func(ctx context.Context) (sample, error) {
			result, err := scans(ctx)
			return result.times(cfg.rows), err
		}, err
	}
}

var reverseScansFeature = base64.URLEncoding.EncodeToString(encode(&bigtablepb.FeatureFlags{ReverseScans: true}))

// readTenRows gives one end of a range and a limit, as a page of results does.
func readTenRows(reversed bool) preparer {
	const limit = 10
	const rowSet, rowRanges, startKeyClosed, endKeyClosed = 2, 2, 1, 4
	options := encode(&bigtablepb.ReadRowsRequest{RowsLimit: limit, Reversed: reversed})
	return reading(kilobyteRow, manyCallers, func(ctx context.Context, t table, rows []rowID, i int) error {
		page := slices.Clone(rows[pick(i, len(rows)-limit):][:limit])
		rowRange := appendBytes(nil, startKeyClosed, page[0].key())
		if reversed {
			slices.Reverse(page)
			rowRange = appendBytes(rowRange[:0], endKeyClosed, page[0].key())
			ctx = metadata.AppendToOutgoingContext(ctx, "bigtable-features", reverseScansFeature)
		}
		query := appendBytes(slices.Clip(options), rowSet, appendBytes(nil, rowRanges, rowRange))
		return t.read(ctx, query, answer{shape: t.shape, rows: page})
	})
}

var getManyKeys = reading(kilobyteRow, 8, func(ctx context.Context, t table, rows []rowID, i int) error {
	// One key from each hundredth of the table, so that they all differ.
	var keys [100]rowID
	stride := len(rows) / len(keys)
	for k := range keys {
		keys[k] = rows[k*stride+pick(i*len(keys)+k, stride)]
	}
	return t.get(ctx, keys[:]...)
})

var sampleRowKeys = reading(kilobyteRow, 1, func(ctx context.Context, t table, _ []rowID, _ int) error {
	return t.client.stream(ctx, bigtablepb.Bigtable_SampleRowKeys_FullMethodName, request{t.start(0)}, new(sampleChecker))
})

// sampleChecker checks all that the API promises of samples: keys and offsets
// ascend, and the empty key ends the table, which is not empty.
type sampleChecker struct {
	key    []byte
	offset uint64
	ended  bool
}

func (c *sampleChecker) response(message []byte) error {
	const rowKey, offsetBytes = 1, 2
	key, offset := find(message, rowKey).bytes, find(message, offsetBytes).varint
	if c.ended || offset < c.offset || len(key) > 0 && bytes.Compare(key, c.key) <= 0 {
		return wrong("sample %q at offset %d follows %q at %d", key, offset, c.key, c.offset)
	}
	c.key, c.offset, c.ended = append(c.key[:0], key...), offset, len(key) == 0
	return nil
}

func (c *sampleChecker) end() error {
	if !c.ended || c.offset == 0 {
		return wrong("the samples end with %q at offset %d", c.key, c.offset)
	}
	return nil
}
