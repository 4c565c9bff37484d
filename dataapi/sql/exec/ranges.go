package exec

import (
	"slices"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/rowkey"
	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/storage/cell"
)

// box bounds the whole key, then the encoding of each of its fields.
type box []cell.Range

// ranger works out the keys that can meet some conditions. It may admit more
// than do, since rows are still filtered, but is exact for a first _key = value.
type ranger struct {
	*compiler
	// fields has the whole key first, as a box does.
	fields []rowkey.Field
	// work is how many more boxes it may intersect.
	work int
}

func (c *compiler) keyRanges() []cell.Range {
	r := ranger{compiler: c, fields: []rowkey.Field{{Kind: value.KindBytes}}, work: 200_000}
	schema := c.Scan.Key
	if schema != nil {
		r.fields = append(r.fields, schema.Fields...)
	}
	boxes, bounded := r.all(c.Scan.Conditions)
	if !bounded {
		return []cell.Range{{}}
	}
	ranges := make([]cell.Range, len(boxes))
	for i, b := range boxes {
		if ranges[i] = b[0]; schema != nil {
			ranges[i] = b[0].Intersect(schema.Range(b[1:]))
		}
	}
	return cell.Union(ranges)
}

// all bounds the rows that meet every condition, if it can.
func (r *ranger) all(conditions []*plan.Expr) (boxes []box, bounded bool) {
	for _, condition := range conditions {
		switch others, ok := r.boxes(condition); {
		case ok && !bounded:
			boxes, bounded = others, true
		case ok && len(boxes)*len(others) <= r.work:
			r.work -= len(boxes) * len(others)
			boxes = intersect(boxes, others)
		}
	}
	return boxes, bounded
}

func intersect(as, bs []box) (both []box) {
	for _, a := range as {
		for _, b := range bs {
			shared := make(box, len(a))
			for i := range shared {
				shared[i] = a[i].Intersect(b[i])
			}
			if !slices.ContainsFunc(shared, cell.Range.Empty) {
				both = append(both, shared)
			}
		}
	}
	return both
}

func (r *ranger) boxes(e *plan.Expr) (boxes []box, bounded bool) {
	switch {
	case e.Op == plan.And:
		return r.all(e.Args)
	case e.Op == plan.Or:
		for _, arg := range e.Args {
			others, ok := r.boxes(arg)
			if !ok {
				return nil, false
			}
			boxes = append(boxes, others...)
		}
		return boxes, true
	case e.Calls("=", "<", "<=", ">", ">=") && e.Args[0].Constant():
		return r.comparison(mirrored[e.Call.Name], e.Args[1], e.Args[:1])
	case e.Calls("=", "<", "<=", ">", ">=", "BETWEEN", "IN", "LIKE", "STARTS_WITH"):
		return r.comparison(e.Call.Name, e.Args[0], e.Args[1:])
	}
	return nil, false
}

var mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

func (r *ranger) comparison(operator string, subject *plan.Expr, others []*plan.Expr) (boxes []box, bounded bool) {
	field := int(subject.Slot - r.Scan.KeySlot)
	if subject.Op != plan.Column || field < 0 || field >= len(r.fields) {
		return nil, false
	}
	var values []Value
	for _, other := range others {
		v, known := r.known(other)
		if !known || v.IsNull() {
			return nil, known
		}
		values = append(values, v)
	}
	for _, interval := range intervals(operator, values) {
		for _, encoded := range r.fields[field].Between(interval[0], interval[1]) {
			b := make(box, len(r.fields))
			b[field], boxes = encoded, append(boxes, b)
		}
	}
	return boxes, true
}

// intervals hold the values of which an operator can be true.
func intervals(operator string, values []Value) (set [][2]rowkey.Bound) {
	at := rowkey.Bound{Value: values[0], Open: operator == "<" || operator == ">"}
	switch operator {
	case "<", "<=":
		return append(set, [2]rowkey.Bound{1: at})
	case ">", ">=":
		return append(set, [2]rowkey.Bound{0: at})
	case "IN":
		for _, member := range values[0].List() {
			if !member.IsNull() {
				set = append(set, [2]rowkey.Bound{{Value: member}, {Value: member}})
			}
		}
		return set
	case "LIKE":
		prefix, rest := function.LikePrefix(values[0].Text())
		if operator = "STARTS_WITH"; rest == "" {
			operator = "="
		}
		return intervals(operator, []Value{value.Text(prefix)})
	case "STARTS_WITH":
		interval := [2]rowkey.Bound{0: at}
		if end := cell.Prefix(values[0].Bytes()).End; len(end) > 0 {
			interval[1] = rowkey.Bound{Value: value.Bytes(end), Open: true}
		}
		return append(set, interval)
	}
	return append(set, [2]rowkey.Bound{at, {Value: values[len(values)-1]}})
}
