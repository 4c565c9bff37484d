// Package hll counts distinct values with HyperLogLog++ sketches, in the
// format of Google's ZetaSketch, which BigQuery and Bigtable share.
//
// A sketch starts sparse, as a sorted list of entries that keep the top s bits
// of each hash, and turns dense, as 2^p one-byte registers, once that is about
// as small.
package hll

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// precision is how many top bits of a hash pick a register and a sparse entry.
// A sparse precision of zero means that the sketch is never sparse.
type precision struct{ dense, sparse uint8 }

// ZetaSketch's codes for the type of the values counted.
const (
	int64Values = 8
	bytesValues = 11
)

// Sketch estimates how many distinct values it was given. Even Estimate and
// Marshal may change it, so one goroutine uses it at a time.
type Sketch struct {
	precision precision
	valueType uint64
	added     int64

	// registers is nil while the sketch is sparse.
	registers []byte
	// deltas holds so many sorted entries as varint differences. Its bytes
	// are never changed in place.
	deltas  []byte
	entries int
	// pending entries are unsorted, and not yet in deltas.
	pending []uint32
}

// New makes an empty sketch with ZetaSketch's default precisions, 15 and 20.
func New() *Sketch { return &Sketch{precision: precision{15, 20}} }

// AddBytes counts a byte string, or a string in UTF-8.
func (s *Sketch) AddBytes(value []byte) {
	s.count(1, bytesValues)
	s.addHash(fingerprint(value))
}

// AddInt64 counts an integer.
func (s *Sketch) AddInt64(value int64) {
	var b [8]byte
	binary.LittleEndian.PutUint64(b[:], uint64(value))
	s.count(1, int64Values)
	s.addHash(fingerprint(b[:]))
}

// Merge makes s count the values of other too, at the lower of their precisions.
func (s *Sketch) Merge(other *Sketch) {
	other.flush()
	lower := precision{min(s.precision.dense, other.precision.dense), min(s.precision.sparse, other.precision.sparse)}
	if lower != s.precision {
		s.flush()
		old := *s
		*s = Sketch{precision: lower, valueType: old.valueType, added: old.added}
		s.absorb(&old)
	}
	s.count(other.added, other.valueType)
	s.absorb(other)
}

func (s *Sketch) count(added int64, valueType uint64) {
	s.added += min(added, math.MaxInt64-s.added)
	if s.valueType == 0 {
		s.valueType = valueType
	}
}

// absorb adds the contents of a flushed sketch of no lower precision. Each
// register or entry stands for a hash, which suits any lower precision too.
func (s *Sketch) absorb(other *Sketch) {
	if other.registers != nil {
		s.densify()
	}
	for index, rank := range other.registers {
		if rank > 0 {
			s.addHash(hashWith(uint64(index), other.precision.dense, rank))
		}
	}
	for entry := range decodeEntries(other.deltas) {
		s.addHash(other.precision.hashOf(entry))
	}
}

func (s *Sketch) addHash(hash uint64) {
	if s.precision.sparse == 0 {
		s.densify()
	}
	if s.registers != nil {
		index := hash >> (64 - s.precision.dense)
		s.registers[index] = max(s.registers[index], rankOf(hash, s.precision.dense))
		return
	}
	s.pending = append(s.pending, s.precision.entryOf(hash))
	// Flushing in step with the list's size keeps the total work linear.
	if len(s.pending) > 64+s.entries/4 {
		s.flush()
	}
}

func (s *Sketch) densify() {
	if s.registers != nil {
		return
	}
	deltas, pending := s.deltas, s.pending
	s.registers, s.deltas, s.entries, s.pending = make([]byte, 1<<s.precision.dense), nil, 0, nil
	for entry := range decodeEntries(deltas) {
		s.addHash(s.precision.hashOf(entry))
	}
	for _, entry := range pending {
		s.addHash(s.precision.hashOf(entry))
	}
}

// flush moves the pending entries into the list.
func (s *Sketch) flush() {
	if len(s.pending) == 0 {
		return
	}
	slices.Sort(s.pending)
	s.deltas, s.entries = s.precision.insert(s.deltas, s.entries, s.pending)
	s.pending = s.pending[:0]
	if len(s.deltas) > 3<<s.precision.dense/4 {
		s.densify()
	}
}

// rankOf is the position of the first one bit after the top so many of a hash.
func rankOf(hash uint64, top uint8) uint8 {
	return min(uint8(bits.LeadingZeros64(hash<<top)), 64-top) + 1
}

// hashWith is the least hash with the given top bits and rank.
func hashWith(index uint64, top, rank uint8) uint64 {
	return index<<(64-top) | uint64(1)<<(64-top)>>rank
}
