package storetest

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tepuidb/tepui/storage/store/dirstore"
)

// find resolves a path. Relative paths start at the root.
func (d *Disk) find(path string) (*node, error) {
	n := d.root
	for name := range strings.SplitSeq(filepath.ToSlash(path), "/") {
		if name == "" || name == "." {
			continue
		}
		if n = n.entries[name]; n == nil {
			return nil, fs.ErrNotExist
		}
	}
	return n, nil
}

// parent resolves the directory that holds a path, and the name within it.
func (d *Disk) parent(path string) (*node, string, error) {
	dir, err := d.find(filepath.Dir(path))
	if err == nil && !dir.isDir() {
		err = syscall.ENOTDIR
	}
	return dir, filepath.Base(path), err
}

// add gives a node a name that must be free.
func (d *Disk) add(path string, n *node) error {
	dir, name, err := d.parent(path)
	if err != nil {
		return err
	}
	if dir.entries[name] != nil {
		return fs.ErrExist
	}
	if err := d.checkRoom(); err != nil {
		return err
	}
	dir.change(change{name: n})
	return nil
}

// OpenFile implements dirstore.FS.
func (d *Disk) OpenFile(path string, flag int) (dirstore.Handle, error) {
	h := &handle{disk: d, path: path}
	err := d.call("open", path, func() (err error) {
		h.node, err = d.find(path)
		if flag&os.O_CREATE != 0 && (err != nil || flag&os.O_EXCL != 0) {
			h.node = &node{}
			err = d.add(path, h.node)
		}
		if err == nil && flag&os.O_TRUNC != 0 {
			h.node.truncate(0)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	d.set(func() { d.handles++ })
	return h, nil
}

// Size implements dirstore.FS.
func (d *Disk) Size(path string) (size int64, err error) {
	err = d.call("stat", path, func() error {
		n, err := d.find(path)
		if err == nil {
			size = n.live.size
		}
		return err
	})
	return size, err
}

// ReadDir implements dirstore.FS.
func (d *Disk) ReadDir(path string) (names []string, err error) {
	err = d.call("readdir", path, func() error {
		n, err := d.find(path)
		if err == nil {
			names = slices.Sorted(maps.Keys(n.entries))
		}
		return err
	})
	return names, err
}

// Mkdir implements dirstore.FS.
func (d *Disk) Mkdir(path string) error {
	return d.call("mkdir", path, func() error { return d.add(path, newDir()) })
}

// Remove implements dirstore.FS.
func (d *Disk) Remove(path string) error {
	return d.call("remove", path, func() error {
		n, err := d.find(path)
		if err != nil {
			return err
		}
		if len(n.entries) > 0 {
			return syscall.ENOTEMPTY
		}
		dir, name, _ := d.parent(path)
		dir.change(change{name: nil})
		return nil
	})
}

// Rename implements dirstore.FS, within one directory.
func (d *Disk) Rename(from, to string) error {
	return d.call("rename", from, func() error {
		n, err := d.find(from)
		if err != nil {
			return err
		}
		if filepath.Dir(from) != filepath.Dir(to) {
			return syscall.EXDEV
		}
		dir, name, _ := d.parent(to)
		if old := dir.entries[name]; old != nil && old.isDir() {
			return fs.ErrExist
		}
		dir.change(change{filepath.Base(from): nil, name: n})
		return nil
	})
}

// Link implements dirstore.FS.
func (d *Disk) Link(from, to string) error {
	return d.call("link", to, func() error {
		n, err := d.find(from)
		if err != nil {
			return err
		}
		return d.add(to, n)
	})
}

// SyncDir implements dirstore.FS.
func (d *Disk) SyncDir(path string) error {
	return d.sync(path, func() (*node, error) { return d.find(path) })
}

type handle struct {
	disk   *Disk
	path   string
	node   *node
	closed bool
}

func (h *handle) call(op string, effect func() error) error {
	return h.disk.call(op, h.path, func() error {
		if h.closed {
			return fs.ErrClosed
		}
		return effect()
	})
}

func (h *handle) ReadAt(p []byte, offset int64) (int, error) {
	var n int
	err := h.call("read", func() error {
		n = int(max(0, min(int64(len(p)), h.node.live.size-offset)))
		h.node.live.read(p[:n], offset)
		h.disk.bytesRead += int64(n)
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (h *handle) WriteAt(p []byte, offset int64) (int, error) {
	err := h.call("write", func() error {
		err := h.disk.checkRoom()
		if err == nil {
			h.node.write(p, offset)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (h *handle) Truncate(size int64) error {
	return h.call("truncate", func() error {
		h.node.truncate(size)
		return nil
	})
}

func (*handle) WriteBack(_, _ int64) error { return nil }

func (h *handle) Sync() error {
	return h.disk.sync(h.path, func() (*node, error) {
		if h.closed {
			return nil, fs.ErrClosed
		}
		return h.node, nil
	})
}

func (h *handle) Close() error {
	h.disk.set(func() {
		if !h.closed {
			h.closed = true
			h.disk.handles--
		}
	})
	return nil
}
