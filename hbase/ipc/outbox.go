package ipc

import (
	"encoding/binary"
	"net"
	"runtime"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/pb"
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
	// fail ends a connection that cannot be written to.
	fail    func()
	writing step
	// spare, pair and unsent belong to whoever is writing.
	spare  []byte
	pair   [2][]byte
	unsent net.Buffers

	mu      sync.Mutex
	written sync.Cond
	busy    bool
	queued  []byte
}

func (o *outbox) init(conn net.Conn, fail func()) { o.conn, o.fail, o.written.L = conn, fail, &o.mu }

// send keeps none of the response. With more set, other calls are under way, and
// it lets those that are ready to run add theirs to the same write.
func (o *outbox) send(r response, more bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	cells, large := r.cells, len(r.cells) > copyBytes
	for o.busy && (large || len(o.queued) > maxQueuedBytes) {
		o.written.Wait()
	}
	if o.queued = r.appendTo(o.queued); !large {
		o.queued, cells = append(o.queued, cells...), nil
	}
	if o.busy {
		return
	}
	if o.busy = true; more && !large {
		o.mu.Unlock()
		runtime.Gosched()
		o.mu.Lock()
	}
	for ; len(o.queued) > 0; cells = nil {
		frames := o.queued
		o.queued, o.spare = o.spare[:0], nil
		o.mu.Unlock()
		if o.write(frames, cells) != nil {
			o.fail()
		}
		o.mu.Lock()
		if cap(frames) <= 2*copyBytes {
			o.spare = frames
		}
	}
	o.busy = false
	o.written.Broadcast()
}

// write sends the end of frames and the start of cells in one system call, so that
// the client is not woken for a header alone.
func (o *outbox) write(frames, cells []byte) (err error) {
	defer o.writing.end()
	for len(frames)+len(cells) > 0 && err == nil {
		head := min(len(frames), stepBytes)
		tail := min(len(cells), stepBytes-head)
		if o.writing.begin(); tail == 0 {
			_, err = o.conn.Write(frames[:head])
		} else {
			o.unsent = append(o.pair[:0], frames[:head], cells[:tail])
			_, err = o.unsent.WriteTo(o.conn)
		}
		frames, cells = frames[head:], cells[tail:]
	}
	return err
}

// response has a failure, or else a result and perhaps cells.
type response struct {
	id      uint32
	result  proto.Message
	cells   []byte
	failure *exception.Error
}

// The fields of a ResponseHeader and a CellBlockMeta. A header of no others is
// written without the allocations that a message would take.
const (
	callIDTag        = 1<<3 | byte(protowire.VarintType)
	cellBlockMetaTag = 3<<3 | byte(protowire.BytesType)
	lengthTag        = 1<<3 | byte(protowire.VarintType)
)

// appendTo adds all of the frame but its cells.
func (r response) appendTo(b []byte) []byte {
	start := len(b)
	if b = append(b, 0, 0, 0, 0); r.failure != nil {
		b = appendDelimited(b, &pb.ResponseHeader{CallId: new(r.id), Exception: r.failure.Response()})
	} else {
		b = binary.AppendUvarint(append(b, 0, callIDTag), uint64(r.id))
		if size := uint64(len(r.cells)); size > 0 {
			b = binary.AppendUvarint(append(b, cellBlockMetaTag, byte(1+protowire.SizeVarint(size)), lengthTag), size)
		}
		b[start+4] = byte(len(b) - start - 5)
		b = appendDelimited(b, r.result)
	}
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4+len(r.cells)))
	return b
}

func appendDelimited(b []byte, m proto.Message) []byte {
	b = binary.AppendUvarint(b, uint64(proto.Size(m)))
	// With no check of required fields, nothing in a proto2 message can fail.
	b, _ = proto.MarshalOptions{AllowPartial: true, UseCachedSize: true}.MarshalAppend(b, m)
	return b
}
