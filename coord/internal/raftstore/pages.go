package raftstore

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"math"
	"slices"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
)

// The parts of bolt's file format that checkPages reads, in the machine's byte order:
//
//	page:           | id 8 | flags 2 | count 2 | overflow 4 | count elements | their keys and values |
//	branch element: | position 4 | key length 4 | child page 8 |
//	leaf element:   | flags 4 | position 4 | key length 4 | value length 4 |
//	bucket value:   | root page 8 | sequence 8 | a page, if the root is 0 |
//
// A position is counted from its element. Pages 0 and 1 are alternating headers.
const (
	pageHeaderSize   = 16
	elementSize      = 16
	bucketHeaderSize = 16

	branchPage = 1
	leafPage   = 2
	bucketLeaf = 1

	logBucket = "logs"

	metaPageSize = 24
	metaRoot     = 32
	metaFreeList = 48
	metaTxn      = 64
	metaChecksum = 72
)

var (
	native  = binary.NativeEndian
	msgpack = new(codec.MsgpackHandle)
)

// checkPages finds the damage that no entry's checksum can, because it hides
// entries from bolt or sends it round in circles. It panics at a length that
// leads out of the file.
func checkPages(file []byte) error {
	p := pages{file: slices.Clip(file), size: uint64(native.Uint32(file[metaPageSize:])), taken: map[uint64]bool{0: true, 1: true}}
	var newest []byte
	// Given one bad header, bolt would silently go back a transaction, and forget
	// a vote or a commit. A crash cannot tear one, as it lies within a sector.
	for id := range uint64(2) {
		header := p.file[id*p.size:]
		sum := fnv.New64a()
		sum.Write(header[pageHeaderSize:metaChecksum])
		if sum.Sum64() != native.Uint64(header[metaChecksum:]) {
			return fmt.Errorf("header %d fails its checksum", id)
		}
		if newest == nil || native.Uint64(header[metaTxn:]) > native.Uint64(newest[metaTxn:]) {
			newest = header
		}
	}
	p.takeFree(p.file[native.Uint64(newest[metaFreeList:])*p.size:])
	return p.visit(native.Uint64(newest[metaRoot:]), nil)
}

type pages struct {
	file  []byte
	size  uint64
	taken map[uint64]bool // visited or free; a free page may hold a valid but old version
	// inLog reports that the values are log entries.
	inLog bool
}

func (p pages) takeFree(list []byte) {
	count, ids := uint64(native.Uint16(list[10:])), list[pageHeaderSize:]
	if count == math.MaxUint16 {
		count, ids = native.Uint64(ids), ids[8:]
	}
	for i := range count {
		p.taken[native.Uint64(ids[8*i:])] = true
	}
}

// visit checks a page and those below it. A branch gives its child's first key.
func (p pages) visit(id uint64, firstKey []byte) error {
	page := p.file[id*p.size:]
	if p.taken[id] || native.Uint64(page) != id || native.Uint16(page[10:]) == 0 {
		return fmt.Errorf("page %d is out of place", id)
	}
	p.taken[id] = true
	return p.visitElements(id, page, firstKey)
}

func (p pages) visitElements(id uint64, page, firstKey []byte) error {
	flags, count := native.Uint16(page[8:]), uint64(native.Uint16(page[10:]))
	if flags != branchPage && flags != leafPage {
		return fmt.Errorf("page %d is of unknown kind %d", id, flags)
	}
	// Keys and values follow the elements without a gap, which vouches for the count.
	next := pageHeaderSize + count*elementSize
	var previous []byte
	for i := range count {
		at := pageHeaderSize + i*elementSize
		field := func(n uint64) uint64 { return uint64(native.Uint32(page[at+4*n:])) }
		position, keyLength, valueLength := field(0), field(1), uint64(0)
		if flags == leafPage {
			position, keyLength, valueLength = field(1), field(2), field(3)
		}
		key := page[next:][:keyLength]
		ordered := bytes.Compare(previous, key) < 0 && (i > 0 || firstKey == nil || bytes.Equal(key, firstKey))
		if at+position != next || !ordered {
			return fmt.Errorf("element %d of page %d is out of place", i, id)
		}
		previous, next = key, next+keyLength+valueLength
		value := page[next-valueLength : next : next]

		var err error
		if flags == branchPage {
			err = p.visit(native.Uint64(page[at+8:]), key)
		} else if field(0) == bucketLeaf {
			err = p.visitBucket(id, key, value)
		} else if p.inLog {
			// Bolt's store decodes from a stream, and would allocate whatever a damaged length says.
			err = codec.NewDecoderBytes(value, msgpack).Decode(new(raft.Log))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p pages) visitBucket(id uint64, name, bucket []byte) error {
	p.inLog = string(name) == logBucket
	if root := native.Uint64(bucket); root != 0 {
		return p.visit(root, nil)
	}
	inline := bucket[bucketHeaderSize:]
	if native.Uint16(inline[8:]) != leafPage || (native.Uint16(inline[10:]) == 0) != (len(inline) == pageHeaderSize) {
		return fmt.Errorf("a bucket in page %d is malformed", id)
	}
	return p.visitElements(id, inline, nil)
}
