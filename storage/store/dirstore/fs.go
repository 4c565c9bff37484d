package dirstore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tepuidb/tepui/storage/store"
)

// FS is what the store needs of a file system. Errors are those of package os:
// they name the path, and match fs.ErrNotExist and fs.ErrExist.
type FS interface {
	// OpenFile takes the flags of os.OpenFile.
	OpenFile(path string, flag int) (Handle, error)
	Size(path string) (int64, error)
	ReadDir(path string) ([]string, error)
	Mkdir(path string) error
	// Remove deletes a file or an empty directory.
	Remove(path string) error
	Rename(from, to string) error
	// Link gives a file a second name, unless that name is taken.
	Link(from, to string) error
	// SyncDir makes the changes to a directory's entries durable.
	SyncDir(path string) error
}

// Handle is an open file.
type Handle interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	// WriteBack sends some bytes to the device, where it can, but makes nothing durable.
	WriteBack(offset, length int64) error
	// Sync makes the file's bytes and size durable, but not its name.
	Sync() error
}

// nameSuffix starts the part of an entry that follows a file's or log's name,
// in which it cannot occur.
const nameSuffix = "_"

// classify marks an error that means a full disk.
func classify(err error) error {
	if err != nil && isFull(err) && !errors.Is(err, store.ErrFull) {
		return fmt.Errorf("%w: %w", store.ErrFull, err)
	}
	return err
}

func corrupt(path, format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", path, fmt.Sprintf(format, args...), store.ErrCorrupt)
}

// ignore drops an error that means the work was already done.
func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

func exists(fsys FS, path string) (bool, error) {
	_, err := fsys.Size(path)
	return err == nil, ignore(err, fs.ErrNotExist)
}

func remove(fsys FS, path string) error {
	return ignore(fsys.Remove(path), fs.ErrNotExist)
}

// listNames returns the names that a directory's entries belong to.
func listNames(fsys FS, dir string, keep func(suffix string) bool) ([]string, error) {
	entries, err := fsys.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		name, suffix, _ := strings.Cut(entry, nameSuffix)
		if keep(suffix) && store.CheckName(name) == nil {
			names = append(names, name)
		}
	}
	return names, err
}

func anySuffix(string) bool { return true }

// maxRecordBytes bounds what readRecord holds in memory.
const maxRecordBytes = 64 << 20

// readRecord reads a small file that is only ever replaced whole.
func readRecord(fsys FS, path string) ([]byte, error) {
	h, err := fsys.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer release(h)
	return io.ReadAll(io.NewSectionReader(h, 0, maxRecordBytes))
}

// writeRecord fills a small file and syncs it, ready to be renamed or linked.
func writeRecord(fsys FS, path string, data []byte) error {
	h, err := fsys.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	defer release(h)
	if _, err := h.WriteAt(data, 0); err != nil {
		return err
	}
	return h.Sync()
}

// createRecord makes a small file appear whole, unless another process has
// made it first. The caller syncs the directory.
func createRecord(fsys FS, path string, data []byte) error {
	draft := path + nameSuffix + rand.Text()
	defer discard(fsys, draft)
	if err := writeRecord(fsys, draft, data); err != nil {
		return err
	}
	return ignore(fsys.Link(draft, path), fs.ErrExist)
}

// createMark durably makes an empty file, which may exist already.
func createMark(fsys FS, path string) error {
	h, err := fsys.OpenFile(path, os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	release(h)
	return fsys.SyncDir(filepath.Dir(path))
}

// release closes a handle that was only read, or whose writes were synced or
// given up, so that an error from Close would change nothing.
func release(h Handle) { _ = h.Close() }

// discard removes a file that nothing refers to. One left behind is harmless.
func discard(fsys FS, path string) { _ = fsys.Remove(path) }
