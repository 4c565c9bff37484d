package dataapi

import (
	"bytes"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"

	"github.com/tepuidb/tepui/storage/cell"
)

// bounds is a range of byte strings as the API writes one. A bound that is
// absent is nil, and one that is present is not, even if it is empty.
type bounds struct{ startClosed, startOpen, endClosed, endOpen []byte }

func either(a, b []byte) []byte {
	if a != nil {
		return a
	}
	return b
}

func (b bounds) inverted() bool {
	end := either(b.endClosed, b.endOpen)
	return end != nil && bytes.Compare(either(b.startClosed, b.startOpen), end) > 0
}

func (b bounds) halfOpen() cell.Range {
	r := cell.Range{Start: b.startClosed, End: b.endOpen}
	if b.startOpen != nil {
		r.Start = cell.Successor(b.startOpen)
	}
	if b.endClosed != nil {
		r.End = cell.Successor(b.endClosed)
	}
	if b.endOpen != nil && len(b.endOpen) == 0 {
		return cell.Range{Start: []byte{0}, End: []byte{0}} // nothing precedes the empty string
	}
	return r
}

// rowRange reads a range of row keys, whose end is unbounded if it is empty.
func rowRange(m *bigtablepb.RowRange) (cell.Range, error) {
	b := bounds{m.GetStartKeyClosed(), m.GetStartKeyOpen(), m.GetEndKeyClosed(), m.GetEndKeyOpen()}
	if len(b.endClosed)+len(b.endOpen) == 0 {
		b.endClosed, b.endOpen = nil, nil
	}
	r := b.halfOpen()
	if r.Empty() {
		return r, invalid("start_key must be less than end_key")
	}
	return r, nil
}

// spanOf is the timestamps from start up to end, in microseconds. Zero is
// unbounded at either side.
func spanOf(unit cell.Unit, start, end int64) cell.Span {
	span := cell.AllTime
	if start > 0 {
		span.Min = unit.Ceil(start)
	}
	if end != 0 {
		span.Max = unit.Ceil(max(end, 0)) - 1
	}
	return span
}
