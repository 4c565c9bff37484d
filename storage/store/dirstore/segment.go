package dirstore

import "os"

const (
	// Segments grow with the traffic, so an idle log stays small.
	minSegmentBytes = 64 << 10
	maxSegmentBytes = 16 << 20

	// A sync is about twice as fast when it need not allocate blocks, so small
	// frames are written over zeros laid ahead of them. For a large frame that
	// would cost more than it saves.
	prewriteBytes    = 1 << 20
	maxPrewriteFrame = 96 << 10
)

var zeros [prewriteBytes]byte

// segmentSize picks a size from the bytes that the previous segment took.
func segmentSize(previous int64, frame []byte) int64 {
	need := int64(len(frame))
	return max(need, minSegmentBytes, min(4*max(previous, need), maxSegmentBytes))
}

// segment is a segment open for writing. Its size is fixed from the start, as a
// sparse file, so a shorter one is always damage.
type segment struct {
	segmentInfo
	handle    Handle
	allocated int64 // the offset up to which the file has blocks
}

// startSegment makes a durable segment of one frame, which no index lists yet.
func (d logDir) startSegment(info segmentInfo, frame []byte) (*segment, error) {
	h, err := d.fs.OpenFile(d.segmentPath(info.serial), os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	s := &segment{segmentInfo: info, handle: h}
	err = h.Truncate(info.size)
	if err == nil {
		err = s.write(frame, 0)
	}
	if err == nil {
		err = d.fs.SyncDir(d.dir)
	}
	if err != nil {
		d.abandon(s)
		return nil, err
	}
	return s, nil
}

// abandon removes a segment that no index has ever listed.
func (d logDir) abandon(s *segment) {
	release(s.handle)
	discard(d.fs, d.segmentPath(s.serial))
}

// write makes a frame durable.
func (s *segment) write(frame []byte, offset int64) error {
	if _, err := s.handle.WriteAt(frame, offset); err != nil {
		return err
	}
	if end := offset + int64(len(frame)); end > s.allocated && len(frame) <= maxPrewriteFrame {
		s.allocated = min(end+prewriteBytes, s.size)
		// The zeros only save time, so a disk with no room for them refuses nothing.
		_, _ = s.handle.WriteAt(zeros[:s.allocated-end], end)
	}
	return s.handle.Sync()
}
