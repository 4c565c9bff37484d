package main

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
)

const (
	// family is the only one of most shapes.
	family = "f"
	// rowBytes is the size of a value in the paper's benchmarks.
	rowBytes = 1000
)

// rowID stands for a row. With a shape it fixes the row's key and all its values,
// so any answer can be checked without remembering what was written.
type rowID uint32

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

func everyRow(n int) []rowID { return sortedRows(n, inOrder) }

func even(i int) rowID { return rowID(2 * i) }

// oddAmong is a random order of the rows that lie among the first n even ones.
func oddAmong(n int) func(int) rowID {
	shuffled := rand.New(rand.NewPCG(1, 1)).Perm(n)
	return func(i int) rowID { return rowID(2*shuffled[i%n] + 1) }
}

// evenAndOdd lists n even rows and those that so many writes have put among them.
func evenAndOdd(n, written int) []rowID {
	rows := append(sortedRows(min(written, n), oddAmong(n)), sortedRows(n, even)...)
	slices.Sort(rows)
	return rows
}

// pick is the i-th of a fixed series of random numbers below n.
func pick(i, n int) int { return int(uint32(scattered(i)) % uint32(n)) }

// content is what values hold. Zero is random bytes.
type content int

const (
	// digits is the row's id as eight decimal digits.
	digits content = iota + 1
	// remainder is the row's id modulo 100, as a big-endian int64.
	remainder
)

// shape describes the keys and cells of every row of a table.
type shape struct {
	columns, versions int
	content           content
	valueBytes        int    // if they are random
	keyPrefix         string // before the usual key
	binaryKeys        bool
	familyPerColumn   bool
}

var (
	kilobyteRow = shape{columns: 1, versions: 1, valueBytes: rowBytes}
	smallRow    = shape{columns: 1, versions: 1, valueBytes: 50}
	tenCellRow  = shape{columns: 10, versions: 1, valueBytes: 10}
	versionsRow = shape{columns: 1, versions: 20, valueBytes: 10}
	digitsRow   = shape{columns: 1, versions: 1, content: digits}
	numberRow   = shape{columns: 1, versions: 1, content: remainder}
)

// appendKey appends a row's key. Keys sort as their ids do.
func (s *shape) appendKey(b []byte, row rowID) []byte {
	b = append(b, s.keyPrefix...)
	if s.binaryKeys {
		return append(binary.BigEndian.AppendUint32(b, uint32(row)), noise()[row%(1<<20):][:12]...)
	}
	return appendHex(append(b, "row"...), uint32(row), 8)
}

func (s *shape) key(row rowID) []byte { return s.appendKey(nil, row) }

// rowOf reverses key, for a shape with the usual keys.
func rowOf(key []byte) (rowID, bool) {
	id, err := strconv.ParseUint(string(bytes.TrimPrefix(key, []byte("row"))), 16, 32)
	return rowID(id), err == nil
}

// appendFamily appends the name of a column's family.
func (s *shape) appendFamily(b []byte, column int) []byte {
	b = append(b, family...)
	if s.familyPerColumn {
		b = appendHex(b, uint32(column), 2)
	}
	return b
}

// noise is so much larger than a storage block that values cut from it at
// random do not compress.
var noise = sync.OnceValue(func() []byte {
	b := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
})

// value may build its result in scratch.
func (s *shape) value(scratch []byte, row rowID, column, version int) []byte {
	switch s.content {
	case digits:
		b := append(scratch, "00000000"...)
		for i := 7; i >= 0; i, row = i-1, row/10 {
			b[i] += byte(row % 10)
		}
		return b
	case remainder:
		return binary.BigEndian.AppendUint64(scratch, uint64(row%100))
	}
	pool := noise()
	// A row's cells lie side by side, to spare the client cache misses.
	at := (int(scattered(int(row))) + (column+version)*s.valueBytes) % (len(pool) - s.valueBytes)
	return pool[at : at+s.valueBytes]
}

// batchRows keeps a batch to about a megabyte, and within the API's limit on mutations.
func (s *shape) batchRows() int {
	cells := s.columns * s.versions
	return max(1, min(1000, 20_000/cells, 1<<20/(cells*s.valueBytes+1)))
}

// dataset describes a table whose rows are loaded in order.
type dataset struct {
	shape shape
	// share is the number of rows, as a multiple of the usual number.
	share float64
	// tablets is how many equal parts the table starts with, if not one.
	tablets int
	// changeStream turns on the table's change stream.
	changeStream bool
	// tombstones deletes the first nine tenths of the rows, one by one.
	tombstones bool
}

func (d dataset) rows(cfg config) int { return max(4, int(d.share*float64(cfg.rows))) }

var (
	kilobyteRows = dataset{shape: kilobyteRow, share: 1}
	smallRows    = dataset{shape: smallRow, share: 1}
	digitsRows   = dataset{shape: digitsRow, share: 1}
	numberRows   = dataset{shape: numberRow, share: 1}
	tenCellRows  = dataset{shape: tenCellRow, share: 0.1}
)
