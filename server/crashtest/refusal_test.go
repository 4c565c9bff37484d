package crashtest

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/store/storetest"
	"github.com/tepuidb/tepui/tablet/api"
)

// refused checks the status that a client would see.
func (f *fixture) refused(err error, code codes.Code, naming string) {
	f.t.Helper()
	if s := api.Status(err); s.Code() != code || !strings.Contains(s.Message(), naming) {
		f.t.Fatalf("got %v, want %v naming %q", err, code, naming)
	}
}

func TestADiskThatTakesNoWritesStillServesReads(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		set    func(disk *storetest.Disk, broken bool)
		code   codes.Code
		naming string
	}{
		"full": {(*storetest.Disk).SetFull, codes.ResourceExhausted, "no space"},
		"failing syncs": {func(disk *storetest.Disk, broken bool) {
			disk.FailSyncs(func(string) bool { return broken })
		}, codes.Unavailable, storetest.ErrInjected.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, server.Config{}, []byte("m"), []byte("t"))
			f.must(f.put("a", "flushed"))
			f.must(f.put("n", "flushed"))
			f.must(f.Flush(f.ctx, f.table.ID))
			f.must(f.put("z", "logged"))
			intact := func() {
				t.Helper()
				for key, value := range map[string]string{"a": "flushed", "n": "flushed", "z": "logged", "b": ""} {
					f.must(f.get(key, value))
				}
			}

			c.set(f.disk, true)
			// These two tablets need no flush, so only METADATA can stop their merge.
			f.refused(f.Merge(f.ctx, f.table.ID, []byte("m")), c.code, c.naming)
			f.refused(f.put("b", "refused"), c.code, c.naming)
			f.refused(f.put("z", "refused"), c.code, c.naming)
			f.refused(f.Split(f.ctx, f.table.ID, []byte("x")), c.code, c.naming)
			f.refused(f.DropRows(f.ctx, f.table, cell.Only([]byte("a"))), c.code, c.naming)
			_, err := f.machine.table(f.ctx, "another")
			f.refused(err, c.code, c.naming)
			intact()

			c.set(f.disk, false)
			f.must(f.put("c", "later"))
			f.must(f.Merge(f.ctx, f.table.ID, []byte("m")))
			intact()
			f.restart()
			intact()
			f.must(f.get("c", "later"))
		})
	}
}

// Refused writes take up memory until a flush, which a full disk holds up too.
func TestAFullDiskRefusesWritesEvenOnceMemoryIsFull(t *testing.T) {
	t.Parallel()
	f := newFixture(t, server.Config{MemoryBytes: 16 << 20})
	f.must(f.put("a", "kept"))
	f.must(f.Flush(f.ctx, f.table.ID))
	f.disk.SetFull(true)
	value := strings.Repeat("x", 256<<10)
	for i := range 20 {
		f.refused(f.put(fmt.Sprint("big", i), value), codes.ResourceExhausted, "no space")
	}
	f.must(f.get("a", "kept"))

	f.disk.SetFull(false)
	f.await(func() error { return f.put("b", "later") })
	f.restart()
	f.must(f.get("a", "kept"))
	f.must(f.get("b", "later"))
	f.must(f.get("big0", ""))
}
