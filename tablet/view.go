package tablet

import (
	"context"
	"slices"
	"sync"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/run"
	"github.com/tepuidb/tepui/storage/sstable"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/gc"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// view reads a version of a tablet as users see it: the selected cells that are
// neither deleted, expired nor collected.
type view struct {
	merger
	walker    run.Walker
	version   *version
	schema    *catalog.Table
	now       cell.Sequence
	selection api.Selection
	span      cell.Span
	// columns is the selection as single columns, if it is a few of those.
	columns []run.Column
	keys    [expectedKeys][]byte

	judge  gc.Judge
	judged cell.FamilyID // the family that judge is ready for
	cells  []cell.Cell
	// valueBytes is the size of the values in cells.
	valueBytes int
	row        cell.Row
}

// keptCells bounds the memory that an idle view keeps.
const keptCells = 1 << 15

// maxGatheredBytes bounds a row before it is filtered, at four times what the service returns.
const maxGatheredBytes = 1 << 30

var views = sync.Pool{New: func() any { return new(view) }}

// view starts reading one space, with no sources yet. The caller closes it.
func (t *Tablet) view(ctx context.Context, s space, schema *catalog.Table, now cell.Sequence) (*view, error) {
	version, err := t.acquire()
	if err != nil {
		return nil, err
	}
	v := views.Get().(*view)
	v.reset(ctx, s)
	v.version, v.schema, v.now, v.judged = version, schema, now, 0
	v.selection, v.span, v.columns = api.Selection{}, cell.AllTime, v.columns[:0]
	return v, nil
}

func (v *view) close() {
	v.reset(context.Background(), cellSpace)
	v.walker.Release()
	v.version.release()
	if clear(v.cells); cap(v.cells) > keptCells {
		v.cells = nil
	}
	clear(v.columns)
	v.version, v.selection, v.row, v.cells = nil, api.Selection{}, cell.Row{}, v.cells[:0]
	views.Put(v)
}

// selectCells brings in the memtables, and the groups that the selection needs.
func (v *view) selectCells(selection *api.Selection, pending bool, use sstable.Use) {
	if selection != nil {
		v.selection = *selection
		if selection.Span != nil {
			v.span = *selection.Span
		}
		v.noteColumns()
	}
	v.addMemory(v.version.memory, pending)
	for i := range v.version.descriptor.Groups {
		g := &v.version.descriptor.Groups[i]
		if g.Hidden() || !v.needs(g) {
			continue
		}
		groupUse := use
		if v.schema.Group(g.Name).InMemory {
			groupUse = sstable.Pinned
		}
		for j := range g.Files {
			v.addFile(v.version.files[i][j], &g.Files[j], groupUse)
		}
	}
}

// selectHidden brings in the memtables and the wanted files of a hidden space.
func (v *view) selectHidden(pending bool, wanted func(*metadata.File) bool) {
	v.addMemory(v.version.memory, pending)
	for i := range v.version.descriptor.Groups {
		g := &v.version.descriptor.Groups[i]
		for j := range g.Files {
			if spaceOf(g) == v.space && wanted(&g.Files[j]) {
				v.addFile(v.version.files[i][j], &g.Files[j], sstable.Normal)
			}
		}
	}
}

func (v *view) needs(g *metadata.Group) bool {
	return v.selection.Families == nil || slices.ContainsFunc(v.selection.Families, func(f api.FamilySelection) bool {
		return slices.Contains(g.Families, f.Family)
	})
}

func (v *view) noteColumns() {
	const worthFiltering = 16
	for _, f := range v.selection.Families {
		if f.Qualifiers == nil || len(v.columns)+len(f.Qualifiers) > worthFiltering ||
			slices.ContainsFunc(f.Qualifiers, func(r cell.Range) bool { return !r.Single() }) {
			v.columns = v.columns[:0]
			return
		}
		for _, qualifiers := range f.Qualifiers {
			v.columns = append(v.columns, run.Column{Slot: run.ColumnSlot(f.Family), Qualifier: qualifiers.Start})
		}
	}
}

// enterKey readies the walker for one key.
func (v *view) enterKey(key []byte) error {
	v.resetWalker(key)
	if len(v.columns) == 0 {
		return v.find(key, nil, &v.walker)
	}
	return v.find(key, v.columns, &v.walker)
}

// enterNext readies the walker for the next row of a scan, and returns its key.
func (v *view) enterNext() []byte {
	key := v.next()
	if key != nil {
		v.resetWalker(key)
		v.addTo(&v.walker)
	}
	return key
}

func (v *view) resetWalker(key []byte) {
	if v.space == cellSpace {
		v.walker.Reset(floor(v.version.descriptor.Drops, key))
	} else {
		v.walker.Reset(0)
	}
}

// gather fills row with the selected cells of the row that was entered.
func (v *view) gather(key []byte) error {
	used := len(v.cells)
	v.row.Key, v.cells, v.valueBytes = key, v.cells[:0], 0
	if w := &v.walker; v.selection.Families == nil {
		for more := w.Next(); more; {
			if family := w.Column.Slot.Family(); family != 0 && !v.enterFamily(family) {
				more = w.Seek(family+1, nil)
			} else {
				more = v.gatherColumn() && w.Next()
			}
		}
	} else if w.Next() {
		v.gatherFamilies()
	}
	if len(v.cells) < used {
		clear(v.cells[len(v.cells):used]) // or they would keep old blocks alive
	}
	v.row.Cells = v.cells
	if v.err != nil {
		return v.err
	}
	return v.walker.Err()
}

// roomForValues comes as a row grows, so that one far too large is never held whole.
func (v *view) roomForValues() bool {
	if v.valueBytes > maxGatheredBytes {
		v.err = &api.Error{
			Kind: api.Precondition, LargeRow: slices.Clone(v.row.Key),
			Message: "Row '" + printable(v.row.Key) + "' has over 1 GiB of values. Read fewer of its columns or versions.",
		}
	} else {
		v.err = room.Need(v.ctx, v.valueBytes)
	}
	return v.err == nil
}

var everyQualifier = []cell.Range{{}}

func (v *view) gatherFamilies() {
	w := &v.walker
	for _, f := range v.selection.Families {
		if !v.enterFamily(f.Family) {
			continue
		}
		ranges := f.Qualifiers
		if ranges == nil {
			ranges = everyQualifier
		}
		for _, r := range ranges {
			if !w.Seek(f.Family, r.Start) {
				return
			}
			for w.Column.Slot == run.ColumnSlot(f.Family) && !r.EndsBefore(w.Column.Qualifier) {
				if !v.gatherColumn() || !w.Next() {
					return
				}
			}
		}
	}
}

// enterFamily readies the judge, unless the family has been dropped.
func (v *view) enterFamily(id cell.FamilyID) bool {
	if id == v.judged {
		return id != 0
	}
	family := v.schema.FamilyByID(id)
	if family != nil {
		v.judge.Family(family, v.schema.Unit, v.now, v.selection.Prompt)
		v.judged = id
	}
	return family != nil
}

func expired(e *run.Entry, now cell.Sequence) bool { return e.Expiry != 0 && e.Expiry <= now }

// gatherColumn takes the present column's cells. It reports whether the row may
// have more.
func (v *view) gatherColumn() bool {
	w, left := &v.walker, v.selection.CellsPerColumn
	v.judge.Column()
	for e := w.Entry(); e != nil && e.Timestamp >= v.span.Min; e = w.Entry() {
		if v.judge.Hidden(e) || e.Timestamp > v.span.Max || expired(e, v.now) {
			continue
		}
		v.cells = append(v.cells, cell.Cell{Family: v.judged, Timestamp: e.Timestamp, Qualifier: w.Column.Qualifier, Value: e.Value, Expiry: e.Expiry})
		v.valueBytes += len(e.Value)
		if v.valueBytes > room.FreeBytes && !v.roomForValues() || len(v.cells) == v.selection.CellsPerRow {
			return false
		}
		if left--; left == 0 {
			break
		}
	}
	return true
}

// garbage appends a DeleteColumn for each stretch of the present column's cells
// that the rules hide.
func (v *view) garbage(deletes []api.Mutation) []api.Mutation {
	w := &v.walker
	if !v.enterFamily(w.Column.Slot.Family()) {
		return deletes
	}
	v.judge.Column()
	inStretch := false
	for e := w.Entry(); e != nil; e = w.Entry() {
		hidden := v.judge.Hidden(e)
		if hidden && inStretch {
			deletes[len(deletes)-1].Span.Min = e.Timestamp
		} else if hidden {
			deletes = append(deletes, api.Mutation{
				Op: api.DeleteColumn, Family: v.judged, Qualifier: slices.Clone(w.Column.Qualifier),
				Span: cell.Span{Min: e.Timestamp, Max: e.Timestamp},
			})
		}
		inStretch = hidden
	}
	return deletes
}
