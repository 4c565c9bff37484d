package tablet

import (
	"cmp"
	"context"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/internal/yield"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/run"
	"github.com/tepuidb/tepui/storage/sstable"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet/metadata"
)

func fileOptions(g catalog.Group) sstable.Options {
	options := sstable.Options{Compression: sstable.Snappy, BlockBytes: sstable.BlockBytes, Bloom: sstable.RowBloom}
	switch g.Compression {
	case "none":
		options.Compression = sstable.Uncompressed
	case "zstd":
		options.Compression, options.BlockBytes = sstable.Zstd, sstable.ZstdBlockBytes
	}
	switch g.Bloom {
	case "none":
		options.Bloom = sstable.NoBloom
	case "column":
		options.Bloom = sstable.ColumnBloom
	}
	options.BlockBytes = cmp.Or(g.BlockBytes, options.BlockBytes)
	return options
}

// rewrite merges some of a tablet's sources into new SSTables, one for each
// group. Minor, merging and major compactions and recovery all come down to it.
type rewrite struct {
	ctx    context.Context
	files  *Files
	schema *catalog.Table
	// layout gives the range, the drops and each family's group. Cells of a
	// family that it lacks are left out.
	layout *metadata.Descriptor
	// asOf is when the rules are applied: no later than the oldest write that is
	// newer than the sources, since that might delete a version. Zero is never.
	asOf cell.Sequence
	now  cell.Sequence
	// bottom reports that nothing is older than the sources, so that tombstones
	// have nothing left to hide.
	bottom bool

	// made is the files written so far, which stay held until release.
	made []metadata.Group
	held []*file

	pacer yield.Pacer
}

func (r *rewrite) release() {
	for _, f := range r.held {
		f.release()
	}
}

func (r *rewrite) bytes() (total int64) {
	for _, g := range r.made {
		total += g.Files[0].Bytes
	}
	return total
}

// output is the SSTable of one group. It is created with its first entry.
type output struct {
	*sstable.Writer
	rewrite *rewrite
	group   string
	name    string
	file    store.Writer
	// row is the key for the next column to start, if it is a row's first.
	row []byte
	err error
}

// Column implements run.Sink.
func (o *output) Column(c *run.Column) {
	if r := o.rewrite; o.Writer == nil {
		f := r.files.holdNew()
		r.held, o.name = append(r.held, f), f.name
		o.file, o.err = r.files.store.Create(r.ctx, o.name)
		o.Writer = sstable.NewWriter(o, fileOptions(r.schema.Group(o.group)))
	}
	if o.row != nil {
		o.Row(o.row)
		o.row = nil
	}
	o.Writer.Column(c)
}

func (o *output) Write(b []byte) (int, error) {
	if o.err != nil {
		return 0, o.err
	}
	o.rewrite.files.counters.FileBytesWritten.Add(int64(len(b)))
	o.rewrite.pacer.Offer()
	return o.file.Write(b)
}

func (o *output) finish(s space) error {
	summary, err := o.Finish()
	if err == nil {
		err = o.file.Commit()
	}
	r := o.rewrite
	ref := metadata.File{
		Name: o.name, Rows: r.layout.Range, Bytes: summary.Bytes,
		MinSequence: summary.MinSequence, MaxSequence: summary.MaxSequence, Expiry: summary.Expiry,
	}
	if s == cellSpace {
		ref.Families = summary.Families
		ref.Rows = cell.Range{Start: summary.FirstRow, End: cell.Successor(summary.LastRow)}
		for _, drop := range r.layout.Drops {
			ref.Dropped = max(ref.Dropped, drop.Sequence)
		}
	}
	r.made = append(r.made, metadata.Group{Name: o.group, Files: []metadata.File{ref}})
	return err
}

func cellGroups(d *metadata.Descriptor) (names []string) {
	for i := range d.Groups {
		if g := &d.Groups[i]; !g.Hidden() {
			names = append(names, g.Name)
		}
	}
	return names
}

// memory writes out generations, which must take no more writes.
func (r *rewrite) memory(generations []*generation) error {
	var m merger
	for s, groups := range [spaces][]string{cellGroups(r.layout), {metadata.RequestsGroup}, {metadata.FeedGroup}} {
		m.reset(r.ctx, space(s))
		m.addMemory(generations, false)
		if err := r.run(&m, groups); err != nil {
			return err
		}
	}
	return nil
}

// run writes the rows of m to the named groups.
func (r *rewrite) run(m *merger, groups []string) error {
	outputs := make([]*output, len(groups))
	for i, name := range groups {
		outputs[i] = &output{rewrite: r, group: name}
	}
	defer func() {
		for _, o := range outputs {
			if o.file != nil && o.err == nil {
				o.file.Abort()
			}
		}
	}()
	c := r.newCopier(m.space, outputs)
	m.start(cell.Range{}, false)
	for key, rows := m.next(), 0; key != nil; key, rows = m.next(), rows+1 {
		if err := c.copyRow(m, key); err != nil {
			return err
		}
		if rows%256 == 0 && r.ctx.Err() != nil {
			return r.ctx.Err()
		}
	}
	err := m.err
	for _, o := range outputs {
		if o.Writer != nil && err == nil {
			err = o.finish(m.space)
		}
	}
	return err
}
