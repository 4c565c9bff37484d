package tablet

import (
	"sync/atomic"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/memtable"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// space is one of a tablet's sorted maps.
type space uint8

// The spaces. Their values are part of the log's format.
const (
	cellSpace space = iota
	requestSpace
	feedSpace
	spaces
)

func spaceOf(g *metadata.Group) space {
	switch g.Name {
	case metadata.RequestsGroup:
		return requestSpace
	case metadata.FeedGroup:
		return feedSpace
	}
	return cellSpace
}

// generation is the writes between two minor compactions.
type generation struct {
	memtables [spaces]atomic.Pointer[memtable.Memtable] // nil until needed
	bytes     atomic.Int64

	// These change under the tablet's mu, until the generation is frozen.
	redo store.Position
	// logWritten is the size of the log before the first write.
	logWritten int64
	// first is zero while there has been no write.
	first, last cell.Sequence
	// charged is what the writes have counted against quotas.
	charged map[cell.FamilyID]int64
}

// version is what a tablet consists of at one time. It never changes, so a read
// that holds one needs no lock.
type version struct {
	references atomic.Int32
	// memory goes from newest to oldest. Only the first takes writes.
	memory     []*generation
	descriptor *metadata.Descriptor
	// files parallels the descriptor's groups and their files.
	files [][]*file
}

func newVersion(files *Files, d *metadata.Descriptor, memory []*generation) *version {
	v := &version{memory: memory, descriptor: d, files: make([][]*file, len(d.Groups))}
	v.references.Store(1)
	for i, g := range d.Groups {
		v.files[i] = make([]*file, len(g.Files))
		for j := range g.Files {
			v.files[i][j] = files.hold(g.Files[j].Name)
		}
	}
	return v
}

func (v *version) release() {
	if v.references.Add(-1) == 0 {
		for _, group := range v.files {
			for _, f := range group {
				f.release()
			}
		}
	}
}

// acquire returns the current version, to be released, or fails if closed.
func (t *Tablet) acquire() (*version, error) {
	for {
		v := t.current.Load()
		if v == nil {
			return nil, errNotServing
		}
		if n := v.references.Load(); n > 0 && v.references.CompareAndSwap(n, n+1) {
			return v, nil
		}
	}
}

// install makes d the tablet's descriptor, and lets go of the generations that
// its files have taken over.
func (t *Tablet) install(d *metadata.Descriptor) {
	t.mu.Lock()
	old := t.current.Load()
	if old != nil {
		memory := old.memory[:1:1]
		for _, g := range old.memory[1:] {
			if g.last > d.Flushed {
				memory = append(memory, g)
			} else {
				t.host.Memory.Add(-g.bytes.Load())
			}
		}
		t.current.Store(newVersion(t.host.Files, d, memory))
	}
	t.mu.Unlock()
	if old != nil {
		old.release()
	}
}
