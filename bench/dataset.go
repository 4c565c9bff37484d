package main

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
)

const (
	family = "f"
	// rowBytes is the size of a value in the paper's benchmarks.
	rowBytes = 1000
)

// rowID stands for a row. It fixes the row's key and all its values, so any
// answer can be checked without remembering what was written.
type rowID uint32

// appendKey appends the row's key. Keys sort as their ids do.
func (r rowID) appendKey(b []byte) []byte { return appendHex(append(b, "row"...), uint32(r), 8) }

func (r rowID) key() []byte { return r.appendKey(nil) }

func appendQualifier(b []byte, column int) []byte {
	return appendHex(append(b, 'c'), uint32(column), 6)
}

func appendHex(b []byte, n uint32, digits int) []byte {
	for shift := 4 * (digits - 1); shift >= 0; shift -= 4 {
		b = append(b, "0123456789abcdef"[n>>shift&15])
	}
	return b
}

// timestampMicros is that of a column's version, where 0 is the newest.
func timestampMicros(version int) uint64 { return 1_700_000_000_000_000 - 1000*uint64(version) }

// inOrder and scattered are the two orders in which rows are written.
func inOrder(i int) rowID { return rowID(i) }

// scattered looks random, but never repeats: each step can be undone.
func scattered(i int) rowID {
	x := uint32(i)
	x = (x ^ x>>16) * 0x7feb352d
	x = (x ^ x>>15) * 0x846ca68b
	return rowID(x ^ x>>16)
}

// sortedRows lists the first n rows of an order as a scan meets them.
func sortedRows(n int, order func(int) rowID) []rowID {
	rows := make([]rowID, n)
	for i := range rows {
		rows[i] = order(i)
	}
	slices.Sort(rows)
	return rows
}

// pick is the i-th of a fixed series of random numbers below n.
func pick(i, n int) int { return int(uint32(scattered(i)) % uint32(n)) }

// shape describes the cells of every row of a table.
type shape struct {
	columns, versions int
	// value may build its result in scratch.
	value func(scratch []byte, row rowID, column, version int) []byte
}

var (
	kilobyteRow = shape{1, 1, randomBytes(rowBytes)}
	tenCellRow  = shape{10, 1, randomBytes(10)}
	versionsRow = shape{1, 20, randomBytes(10)}
	// digitsRow holds its id as eight decimal digits.
	digitsRow = shape{1, 1, func(b []byte, row rowID, _, _ int) []byte {
		b = append(b, "00000000"...)
		for i := 7; i >= 0; i, row = i-1, row/10 {
			b[i] += byte(row % 10)
		}
		return b
	}}
	// numberRow holds its id modulo 100, as a big-endian int64.
	numberRow = shape{1, 1, func(b []byte, row rowID, _, _ int) []byte {
		return binary.BigEndian.AppendUint64(b, uint64(row%100))
	}}
)

// noise is so much larger than a storage block that values cut from it at
// random do not compress.
var noise = sync.OnceValue(func() []byte {
	b := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
})

func randomBytes(size int) func([]byte, rowID, int, int) []byte {
	return func(_ []byte, row rowID, column, version int) []byte {
		pool := noise()
		// A row's cells lie side by side, to spare the client cache misses.
		at := (int(scattered(int(row))) + (column+version)*size) % (len(pool) - size)
		return pool[at : at+size]
	}
}

// newest is what is left of the shape when only the newest version is read.
func (s shape) newest() shape {
	s.versions = 1
	return s
}
