package tablet

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tepuidb/tepui/storage/sstable"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// Compact carries out whatever Plan picks.
func (t *Tablet) Compact(ctx context.Context, majorInterval time.Duration) error {
	t.compacting.Lock()
	defer t.compacting.Unlock()
	c, err := t.startCompaction(ctx)
	if err != nil {
		return err
	}
	state := t.State()
	state.Descriptor = c.version.descriptor // the job counts files in this one
	job := Plan(&state, c.base.schema, c.base.now, majorInterval)
	if job.major {
		c.version.release() // it flushes first, and works on the version after that
		return Classify(t.major(ctx))
	}
	defer c.version.release()
	if job.Urgency == 0 {
		return nil
	}
	began := time.Now()
	if err := c.merge(job.group, job.from, job.to); err != nil {
		return Classify(err)
	}
	t.host.Note(t, fleet.Compacted, c.written, began)
	return nil
}

// CompactFully is a major compaction: it leaves each group with one file that
// holds no deleted data.
func (t *Tablet) CompactFully(ctx context.Context) error {
	t.compacting.Lock()
	defer t.compacting.Unlock()
	return Classify(t.major(ctx))
}

// compaction rewrites files of one version.
type compaction struct {
	tablet  *Tablet
	version *version
	// base is what each of its rewrites starts from.
	base    rewrite
	written int64
}

// startCompaction works on the current version, which the caller releases.
func (t *Tablet) startCompaction(ctx context.Context) (c *compaction, err error) {
	c = &compaction{tablet: t, base: rewrite{ctx: ctx, files: t.host.Files, now: t.host.now()}}
	r := &c.base
	// The state is read first: a write that it misses is later than now, and one
	// that is flushed meanwhile shows in the version's files.
	r.asOf = r.now
	if state := t.State(); state.Dirty {
		r.asOf = min(r.now, state.Oldest)
	}
	if c.version, err = t.acquire(); err != nil {
		return nil, err
	}
	if r.schema, err = t.host.Schema(ctx, t.table); err != nil {
		c.version.release()
		return nil, err
	}
	r.layout = c.version.descriptor.Clone()
	r.layout.Arrange(r.schema)
	return c, nil
}

// errOvertaken has a compaction tried again, since it has not cleaned its files.
var errOvertaken = api.Errorf(api.NotServing, "a drop removed files that were being compacted")

// merge is a merging compaction of neighbouring files of one group.
func (c *compaction) merge(group, from, to int) error {
	v, r := c.version, c.base
	defer r.release()
	g := &v.descriptor.Groups[group]
	r.bottom = from == 0
	for _, newer := range g.Files[to:] {
		r.asOf = min(r.asOf, newer.MinSequence)
	}
	var m merger
	m.reset(r.ctx, spaceOf(g))
	for i := from; i < to; i++ {
		m.addFile(v.files[group][i], &g.Files[i], sstable.Once)
	}
	if err := r.run(&m, []string{g.Name}); err != nil {
		return err
	}
	c.written += r.bytes()
	outcome := errOvertaken
	err := c.tablet.save(r.ctx, func(d *metadata.Descriptor) {
		// Meanwhile a flush may have added files, and a drop removed some.
		now := slices.IndexFunc(d.Groups, func(other metadata.Group) bool { return other.Name == g.Name })
		if now < 0 {
			return
		}
		files := d.Groups[now].Files
		at := slices.IndexFunc(files, func(f metadata.File) bool { return sameReference(&f, &g.Files[from]) })
		if at < 0 || len(files)-at < to-from || !slices.EqualFunc(files[at:at+to-from], g.Files[from:to],
			func(a, b metadata.File) bool { return sameReference(&a, &b) }) {
			return
		}
		var made []metadata.File
		if len(r.made) > 0 {
			made = r.made[0].Files
		}
		d.Groups[now].Files, outcome = slices.Replace(files, at, at+to-from, made...), nil
	})
	return cmp.Or(err, outcome)
}

func sameReference(a, b *metadata.File) bool { return a.Name == b.Name && a.Rows.Equal(b.Rows) }

func (t *Tablet) major(ctx context.Context) error {
	t.flushing.Lock()
	unlock := sync.OnceFunc(t.flushing.Unlock)
	defer unlock()
	started, began := t.host.now(), time.Now()
	if err := t.flush(ctx); err != nil {
		return err
	}
	c, err := t.startCompaction(ctx)
	if err != nil {
		return err
	}
	v := c.version
	defer v.release()
	regrouping := misplaced(v.descriptor, c.base.schema)
	if regrouping {
		// No flush may add files in the old layout meanwhile.
		if err := c.regroup(); err != nil {
			return err
		}
	}
	unlock()
	for i := range v.descriptor.Groups {
		if g := &v.descriptor.Groups[i]; len(g.Files) > 0 && (g.Hidden() || !regrouping) {
			if err := c.merge(i, 0, len(g.Files)); err != nil {
				return err
			}
		}
	}
	if err := t.save(ctx, func(d *metadata.Descriptor) { d.Compacted = started }); err != nil {
		return err
	}
	t.deletedRowsRead.Store(0)
	t.host.Note(t, fleet.Majored, c.written, began)
	return nil
}

// regroup rewrites all cells into the groups that the schema now names.
func (c *compaction) regroup() error {
	v, r := c.version, c.base
	r.layout = r.layout.Clone()
	defer r.release()
	var m merger
	m.reset(r.ctx, cellSpace)
	for i := range v.descriptor.Groups {
		for j, g := 0, &v.descriptor.Groups[i]; j < len(g.Files) && !g.Hidden(); j++ {
			m.addFile(v.files[i][j], &g.Files[j], sstable.Once)
		}
	}
	rearrange := func(d *metadata.Descriptor) {
		d.Groups = slices.DeleteFunc(d.Groups, func(g metadata.Group) bool { return !g.Hidden() })
		d.Arrange(r.schema)
	}
	rearrange(r.layout)
	r.bottom = true
	if err := r.run(&m, cellGroups(r.layout)); err != nil {
		return err
	}
	c.written += r.bytes()
	return c.tablet.save(r.ctx, func(d *metadata.Descriptor) {
		rearrange(d)
		d.Append(r.made)
	})
}
