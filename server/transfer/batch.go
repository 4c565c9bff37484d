package transfer

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// batch is lines of a file that have yet to be written.
type batch struct {
	file    *Reader
	entries []entry
}

type entry struct {
	*bigtablepb.MutateRowsRequest_Entry
	number int
}

// readBatch returns the lines before an error along with it.
func readBatch(file *Reader) (*batch, error) {
	b := &batch{file: file}
	for size, cells := 0, 0; size < lineBytes && cells < lineCells; {
		p, err := file.next()
		if err != nil {
			return b, err
		}
		e := entry{&bigtablepb.MutateRowsRequest_Entry{RowKey: p.key}, p.number}
		for i := range p.cells {
			e.Mutations = appendMutations(e.Mutations, file.Table, &p.cells[i])
			size += p.cells[i].size()
		}
		b.entries, size, cells = append(b.entries, e), size+len(p.key), cells+len(p.cells)
	}
	return b, nil
}

// aggregatorOf is empty for a plain family.
func aggregatorOf(family *adminpb.ColumnFamily) protoreflect.Name {
	aggregate := family.GetValueType().GetAggregateType()
	if aggregate.GetAggregator() == nil {
		return ""
	}
	m := aggregate.ProtoReflect()
	return m.WhichOneof(m.Descriptor().Oneofs().ByName("aggregator")).Name()
}

// appendMutations sets a cell in a way that is safe to repeat. An aggregate can
// only be added to, so the same atomic write deletes it first.
func appendMutations(list []*bigtablepb.Mutation, table *adminpb.Table, c *cell) []*bigtablepb.Mutation {
	aggregate := table.ColumnFamilies[c.family].GetValueType().GetAggregateType()
	if aggregate == nil {
		return append(list, &bigtablepb.Mutation{Mutation: &bigtablepb.Mutation_SetCell_{SetCell: &bigtablepb.Mutation_SetCell{
			FamilyName: c.family, ColumnQualifier: c.qualifier, TimestampMicros: c.micros, Value: c.value,
		}}})
	}
	step := int64(1000)
	if table.Granularity == adminpb.Table_MICROS {
		step = 1
	}
	list = append(list, &bigtablepb.Mutation{Mutation: &bigtablepb.Mutation_DeleteFromColumn_{DeleteFromColumn: &bigtablepb.Mutation_DeleteFromColumn{
		FamilyName: c.family, ColumnQualifier: c.qualifier,
		// After the last timestamp of all, the end overflows to zero, which is no end.
		TimeRange: &bigtablepb.TimestampRange{StartTimestampMicros: c.micros, EndTimestampMicros: max(c.micros+step, 0)},
	}}})
	qualifier := &bigtablepb.Value{Kind: &bigtablepb.Value_RawValue{RawValue: c.qualifier}}
	timestamp := &bigtablepb.Value{Kind: &bigtablepb.Value_RawTimestampMicros{RawTimestampMicros: c.micros}}
	if aggregate.GetHllppUniqueCount() != nil {
		return append(list, &bigtablepb.Mutation{Mutation: &bigtablepb.Mutation_MergeToCell_{MergeToCell: &bigtablepb.Mutation_MergeToCell{
			FamilyName: c.family, ColumnQualifier: qualifier, Timestamp: timestamp,
			Input: &bigtablepb.Value{Kind: &bigtablepb.Value_BytesValue{BytesValue: c.value}},
		}}})
	}
	return append(list, &bigtablepb.Mutation{Mutation: &bigtablepb.Mutation_AddToCell_{AddToCell: &bigtablepb.Mutation_AddToCell{
		FamilyName: c.family, ColumnQualifier: qualifier, Timestamp: timestamp,
		Input: &bigtablepb.Value{Kind: &bigtablepb.Value_IntValue{IntValue: int64(binary.BigEndian.Uint64(c.value))}},
	}}})
}

// send writes every entry. A server refuses a whole request for one bad entry,
// so a refused batch is halved until the line at fault is alone.
func (b *batch) send(ctx context.Context, client bigtablepb.BigtableClient, table string) error {
	err := persist(ctx, func() (bool, error) {
		before := len(b.entries)
		err := b.attempt(ctx, client, table)
		return len(b.entries) < before, err
	})
	switch {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case len(b.entries) == 1 || retryable(err):
		return b.file.errorAt(b.entries[0].number, plain(err))
	}
	for half := range slices.Chunk(b.entries, (len(b.entries)+1)/2) {
		if err := (&batch{b.file, half}).send(ctx, client, table); err != nil {
			return err
		}
	}
	return nil
}

// attempt removes the entries that succeed, and fails if any is left.
func (b *batch) attempt(ctx context.Context, client bigtablepb.BigtableClient, table string) error {
	request := &bigtablepb.MutateRowsRequest{TableName: table}
	for _, e := range b.entries {
		request.Entries = append(request.Entries, e.MutateRowsRequest_Entry)
	}
	var failure error
	stream, err := client.MutateRows(ctx, request)
	for err == nil {
		var response *bigtablepb.MutateRowsResponse
		response, err = stream.Recv()
		for _, result := range response.GetEntries() {
			if cause := status.ErrorProto(result.Status); cause != nil {
				failure = cmp.Or(failure, cause)
			} else if uint64(result.Index) < uint64(len(b.entries)) {
				b.entries[result.Index] = entry{}
			}
		}
	}
	if b.entries = slices.DeleteFunc(b.entries, func(e entry) bool { return e == entry{} }); len(b.entries) == 0 {
		return nil
	}
	if errors.Is(err, io.EOF) {
		return cmp.Or(failure, status.Error(codes.Unavailable, "the server did not answer for every row"))
	}
	return err
}
