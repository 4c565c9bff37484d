package server

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/master"
	"github.com/tepuidb/tepui/tablet/snapshot"
	"github.com/tepuidb/tepui/tablet/tabletserver"
)

// live runs a tablet server for one session after another. It reports on joined
// whether the first could start.
func (n *Node) live(joined chan<- error) {
	for first := true; n.ctx.Err() == nil; {
		session, err := n.coord.Session(n.ctx)
		if err != nil {
			continue
		}
		err = n.runSession(session, func() {
			if first {
				joined <- nil
			}
			first = false
		})
		switch {
		case n.ctx.Err() != nil:
			return
		case err == nil:
			n.config.Log.Warn("lost the session; dropped every tablet and joining again")
			continue
		case first && session.Valid():
			joined <- err
			return
		}
		n.config.Log.Error("cannot start the tablet server", zap.Error(err))
		_ = session.End(n.ctx) // the client keeps trying
		sleep(n.ctx, time.Second)
	}
}

// runSession serves tablets, and stands for master, until the session ends.
func (n *Node) runSession(session *coord.Session, started func()) error {
	c := &n.config
	ctx, cancel := context.WithCancel(n.ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()
	workers.Go(func() {
		select {
		case <-session.Expired():
			cancel()
		case <-ctx.Done():
		}
	})
	server, err := tabletserver.Start(ctx, tabletserver.Config{
		Store: n.store, Catalog: n.catalog, Metadata: n.client.Metadata, Cache: n.cache, Counters: &n.counters, Now: c.Now, Log: c.Log,
		MemtableBytes: c.budget().memtables, SplitBytes: c.SplitBytes, MajorInterval: c.MajorInterval,
	}, session)
	if err != nil {
		return err
	}
	defer server.Close()
	masterConfig := master.Config{
		Store: n.store, Coord: n.coord, Catalog: n.catalog, Metadata: n.client.Metadata, Directory: n.directory,
		Now: c.Now, Log: c.Log, SplitBytes: c.SplitBytes, GCDelay: c.GCDelay,
	}
	if !c.durable() {
		masterConfig.MaxDeletedBytes = emulatorDeletedBytes
	}
	candidate := master.New(masterConfig)
	n.directory.SetLocal(server.ID(), snapshot.Wrap(server, c.budget().requests/4), candidate)
	n.tabletServer.Store(server)
	defer n.tabletServer.Store(nil)
	if err := fleet.Register(ctx, session, n.ID(), n.address); err != nil {
		return err
	}
	started()
	if err := fleet.Elect(ctx, n.coord, session); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	if !n.directory.Alone() {
		c.Log.Info("became master")
	}
	for _, duty := range []func(context.Context){candidate.Run, n.keepMembers, n.admin.Maintain, n.sql.Maintain} {
		workers.Go(func() { duty(ctx) })
	}
	<-ctx.Done()
	return nil
}
