package tablet

import (
	"context"
	"slices"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// Drop deletes the tablet's rows within a range. Unless the table has a feed,
// it costs a minor compaction however many there are. It keeps the range's keys.
func (t *Tablet) Drop(ctx context.Context, schema *catalog.Table, rows cell.Range, admit Admit) error {
	rows = rows.Intersect(t.rows)
	if schema.FeedRetention > 0 {
		return t.deleteRows(ctx, rows, admit)
	}
	t.flushing.Lock()
	defer t.flushing.Unlock()
	// A memtable knows nothing of drops, and would let a dropped cell lend its age
	// to the one that replaces it.
	quiet, err := t.quiesce(ctx)
	if err != nil {
		return Classify(err)
	}
	defer t.resume()
	drop := metadata.Drop{Rows: rows, Sequence: quiet.Flushed}
	return Classify(t.save(ctx, func(d *metadata.Descriptor) {
		d.Flushed, d.Redo = quiet.Flushed, quiet.Redo
		d.Drops = append(slices.DeleteFunc(d.Drops, func(older metadata.Drop) bool { return rows.Covers(older.Rows) }), drop)
	}))
}

// tidyDrops forgets the files that a drop hides whole, and the drops that have
// nothing left to hide.
func tidyDrops(d *metadata.Descriptor) {
	d.Drops = slices.DeleteFunc(d.Drops, func(drop metadata.Drop) bool {
		needed := false
		for i := range d.Groups {
			g := &d.Groups[i]
			if g.Hidden() {
				continue
			}
			g.Files = slices.DeleteFunc(g.Files, func(f metadata.File) bool {
				return f.MaxSequence < drop.Sequence && drop.Rows.Covers(f.Rows)
			})
			needed = needed || slices.ContainsFunc(g.Files, func(f metadata.File) bool {
				return f.MinSequence < drop.Sequence && f.Dropped < drop.Sequence && drop.Rows.Overlaps(f.Rows)
			})
		}
		return !needed
	})
}

// floor is the sequence before which drops hide a row's cells.
func floor(drops []metadata.Drop, row []byte) (floor cell.Sequence) {
	for i := range drops {
		if d := &drops[i]; d.Sequence > floor && d.Rows.Contains(row) {
			floor = d.Sequence
		}
	}
	return floor
}
