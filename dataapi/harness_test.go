package dataapi_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/server"
)

const (
	instance = "projects/p/instances/dev"
	table    = instance + "/tables/t"
)

// fixture is a running node with the table t, which has the plain families a
// and b and one family of each aggregate.
type fixture struct {
	*testing.T
	node      *server.Node
	conn      *grpc.ClientConn
	data      pb.BigtableClient
	tables    adminpb.BigtableTableAdminClient
	instances adminpb.BigtableInstanceAdminClient
	client    *bigtable.Client
	table     *bigtable.Table
	// skew is added to the node's clock.
	skew atomic.Int64
}

func start(t *testing.T, splits ...string) *fixture {
	t.Parallel()
	f := &fixture{T: t}
	node, err := server.Start(t.Context(), server.Config{Now: f.now})
	f.must(err)
	t.Cleanup(func() { f.must(node.Close()) })
	f.node, f.conn = node, dial(t, node.Addr())
	f.data, f.tables = pb.NewBigtableClient(f.conn), adminpb.NewBigtableTableAdminClient(f.conn)
	f.instances = adminpb.NewBigtableInstanceAdminClient(f.conn)
	f.client, err = bigtable.NewClientWithConfig(t.Context(), "p", "dev",
		bigtable.ClientConfig{MetricsProvider: bigtable.NoopMetricsProvider{}}, option.WithGRPCConn(f.conn), option.WithoutAuthentication())
	f.must(err)
	t.Cleanup(func() { _ = f.client.Close() })
	f.table = f.client.Open("t")

	families := `column_families {key: "a" value {}} column_families {key: "b" value {}}`
	for name, aggregator := range map[string]string{"sum": "sum", "min": "min", "max": "max", "uniq": "hllpp_unique_count"} {
		families += fmt.Sprintf(`column_families {key: %q value {value_type {aggregate_type {
			input_type {int64_type {encoding {big_endian_bytes {}}}} %s {}}}}}`, name, aggregator)
	}
	req := parse[adminpb.CreateTableRequest](`parent: %q table_id: "t" table {%s}`, instance, families)
	for _, key := range splits {
		req.InitialSplits = append(req.InitialSplits, &adminpb.CreateTableRequest_Split{Key: []byte(key)})
	}
	f.ok(f.tables.CreateTable(t.Context(), req))
	return f
}

func dial(t *testing.T, address string) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (f *fixture) now() time.Time { return time.Now().Add(time.Duration(f.skew.Load())) }

func (f *fixture) schema() *catalog.Table {
	snapshot, err := f.node.Catalog().Snapshot(f.Context())
	f.must(err)
	return snapshot.Table(table)
}

func (f *fixture) must(err error) {
	if f.Helper(); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) ok(_ proto.Message, err error) {
	f.Helper()
	f.must(err)
}

// refused expects an error with a code and a phrase.
func (f *fixture) refused(about string, err error, code codes.Code, phrase string) {
	if f.Helper(); status.Code(err) != code || !strings.Contains(status.Convert(err).Message(), phrase) {
		f.Errorf("%.200s: got %.400v, want %v with %q", about, err, code, phrase)
	}
}

func (f *fixture) equal(about string, got []string, want ...string) {
	if f.Helper(); !slices.Equal(got, want) {
		f.Errorf("%s:\n got %q\nwant %q", about, got, want)
	}
}

// parse makes a message of its text form.
func parse[M any, P interface {
	*M
	proto.Message
}](format string, args ...any) P {
	m := P(new(M))
	if err := prototext.Unmarshal(fmt.Appendf(nil, format, args...), m); err != nil {
		panic(fmt.Sprintf("%v in %s", err, fmt.Sprintf(format, args...)))
	}
	return m
}

// aimed gives a request the table t, unless it names a target of its own.
func aimed(request string) string {
	if strings.Contains(request, "table_name") || strings.Contains(request, "view_name") {
		return request
	}
	return fmt.Sprintf("table_name: %q %s", table, request)
}

func drain[M any](stream interface{ Recv() (*M, error) }, err error) (messages []*M, _ error) {
	for err == nil {
		var m *M
		if m, err = stream.Recv(); err == nil {
			messages = append(messages, m)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return messages, err
}

func featureHeader(flags *pb.FeatureFlags) metadata.MD {
	encoded, _ := proto.Marshal(flags)
	return metadata.Pairs("bigtable-features", base64.URLEncoding.EncodeToString(encoded))
}

func (f *fixture) responses(request string) ([]*pb.ReadRowsResponse, error) {
	ctx := metadata.NewOutgoingContext(f.Context(), featureHeader(&pb.FeatureFlags{ReverseScans: true, LastScannedRowResponses: true}))
	return drain(f.data.ReadRows(ctx, parse[pb.ReadRowsRequest]("%s", aimed(request))))
}

// cells prints each cell as key/family:qualifier@milliseconds=value, then labels.
func cells(responses []*pb.ReadRowsResponse) (printed []string) {
	var key, family, qualifier string
	for _, response := range responses {
		for _, c := range response.Chunks {
			if c.RowKey != nil {
				key = string(c.RowKey)
			}
			if c.FamilyName != nil {
				family = c.FamilyName.Value
			}
			if c.Qualifier != nil {
				qualifier = string(c.Qualifier.Value)
			}
			millis := strings.TrimSuffix(fmt.Sprintf("%d.%03d", c.TimestampMicros/1000, c.TimestampMicros%1000), ".000")
			text := fmt.Sprintf("%s/%s:%s@%s=%s", key, family, qualifier, millis, c.Value)
			printed = append(printed, strings.Join(append([]string{text}, c.Labels...), " "))
		}
	}
	return printed
}

func (f *fixture) read(request string) []string {
	f.Helper()
	responses, err := f.responses(request)
	f.must(err)
	return cells(responses)
}

func (f *fixture) keys(request string) (keys []string) {
	f.Helper()
	for _, c := range f.read(request) {
		key, _, _ := strings.Cut(c, "/")
		keys = append(keys, key)
	}
	return slices.Compact(keys)
}

func (f *fixture) readError(request string) error {
	_, err := f.responses(request)
	return err
}

func (f *fixture) mutate(request string) error {
	_, err := f.data.MutateRow(f.Context(), parse[pb.MutateRowRequest]("%s", aimed(request)))
	return err
}

// mutateRows returns the outcome of each entry, and of the call.
func (f *fixture) mutateRows(request string) (outcomes []error, err error) {
	f.Helper()
	responses, err := drain(f.data.MutateRows(f.Context(), parse[pb.MutateRowsRequest]("%s", aimed(request))))
	for _, response := range responses {
		for _, entry := range response.Entries {
			if entry.Index != int64(len(outcomes)) || entry.Status == nil {
				f.Fatalf("entry %d is %v", len(outcomes), entry)
			}
			outcomes = append(outcomes, status.ErrorProto(entry.Status))
		}
	}
	return outcomes, err
}

func (f *fixture) checkAndMutate(request string) (bool, error) {
	response, err := f.data.CheckAndMutateRow(f.Context(), parse[pb.CheckAndMutateRowRequest]("%s", aimed(request)))
	return response.GetPredicateMatched(), err
}

func (f *fixture) modify(request string) (*pb.Row, error) {
	response, err := f.data.ReadModifyWriteRow(f.Context(), parse[pb.ReadModifyWriteRowRequest]("%s", aimed(request)))
	return response.GetRow(), err
}

func (f *fixture) samples(request string) (keys []string) {
	f.Helper()
	samples, err := drain(f.data.SampleRowKeys(f.Context(), parse[pb.SampleRowKeysRequest]("%s", aimed(request))))
	f.must(err)
	for i, sample := range samples {
		if keys = append(keys, string(sample.RowKey)); i > 0 && sample.OffsetBytes < samples[i-1].OffsetBytes {
			f.Errorf("the offsets fall: %v", samples)
		}
	}
	return keys
}

// set is the text of a SetCell of "family:qualifier", at a time in milliseconds.
func set(column string, millis int, value string) string {
	family, qualifier, _ := strings.Cut(column, ":")
	return fmt.Sprintf("{set_cell {family_name: %q column_qualifier: %q timestamp_micros: %d value: %q}}", family, qualifier, millis*1000, value)
}

// aggregate is the text of an add_to_cell or a merge_to_cell of column q at time 0.
func aggregate(kind, family, input string) string {
	return fmt.Sprintf(`{%s {family_name: %q column_qualifier {raw_value: "q"} timestamp {raw_timestamp_micros: 0} input {%s}}}`, kind, family, input)
}

func add(family string, n int) string {
	return aggregate("add_to_cell", family, fmt.Sprint("int_value: ", n))
}

func row(key string, mutations ...string) string {
	return fmt.Sprintf("row_key: %q mutations: [%s] ", key, strings.Join(mutations, ","))
}

func entries(rows ...string) string { return "entries {" + strings.Join(rows, "} entries {") + "}" }

func (f *fixture) put(key string, mutations ...string) {
	f.Helper()
	f.must(f.mutate(row(key, mutations...)))
}
