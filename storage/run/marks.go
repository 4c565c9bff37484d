package run

import (
	"encoding/binary"
	"slices"
	"sort"
)

const (
	markSpacing = 1024
	markBytes   = 4
	// marksLead would be the slot of family zero's columns, so no run starts with it.
	marksLead = 1
)

// Marks indexes a long run, so that a seek need not visit every column. It lists
// the offsets of some columns, in four bytes each.
func Marks(run []byte) (marks []byte) {
	var c Column
	for rest, next := run, markSpacing; len(rest) > 0 && next < len(run); _, rest, _ = splitColumn(rest, &c) {
		if at := len(run) - len(rest); at >= next {
			marks, next = le.AppendUint32(marks, uint32(at)), at+markSpacing
		}
	}
	return marks
}

// InsertMarks puts the marks of the run at b[from:], if it has any, in front of it:
//
//	| 1 | length uvarint | marks | run |
func InsertMarks(b []byte, from int) []byte {
	marks := Marks(b[from:])
	if marks == nil {
		return b
	}
	return slices.Insert(b, from, append(binary.AppendUvarint([]byte{marksLead}, uint64(len(marks))), marks...)...)
}

// SplitMarks reverses InsertMarks. What is malformed is left for a Walker to refuse.
func SplitMarks(b []byte) (run, marks []byte) {
	if len(b) == 0 || b[0] != marksLead {
		return b, nil
	}
	length, n := binary.Uvarint(b[1:])
	if n <= 0 || length > uint64(len(b)-1-n) {
		return b[:1], nil
	}
	return b[1+n+int(length):], b[1+n:][:length]
}

// jump skips to the last mark before target, if that is ahead.
func (c *cursor) jump(target *Column) {
	run, marks := c.piece.Bytes, c.piece.Marks
	from := func(i int) []byte { return run[min(uint64(le.Uint32(marks[markBytes*i:])), uint64(len(run))):] }
	i := sort.Search(len(marks)/markBytes, func(i int) bool {
		var column Column
		splitColumn(from(i), &column)
		return column.Compare(target) >= 0
	})
	if i > 0 && len(from(i-1)) < len(c.rest) {
		c.rest = from(i - 1)
	}
}
