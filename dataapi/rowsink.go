package dataapi

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/tepuidb/tepui/dataapi/wire"
	"github.com/tepuidb/tepui/storage/cell"
)

// maxResponseBytes bounds a response unless one row is bigger. In emulator mode
// the Go and Python clients take no more than 4 MiB.
const maxResponseBytes = 1 << 20

// rowSink packs whole rows into responses: the Go client fails on a response
// that ends inside a row.
type rowSink struct {
	stream   grpc.ServerStream
	target   *target
	reversed bool

	chunks wire.Chunks
	// full responses wait for a pause, and open takes the next row.
	full []wire.Response
	open wire.Response
	// lastKey is the last that the client has been told of, or is about to be.
	lastKey     []byte
	rows, cells int64
}

func (s *rowSink) start(stream grpc.ServerStream, t *target, reversed bool) {
	*s = rowSink{stream: stream, target: t, reversed: reversed, chunks: s.chunks, lastKey: s.lastKey[:0]}
}

// finish lets go of what a pooled call should not keep alive.
func (s *rowSink) finish() {
	s.stream, s.full, s.open = nil, nil, wire.Response{}
	s.chunks.Trim()
}

// Row implements api.RowSink.
func (s *rowSink) Row(row *cell.Row) error {
	size, cells := s.chunks.Measure(s.target.table, row)
	switch {
	case cells == 0: // it has only families newer than this call's schema
		return nil
	case size > maxRowBytes:
		return s.target.largeRowError(row.Key, size)
	case s.open.Len() > 0 && s.open.Len()+size > maxResponseBytes:
		s.full, s.open = append(s.full, s.open), wire.Response{}
	}
	s.add(size)
	s.lastKey = append(s.lastKey[:0], row.Key...)
	s.rows, s.cells = s.rows+1, s.cells+int64(cells)
	return nil
}

// add encodes the row just measured. If it is over maxResponseBytes, the open
// response is empty.
func (s *rowSink) add(size int) {
	if size > maxResponseBytes && needsPieces(s.stream.Context()) {
		s.full = append(s.full, s.chunks.Pieces(maxResponseBytes)...)
	} else {
		s.open.AddRow(&s.chunks)
	}
}

// needsPieces reports whether a large row should span responses. The protocol
// allows that, but not every client can follow it. Python's can, and it is the one
// that has no way to raise its limit of 4 MiB for a message from an emulator.
func needsPieces(ctx context.Context) bool {
	return slices.ContainsFunc(metadata.ValueFromIncomingContext(ctx, "x-goog-api-client"), func(header string) bool {
		return strings.Contains(header, "gl-python/")
	})
}

// Pause implements api.RowSink.
func (s *rowSink) Pause(lastScanned []byte) error {
	if err := s.flush(); err != nil || !s.beyondLastKey(lastScanned) || !features(s.stream.Context()).GetLastScannedRowResponses() {
		return err
	}
	s.lastKey = append(s.lastKey[:0], lastScanned...)
	return s.stream.SendMsg(&bigtablepb.ReadRowsResponse{LastScannedRowKey: slices.Clone(lastScanned)})
}

// beyondLastKey is what the Java client demands of a last scanned key.
func (s *rowSink) beyondLastKey(key []byte) bool {
	order := bytes.Compare(key, s.lastKey)
	return len(key) > 0 && (len(s.lastKey) == 0 || order != 0 && order < 0 == s.reversed)
}

func (s *rowSink) flush() error {
	full := s.full
	s.full = nil
	for i := range full {
		if err := s.stream.SendMsg(&full[i]); err != nil {
			return err
		}
	}
	if s.open.Len() == 0 {
		return nil
	}
	return s.stream.SendMsg(&s.open)
}
