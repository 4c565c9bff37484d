package crashtest

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

func (f *fixture) erased(text string) error {
	if paths := f.holding(text); len(paths) > 0 {
		return fmt.Errorf("%q is still in %v", text, paths)
	}
	return nil
}

func TestCompactErasesDeletedData(t *testing.T) {
	t.Parallel()
	f := newFixture(t, server.Config{})
	// One secret is in a dead server's log, one in files that two tablets share,
	// and the rest in the present log.
	f.must(f.put("a", "secret, recovered"))
	f.restart()
	f.must(f.put("z", "secret, shared"))
	f.must(f.Split(f.ctx, f.table.ID, []byte("m")))
	f.must(f.put("b", "secret, replaced"))
	f.must(f.put("c", "secret, dropped"))
	f.fileWith("secret, dropped", ".seg")
	for _, key := range []string{"a", "z"} {
		f.must(f.write(f.ctx, f.table, key, api.Mutation{Op: api.DeleteRow}))
	}
	f.must(f.put("b", "public"))
	f.must(f.DropRows(f.ctx, f.table, cell.Only([]byte("c"))))

	f.must(f.Compact(f.ctx, f.table.ID))
	f.must(f.erased("secret"))
	f.must(f.get("b", "public"))
}

func TestCompactErasesALogThatIsInUse(t *testing.T) {
	t.Parallel()
	f := newFixture(t, server.Config{})
	other, err := f.machine.table(f.ctx, "other")
	f.must(err)
	f.must(f.put("a", "secret"))
	f.must(f.write(f.ctx, f.table, "a", api.Mutation{Op: api.DeleteRow}))
	f.must(f.write(f.ctx, other, "a", setCells("noise")...))

	// Another table takes a write during every flush, so the log is never idle.
	busy, stop := context.WithCancel(f.ctx)
	var writer errgroup.Group
	writer.Go(func() (err error) {
		for ; busy.Err() == nil && err == nil; runtime.Gosched() {
			err = f.write(f.ctx, other, "a", setCells("noise")...)
		}
		return err
	})
	err = f.Compact(f.ctx, f.table.ID)
	left := f.erased("secret")
	stop()
	f.must(writer.Wait())
	f.must(err)
	f.must(left)
}

func TestFilesGoWithTheLastTableThatNeedsThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t, server.Config{}, []byte("m"))
	f.must(f.put("a", "backed up"))
	backup, err := f.clone(f.ctx, f.table, "backup", catalog.Frozen)
	f.must(err)
	f.must(f.put("z", "not in the backup"))
	f.must(f.Flush(f.ctx, f.table.ID))

	// A deleted table keeps its files, since it can be brought back.
	f.must(f.Catalog.Update(f.ctx, func(tx *catalog.Tx) error { return f.Delete(tx, f.table) }))
	f.restart()
	f.must(f.sweep(f.ctx))
	_, err = f.Undelete(f.ctx, "t", nil)
	f.must(err)
	f.must(f.get("z", "not in the backup"))

	f.must(f.forget(f.ctx, f.table.ID))
	f.await(func() error { return f.erased("not in the backup") })
	f.table, err = f.clone(f.ctx, backup, "restored", catalog.Live)
	f.must(err)
	f.must(f.forget(f.ctx, backup.ID))
	f.must(f.sweep(f.ctx))
	f.restart()
	f.must(f.get("a", "backed up"))

	f.must(f.forget(f.ctx, f.table.ID))
	f.await(func() error { return f.erased("backed up") })
}

func TestCloseLeavesNothingOpenOrToReplay(t *testing.T) {
	t.Parallel()
	f := newFixture(t, server.Config{})
	f.must(f.put("a", "flushed"))
	f.must(f.Flush(f.ctx, f.table.ID))
	f.must(f.get("a", "flushed"))
	f.must(f.put("b", "logged"))
	f.must(f.node.Close())
	if open, segments := f.disk.OpenHandles(), f.files(".seg"); open > 0 || len(segments) > 0 {
		t.Fatalf("%d files are open, and the logs have %v", open, segments)
	}
	f.restart()
	f.must(f.get("b", "logged"))
}
