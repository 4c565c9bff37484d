package tablet

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/memtable"
	"github.com/tepuidb/tepui/storage/run"
	"github.com/tepuidb/tepui/storage/sstable"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// source is a memtable or an SSTable in a merge.
type source struct {
	rows run.Rows // nil for a file that has not been opened
	file *file
	use  sstable.Use
	// visible is the rows that the tablet may see in the source.
	visible cell.Range
	// age breaks ties, so that newer memtables come first.
	age int

	// keys is what the present scan wants of the source.
	keys cell.Range
	// key is the row reached. Until sought, it is only a bound on the first row,
	// which spares a short scan from reading files that lie further on.
	key    []byte
	sought bool

	memtable memtable.Iterator
	sstable  sstable.Iterator
}

// merger steps through the rows of several sources of one space. It keeps its
// memory from one use to the next.
type merger struct {
	ctx     context.Context
	space   space
	sources []*source
	// queue is the sources that have rows left, in scan order. The first taken
	// of them stand at the present row.
	queue   []*source
	taken   int
	reverse bool
	err     error
}

func (m *merger) reset(ctx context.Context, s space) {
	for _, source := range m.sources {
		source.memtable.Reset(nil, false)
		source.sstable.Release()
		source.rows, source.file, source.key = nil, nil, nil
	}
	m.ctx, m.space, m.sources, m.queue, m.taken, m.err = ctx, s, m.sources[:0], m.queue[:0], 0, nil
}

func (m *merger) add(visible cell.Range) *source {
	n := len(m.sources)
	if n == cap(m.sources) || m.sources[:n+1][n] == nil {
		m.sources = append(m.sources, new(source))
	}
	m.sources = m.sources[:n+1]
	s := m.sources[n]
	s.visible, s.age = visible, n
	return s
}

// addMemory adds the generations' memtables, which go from newest to oldest.
func (m *merger) addMemory(memory []*generation, pending bool) {
	for _, g := range memory {
		if table := g.memtables[m.space].Load(); table != nil {
			s := m.add(cell.Range{})
			s.memtable.Reset(table, pending)
			s.rows = &s.memtable
		}
	}
}

func (m *merger) addFile(f *file, ref *metadata.File, use sstable.Use) {
	s := m.add(ref.Rows)
	s.file, s.use = f, use
}

func (m *merger) open(s *source) error {
	if s.rows == nil {
		reader, err := s.file.open(m.ctx)
		if err != nil {
			return err
		}
		s.sstable.Reset(m.ctx, reader, s.use)
		s.rows = &s.sstable
	}
	return nil
}

// opened is open with a failure left in err.
func (m *merger) opened(s *source) bool {
	err := m.open(s)
	m.err = cmp.Or(err, m.err)
	return err == nil
}

// rowOf is the row that a key of the space belongs to.
func (m *merger) rowOf(key []byte) []byte {
	if m.space == cellSpace {
		return key
	}
	return key[min(len(key), metadata.PrefixBytes):]
}

// find adds the runs of one key to w. See sstable.Iterator.Find for columns.
func (m *merger) find(key []byte, columns []run.Column, w *run.Walker) error {
	row, hash := m.rowOf(key), sstable.HashRow(key)
	for _, s := range m.sources {
		switch {
		case s.file == nil:
			if s.memtable.Find(key) {
				s.memtable.AddTo(w)
			}
		case !s.visible.Contains(row):
		case !m.opened(s):
			return m.err
		default:
			if err := s.sstable.Find(key, hash, columns, w); err != nil {
				return err
			}
		}
	}
	return nil
}

// expect announces the rows of the next calls of find, in either order of keys.
func (m *merger) expect(keys [][]byte) {
	for _, s := range m.sources {
		if s.file == nil {
			continue
		}
		// The keys are in order, so those that a file may have are neighbours.
		from := slices.IndexFunc(keys, s.visible.Contains)
		if from < 0 {
			continue
		}
		to := len(keys)
		for !s.visible.Contains(keys[to-1]) {
			to--
		}
		if to-from > 1 && m.open(s) == nil { // find will meet a failure in its turn
			s.sstable.Expect(keys[from:to])
		}
	}
}

// start readies a scan of some keys.
func (m *merger) start(keys cell.Range, reverse bool) {
	m.queue, m.taken, m.reverse = m.queue[:0], 0, reverse
	for _, s := range m.sources {
		if s.keys = keys; m.space == cellSpace {
			s.keys = keys.Intersect(s.visible)
		}
		if s.keys.Empty() {
			continue
		}
		if s.key, s.sought = s.keys.Start, false; reverse {
			s.key = s.keys.End
		}
		m.queue = append(m.queue, s)
	}
	for i := len(m.queue) - 1; i >= 0; i-- {
		m.sink(i)
	}
}

// before reports whether a goes ahead of b in the queue.
func (m *merger) before(a, b *source) bool {
	var order int
	if m.reverse {
		order = cell.CompareEnds(b.key, a.key)
	} else {
		order = bytes.Compare(a.key, b.key)
	}
	if order != 0 {
		return order < 0
	}
	if a.sought != b.sought {
		return b.sought
	}
	return a.age < b.age
}

// sink moves the source at i back to its place among those after it.
func (m *merger) sink(i int) {
	for q := m.queue; i+1 < len(q) && m.before(q[i+1], q[i]); i++ {
		q[i], q[i+1] = q[i+1], q[i]
	}
}

// advance moves the source at i to its next row, or out of the queue.
func (m *merger) advance(i int) {
	s := m.queue[i]
	for m.step(s) {
		if m.space == cellSpace || s.visible.Contains(m.rowOf(s.key)) {
			m.sink(i)
			return
		}
	}
	m.queue = append(m.queue[:i], m.queue[i+1:]...)
}

func (m *merger) step(s *source) bool {
	switch {
	case s.sought && m.reverse:
		s.key = s.rows.Previous()
	case s.sought:
		s.key = s.rows.Next()
	case !m.opened(s):
		return false
	case m.reverse:
		s.key, s.sought = s.rows.SeekBefore(s.keys.End), true
	default:
		s.key, s.sought = s.rows.Seek(s.keys.Start), true
	}
	if s.key == nil {
		if err := s.rows.Err(); err != nil {
			m.err = err
		}
		return false
	}
	if m.reverse {
		return bytes.Compare(s.key, s.keys.Start) >= 0
	}
	return !s.keys.EndsBefore(s.key)
}

// next moves to the next row and returns its key, which is valid until the next
// move. It returns nil at the end, or after a failure, which is left in err.
func (m *merger) next() []byte {
	for ; m.taken > 0; m.taken-- {
		m.advance(m.taken - 1)
	}
	for len(m.queue) > 0 && !m.queue[0].sought {
		m.advance(0)
	}
	if len(m.queue) == 0 || m.err != nil {
		return nil
	}
	key := m.queue[0].key
	for m.taken = 1; m.taken < len(m.queue) && bytes.Equal(m.queue[m.taken].key, key); {
		m.taken++
	}
	return key
}

// addTo adds the runs of the present row to w.
func (m *merger) addTo(w *run.Walker) {
	for _, s := range m.queue[:m.taken] {
		s.rows.AddTo(w)
	}
}
