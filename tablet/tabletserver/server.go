// Package tabletserver hosts tablets. It owns their commit logs and their share
// of the memory budget, and schedules their compactions and splits.
package tabletserver

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/internal/notify"
	"github.com/tepuidb/tepui/storage/cache"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// Config is what a tablet server needs. Every field is required.
type Config struct {
	Store    store.Store
	Catalog  *catalog.Catalog
	Metadata *metadata.Table
	Cache    *cache.Cache
	Counters *tablet.Counters
	Now      func() time.Time
	Log      *zap.Logger
	// MemtableBytes bounds all memtables together.
	MemtableBytes int64
	// SplitBytes is the size at which a tablet splits.
	SplitBytes int64
	// MajorInterval is how often each tablet has a major compaction.
	MajorInterval time.Duration
}

// Server is one life of a tablet server, which lasts as long as its session.
type Server struct {
	config  Config
	id      api.ServerID
	session *coord.Session
	host    tablet.Host
	// ctx ends with the server. Maintenance runs under it, whoever asked.
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	// intake keeps a worker from starting once the server has stopped.
	intake sync.Mutex
	closed sync.Once

	dataLog, metadataLog *log
	tablets              tabletMap
	history              history
	// loading has a lock for each level, since loading a tablet reads the level above.
	loading [3]sync.Mutex

	// progress is broadcast whenever maintenance has done something, or has more to do.
	progress notify.Signal
	// wakeAt is the memory at which a writer next wakes the flushers.
	wakeAt atomic.Int64
	// trouble is why the last flush or compaction failed, or nil.
	trouble atomic.Pointer[error]
	// flushing is the bytes that flushes under way will free.
	flushing atomic.Int64
}

// Start creates the server's logs and starts its maintenance. It hosts nothing
// until the master, which learns of it by fleet.Register, has it Load.
func Start(ctx context.Context, config Config, session *coord.Session) (*Server, error) {
	s := &Server{config: config, id: api.ServerID(session.ID()), session: session}
	s.ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.host.Files = tablet.NewFiles(config.Store, config.Cache, config.Counters, s.id)
	s.host.Metadata, s.host.Schema, s.host.Now, s.host.Note = config.Metadata, s.anySchema, config.Now, s.note
	var err error
	if s.metadataLog, err = s.createLog(ctx, metadata.MetaTable); err == nil {
		if s.dataLog, err = s.createLog(ctx, metadata.MetaTable+1); err != nil {
			err = errors.Join(err, s.metadataLog.Close())
		}
	}
	if err != nil {
		s.stop()
		return nil, err
	}
	for range 2 {
		s.workers.Go(func() { s.work(s.pickFlush) })
	}
	for range min(max(runtime.GOMAXPROCS(0)/2, 1), 4) {
		s.workers.Go(func() { s.work(s.pickCompaction) })
	}
	s.workers.Go(func() { s.work(s.pickCollection) })
	s.workers.Go(s.keepHouse)
	return s, nil
}

// ID names this life of the server.
func (s *Server) ID() api.ServerID { return s.id }

// MemtableBytes is the memory that memtables hold now.
func (s *Server) MemtableBytes() int64 { return s.host.Memory.Load() }

// WorkingBytes is the room in the store that it takes to write out the memtables
// and compact the largest tablet, with its change feed.
func (s *Server) WorkingBytes() (bytes int64) {
	for _, h := range s.tablets.all() {
		if d := h.State().Descriptor; d != nil {
			bytes = max(bytes, d.BytesWithHidden())
		}
	}
	return bytes + s.MemtableBytes()
}

// SetShort starts or stops refusing the writes that add data to users' tables.
func (s *Server) SetShort(short bool) { s.host.Allowances.Short.Store(short) }

// Close drops every tablet, leaving what is not flushed to recovery. It is safe
// to call twice.
func (s *Server) Close() {
	s.closed.Do(func() {
		s.intake.Lock()
		s.stop()
		s.intake.Unlock()
		s.workers.Wait()
		for _, h := range s.tablets.close() {
			h.Close()
		}
		for _, l := range []*log{s.dataLog, s.metadataLog} {
			if err := l.Close(); err != nil && !errors.Is(err, store.ErrSealed) {
				s.config.Log.Warn("close a commit log", zap.Error(err))
			}
		}
	})
}

var errStopped = api.Errorf(api.Unavailable, "the tablet server has stopped")

// anySchema finds a table's schema, whatever its state.
func (s *Server) anySchema(ctx context.Context, table cell.TableID) (*catalog.Table, error) {
	snapshot, err := s.config.Catalog.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	if schema := metadata.Schema(snapshot, table); schema != nil {
		return schema, nil
	}
	if snapshot.Gone(table) {
		return nil, api.ErrTableDeleted
	}
	return nil, api.Errorf(api.NotServing, "this server has yet to hear of the table")
}

// schema admits a request: the lease must be in force, so that no other server
// can have the tablets, and the schema at least as new as the request's.
func (s *Server) schema(ctx context.Context, table api.Table) (*catalog.Table, error) {
	schema, err := s.anySchema(ctx, table.ID)
	switch {
	case err != nil:
		return nil, err
	case !s.session.Valid():
		return nil, api.Errorf(api.NotServing, "this server's lease has run out")
	case schema.Version < table.Version:
		return nil, api.Errorf(api.NotServing, "this server has yet to hear of the new schema")
	case schema.State != catalog.Live:
		return nil, api.ErrTableDeleted
	}
	return schema, nil
}
