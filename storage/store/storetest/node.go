package storetest

import (
	"bytes"
	"maps"
	"slices"
)

const sectorBytes = 512

// node is a file or a directory, both as programs see it and as the platter has it.
type node struct {
	live, durable content
	dirty         []span // the writes since the last sync

	entries, durableEntries map[string]*node // nil in a file
	changes                 []change         // those since the last sync
}

type span struct{ from, to int64 }

// change is one atomic directory operation. A nil node removes the name.
type change map[string]*node

func (c change) apply(entries map[string]*node) {
	for name, n := range c {
		if n == nil {
			delete(entries, name)
		} else {
			entries[name] = n
		}
	}
}

func newDir() *node {
	return &node{entries: map[string]*node{}, durableEntries: map[string]*node{}}
}

func (n *node) isDir() bool { return n.entries != nil }

func (n *node) change(c change) {
	c.apply(n.entries)
	n.changes = append(n.changes, c)
}

func (n *node) write(p []byte, offset int64) {
	n.live.write(p, offset)
	n.touch(offset, offset+int64(len(p)))
}

func (n *node) truncate(size int64) {
	n.touch(size, n.live.size)
	n.live.resize(size)
}

// touch notes a changed range, but for the part that is zero either way.
func (n *node) touch(from, to int64) {
	if to = min(to, int64(max(len(n.live.head), len(n.durable.head)))); from < to {
		n.dirty = append(n.dirty, span{from, to})
	}
}

func (n *node) sync() {
	for _, c := range n.changes {
		c.apply(n.durableEntries)
	}
	for _, s := range n.dirty {
		n.durable.copyFrom(n.live, s)
	}
	n.durable.resize(n.live.size)
	n.changes, n.dirty = nil, n.dirty[:0]
}

// content is a file's bytes. Trailing zeros take no memory.
type content struct {
	head []byte
	size int64
}

func (c *content) write(p []byte, offset int64) {
	if len(p) == 0 {
		return
	}
	end := offset + int64(len(p))
	c.size = max(c.size, end)
	if offset >= int64(len(c.head)) && p[0] == 0 && bytes.Equal(p[1:], p[:len(p)-1]) {
		return
	}
	if short := end - int64(len(c.head)); short > 0 {
		c.head = append(c.head, make([]byte, short)...)
	}
	copy(c.head[offset:], p)
}

// stored is the part of a range that takes memory.
func (c *content) stored(s span) []byte {
	size := int64(len(c.head))
	return c.head[min(s.from, size):min(s.to, size)]
}

// read fills p, with zeros where the file has nothing.
func (c *content) read(p []byte, offset int64) {
	clear(p[copy(p, c.stored(span{offset, offset + int64(len(p))})):])
}

func (c *content) bytes() []byte {
	data := make([]byte, c.size)
	c.read(data, 0)
	return data
}

func (c *content) copyFrom(source content, s span) {
	clear(c.stored(s))
	c.write(source.stored(s), s.from)
}

func (c *content) resize(size int64) { c.head, c.size = c.stored(span{0, size}), size }

func (c *content) clone() content { return content{head: bytes.Clone(c.head), size: c.size} }

// powerCut copies a tree as a power cut leaves it.
type powerCut struct {
	keep   func() bool     // decides the fate of one unsynced thing
	copies map[*node]*node // keeps hard links as links
}

func (p powerCut) survivor(n *node) *node {
	if p.copies[n] == nil {
		if n.isDir() {
			p.copies[n] = p.dir(n)
		} else {
			p.copies[n] = p.file(n)
		}
	}
	return p.copies[n]
}

func (p powerCut) dir(n *node) *node {
	entries := maps.Clone(n.durableEntries)
	for _, c := range n.changes {
		if p.keep() {
			c.apply(entries)
		}
	}
	// In order, so that a seed always gives the same disk.
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entries[name] = p.survivor(entries[name])
	}
	return &node{entries: entries, durableEntries: maps.Clone(entries)}
}

func (p powerCut) file(n *node) *node {
	left := n.durable.clone()
	for _, s := range n.dirty {
		for from := s.from - s.from%sectorBytes; from < s.to; from += sectorBytes {
			if p.keep() {
				left.copyFrom(n.live, span{from, from + sectorBytes})
			}
		}
	}
	size := n.durable.size
	if size != n.live.size && p.keep() {
		size = n.live.size
	}
	left.resize(size)
	return &node{live: left, durable: left.clone()}
}
