package plan

import (
	"cmp"
	"slices"

	"github.com/tepuidb/tepui/dataapi/sql/function"
)

func (a *analyzer) optimize() {
	if a.Scan != nil {
		a.gatherConditions()
		a.dropLookupFilter()
		a.sortByScan()
	}
	a.prune()
	if a.Scan != nil {
		a.Scan.Sparse = a.needsCells()
		if a.Use != MaterializedView {
			a.push()
		}
	}
}

// rowwise is the leading steps that work on one row of the scan at a time.
func (q *Query) rowwise() []Step {
	for i, step := range q.Steps {
		switch step.(type) {
		case *Compute, *Filter, *Unnest, *Unpack:
		default:
			return q.Steps[:i]
		}
	}
	return q.Steps
}

// afterRowwise is the step that follows those, or nil.
func (q *Query) afterRowwise() Step {
	if n := len(q.rowwise()); n < len(q.Steps) {
		return q.Steps[n]
	}
	return nil
}

// Multiplies reports whether one row of the scan can turn into several.
func (q *Query) Multiplies() bool {
	return slices.ContainsFunc(q.Steps, func(s Step) bool {
		switch s.(type) {
		case *Unnest, *Unpack:
			return true
		}
		return false
	})
}

func (q *Query) gatherConditions() {
	var gather func(e *Expr)
	gather = func(e *Expr) {
		if e.Op != And {
			q.Scan.Conditions = append(q.Scan.Conditions, e)
			return
		}
		for _, arg := range e.Args {
			gather(arg)
		}
	}
	for _, step := range q.rowwise() {
		if filter, ok := step.(*Filter); ok {
			gather(filter.Expr)
		}
	}
}

// dropLookupFilter spares a lookup by key the test that its one range makes.
func (q *Query) dropLookupFilter() {
	if len(q.Steps) == 0 {
		return
	}
	if filter, ok := q.Steps[0].(*Filter); ok && filter.Expr.Calls("=") {
		key, other := filter.Expr.Args[0], filter.Expr.Args[1]
		if key.Op == Column && key.Slot == q.Scan.KeySlot && (other.Op == Literal || other.Op == Parameter) {
			q.Steps = q.Steps[1:]
		}
	}
}

// sortByScan removes a Sort whose order the scan can give, forwards or backwards.
func (q *Query) sortByScan() {
	sort, ok := q.afterRowwise().(*Sort)
	if !ok {
		return
	}
	scan, fixed := q.Scan, map[Slot]bool{}
	for _, e := range scan.Conditions {
		for i, arg := range e.Args {
			if e.Calls("=") && arg.Op == Column && e.Args[1-i].Constant() {
				fixed[arg.Slot] = true
			}
		}
	}
	var directions []bool
	field := 0
	for i, slot := range sort.Keys {
		if fixed[slot] {
			continue
		}
		for scan.Key != nil && field < len(scan.Key.Fields) && fixed[scan.FieldSlot(field)] {
			field++
		}
		directions = append(directions, sort.Descending[i])
		if slot == scan.KeySlot && (i == len(sort.Keys)-1 || !q.Multiplies()) {
			break // rows have no ties left
		}
		if scan.Key == nil || field == len(scan.Key.Fields) || slot != scan.FieldSlot(field) || !scan.Key.Sorted(field) {
			return
		}
		field++
	}
	if directions = slices.Compact(directions); len(directions) <= 1 {
		scan.Reverse = slices.Contains(directions, true)
		q.Steps = slices.Delete(q.Steps, len(q.rowwise()), len(q.rowwise())+1)
	}
}

// FieldSlot is the slot of the i-th field of the key.
func (s *Scan) FieldSlot(i int) Slot { return s.KeySlot + 1 + Slot(i) }

// usage tracks what later steps need of each slot.
type usage struct {
	whole map[Slot]bool
	// keys are the constant keys at which a map is read.
	keys map[Slot][]*Expr
}

func (u *usage) used(slot Slot) bool { return u.whole[slot] || u.keys[slot] != nil }

func (u *usage) read(exprs ...*Expr) {
	for _, e := range exprs {
		switch {
		case e.Op == Column:
			u.whole[e.Slot] = true
		case readsOneKey(e) && e.Args[1].Constant():
			u.keys[e.Args[0].Slot] = append(u.keys[e.Args[0].Slot], e.Args[1])
		default:
			u.read(e.Args...)
		}
	}
}

func readsOneKey(e *Expr) bool {
	return e.Calls(function.Subscript, function.MapContainsKey, function.WriteTimestamp) && e.Args[0].Op == Column
}

// filled reports whether a slot that a step fills is used, and forgets it.
func (u *usage) filled(slot Slot) bool {
	used := u.used(slot)
	delete(u.whole, slot)
	delete(u.keys, slot)
	return used
}

// carry makes a sort keep what is used after it.
func (u *usage) carry(s *Sort, slots int) {
	for slot := range Slot(slots) {
		if u.used(slot) && !slices.Contains(s.Keys, slot) {
			s.Carried = append(s.Carried, slot)
		}
	}
	for _, slot := range s.Keys {
		u.whole[slot] = true
	}
}

// prune walks back from the outputs, dropping what nothing uses.
func (q *Query) prune() {
	u := usage{map[Slot]bool{}, map[Slot][]*Expr{}}
	for _, o := range q.Outputs {
		u.whole[o.Slot] = true
	}
	var kept []Step
	for _, step := range slices.Backward(q.Steps) {
		if u.through(step, q.Slots) {
			kept = append(kept, step)
		}
	}
	slices.Reverse(kept)
	if q.Steps = kept; q.Scan == nil {
		return
	}
	scan := q.Scan
	for i := 0; scan.Key != nil && i < len(scan.Key.Fields); i++ {
		scan.DecodesKey = scan.DecodesKey || u.used(scan.FieldSlot(i))
	}
	scan.Reads = slices.DeleteFunc(scan.Reads, func(r Read) bool { return !u.used(r.Slot) })
	slices.SortFunc(scan.Reads, func(a, b Read) int { return cmp.Compare(a.ID, b.ID) })
	for i, r := range scan.Reads {
		if !u.whole[r.Slot] {
			scan.Reads[i].Qualifiers = u.keys[r.Slot]
		}
	}
}

// through moves the usage to before a step, and reports whether the step is needed.
func (u *usage) through(step Step, slots int) bool {
	switch s := step.(type) {
	case *Compute:
		if !u.filled(s.Slot) {
			return false
		}
		u.read(s.Expr)
	case *Filter:
		u.read(s.Expr)
	case *Unnest:
		u.filled(s.Element)
		u.filled(s.Offset)
		u.read(s.Array)
	case *Unpack:
		u.filled(s.Timestamp)
		for _, h := range s.Histories {
			u.filled(h.To)
			u.whole[h.From] = true // every history adds timestamps
		}
	case *Aggregate:
		s.Calls = slices.DeleteFunc(s.Calls, func(call *AggregateCall) bool { return !u.filled(call.Slot) })
		for _, key := range s.Keys {
			u.filled(key.Slot)
			u.read(key.Expr)
		}
		for _, call := range s.Calls {
			u.read(call.Args...)
		}
	case *Window:
		if !u.filled(s.Call.Slot) {
			return false
		}
		u.read(s.Call.Args...)
		u.carry(&s.Sort, slots)
	case *Sort:
		u.carry(s, slots)
	}
	return true
}

// absence reasons about a row that has none of the cells that the scan reads.
type absence struct {
	// empty slots hold empty maps in such a row, and null ones NULL.
	empty, null map[Slot]bool
}

func (b absence) isEmpty(e *Expr) bool {
	return e.Op == Column && b.empty[e.Slot] || e.Calls("MAP_KEYS", "MAP_VALUES", "MAP_ENTRIES") && b.isEmpty(e.Args[0])
}

func (b absence) isNull(e *Expr) bool {
	switch {
	case e.Op == Column:
		return b.null[e.Slot]
	case e.Calls(function.Subscript, function.WriteTimestamp) && b.isEmpty(e.Args[0]):
		return true
	}
	return e.Op == Call && !e.Call.Has(function.TakesNull) && slices.ContainsFunc(e.Args, b.isNull)
}

// rejects reports whether a condition cannot be TRUE.
func (b absence) rejects(e *Expr) bool {
	switch {
	case e.Op == And:
		return slices.ContainsFunc(e.Args, b.rejects)
	case e.Op == Or:
		return !slices.ContainsFunc(e.Args, func(arg *Expr) bool { return !b.rejects(arg) })
	case e.Calls("IN", "BETWEEN", "IS TRUE", "IS FALSE"):
		return b.isNull(e.Args[0])
	case e.Calls(function.MapContainsKey):
		return b.isEmpty(e.Args[0])
	case e.Calls("NOT") && e.Args[0].Calls("IS NULL"):
		return b.isNull(e.Args[0].Args[0])
	}
	return b.isNull(e)
}

// needsCells reports whether such a row leaves no trace in the result. Only then
// may the scan skip the other cells, since it would not meet the row at all.
func (q *Query) needsCells() bool {
	b := absence{map[Slot]bool{}, map[Slot]bool{}}
	for _, r := range q.Scan.Reads {
		b.empty[r.Slot] = true
	}
	for _, step := range q.rowwise() {
		gone := false
		switch s := step.(type) {
		case *Compute:
			b.null[s.Slot] = b.isNull(s.Expr)
		case *Filter:
			gone = b.rejects(s.Expr)
		case *Unnest:
			gone = b.isNull(s.Array) || b.isEmpty(s.Array)
		case *Unpack:
			gone = len(s.Histories) > 0 && !slices.ContainsFunc(s.Histories, func(h History) bool { return !b.empty[h.From] && !b.null[h.From] })
		}
		if gone {
			return true
		}
	}
	total, ok := q.afterRowwise().(*Aggregate)
	return ok && len(total.Keys) == 0 && len(q.Scan.Reads) > 0 && !slices.ContainsFunc(total.Calls, func(call *AggregateCall) bool {
		return call.Has(function.TakesNull) || !slices.ContainsFunc(call.Args[:len(call.Params)], b.isNull)
	})
}

// push chooses the steps that run next to the data.
func (q *Query) push() {
	if aggregate, ok := q.afterRowwise().(*Aggregate); ok {
		aggregate.PerRow = slices.ContainsFunc(aggregate.Keys, func(key Compute) bool {
			return key.Expr.Op == Column && key.Expr.Slot == q.Scan.KeySlot
		})
		if !aggregate.PerRow {
			q.Scan.Pushed = len(q.rowwise()) + 1
			return
		}
	}
	// The front end repeats the Computes among these steps, so none may be volatile.
	for i, step := range q.Steps {
		if _, ok := step.(*Filter); ok {
			q.Scan.Pushed = i + 1
		} else if compute, ok := step.(*Compute); !ok || compute.Expr.contents&hasVolatile != 0 {
			return
		}
	}
}
