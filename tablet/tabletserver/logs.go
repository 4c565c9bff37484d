package tabletserver

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/commitlog"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// log is a commit log and how far it has been trimmed.
type log struct {
	*commitlog.Log
	mu      sync.Mutex
	trimmed store.Position
}

func (s *Server) createLog(ctx context.Context, table cell.TableID) (*log, error) {
	file, err := s.config.Store.CreateLog(ctx, metadata.LogName(s.id, table))
	if err != nil {
		return nil, fmt.Errorf("create a commit log: %w", err)
	}
	return &log{Log: commitlog.New(s.ctx, file, &s.config.Counters.LogBytesWritten), trimmed: 1}, nil
}

func (s *Server) logOf(table cell.TableID) *log {
	if metadata.System(table) {
		return s.metadataLog
	}
	return s.dataLog
}

// trim frees the part of a log that no tablet needs.
func (s *Server) trim(l *log) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Next is read first: a write that the loop misses comes later in the log.
	floor := l.Next()
	for _, h := range s.tablets.all() {
		if state := h.State(); state.Dirty && s.logOf(h.Table()) == l {
			floor = min(floor, state.Redo)
		}
	}
	// A stopping server closes its tablets without flushing them.
	if s.ctx.Err() != nil || floor <= l.trimmed {
		return nil
	}
	if err := l.Trim(floor); err != nil {
		return tablet.Classify(err)
	}
	l.trimmed = floor
	return nil
}

// EmptyLogs implements fleet.Server.
func (s *Server) EmptyLogs(ctx context.Context) error {
	return s.attend(ctx, func() error {
		// If writes go on, the first checkpoint only ends the segment that they are in.
		if err := s.Checkpoint(); err != nil {
			return err
		}
		return s.Checkpoint()
	})
}

// Checkpoint flushes every tablet and trims the logs.
func (s *Server) Checkpoint() error {
	tablets := s.tablets.all()
	// Each level's flush writes to the one above it.
	for level := range s.loading {
		var flushes errgroup.Group
		flushes.SetLimit(8)
		for _, h := range tablets {
			if levelOf(h.Table()) == level {
				flushes.Go(func() error {
					if err := h.Flush(s.ctx); api.KindOf(err) != api.NotServing && api.KindOf(err) != api.NoTable {
						return err
					}
					return nil
				})
			}
		}
		if err := flushes.Wait(); err != nil {
			return err
		}
	}
	return errors.Join(s.trim(s.dataLog), s.trim(s.metadataLog))
}
