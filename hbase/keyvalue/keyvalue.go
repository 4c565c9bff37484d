// Package keyvalue reads and writes cell blocks, which carry cells beside a
// call's protobuf message. A block is cells laid end to end:
//
//	cell: | size of the rest 4 | key size 4 | value size 4 | key | value |
//	key:  | row size 2 | row | family size 1 | family | qualifier | timestamp 8 | type 1 |
//
// Integers are big-endian.
package keyvalue

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/tepuidb/tepui/hbase/pb"
)

// Codec is the class by which a client asks for this format.
const Codec = "org.apache.hadoop.hbase.codec.KeyValueCodec"

// The longest names that a key can hold.
const (
	MaxRowBytes    = math.MaxInt16
	MaxFamilyBytes = math.MaxInt8
)

const (
	sizesBytes    = 4 + 4 + 4
	keyFixedBytes = 2 + 1 + 8 + 1
	// MinCellBytes is the size of a cell with nothing in it.
	MinCellBytes = sizesBytes + keyFixedBytes
)

// errMalformed reports a cell whose sizes do not add up.
var errMalformed = errors.New("malformed cell block")

// Cell is one entry of a block, whose memory it shares.
type Cell struct {
	Row, Family, Qualifier, Value []byte
	Timestamp                     int64
	Type                          pb.CellType
}

// Append adds a cell to a block.
func Append(block []byte, c *Cell) []byte {
	keyBytes := keyFixedBytes + len(c.Row) + len(c.Family) + len(c.Qualifier)
	block = binary.BigEndian.AppendUint32(block, uint32(4+4+keyBytes+len(c.Value)))
	block = binary.BigEndian.AppendUint32(block, uint32(keyBytes))
	block = binary.BigEndian.AppendUint32(block, uint32(len(c.Value)))
	block = append(binary.BigEndian.AppendUint16(block, uint16(len(c.Row))), c.Row...)
	block = append(append(append(block, byte(len(c.Family))), c.Family...), c.Qualifier...)
	block = append(binary.BigEndian.AppendUint64(block, uint64(c.Timestamp)), byte(c.Type))
	return append(block, c.Value...)
}

// Size is the length of the first cell of a block that is known to be sound.
func Size(block []byte) int { return 4 + int(binary.BigEndian.Uint32(block)) }

// Next decodes the first cell of a block into c, and returns the rest.
func Next(block []byte, c *Cell) (rest []byte, err error) {
	if len(block) < MinCellBytes {
		return nil, errMalformed
	}
	size := 4 + int64(binary.BigEndian.Uint32(block))
	keyEnd := sizesBytes + int64(binary.BigEndian.Uint32(block[4:]))
	valueEnd := keyEnd + int64(binary.BigEndian.Uint32(block[8:]))
	rowEnd := sizesBytes + 2 + int64(binary.BigEndian.Uint16(block[sizesBytes:]))
	qualifierEnd := keyEnd - 8 - 1
	// Tags may follow the value. Nothing that they can carry is supported.
	if size > int64(len(block)) || valueEnd > size || rowEnd >= qualifierEnd {
		return nil, errMalformed
	}
	familyEnd := rowEnd + 1 + int64(block[rowEnd])
	if familyEnd > qualifierEnd {
		return nil, errMalformed
	}
	*c = Cell{
		Row: block[sizesBytes+2 : rowEnd], Family: block[rowEnd+1 : familyEnd], Qualifier: block[familyEnd:qualifierEnd],
		Timestamp: int64(binary.BigEndian.Uint64(block[qualifierEnd:])), Type: pb.CellType(block[keyEnd-1]),
		Value: block[keyEnd:valueEnd],
	}
	return block[size:], nil
}

// Cut takes the first count cells off a block.
func Cut(block []byte, count int) (cells, rest []byte, err error) {
	rest = block
	var c Cell
	for range count {
		if rest, err = Next(rest, &c); err != nil {
			return nil, nil, err
		}
	}
	return block[:len(block)-len(rest)], rest, nil
}

// Messages is the cells of a sound block, for a client that has no codec.
func Messages(block []byte) (cells []*pb.Cell) {
	for len(block) > 0 {
		var c Cell
		block, _ = Next(block, &c)
		cells = append(cells, &pb.Cell{
			Row: c.Row, Family: c.Family, Qualifier: c.Qualifier, Timestamp: new(uint64(c.Timestamp)), CellType: &c.Type, Value: c.Value,
		})
	}
	return cells
}
