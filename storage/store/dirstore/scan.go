package dirstore

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/tepuidb/tepui/storage/store"
)

const (
	readAheadBytes = 256 << 10
	probeBytes     = 32 << 10
)

// scanner reads one segment through a window.
type scanner struct {
	segmentInfo
	path   string
	seed   frameSeed
	handle Handle
	stored int64 // the file's real size, in whole sectors

	window []byte
	start  int64 // the window's offset
}

// scan opens a listed segment. The window's memory is reused.
func (d logDir) scan(info segmentInfo, flag int, window []byte) (*scanner, error) {
	path := d.segmentPath(info.serial)
	size, err := d.fs.Size(path)
	var h Handle
	if err == nil {
		h, err = d.fs.OpenFile(path, flag)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, corrupt(path, "segment is missing")
	} else if err != nil {
		return nil, err
	}
	stored := min(size-size%sectorBytes, info.size)
	return &scanner{segmentInfo: info, path: path, seed: d.seed, handle: h, stored: stored, window: window[:0]}, nil
}

// checkSize finds a segment that was cut short.
func (s *scanner) checkSize() error {
	if s.stored < s.size {
		return corrupt(s.path, "cut short of its %d bytes", s.size)
	}
	return nil
}

// read returns the bytes in [from, to). If they are not in the window, it is
// filled as far as ahead bytes past from.
func (s *scanner) read(from, to, ahead int64) ([]byte, error) {
	if to > s.stored {
		return nil, corrupt(s.path, "cut short before offset %d", to)
	}
	if end := s.start + int64(len(s.window)); from < s.start || to > end {
		var kept []byte
		if from >= s.start && from < end {
			kept = s.window[from-s.start:]
		}
		size := int(max(to, min(from+ahead, s.stored)) - from)
		window := slices.Grow(s.window[:0], size)[:size]
		n := copy(window, kept)
		s.window = window[:0]
		if err := readFull(s.handle, s.path, window[n:], from+int64(n)); err != nil {
			return nil, err
		}
		s.window, s.start = window, from
	}
	return s.window[from-s.start : to-s.start], nil
}

func (s *scanner) sector(offset int64) ([]byte, error) {
	return s.read(offset, offset+sectorBytes, readAheadBytes)
}

// nextHeader finds the first sound header in [from, to), passing over damage.
func (s *scanner) nextHeader(from, to int64) (h header, found bool, err error) {
	for offset := from; offset < to; offset += sectorBytes {
		sector, err := s.read(offset, offset+sectorBytes, min(readAheadBytes, to-offset))
		if err != nil {
			return header{}, false, err
		}
		if h, ok := decodeHeader(sector, s.seed, offset); ok {
			return h, true, nil
		}
	}
	return header{}, false, nil
}

// seek bisects for an offset shortly before the frame of a position. A probe
// that finds no header sends it left, which is always safe.
func (s *scanner) seek(position store.Position) (int64, error) {
	low, high := int64(0), s.stored
	for position > s.first && high-low > 2*probeBytes {
		middle := (low + high) / 2 / sectorBytes * sectorBytes
		h, found, err := s.nextHeader(middle, middle+probeBytes)
		if err != nil {
			return 0, err
		}
		if found && h.position <= position {
			low = h.offset
		} else {
			high = middle
		}
	}
	return low, nil
}

// replay visits the batches of part, all of which the segment must hold.
func (s *scanner) replay(ctx context.Context, part store.Extent, visit func(store.Position, []byte) error) error {
	offset, err := s.seek(part.First)
	if err != nil {
		return err
	}
	for want := part.First; want < part.End; {
		if err := ctx.Err(); err != nil {
			return err
		}
		h, found, err := s.nextHeader(offset, s.stored)
		if err != nil {
			return err
		}
		if !found || h.position > want {
			return corrupt(s.path, "batch %d is missing after offset %d", want, offset)
		}
		if offset = h.end(); h.position < want {
			continue
		}
		frame, err := s.read(h.offset, h.end(), readAheadBytes)
		if err != nil {
			return err
		}
		if !intact(frame) {
			return corrupt(s.path, "checksum mismatch in batch %d at offset %d", want, h.offset)
		}
		if err := visit(want, unpack(frame, h.length)); err != nil {
			return err
		}
		want++
	}
	return nil
}

// findEnd returns the position that follows the segment's last whole batch.
//
// Each frame is synced before the next is begun, so only the last can be torn,
// and the first cannot. Damage to earlier ones is left for replay to report.
func (s *scanner) findEnd() (store.Position, error) {
	if err := s.checkSize(); err != nil {
		return 0, err
	}
	s.window = s.window[:0]
	last, tail, err := s.lastHeader()
	if err != nil {
		return 0, err
	}
	frame, err := s.read(last.offset, last.end(), 0)
	if err != nil {
		return 0, err
	}
	switch {
	case intact(frame) && tail != damagedTail:
		return last.position + 1, nil
	case intact(frame):
		return 0, corrupt(s.path, "damage after batch %d, at offset %d, hides the log's end", last.position, last.end())
	case last.offset > 0 && tail == blankTail && hasHole(frame):
		return last.position, nil
	}
	return 0, corrupt(s.path, "checksum mismatch in batch %d at offset %d", last.position, last.offset)
}

// tailState is what follows the last frame that has a sound header.
type tailState int

const (
	blankTail tailState = iota
	tornTail            // parts of a frame whose first sector was never written
	damagedTail
)

func (s *scanner) lastHeader() (last header, tail tailState, err error) {
	next := int64(0) // where a frame should start
	for offset := next; offset < s.stored; {
		sector, err := s.sector(offset)
		if err != nil {
			return header{}, 0, err
		}
		if h, ok := decodeHeader(sector, s.seed, offset); ok {
			last, tail, next, offset = h, blankTail, h.end(), h.end()
			continue
		}
		if written(sector) {
			tail = max(tail, tornTail)
			if offset == next || stampOf(sector) != laterStamp {
				tail = damagedTail
			}
		}
		offset += sectorBytes
	}
	if next == 0 {
		return header{}, 0, corrupt(s.path, "batch %d is missing", s.first)
	}
	return last, tail, nil
}

func hasHole(frame []byte) bool {
	for sector := range slices.Chunk(frame, sectorBytes) {
		if !written(sector) {
			return true
		}
	}
	return false
}
