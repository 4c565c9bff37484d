package memtable

import (
	"github.com/tepuidb/tepui/storage/commitlog"
	"github.com/tepuidb/tepui/storage/run"
)

// Iterator implements run.Rows. It also stops at rows that have nothing
// durable yet.
type Iterator struct {
	m       *Memtable
	at      *node
	pending bool
}

// Reset points the iterator at a memtable. With pending set it shows writes
// that are not durable yet, as the holder of a row's lock needs.
func (it *Iterator) Reset(m *Memtable, pending bool) { *it = Iterator{m: m, pending: pending} }

func (it *Iterator) move(n *node) []byte {
	if it.at = n; n == nil {
		return nil
	}
	return n.key // nil for the head, which is before the first row
}

// Seek implements run.Rows.
func (it *Iterator) Seek(key []byte) []byte {
	var before [maxHeight]*node
	return it.move(it.m.seek(key, &before))
}

// SeekBefore implements run.Rows.
func (it *Iterator) SeekBefore(key []byte) []byte {
	if len(key) > 0 {
		var before [maxHeight]*node
		it.m.seek(key, &before)
		return it.move(before[0])
	}
	n := &it.m.head
	for level := maxHeight - 1; level >= 0; level-- {
		for next := n.next(level).Load(); next != nil; next = n.next(level).Load() {
			n = next
		}
	}
	return it.move(n)
}

// Next implements run.Rows.
func (it *Iterator) Next() []byte { return it.move(it.at.low[0].Load()) }

// Previous implements run.Rows.
func (it *Iterator) Previous() []byte { return it.move(it.at.previous.Load()) }

// AddTo implements run.Rows. It goes from newest to oldest, so a write that it
// finds durable is never shown without those before it.
func (it *Iterator) AddTo(w *run.Walker) {
	for l := it.at.runs.Load(); l != nil; l = l.older.Load() {
		if state := l.commit.State(); state == commitlog.Durable || it.pending && state == commitlog.Pending {
			l.addTo(w)
		}
	}
}

// Err implements run.Rows.
func (*Iterator) Err() error { return nil }
