package memtable

import (
	"sync/atomic"
	"unsafe"

	"github.com/tepuidb/tepui/storage/commitlog"
	"github.com/tepuidb/tepui/storage/run"
)

// maxMergeBytes bounds the pause that a merge of runs causes a writer.
const maxMergeBytes = 1 << 20

// link is one run in a row's chain, which goes from newest to oldest.
type link struct {
	entries []byte
	marks   []byte
	commit  *commitlog.Commit
	older   atomic.Pointer[link]
	// loose runs are freed when they are merged; the rest lie in slabs.
	loose bool
}

const linkBytes = int(unsafe.Sizeof(link{}))

func (l *link) set(entries []byte) { l.entries, l.marks = entries, run.Marks(entries) }

func (l *link) addTo(w *run.Walker) { w.Add(&run.Piece{Bytes: l.entries, Marks: l.marks}) }

// push puts l at the head of a row's chain and returns the growth in memory.
// Runs of like size are merged, so a row written n times has about log n runs.
func (m *Memtable) push(n *node, l *link) int {
	older := n.runs.Load()
	for older != nil && older.commit.State() == commitlog.Failed {
		older = older.older.Load()
	}
	l.older.Store(older)
	// Runs that share a commit share its fate, so they may merge while pending.
	head, grown := m.merge(l, func(o *link) bool { return o.commit == l.commit })
	n.runs.Store(head)

	durable := func(o *link) bool { return o.commit.State() == commitlog.Durable }
	for newer := head; ; {
		first := newer.older.Load()
		if first == nil {
			return grown
		}
		if durable(first) {
			merged, more := m.merge(first, durable)
			newer.older.Store(merged)
			return grown + more
		}
		newer = first
	}
}

// merge returns a link that can take the place of first, having merged into it
// the older runs that may join it and are not much larger.
func (m *Memtable) merge(first *link, joins func(*link) bool) (*link, int) {
	size, end := len(first.entries), first.older.Load()
	for end != nil && joins(end) && len(end.entries) <= 2*size && size+len(end.entries) <= maxMergeBytes {
		size, end = size+len(end.entries), end.older.Load()
	}
	if size == len(first.entries) {
		return first, 0
	}
	freed := 0
	m.walker.Reset(0)
	for l := first; l != end; l = l.older.Load() {
		l.addTo(&m.walker)
		if l.loose {
			freed += cap(l.entries) + linkBytes
		}
	}
	m.builder = run.Builder{Bytes: make([]byte, 0, size)}
	for m.walker.Next() {
		m.walker.CopyColumn(&m.builder, true, nil)
	}
	m.walker.Release()
	merged := &link{commit: first.commit, loose: true}
	merged.set(m.builder.Bytes)
	m.builder.Bytes = nil
	merged.older.Store(end)
	return merged, cap(merged.entries) + linkBytes - freed
}
