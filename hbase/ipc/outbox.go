package ipc

import (
	"encoding/binary"
	"net"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
)

const (
	// maxQueuedBytes makes calls wait for a client that is slow to read.
	maxQueuedBytes = 256 << 10
	// copyBytes is the largest cell block that is cheaper to copy than to send alone.
	copyBytes = 32 << 10
)

// outbox writes responses. Those that are ready while a write is under way go
// out together in the next, on the goroutine that is already writing.
type outbox struct {
	conn net.Conn
	// spare and deadline belong to whoever is writing.
	spare    []byte
	deadline time.Time

	mu      sync.Mutex
	written sync.Cond
	writing bool
	queued  []byte
}

func (o *outbox) init(conn net.Conn) { o.conn, o.written.L = conn, &o.mu }

// send keeps none of its arguments. result may be nil.
func (o *outbox) send(header, result proto.Message, cells []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	large := len(cells) > copyBytes
	for o.writing && (large || len(o.queued) > maxQueuedBytes) {
		o.written.Wait()
	}
	start := len(o.queued)
	o.queued = appendDelimited(append(o.queued, 0, 0, 0, 0), header)
	if result != nil {
		o.queued = appendDelimited(o.queued, result)
	}
	binary.BigEndian.PutUint32(o.queued[start:], uint32(len(o.queued)-start-4+len(cells)))
	if !large {
		o.queued, cells = append(o.queued, cells...), nil
	}
	if o.writing {
		return
	}
	for o.writing = true; len(o.queued) > 0; cells = nil {
		frames := o.queued
		o.queued, o.spare = o.spare[:0], nil
		o.mu.Unlock()
		o.write(frames, cells)
		o.mu.Lock()
		if cap(frames) <= 2*maxQueuedBytes {
			o.spare = frames
		}
	}
	o.writing = false
	o.written.Broadcast()
}

// write closes a connection that it cannot write to, which ends its reader too.
func (o *outbox) write(frames, cells []byte) {
	var err error
	if now := time.Now(); o.deadline.Sub(now) < stallTimeout {
		o.deadline = now.Add(2 * stallTimeout)
		err = o.conn.SetWriteDeadline(o.deadline)
	}
	if err == nil && cells == nil {
		_, err = o.conn.Write(frames)
	} else if err == nil {
		_, err = (&net.Buffers{frames, cells}).WriteTo(o.conn)
	}
	if err != nil {
		o.conn.Close()
	}
}

func appendDelimited(b []byte, m proto.Message) []byte {
	b = binary.AppendUvarint(b, uint64(proto.Size(m)))
	// With no check of required fields, nothing in a proto2 message can fail.
	b, _ = proto.MarshalOptions{AllowPartial: true, UseCachedSize: true}.MarshalAppend(b, m)
	return b
}
