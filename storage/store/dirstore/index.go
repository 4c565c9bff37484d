package dirstore

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/tepuidb/tepui/storage/store"
)

// index lists a log's segments, so that one that is missing or cut short can be
// told from one that was trimmed or never written.
//
//	| crc32c 4 | end 8 | ( serial 8 | first position 8 | size 8 )... |
//
// A segment is listed only once its first frame is durable. It holds the
// positions up to the next segment's first; any frame beyond is void.
type index struct {
	// end is zero while the last segment may grow.
	end      store.Position
	segments []segmentInfo
}

type segmentInfo struct {
	serial uint64
	first  store.Position
	size   int64
}

const (
	indexHeaderBytes = 12
	indexEntryBytes  = 24
)

// extent needs a known end.
func (x index) extent() store.Extent {
	if len(x.segments) == 0 {
		return store.Extent{First: x.end, End: x.end}
	}
	return store.Extent{First: x.segments[0].first, End: x.end}
}

// limit is the position that follows those of the i-th segment.
func (x index) limit(i int) store.Position {
	if i+1 < len(x.segments) {
		return x.segments[i+1].first
	}
	return x.end
}

// endingAt voids everything from end on.
func (x index) endingAt(end store.Position) index {
	n := len(x.segments)
	for n > 0 && x.segments[n-1].first >= end {
		n--
	}
	return index{end: end, segments: x.segments[:n]}
}

// followedBy adds a segment that supersedes everything from its first position on.
func (x index) followedBy(next segmentInfo) index {
	return index{segments: append(slices.Clip(x.endingAt(next.first).segments), next)}
}

// trimmed drops the segments that lie wholly before a position.
func (x index) trimmed(before store.Position) index {
	for len(x.segments) > 0 && x.limit(0) != 0 && x.limit(0) <= before {
		x.segments = x.segments[1:]
	}
	return x
}

func (x index) encode() []byte {
	data := binary.LittleEndian.AppendUint64(make([]byte, 4), uint64(x.end))
	for _, s := range x.segments {
		data = binary.LittleEndian.AppendUint64(data, s.serial)
		data = binary.LittleEndian.AppendUint64(data, uint64(s.first))
		data = binary.LittleEndian.AppendUint64(data, uint64(s.size))
	}
	binary.LittleEndian.PutUint32(data, crc32.Checksum(data[4:], castagnoli))
	return data
}

func readIndex(fsys FS, path string) (index, error) {
	data, err := readRecord(fsys, path)
	if err != nil {
		return index{}, err
	}
	if len(data)%indexEntryBytes != indexHeaderBytes ||
		binary.LittleEndian.Uint32(data) != crc32.Checksum(data[4:], castagnoli) {
		return index{}, corrupt(path, "checksum mismatch")
	}
	x := index{end: store.Position(binary.LittleEndian.Uint64(data[4:]))}
	for entry := range slices.Chunk(data[indexHeaderBytes:], indexEntryBytes) {
		x.segments = append(x.segments, segmentInfo{
			serial: binary.LittleEndian.Uint64(entry),
			first:  store.Position(binary.LittleEndian.Uint64(entry[8:])),
			size:   int64(binary.LittleEndian.Uint64(entry[16:])),
		})
	}
	if x.end == 0 && len(x.segments) == 0 {
		return index{}, corrupt(path, "neither an end nor a segment")
	}
	return x, nil
}
