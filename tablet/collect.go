package tablet

import (
	"cmp"
	"context"
	"slices"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/commitlog"
	"github.com/tepuidb/tepui/storage/sstable"
	"github.com/tepuidb/tepui/tablet/api"
)

// A table with a feed loses cells only through logged deletes, so that whoever
// follows the feed can rebuild it. This file stands in, for such tables, for
// what compactions and drops do silently to others.

// Admit holds up a writer until there is memory for its writes.
type Admit func(context.Context) error

// Collect deletes the cells that the rules hide.
func (t *Tablet) Collect(ctx context.Context, admit Admit) error {
	hasGarbage := func(v *view) bool {
		for v.walker.Next() {
			if len(v.garbage(nil)) > 0 {
				return true
			}
		}
		return false
	}
	return t.editRows(ctx, t.rows, admit, hasGarbage, func(w *writer) error {
		if err := w.collect(&api.Mutation{Op: api.DeleteRow}); err != nil {
			return err
		}
		return w.resolve(nil, nil)
	})
}

func (t *Tablet) deleteRows(ctx context.Context, rows cell.Range, admit Admit) error {
	hasCells := func(v *view) bool {
		for v.walker.Next() {
			if v.walker.Entry() != nil {
				return true
			}
		}
		return false
	}
	return t.editRows(ctx, rows, admit, hasCells, func(w *writer) error {
		return w.resolve([]api.Mutation{{Op: api.DeleteRow}}, nil)
	})
}

// editRows scans without locks for the rows that are wanted, and then locks and
// edits each.
func (t *Tablet) editRows(ctx context.Context, rows cell.Range, admit Admit, wanted func(*view) bool, edit func(*writer) error) error {
	for more := true; more; {
		schema, err := t.host.Schema(ctx, t.table)
		if err == nil {
			err = admit(ctx)
		}
		if err != nil {
			return err
		}
		var keys [][]byte
		if keys, rows.Start, err = t.findRows(ctx, schema, rows, wanted); err != nil {
			return Classify(err)
		}
		more = rows.Start != nil && !rows.Empty()
		if err := t.editEach(ctx, schema, keys, edit); err != nil {
			return Classify(err)
		}
	}
	return nil
}

// findRows examines a bounded number of rows. next is where to go on, or nil.
func (t *Tablet) findRows(ctx context.Context, schema *catalog.Table, rows cell.Range, wanted func(*view) bool) (keys [][]byte, next []byte, err error) {
	const rowsAtOnce = 4096
	v, err := t.view(ctx, cellSpace, schema, t.host.now())
	if err != nil {
		return nil, nil, err
	}
	defer v.close()
	v.selectCells(nil, false, sstable.Once)
	v.start(rows, false)
	for seen := 0; ; seen++ {
		key := v.enterNext()
		if key == nil || seen == rowsAtOnce {
			return keys, slices.Clone(key), cmp.Or(v.err, ctx.Err())
		}
		if wanted(v) {
			keys = append(keys, slices.Clone(key))
		}
		if err := v.walker.Err(); err != nil {
			return nil, nil, err
		}
	}
}

func (t *Tablet) editEach(ctx context.Context, schema *catalog.Table, keys [][]byte, edit func(*writer) error) (err error) {
	var commits []*commitlog.Commit
	for i := 0; i < len(keys) && err == nil; i++ {
		w := t.lockRow(ctx, schema, t.host.now(), keys[i])
		if err = edit(w); err == nil && len(w.edits) > 0 {
			var commit *commitlog.Commit
			commit, err = w.commit(nil, nil)
			commits = append(commits, commit)
		}
		w.end()
	}
	for _, commit := range slices.Compact(commits) {
		err = cmp.Or(t.log.Wait(commit), err)
	}
	return err
}
