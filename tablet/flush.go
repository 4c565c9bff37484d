package tablet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// Flush is a minor compaction: it moves every write so far into SSTables.
func (t *Tablet) Flush(ctx context.Context) error {
	t.flushing.Lock()
	defer t.flushing.Unlock()
	return Classify(t.flush(ctx))
}

func (t *Tablet) flush(ctx context.Context) error {
	// now is read first, so that any write that misses the flush is later.
	now, began := t.host.now(), time.Now()
	t.mu.Lock()
	v := t.current.Load()
	if v == nil {
		t.mu.Unlock()
		return errNotServing
	}
	// Generations that an earlier flush failed to write are still here.
	frozen, redo, sequence, last := v.memory[1:], t.log.Next(), t.mu.sequence, t.mu.commit
	if active := v.memory[0]; active.first != 0 {
		frozen = v.memory
		t.current.Store(newVersion(t.host.Files, v.descriptor, slices.Concat([]*generation{{}}, frozen)))
		defer v.release()
	}
	t.mu.Unlock()
	if len(frozen) == 0 {
		return nil
	}
	_ = t.log.Wait(last) // writes that failed are left out

	// The schema is read after the freeze, so it has every family written.
	schema, err := t.host.Schema(ctx, t.table)
	if err != nil {
		return err
	}
	layout := v.descriptor.Clone()
	layout.Arrange(schema)
	r := &rewrite{ctx: ctx, files: t.host.Files, schema: schema, layout: layout, asOf: now, now: now}
	defer r.release()
	if err := r.memory(frozen); err != nil {
		return err
	}
	err = t.save(ctx, func(d *metadata.Descriptor) {
		d.Arrange(schema)
		d.Append(r.made)
		d.Flushed, d.Redo = sequence, redo
	})
	if err == nil {
		t.host.Note(t, fleet.Flushed, r.bytes(), began)
	}
	return err
}

// save changes the tablet's descriptor, first in METADATA and then here.
func (t *Tablet) save(ctx context.Context, change func(*metadata.Descriptor)) error {
	t.saving.Lock()
	defer t.saving.Unlock()
	v := t.current.Load()
	if v == nil {
		return errNotServing
	}
	d := v.descriptor.Clone()
	change(d)
	tidyDrops(d)
	if err := t.apply(ctx, metadata.Replace(d)); err != nil {
		return err
	}
	t.install(d)
	return nil
}

func (t *Tablet) apply(ctx context.Context, change metadata.Change) error {
	return t.insist(ctx, func() error { return t.host.Metadata.Apply(ctx, change) })
}

// insist repeats a change to METADATA until its outcome is known, because the
// tablet cannot go on without knowing its own descriptor. ctx must therefore
// end only with the server. Meanwhile a paused tablet tells its writers why.
func (t *Tablet) insist(ctx context.Context, attempt func() error) error {
	for wait := time.Millisecond; ; wait = min(2*wait, 200*time.Millisecond) {
		err := attempt()
		if err == nil {
			return nil
		} else if errors.Is(err, metadata.ErrConflict) || ctx.Err() != nil {
			return errNotServing // the tablet, its table or its server is no more
		}
		t.mu.Lock()
		if t.mu.refusal != nil && t.current.Load() != nil {
			t.mu.refusal = Classify(err)
		}
		t.mu.Unlock()
		select {
		case <-ctx.Done():
			return errNotServing
		case <-time.After(wait):
		}
	}
}

// pause refuses writes until resume, and returns a sequence after all so far.
// The caller holds flushing, which keeps pauses apart.
func (t *Tablet) pause() cell.Sequence {
	now := t.host.now()
	t.mu.Lock()
	t.mu.refusal = errNotServing
	t.mu.pauses++
	t.mu.sequence = max(now, t.mu.sequence+1, cell.Sequence(t.lastTime.Load()))
	sequence, last := t.mu.sequence, t.mu.commit
	t.mu.Unlock()
	_ = t.log.Wait(last) // a write that failed is settled too
	return sequence
}

func (t *Tablet) resume() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current.Load() != nil {
		t.mu.refusal = nil
	}
}

// quiesce leaves the tablet paused, with everything in SSTables, and returns a
// copy of its descriptor. As in the paper there are two minor compactions, so
// that writes wait only for the second, small one.
func (t *Tablet) quiesce(ctx context.Context) (*metadata.Descriptor, error) {
	// What follows cannot be called off, so on a full disk it must not begin.
	if d := t.State().Descriptor; d != nil {
		if err := t.host.Metadata.Touch(ctx, d); err != nil {
			return nil, err
		}
	}
	if err := t.flush(ctx); err != nil {
		return nil, err
	}
	sequence := t.pause()
	err := t.flush(ctx)
	v := t.current.Load()
	if err != nil || v == nil {
		t.resume()
		return nil, cmp.Or(err, errNotServing)
	}
	d := v.descriptor.Clone()
	d.Flushed, d.Redo = sequence, t.log.Next()
	return d, nil
}

// Release gives the tablet up, leaving the next owner no log to replay. The
// tablet is closed unless it fails before asking METADATA to let it go.
func (t *Tablet) Release(ctx context.Context) error {
	t.compacting.Lock()
	defer t.compacting.Unlock()
	t.flushing.Lock()
	defer t.flushing.Unlock()
	d, err := t.quiesce(ctx)
	if err != nil {
		return Classify(err)
	}
	// Stop reading before anyone else can start writing.
	t.Close()
	d.Server, d.Redo = 0, 0
	return Classify(t.apply(ctx, metadata.Replace(d)))
}
