package tablet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tepuidb/tepui/storage/cache"
	"github.com/tepuidb/tepui/storage/sstable"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// Counters tally a process's use of the store.
type Counters struct {
	sstable.Counters
	FileBytesWritten, LogBytesWritten                              atomic.Int64
	MinorCompactions, MergingCompactions, MajorCompactions, Splits atomic.Int64
}

// Files tracks the SSTables that a server is reading or writing. The master
// deletes none of them, whatever METADATA says.
type Files struct {
	store    store.Store
	cache    *cache.Cache
	counters *Counters
	server   api.ServerID
	created  atomic.Uint64
	released atomic.Uint64

	mu   sync.Mutex
	held map[string]*file
}

// NewFiles makes the Files of a server.
func NewFiles(s store.Store, c *cache.Cache, counters *Counters, server api.ServerID) *Files {
	return &Files{store: s, cache: c, counters: counters, server: server, held: map[string]*file{}}
}

// Held names the files in use.
func (fs *Files) Held() []string {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return slices.Collect(maps.Keys(fs.held))
}

// Released grows whenever a file may have become garbage.
func (fs *Files) Released() uint64 { return fs.released.Load() }

func (fs *Files) hold(name string) *file {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.held[name]
	if f == nil {
		f = &file{files: fs, name: name}
		fs.held[name] = f
	}
	f.holders++
	return f
}

// holdNew picks a name that no file has had, on any server.
func (fs *Files) holdNew() *file {
	return fs.hold(fmt.Sprintf("%v-%06d%s", fs.server, fs.created.Add(1), metadata.FileSuffix))
}

// file is an SSTable, opened when first read.
type file struct {
	files   *Files
	name    string
	holders int // guarded by files.mu
	reader  atomic.Pointer[sstable.Reader]
}

func (f *file) open(ctx context.Context) (*sstable.Reader, error) {
	if r := f.reader.Load(); r != nil {
		return r, nil
	}
	r, err := sstable.Open(ctx, f.files.store, f.name, f.files.cache, &f.files.counters.Counters)
	if err == nil && !f.reader.CompareAndSwap(nil, r) {
		return f.reader.Load(), r.Close()
	}
	return r, err
}

func (f *file) release() {
	fs := f.files
	fs.mu.Lock()
	f.holders--
	last := f.holders == 0
	if last {
		delete(fs.held, f.name)
		fs.released.Add(1)
	}
	fs.mu.Unlock()
	if r := f.reader.Load(); last && r != nil {
		_ = r.Close() // it was only read
	}
}
