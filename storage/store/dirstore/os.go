package dirstore

import (
	"errors"
	"io/fs"
	"os"

	"github.com/tepuidb/tepui/internal/durable"
)

// osFS is the real file system. What it creates is private to the user.
type osFS struct{}

type osFile struct{ *os.File }

func (osFS) OpenFile(path string, flag int) (Handle, error) {
	f, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (osFS) Size(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (osFS) ReadDir(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (osFS) Mkdir(path string) error      { return os.Mkdir(path, 0o700) }
func (osFS) Remove(path string) error     { return os.Remove(path) }
func (osFS) Rename(from, to string) error { return os.Rename(from, to) }
func (osFS) Link(from, to string) error   { return os.Link(from, to) }
func (osFS) SyncDir(path string) error    { return durable.SyncDir(path) }

// readOnlyFS refuses every change.
type readOnlyFS struct{ FS }

func refuse(path string) error {
	return &fs.PathError{Op: "change", Path: path, Err: errors.New("the store is open read-only")}
}

func (r readOnlyFS) OpenFile(path string, flag int) (Handle, error) {
	if flag != os.O_RDONLY {
		return nil, refuse(path)
	}
	return r.FS.OpenFile(path, flag)
}

func (readOnlyFS) Mkdir(path string) error   { return refuse(path) }
func (readOnlyFS) Remove(path string) error  { return refuse(path) }
func (readOnlyFS) Rename(_, to string) error { return refuse(to) }
func (readOnlyFS) Link(_, to string) error   { return refuse(to) }
func (readOnlyFS) SyncDir(path string) error { return refuse(path) }
