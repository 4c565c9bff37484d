package memtable

import (
	"bytes"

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

// Find goes to a row, and reports whether there is one.
func (it *Iterator) Find(key []byte) (found bool) {
	it.at, found = it.m.index.floor(key)
	return found && len(key) > 0
}

// Seek implements run.Rows.
func (it *Iterator) Seek(key []byte) []byte {
	if it.Find(key) {
		return it.at.key
	}
	// Rows before key may have come since the search.
	for it.Next() != nil && bytes.Compare(it.at.key, key) < 0 {
	}
	return it.move(it.at)
}

// SeekBefore implements run.Rows.
func (it *Iterator) SeekBefore(key []byte) []byte {
	switch {
	case len(key) == 0:
		return it.move(it.m.last.Load())
	case it.Find(key):
		return it.Previous()
	}
	return it.at.key
}

// Next implements run.Rows.
func (it *Iterator) Next() []byte { return it.move(it.at.next.Load()) }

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
