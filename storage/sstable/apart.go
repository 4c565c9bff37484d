package sstable

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/internal/wire"
	"github.com/tepuidb/tepui/storage/run"
)

// maxInlineBytes is the largest value in a data block. A merge holds a block of
// every file that has the row, so with larger ones it could outgrow any budget.
const maxInlineBytes = 1 << 20

// writeApart gives a value its own block, and returns the reference to that.
func (w *Writer) writeApart(value []byte) []byte {
	offset := w.summary.Bytes
	w.value = append(slices.Grow(w.value[:0], len(value)+trailerBytes), value...)
	w.writeBlock(w.value, w.options.Compression)
	w.apartBytes += len(value)
	w.weights[w.column.Slot.Family()] += int64(len(value))
	return binary.AppendUvarint(binary.AppendUvarint(nil, uint64(offset)), uint64(w.summary.Bytes-offset))
}

// Load implements run.Values. Such values would crowd a cache, and stay out of it.
func (it *Iterator) Load(reference []byte) ([]byte, error) {
	r, fields := it.reader, wire.NewReader(reference)
	offset, size := fields.Uint(), fields.Uint()
	if fields.Err() != nil || size < trailerBytes || size > uint64(r.indexAt) || offset > uint64(r.indexAt)-size {
		return nil, r.damaged(errors.New("a value lies outside the file"))
	}
	r.counters.count(int(size))
	if err := room.Need(it.ctx, int(size)); err != nil {
		return nil, err
	}
	stored, err := r.file.Read(it.ctx, int64(offset), int(size), nil)
	if err != nil {
		return nil, err
	}
	if err := room.Need(it.ctx, codecOf(stored).unpackedBytes(stored[:len(stored)-trailerBytes])); err != nil {
		return nil, err
	}
	value, _, err := r.unpack(stored, nil, func([]byte) error { return nil })
	return slices.Clip(value), err
}

// verifyValues loads those of the item in hand.
func (it *Iterator) verifyValues(w *run.Walker) error {
	w.Reset(0)
	it.add(w, it.body, rowEnds)
	for w.Next() {
		for w.Entry() != nil {
		}
	}
	return w.Err()
}
