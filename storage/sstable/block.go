package sstable

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sort"

	"github.com/tepuidb/tepui/internal/wire"
	"github.com/tepuidb/tepui/storage/run"
)

const (
	slotBytes = 4 + 4 // an item's offset and hint
	tailBytes = 4 + 4 // shared and count
)

// block is the contents of a data or index block that checkBlock has passed.
type block []byte

var errBadBlock = errors.New("malformed block")

// checkBlock makes sure that every item lies within contents, that the keys do
// not descend, and that the hints are theirs.
func checkBlock(contents []byte) error {
	b := block(contents)
	if len(b) < tailBytes || b.len() <= 0 || b.len() > (len(b)-tailBytes)/slotBytes {
		return errBadBlock
	}
	slots, shared := b.slots(), b.shared()
	var first, previous []byte
	for i := range b.len() {
		start, end := b.bounds(i)
		if start < 0 || start >= end || end > len(b) {
			return errBadBlock
		}
		r := wire.NewReader(b[start:end])
		key := r.Bytes()
		if len(key) == 0 || bytes.Compare(key, previous) < 0 || hintAt(slots, i) != hintOf(key, shared) {
			return errBadBlock
		}
		if previous = key; i == 0 {
			first = key
		}
	}
	if shared != sharedBytes(first, previous) {
		return errBadBlock
	}
	return nil
}

func (b block) len() int    { return int(le.Uint32(b[len(b)-4:])) }
func (b block) shared() int { return int(le.Uint32(b[len(b)-tailBytes:])) }

func (b block) slots() []byte {
	end := len(b) - tailBytes
	return b[end-slotBytes*b.len() : end]
}

func hintAt(slots []byte, i int) uint32 { return le.Uint32(slots[slotBytes*i+4:]) }

func hintOf(key []byte, shared int) uint32 {
	var padded [4]byte
	if uint(shared) < uint(len(key)) {
		copy(padded[:], key[shared:])
	}
	return binary.BigEndian.Uint32(padded[:])
}

func sharedBytes(a, b []byte) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func (b block) bounds(i int) (start, end int) {
	slots := b.slots()
	start, end = int(le.Uint32(slots[slotBytes*i:])), len(b)-tailBytes-len(slots)
	if next := slotBytes * (i + 1); next < len(slots) {
		end = int(le.Uint32(slots[next:]))
	}
	return start, end
}

// splitItem parts an item's key from what follows it.
func splitItem(item []byte) (key, rest []byte) {
	length, n := uint64(item[0]), 1
	if length >= 0x80 {
		length, n = binary.Uvarint(item)
	}
	end := n + int(length)
	return item[n:end:end], item[end:]
}

func (b block) item(i int) (key, body []byte) {
	start, end := b.bounds(i)
	return splitItem(b[start:end:end])
}

// search finds the first item whose key is at least key.
func (b block) search(key []byte) int { return b.searchFrom(b.near(key), key) }

// near is the first half of a search, and goes by the hints alone. They lie together,
// whereas each key that the second half looks at is likely a cache miss.
func (b block) near(key []byte) int {
	slots, hint := b.slots(), int64(hintOf(key, b.shared()))
	// No processor could predict a branch on the comparison, so there is none.
	from := 0
	for n := b.len(); n > 0; n /= 2 {
		less := int((int64(hintAt(slots, from+(n-1)/2)) - hint) >> 63)
		from += (n + 1) / 2 & less
	}
	return min(from, b.len()-1)
}

func (b block) searchFrom(near int, key []byte) int {
	slots, shared, n := b.slots(), b.shared(), b.len()
	found, _ := b.item(near)
	switch bytes.Compare(key[:min(shared, len(key))], found[:shared]) {
	case -1:
		return 0
	case 1:
		return n
	}
	if bytes.Compare(found, key) >= 0 {
		return near
	}
	from, hint := near+1, hintOf(key, shared)
	return from + sort.Search(n-from, func(i int) bool {
		if hintAt(slots, from+i) > hint {
			return true
		}
		found, _ := b.item(from + i)
		return bytes.Compare(found, key) >= 0
	})
}

// head is the first bytes of an item.
func (b block) head(i, bytes int) []byte {
	start, end := b.bounds(i)
	return b[start:min(start+bytes, end)]
}

// touch reads the start of every item. The processor fetches them all at once,
// where a scan would wait for each in turn.
func (b block) touch() (sum byte) {
	for slots := b.slots(); len(slots) >= slotBytes; slots = slots[slotBytes:] {
		sum += b[le.Uint32(slots)]
	}
	return sum
}

// blockBuilder writes the contents of a data or index block.
type blockBuilder struct {
	run.Builder
	offsets []uint32
}

// start begins an item, whose body the caller appends.
func (b *blockBuilder) start(key []byte) {
	b.offsets = append(b.offsets, uint32(len(b.Bytes)))
	b.Bytes = wire.AppendBytes(b.Bytes, key)
	b.Start()
}

// finish returns the contents, valid until the builder is next used.
func (b *blockBuilder) finish() []byte {
	contents, shared := b.Bytes, 0
	if n := len(b.offsets); n > 0 {
		first, _ := splitItem(contents)
		last, _ := splitItem(contents[b.offsets[n-1]:])
		shared = sharedBytes(first, last)
	}
	for _, offset := range b.offsets {
		key, _ := splitItem(contents[offset:])
		contents = le.AppendUint32(le.AppendUint32(contents, offset), hintOf(key, shared))
	}
	contents = le.AppendUint32(le.AppendUint32(contents, uint32(shared)), uint32(len(b.offsets)))
	b.Bytes, b.offsets = contents[:0], b.offsets[:0]
	return contents
}
