package bytesregexp

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// contains is bytes.Contains, but for a short needle whose first byte is common
// it tries eight places at a step where that tries one.
func contains(subject, needle []byte) bool {
	const ones, highBits, short = 0x0101010101010101, 0x8080808080808080, 32
	end := len(needle) - 1
	if end == 0 || end >= short {
		return bytes.Contains(subject, needle)
	}
	at := bytes.IndexByte(subject, needle[0])
	if at < 0 {
		return false
	}
	first, last := uint64(needle[0])*ones, uint64(needle[end])*ones
	for ; at+end+8 <= len(subject); at += 8 {
		// A byte of differences is zero where both ends of the needle match.
		differences := (binary.LittleEndian.Uint64(subject[at:at+8]) ^ first) | (binary.LittleEndian.Uint64(subject[at+end:at+end+8]) ^ last)
		for zeros := (differences - ones) &^ differences & highBits; zeros != 0; zeros &= zeros - 1 {
			if bytes.HasPrefix(subject[at+bits.TrailingZeros64(zeros)/8:], needle) {
				return true
			}
		}
	}
	return bytes.Contains(subject[at:], needle)
}
