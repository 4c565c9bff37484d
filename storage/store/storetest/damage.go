package storetest

import (
	"path/filepath"
	"slices"
)

// The methods of this file let a test inspect and damage a disk. They count as
// no call, meet no fault, and take effect durably. A path that names no file is
// a mistake in the test, and panics.

// Files lists the path of every file, in order.
func (d *Disk) Files() (paths []string) {
	d.eachFile(func(path string, _ *node) { paths = append(paths, path) })
	slices.Sort(paths)
	return paths
}

// Contents copies every file at one moment, by path.
func (d *Disk) Contents() map[string][]byte {
	files := map[string][]byte{}
	d.eachFile(func(path string, n *node) { files[path] = n.live.bytes() })
	return files
}

func (d *Disk) eachFile(visit func(path string, n *node)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var walk func(path string, n *node)
	walk = func(path string, n *node) {
		if !n.isDir() {
			visit(path, n)
		}
		for name, child := range n.entries {
			walk(filepath.Join(path, name), child)
		}
	}
	walk(string(filepath.Separator), d.root)
}

// ReadFile returns a copy of a file's bytes.
func (d *Disk) ReadFile(path string) (data []byte) {
	d.withFile(path, func(n *node) { data = n.live.bytes() })
	return data
}

// FlipBit inverts one bit, counted from the start of the file.
func (d *Disk) FlipBit(path string, bit int64) {
	d.withFile(path, func(n *node) {
		var b [1]byte
		n.live.read(b[:], bit/8)
		b[0] ^= 1 << (bit % 8)
		n.write(b[:], bit/8)
		n.sync()
	})
}

// WriteFile replaces the bytes of an existing file.
func (d *Disk) WriteFile(path string, data []byte) {
	d.withFile(path, func(n *node) {
		n.truncate(0)
		n.write(data, 0)
		n.sync()
	})
}

// RemoveFile makes a file, or a directory with all it holds, vanish.
func (d *Disk) RemoveFile(path string) {
	d.withFile(path, func(*node) {
		dir, name, _ := d.parent(path)
		dir.change(change{name: nil})
		dir.sync()
	})
}

func (d *Disk) withFile(path string, use func(*node)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := d.find(path)
	if err != nil {
		panic(path + ": " + err.Error())
	}
	use(n)
}
