package value

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
	"sort"
	"unsafe"

	"github.com/tepuidb/tepui/storage/cell"
)

// Shape says how the cells of a family read as a map.
type Shape uint8

// The bits of a Shape.
const (
	// History maps a qualifier to all its versions, not to the newest value.
	History Shape = 1 << iota
	// Integers reads values as big-endian INT64s.
	Integers
	// Millis marks timestamps that count milliseconds, not microseconds.
	Millis
)

// Family is the map that some cells of one family, in order, stand for. No
// map is built: each use searches or walks the cells.
func Family(cells []cell.Cell, shape Shape) Value {
	return Value{unsafe.Pointer(unsafe.SliceData(cells)), int64(len(cells)), family, shape}
}

func (v Value) cells() []cell.Cell {
	if v.form != family {
		return nil
	}
	return unsafe.Slice((*cell.Cell)(v.ptr), v.n)
}

// CloneCells copies cells along with their bytes.
func CloneCells(cells []cell.Cell) []cell.Cell {
	size := 0
	for i := range cells {
		size += len(cells[i].Qualifier) + len(cells[i].Value)
	}
	data := make([]byte, 0, size)
	keep := func(b []byte) []byte {
		data = append(data, b...)
		return data[len(data)-len(b) : len(data) : len(data)]
	}
	clones := slices.Clone(cells)
	for i := range clones {
		clones[i].Qualifier, clones[i].Value = keep(cells[i].Qualifier), keep(cells[i].Value)
	}
	return clones
}

func (s Shape) timestamp(c *cell.Cell) Value {
	if s&Millis != 0 {
		return Int(cell.Millis.ToMicros(c.Timestamp))
	}
	return Int(c.Timestamp)
}

func (s Shape) content(c *cell.Cell) Value {
	switch {
	case s&Integers == 0:
		return Bytes(c.Value)
	case len(c.Value) == 8:
		return Int(int64(binary.BigEndian.Uint64(c.Value)))
	}
	return Null() // the family was made anew, of another type, after planning
}

// versions is the leading cells that share a qualifier.
func versions(cells []cell.Cell) []cell.Cell {
	n := 1
	for n < len(cells) && bytes.Equal(cells[n].Qualifier, cells[0].Qualifier) {
		n++
	}
	return cells[:n]
}

// column is the map's value for the column that cells start with.
func (s Shape) column(cells []cell.Cell) Value {
	if s&History == 0 {
		return s.content(&cells[0])
	}
	cells = versions(cells)
	memory := make([]Value, 3*len(cells))
	entries, fields := memory[:len(cells)], memory[len(cells):]
	for i := range cells {
		fields[2*i], fields[2*i+1] = s.timestamp(&cells[i]), s.content(&cells[i])
		entries[i] = List(fields[2*i : 2*i+2])
	}
	return List(entries)
}

// seek is the cells from the newest of a qualifier on, or nil if it has none.
func seek(cells []cell.Cell, qualifier string) []cell.Cell {
	const linear = 8
	if len(cells) > linear {
		cells = cells[sort.Search(len(cells), func(i int) bool { return string(cells[i].Qualifier) >= qualifier }):]
	}
	for i := range min(len(cells), linear) {
		if string(cells[i].Qualifier) == qualifier {
			return cells[i:]
		}
	}
	return nil
}

// Lookup finds a key in a MAP.
func (v Value) Lookup(key Value) (Value, bool) {
	if v.form == family {
		if cells := seek(v.cells(), key.Text()); cells != nil {
			return v.shape.column(cells), true
		}
		return Null(), false
	}
	members := v.List()
	if i, ok := sort.Find(len(members)/2, func(i int) int { return Compare(key, members[2*i]) }); ok {
		return members[2*i+1], true
	}
	return Null(), false
}

// WriteTime is the timestamp of the newest cell under a key of a MAP. It is
// NULL if there is none, or if the map is no longer a family's cells.
func (v Value) WriteTime(key Value) Value {
	if cells := seek(v.cells(), key.Text()); cells != nil {
		return v.shape.timestamp(&cells[0])
	}
	return Null()
}

// Empty reports whether a MAP has no entries.
func (v Value) Empty() bool { return v.n == 0 }

// Entries yields a MAP's keys and values by ascending key.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		for members := v.List(); len(members) > 0; members = members[2:] {
			if !yield(members[0], members[1]) {
				return
			}
		}
		for cells := v.cells(); len(cells) > 0; cells = cells[len(versions(cells)):] {
			if !yield(Bytes(cells[0].Qualifier), v.shape.column(cells)) {
				return
			}
		}
	}
}
