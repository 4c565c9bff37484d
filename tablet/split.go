package tablet

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// ErrOneRow means that a tablet has no key at which to split it.
var ErrOneRow = errors.New("the tablet's data lies in one row")

// Split cuts the tablet in two at key, or near its middle if key is nil. The
// halves share its SSTables. The tablet is closed, even by a failure, unless
// it is certain that the split did not commit.
func (t *Tablet) Split(ctx context.Context, key []byte) (lower, upper *Tablet, err error) {
	t.compacting.Lock()
	defer t.compacting.Unlock()
	t.flushing.Lock()
	defer t.flushing.Unlock()
	fixed := key != nil
	if !fixed {
		if key, err = t.middle(ctx); err != nil {
			return nil, nil, err
		}
	}
	whole, err := t.quiesce(ctx)
	if err != nil {
		return nil, nil, Classify(err)
	}
	low, high := whole.Clone(), whole
	low.Range.End, low.Fixed, high.Range.Start = slices.Clone(key), fixed, slices.Clone(key)
	var commit metadata.Change
	if err = errors.Join(t.narrow(ctx, low), t.narrow(ctx, high)); err == nil {
		commit, err = t.host.Metadata.BeginSplit(ctx, low, high)
	}
	if err != nil {
		t.resume()
		return nil, nil, Classify(err)
	}
	// Close under the locks, or a drop or split that waits for them would resume
	// the tablet, and it would acknowledge writes that its halves never see.
	defer t.Close()
	err = t.apply(ctx, commit)
	if err == nil {
		err = t.insist(ctx, func() (err error) {
			low, high, err = t.host.Metadata.FinishSplit(ctx, commit.New)
			return err
		})
	}
	if err == nil && (low.Epoch != commit.New.Epoch || high.Epoch != commit.New.Epoch) {
		err = errNotServing
	}
	if err != nil {
		// The tablet has been taken away, or the server is stopping.
		return nil, nil, Classify(err)
	}
	return Open(t.host, t.log, low), Open(t.host, t.log, high), nil
}

// blocks visits the index of a file that the tablet holds.
func (t *Tablet) blocks(ctx context.Context, name string, rows cell.Range, visit func(lastRow []byte, size int)) error {
	f := t.host.Files.hold(name)
	defer f.release()
	reader, err := f.open(ctx)
	if err != nil {
		return err
	}
	return reader.Blocks(ctx, rows, visit)
}

// narrow cuts a descriptor's files and drops down to its range.
func (t *Tablet) narrow(ctx context.Context, d *metadata.Descriptor) error {
	for i := range d.Groups {
		g := &d.Groups[i]
		g.Files = slices.DeleteFunc(g.Files, func(f metadata.File) bool { return !f.Rows.Overlaps(d.Range) })
		for j := range g.Files {
			f := &g.Files[j]
			if d.Range.Covers(f.Rows) {
				continue
			}
			if f.Rows = f.Rows.Intersect(d.Range); g.Hidden() {
				f.Bytes /= 2 // its keys do not start with the row
				continue
			}
			f.Bytes = 0
			if err := t.blocks(ctx, f.Name, f.Rows, func(_ []byte, size int) { f.Bytes += int64(size) }); err != nil {
				return err
			}
		}
	}
	d.Drops = slices.DeleteFunc(d.Drops, func(drop metadata.Drop) bool { return !drop.Rows.Overlaps(d.Range) })
	for i := range d.Drops {
		d.Drops[i].Rows = d.Drops[i].Rows.Intersect(d.Range)
	}
	return nil
}

// middle finds the key that best halves the tablet's files.
func (t *Tablet) middle(ctx context.Context) ([]byte, error) {
	v, err := t.acquire()
	if err != nil {
		return nil, err
	}
	defer v.release()
	type block struct {
		lastRow []byte
		size    int64
	}
	var blocks []block
	var total int64
	for _, g := range v.descriptor.Groups {
		for i := 0; i < len(g.Files) && !g.Hidden(); i++ {
			err := t.blocks(ctx, g.Files[i].Name, g.Files[i].Rows, func(lastRow []byte, size int) {
				if t.rows.Contains(lastRow) {
					blocks, total = append(blocks, block{lastRow, int64(size)}), total+int64(size)
				}
			})
			if err != nil {
				return nil, Classify(err)
			}
		}
	}
	slices.SortFunc(blocks, func(a, b block) int { return bytes.Compare(a.lastRow, b.lastRow) })
	// Cutting at a block's last row leaves the earlier blocks below the cut.
	var best []byte
	var below, bestSmaller int64
	for i, b := range blocks {
		if smaller := min(below, total-below); smaller > bestSmaller && !bytes.Equal(b.lastRow, blocks[i-1].lastRow) {
			best, bestSmaller = b.lastRow, smaller
		}
		below += b.size
	}
	// A sliver off one huge row would be split again, or merged back, for ever.
	if best == nil || bestSmaller < total/16 {
		return nil, ErrOneRow
	}
	return best, nil
}
