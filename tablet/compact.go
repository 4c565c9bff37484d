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
	r, v, err := t.startRewrite(ctx)
	if err != nil {
		return err
	}
	defer r.release()
	defer v.release()
	switch job := Plan(v.descriptor, r.schema, r.now, majorInterval); {
	case job.major:
		err = t.major(ctx)
	case job.Urgency > 0:
		began := time.Now()
		if err = t.mergeFiles(r, v, job.group, job.from, job.to); err == nil {
			t.host.Note(t, fleet.Compacted, r.bytes(), began)
		}
	}
	return Classify(err)
}

// CompactFully is a major compaction: it leaves each group with one file that
// holds no deleted data.
func (t *Tablet) CompactFully(ctx context.Context) error {
	t.compacting.Lock()
	defer t.compacting.Unlock()
	return Classify(t.major(ctx))
}

// startRewrite prepares to rewrite files of the current version. The caller
// releases both.
func (t *Tablet) startRewrite(ctx context.Context) (*rewrite, *version, error) {
	r := &rewrite{ctx: ctx, files: t.host.Files, now: t.host.now()}
	// The state is read first: a write that it misses is later than now, and one
	// that is flushed meanwhile shows in the version's files.
	r.asOf = r.now
	if state := t.State(); state.Dirty {
		r.asOf = min(r.now, state.Oldest)
	}
	v, err := t.acquire()
	if err != nil {
		return nil, nil, err
	}
	if r.schema, err = t.host.Schema(ctx, t.table); err != nil {
		v.release()
		return nil, nil, err
	}
	r.layout = v.descriptor.Clone()
	r.layout.Arrange(r.schema)
	return r, v, nil
}

// errOvertaken has a compaction tried again, since it has not cleaned its files.
var errOvertaken = api.Errorf(api.NotServing, "a drop removed files that were being compacted")

// mergeFiles is a merging compaction of neighbouring files of one group.
func (t *Tablet) mergeFiles(r *rewrite, v *version, group, from, to int) error {
	g := &v.descriptor.Groups[group]
	job := rewrite{ctx: r.ctx, files: r.files, schema: r.schema, layout: r.layout, asOf: r.asOf, now: r.now, bottom: from == 0}
	defer job.release()
	for _, newer := range g.Files[to:] {
		job.asOf = min(job.asOf, newer.MinSequence)
	}
	var m merger
	m.reset(r.ctx, spaceOf(g))
	for i := from; i < to; i++ {
		m.addFile(v.files[group][i], &g.Files[i], sstable.Once)
	}
	if err := job.run(&m, []string{g.Name}); err != nil {
		return err
	}
	r.made = append(r.made, job.made...)
	outcome := errOvertaken
	err := t.save(r.ctx, func(d *metadata.Descriptor) {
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
		if len(job.made) > 0 {
			made = job.made[0].Files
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
	r, v, err := t.startRewrite(ctx)
	if err != nil {
		return err
	}
	defer r.release()
	defer v.release()
	regrouping := misplaced(v.descriptor, r.schema)
	if regrouping {
		// No flush may add files in the old layout meanwhile.
		if err := t.regroup(r, v); err != nil {
			return err
		}
	}
	unlock()
	for i := range v.descriptor.Groups {
		if g := &v.descriptor.Groups[i]; len(g.Files) > 0 && (g.Hidden() || !regrouping) {
			if err := t.mergeFiles(r, v, i, 0, len(g.Files)); err != nil {
				return err
			}
		}
	}
	t.host.Note(t, fleet.Majored, r.bytes(), began)
	return t.save(ctx, func(d *metadata.Descriptor) { d.Compacted = started })
}

// regroup rewrites all cells into the groups that the schema now names.
func (t *Tablet) regroup(r *rewrite, v *version) error {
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
	return t.save(r.ctx, func(d *metadata.Descriptor) {
		rearrange(d)
		d.Append(r.made)
	})
}
