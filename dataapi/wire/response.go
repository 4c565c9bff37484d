package wire

import (
	"bytes"
	"encoding/binary"

	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/storage/cell"
)

// Response is a message being written into pooled memory. Sending it gives the
// memory to gRPC, which puts it back, and leaves the Response empty.
type Response struct{ buffer *[]byte }

// Len is the size of the message so far.
func (r *Response) Len() int {
	if r.buffer == nil {
		return 0
	}
	return len(*r.buffer)
}

// EncodeWire implements rpc.Encoder.
func (r *Response) EncodeWire() (mem.BufferSlice, error) {
	b := r.buffer
	if r.buffer = nil; b == nil {
		return nil, nil
	}
	return mem.BufferSlice{mem.NewBuffer(b, rpc.Buffers)}, nil
}

// grow returns the message with room for n more bytes. The caller stores it back.
func (r *Response) grow(n int) []byte {
	if r.buffer == nil {
		r.buffer = rpc.Buffers.Get(0)
	}
	b := *r.buffer
	if cap(b)-len(b) < n {
		b = append(make([]byte, 0, max(len(b)+n, 2*cap(b))), b...)
	}
	return b
}

// Every field written here has a one-byte tag.

func sizeOfDelimited(length int) int {
	if length < 0x80 {
		return 2 + length
	}
	return 1 + protowire.SizeBytes(length)
}

// sizeOfBytes and sizeOfNumber are for fields that are left out when zero.
func sizeOfBytes(length int) int {
	if length == 0 {
		return 0
	}
	return sizeOfDelimited(length)
}

func sizeOfNumber(v int64) int {
	if v == 0 {
		return 0
	}
	return 1 + protowire.SizeVarint(uint64(v))
}

func appendHeader(b []byte, field byte, length int) []byte {
	return binary.AppendUvarint(append(b, field<<3|byte(delimited)), uint64(length))
}

func appendBytes[T string | []byte](b []byte, field byte, v T) []byte {
	if len(v) == 0 {
		return b
	}
	return append(appendHeader(b, field, len(v)), v...)
}

func appendNumber(b []byte, field byte, v int64) []byte {
	if v == 0 {
		return b
	}
	return binary.AppendUvarint(append(b, field<<3|byte(varint)), uint64(v))
}

// AddEntry adds an entry to a MutateRowsResponse. Its status, nil for OK, is
// always written, because the Go client takes a missing one for a failure.
func (r *Response) AddEntry(index int, s *status.Status) {
	code, message := int64(s.Code()), s.Message()
	statusSize := sizeOfNumber(code) + sizeOfBytes(len(message))
	size := sizeOfNumber(int64(index)) + sizeOfDelimited(statusSize)
	b := appendHeader(r.grow(sizeOfDelimited(size)), 1, size)
	b = appendHeader(appendNumber(b, 1, int64(index)), 2, statusSize)
	*r.buffer = appendBytes(appendNumber(b, 1, code), 2, message)
}

// SetMatched makes a CheckAndMutateRowResponse whose predicate matched.
func (r *Response) SetMatched() {
	b := r.grow(2)
	*r.buffer = appendNumber(b, 1, 1)
}

// SetRow makes a ReadModifyWriteRowResponse. The cells are in order, one to a
// column, and all in families of the table.
func (r *Response) SetRow(table *catalog.Table, key []byte, cells []cell.Cell) {
	cellSize := func(c *cell.Cell) int {
		return sizeOfNumber(table.Unit.ToMicros(c.Timestamp)) + sizeOfBytes(len(c.Value))
	}
	columnSize := func(c *cell.Cell) int { return sizeOfBytes(len(c.Qualifier)) + sizeOfDelimited(cellSize(c)) }
	// family measures the family that some cells start with.
	family := func(cells []cell.Cell) (name string, count, size int) {
		name = table.FamilyByID(cells[0].Family).Name
		for size = sizeOfBytes(len(name)); count < len(cells) && cells[count].Family == cells[0].Family; count++ {
			size += sizeOfDelimited(columnSize(&cells[count]))
		}
		return name, count, size
	}
	rowSize := sizeOfBytes(len(key))
	for rest := cells; len(rest) > 0; {
		_, count, size := family(rest)
		rowSize, rest = rowSize+sizeOfDelimited(size), rest[count:]
	}
	b := appendBytes(appendHeader(r.grow(sizeOfDelimited(rowSize)), 1, rowSize), 1, key)
	for len(cells) > 0 {
		name, count, size := family(cells)
		b = appendBytes(appendHeader(b, 2, size), 1, name)
		for i := range count {
			c := &cells[i]
			b = appendHeader(appendBytes(appendHeader(b, 2, columnSize(c)), 1, c.Qualifier), 2, cellSize(c))
			b = appendBytes(appendNumber(b, 1, table.Unit.ToMicros(c.Timestamp)), 2, c.Value)
		}
		cells = cells[count:]
	}
	*r.buffer = b
}

// Chunks is one row as the chunks of a ReadRowsResponse, one for each cell. Its
// memory is reused from row to row.
type Chunks struct {
	row    *cell.Row
	chunks []chunk
	size   int
}

type chunk struct {
	index     int // of the cell
	size      int
	micros    int64
	family    string // empty unless it changes
	newColumn bool
}

// commitRow is the field that ends a row's last chunk.
const commitRow = "\x48\x01"

// Measure lays a row out, and returns its encoded size and number of cells. It
// leaves out the cells of families that the table lacks.
func (c *Chunks) Measure(table *catalog.Table, row *cell.Row) (size, cells int) {
	chunks := c.chunks[:0]
	var previous *cell.Cell
	for i := range row.Cells {
		this := &row.Cells[i]
		next := chunk{index: i, micros: table.Unit.ToMicros(this.Timestamp)}
		if previous == nil || previous.Family != this.Family {
			family := table.FamilyByID(this.Family)
			if family == nil {
				continue
			}
			next.family, next.size = family.Name, sizeOfDelimited(sizeOfBytes(len(family.Name)))
		}
		if previous == nil {
			next.size += sizeOfBytes(len(row.Key))
		}
		if next.newColumn = next.family != "" || !bytes.Equal(previous.Qualifier, this.Qualifier); next.newColumn {
			next.size += sizeOfDelimited(sizeOfBytes(len(this.Qualifier)))
		}
		next.size += sizeOfNumber(next.micros) + sizeOfBytes(len(this.Label)) + sizeOfBytes(len(this.Value))
		size += sizeOfDelimited(next.size)
		chunks, previous = append(chunks, next), this
	}
	if len(chunks) > 0 {
		last := &chunks[len(chunks)-1]
		size += sizeOfDelimited(last.size+len(commitRow)) - sizeOfDelimited(last.size)
		last.size += len(commitRow)
	}
	c.row, c.chunks, c.size = row, chunks, size
	return size, len(chunks)
}

// AddRow adds to a ReadRowsResponse the row just measured, which has a cell.
func (r *Response) AddRow(c *Chunks) {
	b, key := r.grow(c.size), c.row.Key
	for i := range c.chunks {
		chunk := &c.chunks[i]
		this := &c.row.Cells[chunk.index]
		b, key = appendBytes(appendHeader(b, 1, chunk.size), 1, key), nil
		b = appendBytes(chunk.appendPlace(b, this), 6, this.Value)
	}
	*r.buffer, c.row = append(b, commitRow...), nil
}

// appendPlace appends the fields between a cell's row key and its value.
func (c *chunk) appendPlace(b []byte, of *cell.Cell) []byte {
	if c.family != "" {
		b = appendBytes(appendHeader(b, 2, sizeOfBytes(len(c.family))), 1, c.family)
	}
	if c.newColumn {
		b = appendBytes(appendHeader(b, 3, sizeOfBytes(len(of.Qualifier))), 1, of.Qualifier)
	}
	return appendBytes(appendNumber(b, 4, c.micros), 5, of.Label)
}

// Trim lets go of the last row, and of the memory that a huge one needed.
func (c *Chunks) Trim() {
	const keptChunks = 1 << 15
	if c.row = nil; cap(c.chunks) > keptChunks {
		c.chunks = nil
	}
}
