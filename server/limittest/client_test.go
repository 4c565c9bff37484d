package limittest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"testing"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/server"
)

const (
	instance = "projects/p/instances/dev"
	table    = instance + "/tables/t"
)

// request is encoded once, so that many calls can share it.
type request struct {
	method  string
	encoded []byte
}

func (r request) EncodeWire() (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(r.encoded)}, nil
}

func encode(message proto.Message) request {
	encoded, err := proto.Marshal(message)
	if err != nil {
		panic(err)
	}
	name, service := string(message.ProtoReflect().Descriptor().Name()), pb.Bigtable_ServiceDesc.ServiceName
	if _, admin := message.(*adminpb.CreateTableRequest); admin {
		service = adminpb.BigtableTableAdmin_ServiceDesc.ServiceName
	}
	return request{"/" + service + "/" + name[:len(name)-len("Request")], encoded}
}

// measured is a reply of which only the size is kept.
type measured int

func (m *measured) DecodeWire(data mem.BufferSlice) error {
	*m += measured(data.Len())
	return nil
}

func startNode(t *testing.T, config server.Config) *server.Node {
	node, err := server.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { node.Close() })
	return node
}

type client struct {
	*testing.T
	conn *grpc.ClientConn
}

func connect(t *testing.T, address string) client {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rpc.Codec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return client{t, conn}
}

// call returns the size of all the replies, or the failure of the call or of any entry.
func (c client) call(ctx context.Context, r request) (int, error) {
	stream, err := c.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, r.method)
	if err == nil {
		err = stream.SendMsg(r)
	}
	var size measured
	for err == nil {
		if r.method != pb.Bigtable_MutateRows_FullMethodName {
			err = stream.RecvMsg(&size)
			continue
		}
		var reply pb.MutateRowsResponse
		err = stream.RecvMsg(&reply)
		for i := 0; i < len(reply.Entries) && err == nil; i++ {
			err = status.ErrorProto(reply.Entries[i].Status)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return int(size), err
}

func (c client) do(message proto.Message) int {
	c.Helper()
	size, err := c.call(c.Context(), encode(message))
	if err != nil {
		c.Fatal(err)
	}
	return size
}

func createTable(id string, splits ...*adminpb.CreateTableRequest_Split) *adminpb.CreateTableRequest {
	return &adminpb.CreateTableRequest{
		Parent: instance, TableId: id, InitialSplits: splits,
		Table: &adminpb.Table{ColumnFamilies: map[string]*adminpb.ColumnFamily{"f": {}}},
	}
}

func set(qualifier string, value []byte) []*pb.Mutation {
	return []*pb.Mutation{{Mutation: &pb.Mutation_SetCell_{SetCell: &pb.Mutation_SetCell{
		FamilyName: "f", ColumnQualifier: []byte(qualifier), TimestampMicros: 1000, Value: value,
	}}}}
}

func write(key, qualifier string, value []byte) *pb.MutateRowRequest {
	return &pb.MutateRowRequest{TableName: table, RowKey: []byte(key), Mutations: set(qualifier, value)}
}

func writeRows(count int, value []byte) *pb.MutateRowsRequest {
	req := &pb.MutateRowsRequest{TableName: table}
	for i := range count {
		req.Entries = append(req.Entries, &pb.MutateRowsRequest_Entry{RowKey: fmt.Appendf(nil, "%06d", i), Mutations: set("q", value)})
	}
	return req
}

func read(filter *pb.RowFilter) *pb.ReadRowsRequest {
	return &pb.ReadRowsRequest{TableName: table, Filter: filter}
}

func valueMatches(pattern string) *pb.RowFilter {
	return &pb.RowFilter{Filter: &pb.RowFilter_ValueRegexFilter{ValueRegexFilter: []byte(pattern)}}
}

func interleave(filters ...*pb.RowFilter) *pb.RowFilter {
	return &pb.RowFilter{Filter: &pb.RowFilter_Interleave_{Interleave: &pb.RowFilter_Interleave{Filters: filters}}}
}

func query(text string) *pb.ExecuteQueryRequest {
	return &pb.ExecuteQueryRequest{InstanceName: instance, Query: text} //nolint:staticcheck // It saves preparing.
}
