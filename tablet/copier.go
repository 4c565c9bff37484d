package tablet

import (
	"math"
	"slices"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/run"
	"github.com/tepuidb/tepui/tablet/gc"
)

// route is where a family's cells go, and the run.Keeper of those that do.
type route struct {
	output *output
	judge  gc.Judge
	// Cells that have expired by expiredBy, or were written before horizon, are left out.
	expiredBy, horizon cell.Sequence
}

func (r *route) Column() { r.judge.Column() }

func (r *route) Keep(e *run.Entry) bool {
	return !r.judge.Hidden(e) && !expired(e, r.expiredBy) && e.Sequence >= r.horizon
}

// copier decides what becomes of each entry.
type copier struct {
	*rewrite
	outputs []*output
	routes  map[cell.FamilyID]*route
	walker  run.Walker
	// route is that of family.
	route  *route
	family cell.FamilyID
}

func (r *rewrite) newCopier(s space, outputs []*output) *copier {
	c := &copier{rewrite: r, outputs: outputs, routes: map[cell.FamilyID]*route{}}
	switch s {
	case requestSpace:
		c.routes[hiddenFamily] = &route{output: outputs[0], expiredBy: r.now}
		return c
	case feedSpace:
		c.routes[hiddenFamily] = &route{output: outputs[0], horizon: feedHorizon(r.schema, r.now)}
		return c
	}
	// Above the bottom, an expired cell still counts as a version and replaces an older one.
	expiredBy := cell.Sequence(math.MinInt64)
	if r.bottom {
		expiredBy = r.now
	}
	for _, g := range r.layout.Groups {
		i := slices.IndexFunc(outputs, func(o *output) bool { return o.group == g.Name })
		for _, id := range g.Families {
			if i < 0 {
				break
			}
			c.routes[id] = &route{output: outputs[i], expiredBy: expiredBy}
			// A feed must show what is collected, so Collect does it instead.
			if family := r.schema.FamilyByID(id); family != nil && r.schema.FeedRetention == 0 {
				c.routes[id].judge.Family(family, r.schema.Unit, r.asOf, false)
			}
		}
	}
	return c
}

// feedHorizon is the sequence before which a table's feed need not be kept.
func feedHorizon(schema *catalog.Table, now cell.Sequence) cell.Sequence {
	horizon := now - cell.Sequence(schema.FeedRetention)
	if since := schema.FeedSince; since.After(horizon.Time()) && !since.After(now.Time()) {
		return max(horizon, cell.SequenceAt(since.Add(-catalog.ClockSkew)))
	}
	return horizon
}

func (c *copier) copyRow(m *merger, key []byte) error {
	w := &c.walker
	if m.space == cellSpace {
		w.Reset(floor(c.layout.Drops, key))
	} else {
		w.Reset(0)
	}
	m.addTo(w)
	for _, o := range c.outputs {
		o.row = key
	}
	for w.Next() {
		if w.Column.Slot == run.RowSlot {
			// Row tombstones reach every group.
			for _, o := range c.outputs {
				w.CopyColumn(o, !c.bottom, nil)
			}
			continue
		}
		if family := w.Column.Slot.Family(); family != c.family {
			c.family, c.route = family, c.routes[family]
		}
		if r := c.route; r != nil && w.CopyColumn(r.output, !c.bottom, r) {
			r.output.CopyUnchanged(w, r)
		}
	}
	for _, o := range c.outputs {
		if o.Writer != nil && o.Err() != nil {
			return o.Err()
		}
	}
	return w.Err()
}
