package remote

import (
	"encoding/binary"

	"google.golang.org/grpc/mem"

	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/internal/wire"
)

// frame is a message that is already encoded.
type frame struct {
	bytes []byte
	// rowBytes, in a request, is the size of row for which the caller has room,
	// or zero for any. In a reply, unless zero, it is what the caller must make
	// room for before it asks again. It follows the bytes.
	rowBytes int
}

func (f *frame) appendRowBytes(b []byte) []byte {
	return binary.LittleEndian.AppendUint64(b, uint64(f.rowBytes))
}

func (f *frame) EncodeWire() (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(f.bytes), mem.SliceBuffer(f.appendRowBytes(nil))}, nil
}

func (f *frame) DecodeWire(data mem.BufferSlice) error { return f.split(data.Materialize()) }

func (f *frame) split(all []byte) error {
	end := len(all) - 8
	if end < 0 {
		return wire.ErrMalformed
	}
	f.bytes, f.rowBytes = all[:end], int(binary.LittleEndian.Uint64(all[end:]))
	return nil
}

func (f *frame) wanted() int { return f.rowBytes }

// rowsFrame is a frame in pooled memory, which gRPC frees if it sends it.
type rowsFrame struct {
	frame
	buffer *[]byte
}

func (f *rowsFrame) EncodeWire() (mem.BufferSlice, error) {
	*f.buffer = f.appendRowBytes(f.bytes)
	return mem.BufferSlice{mem.NewBuffer(f.buffer, rpc.Buffers)}, nil
}

func (f *rowsFrame) DecodeWire(data mem.BufferSlice) error {
	f.buffer = rpc.Buffers.Get(data.Len())
	data.CopyTo(*f.buffer)
	return f.split(*f.buffer)
}

func (f *rowsFrame) free() { rpc.Buffers.Put(f.buffer) }
