package dirstore_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/storage/store/dirstore"
	"github.com/tepuidb/tepui/storage/store/storetest"
)

const root = "/data/store"

var (
	check     = storetest.Check
	wantError = storetest.WantError
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func openDir(t testing.TB, dir string) *dirstore.Store {
	t.Helper()
	s, err := dirstore.Open(dir)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func openDisk(t testing.TB, disk *storetest.Disk) *dirstore.Store {
	t.Helper()
	s, err := dirstore.OpenFS(disk, root)
	check(t, err)
	return s
}

func TestContract(t *testing.T) {
	storetest.Contract(t, func(t *testing.T) store.Store { return openDir(t, t.TempDir()) })
}

func TestContractOnSimulatedDisk(t *testing.T) {
	storetest.Contract(t, func(t *testing.T) store.Store {
		disk := storetest.NewDisk()
		t.Cleanup(func() {
			if n := disk.OpenHandles(); n != 0 {
				t.Errorf("%d files were left open", n)
			}
		})
		return openDisk(t, disk)
	})
}

// describe maps each path under dir to its mode, size and time.
func describe(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			found[path] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime())
		}
		return err
	}))
	return found
}

func TestEverythingIsPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a")
	s := openDir(t, filepath.Join(dir, "b"))
	storetest.PutFile(t, s, "file", []byte("data"))
	all := storetest.Batches(10)
	storetest.NewLog(t, s, "log", all...)
	storetest.WantLog(t, s, "log", 1, all)
	for path, about := range describe(t, dir) {
		if runtime.GOOS != "windows" && !strings.HasPrefix(about, "drwx------") && !strings.HasPrefix(about, "-rw-------") {
			t.Errorf("%s is %s", path, about)
		}
	}
}

func TestOpenRefusesUntouched(t *testing.T) {
	write := func(text string) func(string) error {
		return func(path string) error { return os.WriteFile(path, []byte(text), 0o600) }
	}
	for name, c := range map[string]struct {
		entry  string
		damage func(path string) error
		want   error
	}{
		"future version":    {"FORMAT", write("tepui store 2\nmore\n"), store.ErrFutureFormat},
		"garbled marker":    {"FORMAT", write("tepui st"), store.ErrCorrupt},
		"missing marker":    {"FORMAT", os.Remove, store.ErrCorrupt},
		"missing directory": {"commitlogs", os.Remove, store.ErrCorrupt},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			storetest.PutFile(t, openDir(t, dir), "file")
			path := filepath.Join(dir, c.entry)
			check(t, c.damage(path))
			before := describe(t, dir)
			_, err := dirstore.Open(dir)
			wantError(t, err, c.want)
			if !strings.Contains(err.Error(), path) || !maps.Equal(before, describe(t, dir)) {
				t.Fatalf("the directory changed, or the error does not name %s: %v", path, err)
			}
		})
	}
}

func TestManyOpenOneNewDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "shared", "store")
	var group errgroup.Group
	for i := range 8 {
		group.Go(func() error {
			s, err := dirstore.Open(dir)
			if err != nil {
				return err
			}
			_, err = s.SealLog(t.Context(), fmt.Sprint("log-", i))
			return err
		})
	}
	check(t, group.Wait())
}

func TestReadOnly(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	_, err := dirstore.OpenReadOnly(dir)
	wantError(t, err, store.ErrNotFound)
	writable := openDir(t, dir)
	storetest.PutFile(t, writable, "file", []byte("data"))
	log := storetest.NewLog(t, writable, "log", storetest.Batches(10, 20)...)
	before := describe(t, dir)

	s, err := dirstore.OpenReadOnly(dir)
	check(t, err)
	check(t, s.VerifyLog(ctx, "log"))
	f, err := s.Open(ctx, "file")
	check(t, err)
	if got, err := f.Read(ctx, 0, 4, nil); string(got) != "data" {
		t.Fatalf("read %q, %v", got, err)
	}
	_, createErr := s.Create(ctx, "other")
	_, logErr := s.CreateLog(ctx, "other")
	_, sealErr := s.SealLog(ctx, "log")
	for i, err := range []error{createErr, logErr, sealErr, s.Delete(ctx, "file"), s.DeleteLog(ctx, "log")} {
		if err == nil || !strings.Contains(err.Error(), "read-only") {
			t.Errorf("change %d: %v", i, err)
		}
	}
	check(t, s.Close())
	if !maps.Equal(before, describe(t, dir)) {
		t.Fatal("the directory changed")
	}
	storetest.Append(t, log, 3, []byte("still not sealed"))
}

func TestDescriptorsAreBounded(t *testing.T) {
	disk := storetest.NewDisk()
	s := openDisk(t, disk)
	files := make([]store.File, 700)
	for i := range files {
		storetest.PutFile(t, s, fmt.Sprint(i), fmt.Append(nil, i))
		var err error
		files[i], err = s.Open(t.Context(), fmt.Sprint(i))
		check(t, err)
	}
	var group errgroup.Group
	for range 4 {
		group.Go(func() error {
			for i, f := range files {
				if got, err := f.Read(t.Context(), 0, int(f.Size()), nil); string(got) != fmt.Sprint(i) {
					return fmt.Errorf("file %d reads %q: %w", i, got, err)
				}
			}
			return nil
		})
	}
	check(t, group.Wait())
	if n := disk.OpenHandles(); n != 512 {
		t.Errorf("%d files are open, want 512", n)
	}
	check(t, s.Close())
	_, err := files[0].Read(t.Context(), 0, 1, nil)
	wantError(t, err, fs.ErrClosed)
	if n := disk.OpenHandles(); n != 0 {
		t.Errorf("%d files are open after Close", n)
	}
}
