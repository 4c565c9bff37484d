package crashtest

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// join adds a node that shares the machine's disk, and has no vote.
func (m *machine) join(ctx context.Context, config server.Config) (*server.Node, api.ServerID, error) {
	config.Join, config.Members, config.SplitBytes = m.node.Addr(), 1, m.config.SplitBytes
	if config.Store == nil {
		config.Store = m.store
	}
	node, err := server.Start(ctx, config)
	if err != nil {
		return nil, 0, err
	}
	view, err := m.Client.Metadata.Coord.Sync(ctx)
	if err != nil {
		return nil, 0, errors.Join(err, node.Abandon())
	}
	members := fleet.Members(view)
	return node, members[len(members)-1].ID, nil
}

// visit has a node join, take some tablets of each level and die with them.
func (w *workload) visit(ctx context.Context, round int) error {
	node, id, err := w.join(ctx, server.Config{})
	if err != nil {
		return err
	}
	for i, table := range []cell.TableID{w.table.ID, w.table.ID, metadata.MetaTable, metadata.RootTable}[:2+round%3] {
		var key []byte
		if table == w.table.ID {
			key = []byte(keyOf((round+i)%writers, 0))
		}
		err = errors.Join(err, eventually(ctx, passing, func() error { return w.Move(ctx, table, key, id) }))
	}
	return errors.Join(err, node.Abandon())
}

func TestServersThatDieUnderLoadLoseNothing(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience*time.Duration(*deaths))
	defer cancel()
	w := newWorkload(newRand(0), server.Config{Members: 1, SplitBytes: 4 << 10})
	must := (&fixture{t: t}).must
	defer func() { must(w.crash()) }()
	_, err := w.recover(ctx)
	must(err)
	// With a second node that stays, every write has an id and so a known outcome.
	second, _, err := w.join(ctx, server.Config{})
	must(err)
	defer func() { must(second.Abandon()) }()

	load, stop := context.WithCancel(ctx)
	var running errgroup.Group
	running.Go(func() error { return w.run(load) })
	for round := 0; round < *deaths && err == nil; round++ {
		err = w.visit(ctx, round)
	}
	stop()
	must(errors.Join(err, running.Wait()))
	_, err = w.check(ctx)
	must(err)
}

// freezer stops a node as SIGSTOP would, as far as others can tell: it is heard
// from no more, and its next write to the log is caught before or after the sync.
type freezer struct {
	store.Store
	afterSync      bool
	armed          atomic.Bool
	frozen, thawed chan struct{}
	once           sync.Once
}

func (z *freezer) CreateLog(ctx context.Context, name string) (store.Log, error) {
	log, err := z.Store.CreateLog(ctx, name)
	if err != nil || !strings.HasSuffix(name, "-data") {
		return log, err
	}
	return freezingLog{log, z}, nil
}

type freezingLog struct {
	store.Log
	*freezer
}

func (l freezingLog) Append(ctx context.Context, batch []byte) (store.Position, error) {
	freezeIf := func(now bool) {
		if now && l.armed.Load() {
			l.once.Do(func() { close(l.frozen) })
			<-l.thawed
		}
	}
	freezeIf(!l.afterSync)
	defer freezeIf(l.afterSync)
	// A process that wakes does not know yet that its session is over.
	return l.Log.Append(context.WithoutCancel(ctx), batch)
}

func (z *freezer) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := rpc.DialTCP(ctx, address)
	return freezingConn{conn, z}, err
}

type freezingConn struct {
	net.Conn
	*freezer
}

func (c freezingConn) Write(b []byte) (int, error) {
	select {
	case <-c.frozen:
		<-c.thawed
	default:
	}
	return c.Conn.Write(b)
}

func TestAFrozenOwnerNeitherLosesNorRepeatsAWrite(t *testing.T) {
	t.Parallel()
	for name, afterSync := range map[string]bool{"before its sync": false, "after its sync": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, server.Config{Members: 1})
			z := &freezer{Store: f.store, afterSync: afterSync, frozen: make(chan struct{}), thawed: make(chan struct{})}
			owner, id, err := f.join(f.ctx, server.Config{Store: z, Dial: z.dial})
			f.must(err)
			defer func() { f.must(owner.Abandon()) }()
			thaw := sync.OnceFunc(func() { close(z.thawed) })
			defer thaw()
			f.must(f.Move(f.ctx, f.table.ID, nil, id))
			f.must(f.put("a", "old"))
			viaOwner := &machine{Service: owner.Tables()}
			_, err = viaOwner.read(f.ctx, f.table.ID, cell.Range{})
			f.must(err)

			// The increment comes through the frozen node itself, and waits there.
			z.armed.Store(true)
			var held errgroup.Group
			held.Go(func() error { return viaOwner.write(f.ctx, f.table, hotKey, incrementCount) })
			<-z.frozen
			f.must(f.write(f.ctx, f.table, hotKey, incrementCount))
			f.must(f.put("a", "new"))

			brief, cancel := context.WithTimeout(f.ctx, 50*time.Millisecond)
			defer cancel()
			if found, err := viaOwner.read(brief, f.table.ID, cell.Range{}); err == nil {
				t.Fatalf("a node with no lease read %+v", found)
			}
			thaw()
			f.must(held.Wait())
			found, err := viaOwner.read(f.ctx, f.table.ID, cell.Range{})
			f.must(err)
			if found["a"].first != "new" || found[hotKey].count != 2 {
				t.Fatalf("after two increments the table holds %+v", found)
			}
		})
	}
}
