package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// endChangeStream lets the table be deleted.
func (t table) endChangeStream(ctx context.Context) error {
	return t.server.await(ctx, func() (*longrunningpb.Operation, error) {
		return t.server.admin.UpdateTable(ctx, &adminpb.UpdateTableRequest{
			Table: &adminpb.Table{Name: t.name()}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"change_stream_config"}}})
	})
}

// readChanges replays the change stream of a load, as a consumer that has fallen behind does.
func readChanges(ctx context.Context, s *server, cfg config) (round, error) {
	d := dataset{shape: smallRow, share: 0.2, changeStream: true}
	t, err := s.createTable(ctx, d, 0)
	if err != nil {
		return nil, err
	}
	req := &bigtablepb.ReadChangeStreamRequest{
		TableName: t.name(),
		StartFrom: &bigtablepb.ReadChangeStreamRequest_StartTime{StartTime: timestamppb.Now()},
	}
	rows := d.rows(cfg)
	err = t.load(ctx, inOrder, 0, rows)
	req.EndTime = timestamppb.New(time.Now().Add(time.Millisecond))
	return func(ctx context.Context) (sample, error) {
		result, err := s.measure(ctx, cfg.pace(1), func(ctx context.Context, _ int) error { return t.checkChanges(ctx, req, rows) })
		return result.times(rows), err
	}, err
}

// checkChanges wants one change for each of the first so many rows, in any order.
func (t table) checkChanges(ctx context.Context, req *bigtablepb.ReadChangeStreamRequest, rows int) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	seen, count := make([]bool, rows), 0
	stream, err := t.server.data.ReadChangeStream(ctx, req)
	for err == nil {
		var resp *bigtablepb.ReadChangeStreamResponse
		resp, err = stream.Recv()
		change := resp.GetDataChange()
		if change == nil {
			continue
		}
		row, ok := rowOf(change.GetRowKey())
		if !ok || row >= rowID(rows) || seen[row] || len(change.GetChunks()) != 1 ||
			!bytes.Equal(change.GetChunks()[0].GetMutation().GetSetCell().GetValue(), t.shape.value(nil, row, 0, 0)) {
			return wrong("the stream has the change %v", change)
		}
		seen[row] = true
		count++
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if count != rows {
		return wrong("the stream has %d of %d changes", count, rows)
	}
	return nil
}
