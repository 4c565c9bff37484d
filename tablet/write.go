package tablet

import (
	"context"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/commitlog"
	"github.com/tepuidb/tepui/tablet/api"
)

// rowLocks orders the writes of each row. One is held while a write reads the
// row and queues its record, but not while the record is synced.
type rowLocks [1024]sync.Mutex

func (l *rowLocks) of(row []byte) *sync.Mutex { return &l[xxhash.Sum64(row)%uint64(len(l))] }

// writer turns one RowWrite into a log record.
type writer struct {
	ctx    context.Context
	tablet *Tablet
	schema *catalog.Table
	now    cell.Sequence
	row    []byte

	// basis is the tablet's state when the write first read it, if it has.
	basis struct {
		set    bool
		commit *commitlog.Commit
		pauses uint64
	}
	// garbage is deletes of hidden cells. They take step zero, and the user's
	// mutations the steps from one.
	garbage []api.Mutation
	edits   []edit
	steps   int
	// change is the user's mutations as the feed shows them.
	change []api.Mutation
	// emptied reports a DeleteRow among them, the last of which ends at change[emptiedAt].
	emptied   bool
	emptiedAt int
	// spelledOut counts the deletes that change shows column by column.
	spelledOut int
	// prompt is Selection.Prompt, for the write as a whole.
	prompt bool
	// latest and tallies let a mutation see those before it in the same write.
	latest  map[columnKey]int
	tallies tallies
	// collected is the scopes whose hidden cells are in garbage.
	collected map[columnKey]bool

	record  recordBuilder
	scratch []byte
}

// keptBytes bounds the memory that an idle writer keeps.
const keptBytes = 1 << 20

var writers = sync.Pool{New: func() any { return new(writer) }}

// lockRow starts a write, which the caller must end.
func (t *Tablet) lockRow(ctx context.Context, schema *catalog.Table, now cell.Sequence, row []byte) *writer {
	t.host.locks.of(row).Lock()
	// Server time never runs backwards in a tablet.
	for {
		last := t.lastTime.Load()
		if now = max(now, cell.Sequence(last)); int64(now) == last || t.lastTime.CompareAndSwap(last, int64(now)) {
			break
		}
	}
	w := writers.Get().(*writer)
	w.ctx, w.tablet, w.schema, w.now, w.row = ctx, t, schema, now, row
	return w
}

func (w *writer) end() {
	w.tablet.host.locks.of(w.row).Unlock()
	clear(w.edits)
	clear(w.change)
	if cap(w.record.Bytes)+cap(w.scratch) <= keptBytes && cap(w.edits) <= keptCells {
		*w = writer{edits: w.edits[:0], change: w.change[:0], record: w.record, scratch: w.scratch}
		writers.Put(w)
	}
}

// Write applies one row's write, which readers see once the returned commit is
// durable. The caller must wait for that before it reports result, even a
// refusal, since that too may rest on writes that are still pending.
func (t *Tablet) Write(ctx context.Context, schema *catalog.Table, now cell.Sequence, write *api.RowWrite, result *api.WriteResult) *commitlog.Commit {
	if len(write.Row) == 0 {
		*result = api.WriteResult{Err: api.Errorf(api.Invalid, "Row keys must be non-empty")}
		return nil
	}
	w := t.lockRow(ctx, schema, now, write.Row)
	defer w.end()
	*result = api.WriteResult{}
	commit, err := w.apply(write, result)
	if err != nil {
		*result = api.WriteResult{Err: err}
		return w.basis.commit
	}
	return commit
}

func (w *writer) apply(write *api.RowWrite, result *api.WriteResult) (*commitlog.Commit, error) {
	if write.ID != nil {
		if repeated, err := w.recall(write.ID, result); repeated || err != nil {
			return w.basis.commit, err
		}
	}
	mutations := write.Mutations
	if write.Update != nil {
		var err error
		if mutations, err = w.decide(write.Update, result); err != nil {
			return nil, err
		}
	} else if write.Condition != nil {
		var err error
		if result.Matched, err = w.test(write.Condition.Test); err != nil {
			return nil, err
		}
		if !result.Matched {
			mutations = write.Condition.Otherwise
		}
	}
	if err := w.resolve(mutations, result); err != nil {
		return nil, err
	}
	// Even a write that does nothing is remembered, or a late copy of it might.
	if len(w.edits) == 0 && write.ID == nil {
		return w.basis.commit, nil
	}
	return w.commit(write, result)
}

// look starts a read of the locked row that sees pending writes.
func (w *writer) look(s space) (*view, error) {
	if t := w.tablet; !w.basis.set {
		t.mu.Lock()
		refusal := t.mu.refusal
		w.basis.set, w.basis.commit, w.basis.pauses = true, t.liveCommit(), t.mu.pauses
		t.mu.Unlock()
		if refusal != nil {
			return nil, refusal
		}
	}
	return w.tablet.view(w.ctx, s, w.schema, w.now)
}

// liveCommit is the commit that a new write builds on. The caller holds mu.
func (t *Tablet) liveCommit() *commitlog.Commit {
	if t.mu.commit.State() == commitlog.Failed {
		return nil
	}
	return t.mu.commit
}

// commit gives the write its sequences, queues its record and adds it to the
// memtable, all under one lock so that the three orders agree.
func (w *writer) commit(write *api.RowWrite, result *api.WriteResult) (*commitlog.Commit, error) {
	sortEdits(w.edits)
	t := w.tablet
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.mu.refusal != nil {
		return nil, t.mu.refusal
	}
	if w.basis.set && w.basis.pauses != t.mu.pauses || w.schema.Version < t.mu.schema {
		return nil, errNotServing // what it was resolved against has changed
	}
	var costs map[cell.FamilyID]int64
	if len(w.schema.Quotas) > 0 || t.host.Allowances.Short.Load() {
		var err error
		if costs, err = w.spend(); err != nil {
			return nil, err
		}
	}
	base := max(w.now, t.mu.sequence+1)
	last := base + cell.Sequence(w.steps)
	w.record.start(t.table, last, w.row)
	if len(w.edits) > 0 {
		w.record.addEdits(w.edits, base)
	}
	if write != nil && write.ID != nil {
		w.remember(write, result, last)
	}
	if w.schema.FeedRetention > 0 {
		w.publish(base, last)
		t.changed.Broadcast()
	}

	// The write fails with whatever it read, or whatever came just before it.
	after := t.liveCommit()
	if w.basis.commit.State() == commitlog.Failed || after == nil {
		after = w.basis.commit
	}
	redo := t.log.Next()
	commit, err := t.log.Append(w.record.Bytes, after)
	if err != nil {
		return nil, Classify(err)
	}
	g := t.current.Load().memory[0]
	if g.first == 0 {
		g.first, g.redo, g.logWritten = base, redo, t.log.Written()
	}
	g.last = last
	if costs != nil {
		g.charge(costs)
	}
	t.mu.sequence, t.mu.logged, t.mu.commit, t.mu.schema = last, last, commit, w.schema.Version
	record, _ := parseRecord(w.record.Bytes) // it was just built
	grown, _ := record.applyTo(g, commit)
	t.host.Memory.Add(grown)
	return commit, nil
}
