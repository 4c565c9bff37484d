package keyvalue

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
)

// Compressor is a Hadoop compression codec, applied to whole blocks.
type Compressor interface {
	Compress(block []byte) []byte
	// Expand fails with errTooLarge rather than make more than maxBytes.
	Expand(compressed []byte, maxBytes int) ([]byte, error)
	// MaxRatio bounds how many times larger Expand makes a block.
	MaxRatio() int64
}

// Compressors holds the supported codecs by class.
var Compressors = map[string]Compressor{
	"org.apache.hadoop.io.compress.SnappyCodec": snappyCodec{},
	"org.apache.hadoop.io.compress.GzipCodec":   gzipCodec{},
}

// errTooLarge reports a block that would expand past its limit.
var errTooLarge = errors.New("the cell block expands past the limit on a request's size")

// snappyCodec is Hadoop's framing of raw snappy chunks:
//
//	| expanded size 4 | (chunk size 4 | chunk)... | and again
type snappyCodec struct{}

const (
	// snappyChunkBytes is the most that fits Hadoop's buffer however it compresses.
	snappyChunkBytes = 218_421
	// maxSnappyRatio is above what a copy of 64 bytes in 3 can reach.
	maxSnappyRatio = 22
)

func (snappyCodec) MaxRatio() int64 { return maxSnappyRatio }

func (snappyCodec) Compress(block []byte) []byte {
	out := binary.BigEndian.AppendUint32(nil, uint32(len(block)))
	var chunk []byte
	for part := range slices.Chunk(block, snappyChunkBytes) {
		chunk = s2.EncodeSnappy(chunk[:cap(chunk)], part)
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(chunk))), chunk...)
	}
	return out
}

// Expand checks all sizes first, so that it allocates once.
func (snappyCodec) Expand(in []byte, maxBytes int) ([]byte, error) {
	total, err := eachSnappyChunk(in, maxBytes, func([]byte, int) error { return nil })
	if err != nil {
		return nil, err
	}
	out := make([]byte, total)
	_, err = eachSnappyChunk(in, maxBytes, func(chunk []byte, offset int) error {
		_, err := s2.Decode(out[offset:], chunk)
		return err
	})
	return out, err
}

// eachSnappyChunk gives each chunk with its place in the expanded block.
func eachSnappyChunk(in []byte, maxBytes int, visit func(chunk []byte, offset int) error) (total int, err error) {
	var promised int64
	for len(in) >= 4 {
		size := int64(binary.BigEndian.Uint32(in))
		in = in[4:]
		if promised == int64(total) {
			if promised += size; promised > int64(maxBytes) {
				return 0, errTooLarge
			}
			continue
		}
		if size > int64(len(in)) {
			return 0, errMalformed
		}
		n, err := s2.DecodedLen(in[:size])
		if err != nil || int64(n) > min(promised-int64(total), size*maxSnappyRatio) || visit(in[:size], total) != nil {
			return 0, errMalformed
		}
		in, total = in[size:], total+n
	}
	if len(in) > 0 || promised != int64(total) {
		return 0, errMalformed
	}
	return total, nil
}

type gzipCodec struct{}

// MaxRatio is that of 258 bytes in two bits.
func (gzipCodec) MaxRatio() int64 { return 1032 }

func (gzipCodec) Compress(block []byte) []byte {
	var out bytes.Buffer
	// Neither the level nor writes to memory can fail.
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write(block)
	_ = w.Close()
	return out.Bytes()
}

// Expand allocates once, by the size with which a gzip stream ends.
func (c gzipCodec) Expand(in []byte, maxBytes int) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(in))
	if err != nil {
		return nil, errMalformed
	}
	size := int64(binary.LittleEndian.Uint32(in[len(in)-4:]))
	if size > int64(maxBytes) {
		return nil, errTooLarge
	}
	out := make([]byte, min(size, int64(len(in))*c.MaxRatio()))
	if _, err := io.ReadFull(r, out); err != nil {
		return nil, errMalformed
	}
	if n, err := r.Read(make([]byte, 1)); n > 0 || !errors.Is(err, io.EOF) {
		return nil, errMalformed
	}
	return out, nil
}
