package hll

import (
	"encoding/binary"
	"iter"
)

// A sparse entry is the top s bits of a hash if those after the first p are not
// all zero, since they then imply the rank. Otherwise it is a flag, the top p
// bits, and the rank of the bits after s.
const (
	rankBits = 6
	rankMask = 1<<rankBits - 1
)

func (p precision) flag() uint32 { return 1 << max(p.sparse, p.dense+rankBits) }

func (p precision) impliesRank(top uint32) bool { return top&(1<<(p.sparse-p.dense)-1) != 0 }

func (p precision) entryOf(hash uint64) uint32 {
	if top := uint32(hash >> (64 - p.sparse)); p.impliesRank(top) {
		return top
	}
	return p.flag() | uint32(hash>>(64-p.dense))<<rankBits | uint32(rankOf(hash, p.sparse))
}

// hashOf is the least hash that gives the entry.
func (p precision) hashOf(entry uint32) uint64 {
	if entry < p.flag() {
		return uint64(entry) << (64 - p.sparse)
	}
	top := uint64(entry^p.flag()) >> rankBits << (p.sparse - p.dense)
	return hashWith(top, p.sparse, uint8(entry&rankMask))
}

// slot is the same for entries of which a sketch keeps only the largest.
func (p precision) slot(entry uint32) uint32 {
	if entry < p.flag() {
		return entry
	}
	return entry &^ rankMask
}

// decodeEntries yields the entries of a list, up to any damage.
func decodeEntries(deltas []byte) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		var entry uint32
		for delta, n := binary.Uvarint(deltas); n > 0; delta, n = binary.Uvarint(deltas) {
			entry, deltas = entry+uint32(delta), deltas[n:]
			if !yield(entry) {
				return
			}
		}
	}
}

// insert makes a new list from one of count entries and some sorted additions.
// It copies the stretches between additions without encoding them again.
func (p precision) insert(deltas []byte, count int, additions []uint32) ([]byte, int) {
	out := make([]byte, 0, len(deltas)+binary.MaxVarintLen32*(len(additions)+1))
	var read, written uint32 // the last entry taken from deltas, and put in out
	take := func() {
		delta, n := binary.Uvarint(deltas)
		read, deltas = read+uint32(delta), deltas[n:]
	}
	nextIsBelow := func(bound uint32) bool {
		delta, n := binary.Uvarint(deltas)
		return n > 0 && uint64(read)+delta < uint64(bound)
	}
	copyBelow := func(bound uint32) {
		if !nextIsBelow(bound) {
			return
		}
		take()
		out = binary.AppendUvarint(out, uint64(read-written))
		stretch := deltas
		skipped, sum := skipBelow(deltas, bound-read)
		read, deltas = read+sum, deltas[skipped:]
		for nextIsBelow(bound) {
			take()
		}
		out, written = append(out, stretch[:len(stretch)-len(deltas)]...), read
	}
	for i, entry := range additions {
		slot := p.slot(entry)
		if i+1 < len(additions) && p.slot(additions[i+1]) == slot {
			continue
		}
		copyBelow(slot)
		end := slot + 1
		if slot >= p.flag() {
			end += rankMask
		}
		if nextIsBelow(end) {
			take()
			entry = max(entry, read)
		} else {
			count++
		}
		out, written = binary.AppendUvarint(out, uint64(entry-written)), entry
	}
	copyBelow(p.flag() << 1)
	return out, count
}

// skipBelow passes over leading varints whose sum stays below limit, eight
// bytes at a time, and may stop early. It returns their length and sum.
func skipBelow(deltas []byte, limit uint32) (length int, sum uint32) {
	const highBits, evenBytes = 0x8080808080808080, 0x00ff00ff00ff00ff
	addBytes := func(w uint64) uint32 {
		return uint32((w&evenBytes + w>>8&evenBytes) * 0x0001000100010001 >> 48)
	}
	for len(deltas)-length >= 8 {
		w, step := binary.LittleEndian.Uint64(deltas[length:]), 8
		continued := w & highBits
		if continued&(continued<<8) != 0 { // a varint of three bytes or more
			delta, n := binary.Uvarint(deltas[length:])
			if n <= 0 || delta >= uint64(limit-sum) {
				break
			}
			length, sum = length+n, sum+uint32(delta)
			continue
		}
		cut := w >> 63 // leave a varint that runs past the word for the next one
		w, step = w&^highBits&^(-cut<<56), step-int(cut)
		next := sum + addBytes(w) + 127*addBytes(w&(continued<<1*0xff))
		if next >= limit {
			break
		}
		length, sum = length+step, next
	}
	return length, sum
}
