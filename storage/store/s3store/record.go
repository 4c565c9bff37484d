package s3store

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/tepuidb/tepui/storage/store"
)

// A log is a row of numbered slots, each an object that holds a batch or a seal.
//
//	batch: | crc32c 4 | position 8 | attempt 8 | n 4 | voided position 8 x n | bytes |
//	seal:  | crc32c 4 | floor's position 8 | floor's slot 8 |
//
// Integers are little-endian. The checksum covers the key, less the store's
// prefix, and every later field. A seal is shorter than any batch, so a listing
// tells them apart.
const (
	sealBytes        = 20
	batchHeaderBytes = 24
	maxBatchBytes    = 1 << 30
	maxObjectBytes   = maxBatchBytes + 1<<24
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// slot numbers a log's objects from 1.
type slot uint64

// place is a position and the slot that holds it, or is to.
type place struct {
	position store.Position
	slot     slot
}

var origin = place{position: 1, slot: 1}

// layout maps positions to slots. The two keep in step, except where a failed
// append took a slot after all: the next append voids it, and has the same
// position in the following slot.
type layout struct {
	last   place
	voided []store.Position // one entry for each voided slot, in order
}

// find locates a position that is not trimmed and not after the last.
func (l layout) find(position store.Position) place {
	skipped := len(l.since(position).voided)
	return place{position: position, slot: l.last.slot - slot(l.last.position-position) - slot(skipped)}
}

// since forgets the voided slots that precede a position's own.
func (l layout) since(position store.Position) layout {
	i, _ := slices.BinarySearch(l.voided, position+1)
	return layout{last: l.last, voided: l.voided[i:]}
}

type record struct {
	layout // whose last place is the record's own
	// attempt tells a retried request's first try from an earlier, failed append.
	attempt uint64
	batch   []byte
}

func (r record) encode(key string) []byte {
	data := make([]byte, 4, batchHeaderBytes+8*len(r.voided)+len(r.batch))
	data = binary.LittleEndian.AppendUint64(data, uint64(r.last.position))
	data = binary.LittleEndian.AppendUint64(data, r.attempt)
	data = binary.LittleEndian.AppendUint32(data, uint32(len(r.voided)))
	for _, position := range r.voided {
		data = binary.LittleEndian.AppendUint64(data, uint64(position))
	}
	return withChecksum(key, append(data, r.batch...))
}

func decodeRecord(key string, at slot, data []byte) (record, bool) {
	if len(data) < batchHeaderBytes || !sound(key, data) {
		return record{}, false
	}
	r := record{attempt: binary.LittleEndian.Uint64(data[12:]), batch: data[batchHeaderBytes:]}
	r.last = place{position: store.Position(binary.LittleEndian.Uint64(data[4:])), slot: at}
	for range binary.LittleEndian.Uint32(data[20:]) {
		if len(r.batch) < 8 {
			return record{}, false
		}
		r.voided, r.batch = append(r.voided, store.Position(binary.LittleEndian.Uint64(r.batch))), r.batch[8:]
	}
	return r, true
}

// encodeSeal fixes the floor too, so that every reader starts from the same one.
func encodeSeal(key string, floor place) []byte {
	data := binary.LittleEndian.AppendUint64(make([]byte, 4), uint64(floor.position))
	return withChecksum(key, binary.LittleEndian.AppendUint64(data, uint64(floor.slot)))
}

func decodeSeal(key string, data []byte) (floor place, ok bool) {
	if len(data) != sealBytes || !sound(key, data) {
		return place{}, false
	}
	return place{position: store.Position(binary.LittleEndian.Uint64(data[4:])), slot: slot(binary.LittleEndian.Uint64(data[12:]))}, true
}

func checksum(key string, data []byte) uint32 {
	return crc32.Update(crc32.Checksum([]byte(key), castagnoli), castagnoli, data[4:])
}

func withChecksum(key string, data []byte) []byte {
	binary.LittleEndian.PutUint32(data, checksum(key, data))
	return data
}

func sound(key string, data []byte) bool {
	return binary.LittleEndian.Uint32(data) == checksum(key, data)
}
