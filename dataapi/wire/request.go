package wire

import (
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
)

// Target is the fields by which a request says where it goes.
type Target struct{ Table, AuthorizedView, MaterializedView, AppProfile []byte }

// ReadRows is a ReadRowsRequest.
type ReadRows struct {
	Target
	Keys   [][]byte
	Ranges []*bigtablepb.RowRange
	// Filter is an encoded RowFilter.
	Filter   []byte
	Limit    int64
	Stats    bigtablepb.ReadRowsRequest_RequestStatsView
	Reversed bool
}

// Decode replaces r with the request in b.
func (r *ReadRows) Decode(b []byte) error {
	*r = ReadRows{Keys: r.Keys[:0]}
	f := new(fields).of(b)
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			r.Table = f.text()
		case 2<<3 | delimited:
			f.check(r.decodeRowSet(f.bytes()))
		case 3<<3 | delimited:
			r.Filter = f.mergedWith(r.Filter)
		case 4<<3 | varint:
			r.Limit = int64(f.number)
		case 5<<3 | delimited:
			r.AppProfile = f.text()
		case 6<<3 | varint:
			r.Stats = bigtablepb.ReadRowsRequest_RequestStatsView(f.number)
		case 7<<3 | varint:
			r.Reversed = f.number != 0
		case 9<<3 | delimited:
			r.AuthorizedView = f.text()
		case 11<<3 | delimited:
			r.MaterializedView = f.text()
		}
	}
	return f.err()
}

func (r *ReadRows) decodeRowSet(b []byte) bool {
	f := new(fields).of(b)
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			r.Keys = append(r.Keys, f.bytes())
		case 2<<3 | delimited:
			bounds := new(bigtablepb.RowRange)
			f.merge(f.bytes(), bounds)
			r.Ranges = append(r.Ranges, bounds)
		}
	}
	return !f.bad
}

// Write is any of the four write requests, or an entry of MutateRows.
type Write struct {
	Target
	Row []byte
	// Mutations are also the true mutations of CheckAndMutateRow, and the
	// rules of ReadModifyWriteRow.
	Mutations List
	// Otherwise are the false mutations.
	Otherwise List
	Entries   List
	// Predicate is an encoded RowFilter.
	Predicate   []byte
	Idempotency *bigtablepb.Idempotency
}

// Layout is the numbers of a Write's fields in one message, zero if absent.
type Layout struct {
	table, view, profile, row, mutations, otherwise, entries, predicate, idempotency uint64
}

// The messages that decode into a Write.
var (
	MutateRow          = &Layout{table: 1, row: 2, mutations: 3, profile: 4, view: 6, idempotency: 8}
	MutateRows         = &Layout{table: 1, entries: 2, profile: 3, view: 5}
	CheckAndMutateRow  = &Layout{table: 1, row: 2, mutations: 4, otherwise: 5, predicate: 6, profile: 7, view: 9}
	ReadModifyWriteRow = &Layout{table: 1, row: 2, mutations: 3, profile: 4, view: 6}
	entry              = &Layout{row: 1, mutations: 2, idempotency: 3}
)

// Decode replaces w with the message in b.
func (w *Write) Decode(layout *Layout, b []byte) error {
	*w = Write{}
	f := new(fields).of(b)
	for f.next() {
		if f.tag&7 != delimited {
			continue
		}
		switch f.tag >> 3 {
		case layout.mutations:
			w.Mutations.add(f)
		case layout.entries:
			w.Entries.add(f)
		case layout.row:
			w.Row = f.bytes()
		case layout.table:
			w.Table = f.text()
		case layout.profile:
			w.AppProfile = f.text()
		case layout.view:
			w.AuthorizedView = f.text()
		case layout.otherwise:
			w.Otherwise.add(f)
		case layout.predicate:
			w.Predicate = f.mergedWith(w.Predicate)
		case layout.idempotency:
			if w.Idempotency == nil {
				w.Idempotency = new(bigtablepb.Idempotency)
			}
			f.merge(f.bytes(), w.Idempotency)
		}
	}
	return f.err()
}

// TakeEntry decodes the next element of a list of entries into w.
func (l *List) TakeEntry(w *Write) error { return w.Decode(entry, l.take()) }
