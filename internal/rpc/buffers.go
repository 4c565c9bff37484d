package rpc

import (
	"sync"

	"google.golang.org/grpc/mem"
)

const (
	// gRPC hands back only buffers of more than a kilobyte.
	firstBytes     = 2 << 10
	maxPooledBytes = 2 << 20
)

// Buffers is the memory of replies. Unlike gRPC's own pool it does not zero what
// it hands out, and has one size, since a reply's is not known beforehand.
var Buffers mem.BufferPool = new(bufferPool)

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get(length int) *[]byte {
	b, ok := p.pool.Get().(*[]byte)
	if !ok || cap(*b) < length {
		b = new(make([]byte, 0, max(length+length/8, firstBytes)))
	}
	*b = (*b)[:length]
	return b
}

func (p *bufferPool) Put(b *[]byte) {
	if cap(*b) <= maxPooledBytes {
		p.pool.Put(b)
	}
}
