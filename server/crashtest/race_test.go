package crashtest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/commitlog"
	"github.com/tepuidb/tepui/storage/store/memstore"
	"github.com/tepuidb/tepui/tablet"
	"github.com/tepuidb/tepui/tablet/api"
)

// stall holds up the syncs of paths that contain part. reached is closed once
// one of them waits.
func (f *fixture) stall(part string) (reached <-chan struct{}, resume func()) {
	waiting := make(chan struct{})
	announce := sync.OnceFunc(func() { close(waiting) })
	resume = f.disk.StallSyncs(func(path string) bool {
		if strings.Contains(path, part) {
			announce()
		}
		return strings.Contains(path, part)
	})
	f.t.Cleanup(resume)
	return waiting, resume
}

func TestWorkThatWaitsForASplitGoesToItsHalves(t *testing.T) {
	t.Parallel()
	f := newFixture(t, server.Config{})
	for round := range 20 {
		key := func(suffix string) []byte { return fmt.Appendf(nil, "%02d%s", round, suffix) }
		f.must(f.put(string(key("a")), "dropped"))
		var racers errgroup.Group
		racers.Go(func() error { return f.Split(f.ctx, f.table.ID, key("m")) })
		racers.Go(func() error { return f.Split(f.ctx, f.table.ID, key("m")) })
		racers.Go(func() error { return f.DropRows(f.ctx, f.table, cell.Only(key("a"))) })
		racers.Go(func() error { return f.put(string(key("z")), "kept") })
		f.must(racers.Wait())
		f.must(f.get(string(key("a")), ""))
		f.must(f.get(string(key("z")), "kept"))
	}
}

// The drop here is one that got the tablet's locks before its server had put the
// halves in its place.
func TestNothingRevivesATabletThatHasSplit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, server.Config{})
	// No server takes a Frozen table's tablet, so the test can be its host.
	table, err := f.clone(f.ctx, f.table, "unserved", catalog.Frozen)
	f.must(err)
	described, err := f.Describe(f.ctx, table.ID)
	f.must(err)
	file, err := memstore.New().CreateLog(f.ctx, "log")
	f.must(err)
	host := &tablet.Host{Files: tablet.NewFiles(f.store, nil, nil, 0), Metadata: f.Client.Metadata, Now: time.Now}
	parent := tablet.Open(host, commitlog.New(f.ctx, file, new(atomic.Int64)), described[0])
	_, _, err = parent.Split(f.ctx, []byte("m"))
	f.must(err)

	dropErr := parent.Drop(f.ctx, table, cell.Range{}, nil)
	var result api.WriteResult
	parent.Write(f.ctx, table, cell.SequenceAt(time.Now()), &api.RowWrite{Row: []byte("a"), Mutations: setCells("lost")}, &result)
	if api.KindOf(dropErr) != api.NotServing || api.KindOf(result.Err) != api.NotServing {
		t.Fatalf("the drop gave %v, and the write %v", dropErr, result.Err)
	}
}

// When METADATA's server dies, the master must get out of its merge to recover it.
func TestTheMasterCanLeaveAnUnloadThatWaitsForMetadata(t *testing.T) {
	t.Parallel()
	f := newFixture(t, server.Config{}, []byte("m"))
	f.must(f.put("a", "kept"))
	reached, resume := f.stall("-metadata")
	pass, endPass := context.WithCancel(f.ctx)
	defer endPass()
	merged := make(chan error, 1)
	go func() { merged <- f.Merge(pass, f.table.ID, []byte("m")) }()
	<-reached
	endPass()
	select {
	case err := <-merged:
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("the merge ended with %v", err)
		}
	case <-f.ctx.Done():
		t.Fatal("the master is stuck")
	}
	// The unloads run to their end, and the master then finds the tablets a server.
	resume()
	f.must(f.put("z", "later"))
	f.must(f.get("a", "kept"))
}

func TestASweepSparesAFileThatIsNotYetRegistered(t *testing.T) {
	t.Parallel()
	f := newFixture(t, server.Config{})
	f.must(f.put("a", "kept"))
	reached, resume := f.stall("-metadata")
	var flush errgroup.Group
	flush.Go(func() error { return f.Flush(f.ctx, f.table.ID) })
	<-reached
	f.must(f.sweep(f.ctx))
	resume()
	f.must(flush.Wait())
	f.restart()
	f.must(f.get("a", "kept"))
}

func TestASweepSparesTheFilesOfACloneBeingBuilt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, server.Config{})
	for round := range 30 {
		value := fmt.Sprint("round ", round)
		f.must(f.put("a", value))
		source := f.table
		var racers errgroup.Group
		racers.Go(func() error { return f.Compact(f.ctx, source.ID) })
		racers.Go(func() error { return f.sweep(f.ctx) })
		racers.Go(func() (err error) {
			f.table, err = f.clone(f.ctx, source, value, catalog.Live)
			return err
		})
		f.must(racers.Wait())
		f.must(f.forget(f.ctx, source.ID))
		f.must(f.sweep(f.ctx))
		f.must(f.get("a", value))
	}
}

func TestACloneNeverShowsAFamilyThatItsSchemaMissed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, server.Config{})
	addFamily := func(table *catalog.Table) (id cell.FamilyID) {
		f.must(f.Catalog.Update(f.ctx, func(tx *catalog.Tx) error {
			changed := tx.TableByID(table.ID).Clone()
			id = changed.AddFamily("late").ID
			return tx.PutTable(changed)
		}))
		return id
	}
	private := setCells("private")[0]
	private.Family = addFamily(f.table)
	f.must(f.write(f.ctx, f.table, "a", private))
	var err error
	f.table, err = f.clone(f.ctx, f.table, "clone", catalog.Live) // with the schema from before
	f.must(err)
	addFamily(f.table)
	f.must(f.get("a", ""))
}
