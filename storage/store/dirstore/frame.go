package dirstore

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/tepuidb/tepui/storage/store"
)

// A frame holds one batch in whole sectors, the unit that a disk writes or
// loses as one.
//
//	first sector: | header crc 4 | body crc 4 | position 8 | length 8 | batch 486 | "HH" |
//	later ones:   | batch 510, padded with zeros at its end                       | "cc" |
//
// Integers are little-endian and checksums are CRC-32C. The header's covers the
// log's name and the rest of the header; the body's covers all that follows the
// header, stamps and padding included.
//
// The stamp that ends each sector is what tells a torn write from damage: a
// sector that never reached the disk has none, and no flipped bit can remove
// one. It also keeps a batch's bytes from passing for a header.
const (
	sectorBytes  = 512
	payloadBytes = sectorBytes - len(firstStamp)
	headerBytes  = 24
	firstStamp   = "HH"
	laterStamp   = "cc"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// frameSeed ties a frame to its log.
type frameSeed uint32

func seedOf(log string) frameSeed { return frameSeed(crc32.Checksum([]byte(log), castagnoli)) }

func (s frameSeed) headerSum(frame []byte) uint32 {
	return crc32.Update(uint32(s), castagnoli, frame[4:headerBytes])
}

func bodySum(frame []byte) uint32 { return crc32.Checksum(frame[headerBytes:], castagnoli) }

func frameBytes(batchBytes int64) int64 {
	return (headerBytes + batchBytes + int64(payloadBytes) - 1) / int64(payloadBytes) * sectorBytes
}

// encodeFrame builds a frame in buffer's memory if it fits.
func encodeFrame(buffer []byte, seed frameSeed, position store.Position, batch []byte) []byte {
	size := int(frameBytes(int64(len(batch))))
	frame := slices.Grow(buffer[:0], size)[:size]
	binary.LittleEndian.PutUint64(frame[8:], uint64(position))
	binary.LittleEndian.PutUint64(frame[16:], uint64(len(batch)))
	skip, stamp := headerBytes, firstStamp
	for sector := range slices.Chunk(frame, sectorBytes) {
		n := copy(sector[skip:payloadBytes], batch)
		clear(sector[skip+n : payloadBytes])
		copy(sector[payloadBytes:], stamp)
		batch, skip, stamp = batch[n:], 0, laterStamp
	}
	binary.LittleEndian.PutUint32(frame[4:], bodySum(frame))
	binary.LittleEndian.PutUint32(frame, seed.headerSum(frame))
	return frame
}

// header describes a frame whose first sector checks out.
type header struct {
	offset   int64
	position store.Position
	length   int64
}

// end is the offset that follows the frame.
func (h header) end() int64 { return h.offset + frameBytes(h.length) }

func decodeHeader(sector []byte, seed frameSeed, offset int64) (header, bool) {
	if stampOf(sector) != firstStamp || binary.LittleEndian.Uint32(sector) != seed.headerSum(sector) {
		return header{}, false
	}
	h := header{
		offset:   offset,
		position: store.Position(binary.LittleEndian.Uint64(sector[8:])),
		length:   int64(binary.LittleEndian.Uint64(sector[16:])),
	}
	return h, h.length >= 0 && h.length <= maxBatchBytes
}

func intact(frame []byte) bool { return binary.LittleEndian.Uint32(frame[4:]) == bodySum(frame) }

// unpack closes the gaps that the stamps leave, in place, and returns the batch.
func unpack(frame []byte, length int64) []byte {
	to := payloadBytes
	for from := sectorBytes; from < len(frame); from += sectorBytes {
		to += copy(frame[to:], frame[from:from+payloadBytes])
	}
	return frame[headerBytes : headerBytes+length : headerBytes+length]
}

func stampOf(sector []byte) string { return string(sector[payloadBytes:sectorBytes]) }

// written reports that a write got to the end of the sector.
func written(sector []byte) bool { return sector[payloadBytes] != 0 && sector[payloadBytes+1] != 0 }
