package filter

import (
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/storage/cell"
)

// wrapped compiles the filter inside another. HBase does not tell such a filter
// that its scan is reversed.
func (c *compiler) wrapped(encoded *pb.Filter) (*filter, error) {
	defer func(reversed bool) { c.reversed = reversed }(c.reversed)
	c.reversed = false
	return c.compile(encoded)
}

// wrapper passes on only some calls: the filter inside gives no hints and
// prunes no row.
type wrapper struct {
	passive
	inner node
}

func (w *wrapper) transform(c *cell.Cell) { w.inner.transform(c) }

func (c *compiler) wrap(encoded *pb.Filter, start func(*Matcher, wrapper) node) (*filter, error) {
	inner, err := c.wrapped(encoded)
	if err != nil {
		return nil, err
	}
	return &filter{wholeRows: true, needs: inner.needs, start: func(m *Matcher) node { return start(m, wrapper{inner: inner.start(m)}) }}, nil
}

// skipRow drops a row unless the inner filter plainly includes every cell.
type skipRow struct {
	wrapper
	failed bool
}

func (c *compiler) skip(m *pb.SkipFilter) (*filter, error) {
	return c.wrap(m.Filter, func(_ *Matcher, w wrapper) node { return &skipRow{wrapper: w} })
}

func (s *skipRow) judge(e entry) verdict {
	v := s.inner.judge(e)
	s.failed = s.failed || v != include
	return v
}

func (s *skipRow) rejectsRow() bool { return s.failed }

func (s *skipRow) reset() {
	s.inner.reset()
	s.failed = false
}

// latch is a flag that outlasts a row, and stays set.
type latch struct{ state *int64 }

func (l latch) isSet() bool { return *l.state != 0 }

// setIf returns its argument.
func (l latch) setIf(condition bool) bool {
	if condition {
		*l.state = 1
	}
	return condition
}

// whileMatch ends the scan at the first thing that the inner filter refuses.
type whileMatch struct {
	wrapper
	failed latch
}

func (c *compiler) whileMatch(m *pb.WhileMatchFilter) (*filter, error) {
	slot := c.slot()
	return c.wrap(m.Filter, func(m *Matcher, w wrapper) node { return &whileMatch{w, m.latch(slot)} })
}

func (w *whileMatch) done() bool { return w.failed.isSet() || w.inner.done() }

func (w *whileMatch) rejectsKey(row []byte) bool {
	return w.done() || w.failed.setIf(w.inner.rejectsKey(row))
}

func (w *whileMatch) judge(e entry) verdict {
	v := w.inner.judge(e)
	w.failed.setIf(v != include)
	return v
}

func (w *whileMatch) rejectsRow() bool { return w.failed.setIf(w.inner.rejectsRow()) }
func (w *whileMatch) reset()           { w.inner.reset() }
