package tablet

import (
	"context"
	"errors"
	"slices"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/sstable"
	"github.com/tepuidb/tepui/tablet/api"
)

const (
	// cellOverheadBytes is about what a cell costs a batch beyond its bytes.
	cellOverheadBytes = 24
	// maxBatchWork ends a batch that delivers little, so that a selective scan
	// still lets go of its memtables and notices cancellation. A row is charged
	// one, and one for each cell and each 256 bytes that it yields.
	maxBatchWork = 1 << 17
	// expectedKeys single rows are looked for together.
	expectedKeys = 32
)

// batcher runs a program over rows and fills one batch.
type batcher struct {
	view   *view
	runner api.Runner
	sink   api.RowSink
	limit  int64
	work   int
	// deleted counts the rows that deletes had left with nothing to show.
	deleted int64
	batch   api.Batch
}

// Read delivers one batch of rows. It takes no lock.
func (t *Tablet) Read(ctx context.Context, schema *catalog.Table, now cell.Sequence, req *api.BatchRequest, sink api.RowSink) (api.Batch, error) {
	t.observe(schema)
	v, err := t.view(ctx, cellSpace, schema, now)
	if err != nil {
		return api.Batch{}, err
	}
	defer v.close()
	b := batcher{view: v, sink: sink, limit: req.Limit}
	var selection *api.Selection
	if req.Program != nil {
		selection, b.runner = req.Program.Selection(), req.Program.Start()
	}
	use := sstable.Normal
	if req.Continued {
		use = sstable.Scan
	}
	v.selectCells(selection, false, use)

	ranges := cell.Overlapping(req.Ranges, req.Window)
	nth := func(i int) cell.Range {
		if req.Reverse {
			return ranges[len(ranges)-1-i]
		}
		return ranges[i]
	}
	for i := 0; i < len(ranges) && !b.batch.More; i++ {
		if i%expectedKeys == 0 && i+1 < len(ranges) {
			keys := v.keys[:0]
			for j := i; j < min(i+expectedKeys, len(ranges)); j++ {
				if r := nth(j); r.Single() {
					keys = append(keys, r.Start)
				}
			}
			v.expect(keys)
			clear(keys)
		}
		if err := b.scan(nth(i).Intersect(req.Window), req.Reverse); errors.Is(err, api.ErrEndOfRead) {
			b.batch.Ended = true
			break
		} else if err != nil {
			return b.batch, err
		}
	}
	if b.deleted > 0 {
		t.deletedRowsRead.Add(b.deleted)
	}
	if summarizer, ok := b.runner.(api.Summarizer); ok {
		if v.row, err = summarizer.Summary(); err == nil {
			err = b.deliver(&v.row)
		}
	}
	return b.batch, err
}

func (b *batcher) scan(keys cell.Range, reverse bool) error {
	v := b.view
	if keys.Single() {
		if err := v.enterKey(keys.Start); err != nil {
			return Classify(err)
		}
		return b.take(keys.Start)
	}
	v.start(keys, reverse)
	for !b.batch.More {
		key := v.enterNext()
		if key == nil {
			return Classify(v.err)
		}
		if err := b.take(key); err != nil {
			return err
		}
	}
	return nil
}

// take handles the row that the view has entered.
func (b *batcher) take(key []byte) error {
	if err := b.view.gather(key); err != nil {
		return Classify(err)
	}
	row := &b.view.row
	b.work += 1 + len(row.Cells)
	if len(row.Cells) > 0 {
		b.batch.RowsSeen++
		b.batch.CellsSeen += int64(len(row.Cells))
		b.work += len(row.Cells[0].Value) >> 8
		if b.runner != nil {
			if err := b.runner.Run(row); err != nil {
				return err
			}
		}
		if err := b.deliver(row); err != nil {
			return err
		}
	} else if b.view.walker.MetTombstone() {
		b.deleted++
	}
	if b.batch.Bytes >= api.BatchBytes || b.work >= maxBatchWork || b.limit > 0 && b.batch.Rows >= b.limit {
		b.batch.More, b.batch.LastScanned = true, slices.Clone(key)
	}
	return nil
}

func (b *batcher) deliver(row *cell.Row) error {
	if len(row.Cells) == 0 {
		return nil
	}
	size := len(row.Key)
	for i := range row.Cells {
		size += len(row.Cells[i].Qualifier) + len(row.Cells[i].Value) + cellOverheadBytes
	}
	if err := room.Need(b.view.ctx, size); err != nil {
		return err
	}
	b.batch.Rows++
	b.batch.Bytes += int64(size)
	return b.sink.Row(row)
}
