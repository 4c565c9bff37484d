package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/internal/rpc"
)

const instance = "projects/bench/instances/bench-instance"

// client is one connection, used in the same way whatever the server.
type client struct {
	conn   *grpc.ClientConn
	admin  adminpb.BigtableTableAdminClient
	tables int // how many it has created
}

func dial(address string) (*client, error) {
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rpc.Codec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, err
	}
	return &client{conn: conn, admin: adminpb.NewBigtableTableAdminClient(conn)}, nil
}

func (c *client) ping(ctx context.Context) error {
	_, err := c.admin.ListTables(ctx, &adminpb.ListTablesRequest{Parent: instance})
	return err
}

// checker verifies the responses of one streaming call.
type checker interface {
	response(message []byte) error
	end() error
}

var serverStream = &grpc.StreamDesc{ServerStreams: true}

func (c *client) stream(ctx context.Context, method string, req request, check checker) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.conn.NewStream(ctx, serverStream, method)
	if err != nil {
		return err
	}
	// On a stream with one request, sending it also closes the sending side.
	if err := stream.SendMsg(req); err != nil {
		return err
	}
	resp := &response{check: check.response}
	for resp.err == nil {
		if err := stream.RecvMsg(resp); errors.Is(err, io.EOF) {
			return check.end()
		} else if err != nil {
			return err
		}
	}
	return resp.err
}

func (c *client) unary(ctx context.Context, method string, req request, check func([]byte) error) error {
	resp := &response{check: check}
	if err := c.conn.Invoke(ctx, method, req, resp); err != nil {
		return err
	}
	return resp.err
}

// await waits for the long-running operation that a call has returned.
func (c *client) await(ctx context.Context, op *longrunningpb.Operation) (err error) {
	operations := longrunningpb.NewOperationsClient(c.conn)
	for !op.GetDone() {
		time.Sleep(5 * time.Millisecond)
		if op, err = operations.GetOperation(ctx, &longrunningpb.GetOperationRequest{Name: op.GetName()}); err != nil {
			return err
		}
	}
	return status.ErrorProto(op.GetError())
}

// encode is for requests, or parts of them, that are built once.
func encode(m proto.Message) []byte {
	b, err := proto.Marshal(m)
	if err != nil {
		panic(err) // only for text that is not UTF-8
	}
	return b
}

// table is a table of rows of one shape.
type table struct {
	client *client
	id     string
	shape  shape
}

func (t table) name() string { return instance + "/tables/" + t.id }

// start begins a data request, all of which have the table's name as field 1.
func (t table) start(capacity int) []byte {
	return appendString(make([]byte, 0, 128+capacity), 1, t.name())
}

func (c *client) createTable(ctx context.Context, s shape) (table, error) {
	c.tables++
	t := table{c, fmt.Sprintf("table%d", c.tables), s}
	_, err := c.admin.CreateTable(ctx, &adminpb.CreateTableRequest{
		Parent:  instance,
		TableId: t.id,
		Table:   &adminpb.Table{ColumnFamilies: map[string]*adminpb.ColumnFamily{family: {}}},
	})
	return t, err
}

// loadedTable creates a table that holds the first n rows of an order.
func (c *client) loadedTable(ctx context.Context, s shape, n int, order func(int) rowID) (table, error) {
	t, err := c.createTable(ctx, s)
	if err != nil {
		return t, err
	}
	return t, t.load(ctx, order, 0, n)
}

func (t table) delete(ctx context.Context) error {
	_, err := t.client.admin.DeleteTable(ctx, &adminpb.DeleteTableRequest{Name: t.name()})
	return err
}

// write sets one cell with MutateRow.
func (t table) write(ctx context.Context, row rowID, column int) error {
	const rowKey, mutations = 2, 3
	var key [16]byte
	req := appendBytes(t.start(rowBytes), rowKey, row.appendKey(key[:0]))
	req = t.shape.appendSetCell(req, mutations, row, column, 0)
	return t.client.unary(ctx, bigtablepb.Bigtable_MutateRow_FullMethodName, request{req}, func([]byte) error { return nil })
}

func (t table) writeBatch(ctx context.Context, b batch) error {
	return t.client.stream(ctx, bigtablepb.Bigtable_MutateRows_FullMethodName, request{t.start(0), b.entries},
		&entryChecker{reported: make([]bool, b.rows)})
}

const (
	batchRows   = 1000
	loadCallers = 4
)

// load writes the rows that order gives for from up to to, in batches.
func (t table) load(ctx context.Context, order func(int) rowID, from, to int) error {
	p := pace{callers: loadCallers, calls: (to - from + batchRows - 1) / batchRows}
	_, err := p.drive(ctx, func(ctx context.Context, i int) error {
		first := from + i*batchRows
		return t.writeBatch(ctx, t.shape.batchOf(order, first, min(first+batchRows, to)))
	})
	return err
}

// read calls ReadRows with the encoded fields of query, which is nil for a full scan.
func (t table) read(ctx context.Context, query []byte, want answer) error {
	return t.client.stream(ctx, bigtablepb.Bigtable_ReadRows_FullMethodName,
		request{append(t.start(len(query)), query...)}, &rowChecker{answer: want})
}

// scan checks that the table holds exactly these rows.
func (t table) scan(ctx context.Context, rows []rowID) error {
	return t.read(ctx, nil, answer{shape: t.shape, rows: rows})
}

// get reads rows, given in ascending order, by their keys.
func (t table) get(ctx context.Context, rows ...rowID) error {
	return t.read(ctx, keysQuery(rows...), answer{shape: t.shape, rows: rows})
}

func keysQuery(rows ...rowID) []byte {
	const rowSet, rowKeys = 2, 1
	var key [16]byte
	set := make([]byte, 0, 16*len(rows))
	for _, row := range rows {
		set = appendBytes(set, rowKeys, row.appendKey(key[:0]))
	}
	return appendBytes(make([]byte, 0, len(set)+4), rowSet, set)
}

func filterQuery(filter *bigtablepb.RowFilter) []byte {
	return encode(&bigtablepb.ReadRowsRequest{Filter: filter})
}
