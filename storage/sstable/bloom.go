package sstable

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/tepuidb/tepui/storage/run"
)

// Bloom says what an SSTable's filter holds.
type Bloom uint8

// The kinds of filter. Their values are part of the format.
const (
	NoBloom Bloom = iota
	RowBloom
	// ColumnBloom holds row and column pairs as well as rows.
	ColumnBloom
)

// A read consults the filters of about ten files, so each must be wrong well
// under once in a thousand for 99% of absent rows to cost no block read.
const (
	bloomBitsPerKey = 18
	bloomProbes     = 10
	// All of a key's bits lie in one cache line.
	bloomLineBytes = 64
	golden         = 0x9e3779b97f4a7c15
)

// HashRow is the hash under which filters and the scan cache know a row.
func HashRow(key []byte) uint64 { return xxhash.Sum64(key) }

func hashColumn(row uint64, c *run.Column) uint64 {
	high, low := bits.Mul64(row+uint64(c.Slot)+1, golden)
	return high ^ low ^ xxhash.Sum64(c.Qualifier)
}

type filter []byte

func newFilter(hashes []uint64) filter {
	lines := len(hashes)*bloomBitsPerKey/(8*bloomLineBytes) + 1
	f := make(filter, lines*bloomLineBytes, lines*bloomLineBytes+trailerBytes)
	for _, hash := range hashes {
		line := f.line(hash)
		for range bloomProbes {
			hash = hash*golden + 1
			line[hash>>58] |= 1 << (hash >> 55 & 7)
		}
	}
	return f
}

func (f filter) line(hash uint64) *[bloomLineBytes]byte {
	i, _ := bits.Mul64(hash, uint64(len(f)/bloomLineBytes))
	return (*[bloomLineBytes]byte)(f[i*bloomLineBytes:])
}

func (f filter) mayHold(hash uint64) bool {
	line := f.line(hash)
	for range bloomProbes {
		if hash = hash*golden + 1; line[hash>>58]&(1<<(hash>>55&7)) == 0 {
			return false
		}
	}
	return true
}

// mayAffect reports whether the file may hold the column, or a tombstone over it.
func (f filter) mayAffect(row uint64, c *run.Column) bool {
	return f.mayHold(hashColumn(row, c)) ||
		f.mayHold(hashColumn(row, &run.Column{Slot: run.FamilySlot(c.Slot.Family())})) ||
		f.mayHold(hashColumn(row, &run.Column{Slot: run.RowSlot}))
}
