package sql_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/server"
)

const instance = "projects/p/instances/dev"

// fixture is a running node, reached through raw stubs.
type fixture struct {
	testing.TB
	config    server.Config
	node      *server.Node
	conn      *grpc.ClientConn
	data      pb.BigtableClient
	tables    adminpb.BigtableTableAdminClient
	instances adminpb.BigtableInstanceAdminClient
	// skew is added to the node's clock.
	skew atomic.Int64
}

func start(t testing.TB, config server.Config) *fixture {
	f := &fixture{TB: t, config: config}
	f.config.Now = f.now
	f.open()
	t.Cleanup(f.close)
	return f
}

func (f *fixture) now() time.Time { return time.Now().Add(time.Duration(f.skew.Load())) }

func (f *fixture) open() {
	var err error
	f.node, err = server.Start(f.Context(), f.config)
	f.must(err)
	f.conn, err = grpc.NewClient(fmt.Sprint("passthrough:///", f.node.Addr()), grpc.WithTransportCredentials(insecure.NewCredentials()))
	f.must(err)
	f.data, f.tables, f.instances = pb.NewBigtableClient(f.conn), adminpb.NewBigtableTableAdminClient(f.conn), adminpb.NewBigtableInstanceAdminClient(f.conn)
}

func (f *fixture) close() { f.must(errors.Join(f.conn.Close(), f.node.Close())) }

func (f *fixture) must(err error) {
	if f.Helper(); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) ok(_ proto.Message, err error) { f.Helper(); f.must(err) }

func parse[M any, P interface {
	*M
	proto.Message
}](format string, args ...any) P {
	message := P(new(M))
	if err := prototext.Unmarshal(fmt.Appendf(nil, format, args...), message); err != nil {
		panic(err)
	}
	return message
}

const (
	intInput = `input_type {int64_type {encoding {big_endian_bytes {}}}}`
	// usual are the families of most tables, created out of name order.
	usual = `column_families {key: "p" value {}} column_families {key: "m" value {}}
		column_families {key: "hits" value {value_type {aggregate_type {` + intInput + ` sum {}}}}}
		column_families {key: "seen" value {value_type {aggregate_type {` + intInput + ` hllpp_unique_count {}}}}}`
	// orgAndSeq is a row key schema.
	orgAndSeq = `row_key_schema {encoding {ordered_code_bytes {}}
		fields {field_name: "org" type {string_type {encoding {utf8_bytes {}}}}}
		fields {field_name: "seq" type {int64_type {encoding {ordered_code_bytes {}}}}}}`
)

func tableName(id string) string { return instance + "/tables/" + id }

func (f *fixture) createTable(id, table string, splits ...string) {
	f.Helper()
	req := parse[adminpb.CreateTableRequest](`parent: %q table_id: %q table {%s}`, instance, id, table)
	for _, key := range splits {
		req.InitialSplits = append(req.InitialSplits, &adminpb.CreateTableRequest_Split{Key: []byte(key)})
	}
	f.ok(f.tables.CreateTable(f.Context(), req))
}

// set writes "family:qualifier" at a time in milliseconds.
func set(column string, millis int64, value string) *pb.Mutation {
	family, qualifier, _ := strings.Cut(column, ":")
	return &pb.Mutation{Mutation: &pb.Mutation_SetCell_{SetCell: &pb.Mutation_SetCell{
		FamilyName: family, ColumnQualifier: []byte(qualifier), TimestampMicros: millis * 1000, Value: []byte(value),
	}}}
}

func add(column string, millis, n int64) *pb.Mutation {
	family, qualifier, _ := strings.Cut(column, ":")
	return parse[pb.Mutation](`add_to_cell {family_name: %q column_qualifier {raw_value: %q} timestamp {raw_timestamp_micros: %d} input {int_value: %d}}`,
		family, qualifier, millis*1000, n)
}

func deleteRow() *pb.Mutation { return parse[pb.Mutation](`delete_from_row {}`) }

func bigEndian[T int64 | float32 | float64](numbers ...T) string {
	encoded, _ := binary.Append(nil, binary.BigEndian, numbers)
	return string(encoded)
}

func (f *fixture) mutate(table, key string, mutations ...*pb.Mutation) {
	f.Helper()
	f.ok(f.data.MutateRow(f.Context(), &pb.MutateRowRequest{TableName: tableName(table), RowKey: []byte(key), Mutations: mutations}))
}

// load writes n rows in bulk.
func (f *fixture) load(table string, n int, row func(i int) (string, []*pb.Mutation)) {
	f.Helper()
	const batch = 2000
	for first := 0; first < n; first += batch {
		req := &pb.MutateRowsRequest{TableName: tableName(table)}
		for i := first; i < min(first+batch, n); i++ {
			key, mutations := row(i)
			req.Entries = append(req.Entries, &pb.MutateRowsRequest_Entry{RowKey: []byte(key), Mutations: mutations})
		}
		responses, err := drain(f.data.MutateRows(f.Context(), req))
		f.must(err)
		for _, response := range responses {
			for _, entry := range response.Entries {
				f.must(status.ErrorProto(entry.Status))
			}
		}
	}
}

func drain[M any](stream interface{ Recv() (*M, error) }, err error) (messages []*M, _ error) {
	for err == nil {
		var message *M
		if message, err = stream.Recv(); err == nil {
			messages = append(messages, message)
		}
	}
	if errors.Is(err, io.EOF) {
		return messages, nil
	}
	return messages, err
}

func (f *fixture) createLogicalView(id, query string) error {
	_, err := f.instances.CreateLogicalView(f.Context(), &adminpb.CreateLogicalViewRequest{
		Parent: instance, LogicalViewId: id, LogicalView: &adminpb.LogicalView{Query: query},
	})
	return err
}

func (f *fixture) createView(id, query string) error {
	_, err := f.instances.CreateMaterializedView(f.Context(), &adminpb.CreateMaterializedViewRequest{
		Parent: instance, MaterializedViewId: id, MaterializedView: &adminpb.MaterializedView{Query: query},
	})
	return err
}

func (f *fixture) dropView(id string) {
	f.Helper()
	f.ok(f.instances.DeleteMaterializedView(f.Context(), &adminpb.DeleteMaterializedViewRequest{Name: instance + "/materializedViews/" + id}))
}

// params are values in text format, by name.
type params map[string]string

func bytesParam(s string) string  { return fmt.Sprintf(`type {bytes_type {}} bytes_value: %q`, s) }
func stringParam(s string) string { return fmt.Sprintf(`type {string_type {}} string_value: %q`, s) }
func intParam(n int64) string     { return fmt.Sprintf(`type {int64_type {}} int_value: %d`, n) }

// statement is a prepared query with its arguments.
type statement struct {
	*pb.ExecuteQueryRequest
	columns []*pb.ColumnMetadata
}

func (f *fixture) prepare(query string, given params) (*statement, error) {
	req := &pb.PrepareQueryRequest{InstanceName: instance, Query: query, ParamTypes: map[string]*pb.Type{}}
	values := map[string]*pb.Value{}
	for name, text := range given {
		values[name] = parse[pb.Value]("%s", text)
		req.ParamTypes[name] = values[name].Type
	}
	prepared, err := f.data.PrepareQuery(f.Context(), req)
	return &statement{
		&pb.ExecuteQueryRequest{InstanceName: instance, PreparedQuery: prepared.GetPreparedQuery(), Params: values},
		prepared.GetMetadata().GetProtoSchema().GetColumns(),
	}, err
}

// checkpoint is a resume token, and the number of rows that it releases.
type checkpoint struct {
	token []byte
	rows  int
}

// decode checks the framing of a whole stream, as a client does, and spells its rows.
func (f *fixture) decode(columns []*pb.ColumnMetadata, responses []*pb.ExecuteQueryResponse) (rows []string, checkpoints []checkpoint) {
	f.Helper()
	var batch []byte
	for i, response := range responses {
		results := response.GetResults()
		if batch = append(batch, results.GetProtoRowsBatch().GetBatchData()...); results == nil || results.Reset_ != (i == 0) && len(responses) > 1 {
			f.Fatalf("message %d is %.200v", i, response)
		}
		if results.BatchChecksum != nil {
			var values pb.ProtoRows
			if len(batch) == 0 || crc32.Checksum(batch, crc32.MakeTable(crc32.Castagnoli)) != *results.BatchChecksum {
				f.Fatal("bad checksum")
			}
			f.must(proto.Unmarshal(batch, &values))
			for row := range slices.Chunk(values.Values, len(columns)) {
				rows = append(rows, spellAll(row, func(i int) *pb.Type { return columns[i].Type }))
			}
			batch = nil
		}
		if len(results.ResumeToken) > 0 && len(batch) == 0 {
			checkpoints = append(checkpoints, checkpoint{results.ResumeToken, len(rows)})
		} else if len(results.ResumeToken) > 0 || i == len(responses)-1 {
			f.Fatalf("message %d has a token within a batch, or is the last and has none", i)
		}
	}
	return rows, checkpoints
}

func spellAll(values []*pb.Value, typeAt func(int) *pb.Type) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = spell(typeAt(i), v)
	}
	return strings.Join(texts, ", ")
}

// spell writes a value whose kind must suit its type. Timestamps are in milliseconds.
func spell(t *pb.Type, v *pb.Value) string {
	members := v.GetArrayValue().GetValues()
	switch kind := v.Kind.(type) {
	case nil:
		return "NULL"
	case *pb.Value_BytesValue:
		if t.GetBytesType() != nil || t.GetProtoType() != nil {
			return strings.Trim(strconv.Quote(string(kind.BytesValue)), `"`)
		}
	case *pb.Value_StringValue:
		if t.GetStringType() != nil {
			return strconv.Quote(kind.StringValue)
		}
	case *pb.Value_IntValue:
		if t.GetInt64Type() != nil || t.GetEnumType() != nil {
			return fmt.Sprint(kind.IntValue)
		}
	case *pb.Value_BoolValue:
		if t.GetBoolType() != nil {
			return fmt.Sprint(kind.BoolValue)
		}
	case *pb.Value_FloatValue:
		if t.GetFloat32Type() != nil || t.GetFloat64Type() != nil {
			return fmt.Sprintf("%.3f", math.Round(kind.FloatValue*1000+1e-6)/1000)
		}
	case *pb.Value_TimestampValue:
		if t.GetTimestampType() != nil {
			return fmt.Sprint("@", kind.TimestampValue.AsTime().UnixMilli())
		}
	case *pb.Value_DateValue:
		if t.GetDateType() != nil {
			return fmt.Sprintf("%d-%d-%d", kind.DateValue.Year, kind.DateValue.Month, kind.DateValue.Day)
		}
	case *pb.Value_ArrayValue:
		switch t := t.Kind.(type) {
		case *pb.Type_ArrayType:
			return "[" + spellAll(members, func(int) *pb.Type { return t.ArrayType.ElementType }) + "]"
		case *pb.Type_StructType:
			return "(" + spellAll(members, func(i int) *pb.Type { return t.StructType.Fields[i].Type }) + ")"
		case *pb.Type_MapType:
			var entries []string
			for _, entry := range members {
				pair := entry.GetArrayValue().Values
				entries = append(entries, spell(t.MapType.KeyType, pair[0])+"="+spell(t.MapType.ValueType, pair[1]))
			}
			return "{" + strings.Join(entries, " ") + "}"
		}
	}
	return fmt.Sprintf("<%v as %v>", v, t)
}

func (f *fixture) execute(s *statement) ([]string, []checkpoint, error) {
	f.Helper()
	responses, err := drain(f.data.ExecuteQuery(f.Context(), s.ExecuteQueryRequest))
	if err != nil {
		return nil, nil, err
	}
	rows, checkpoints := f.decode(s.columns, responses)
	return rows, checkpoints, nil
}

func outcome(rows []string, err error) string {
	if err != nil {
		return fmt.Sprintf("! %s: %s", status.Code(err), status.Convert(err).Message())
	}
	return strings.Join(rows, "; ")
}

func (f *fixture) run(s *statement) string {
	f.Helper()
	rows, _, err := f.execute(s)
	return outcome(rows, err)
}

// query is the rows of a query, or ! and its error.
func (f *fixture) query(query string, given params) string {
	f.Helper()
	s, err := f.prepare(query, given)
	if err != nil {
		return outcome(nil, err)
	}
	return f.run(s)
}

// matches compares outcomes, of which an error need only contain what is wanted.
func matches(got, want string) bool {
	cause, fails := strings.CutPrefix(want, "! ")
	return got == want || fails && strings.HasPrefix(got, "! ") && strings.Contains(got, cause)
}

func (f *fixture) compare(what, got, want string) {
	if f.Helper(); !matches(got, want) {
		f.Errorf("%s\n got %.2000s\nwant %.2000s", what, got, want)
	}
}

func (f *fixture) expect(query string, given params, want string) {
	f.Helper()
	f.compare(query, f.query(query, given), want)
}

// eventually waits for two outcomes to agree.
func (f *fixture) eventually(what string, outcomes func() (got, want string)) {
	f.Helper()
	got, want := outcomes()
	for deadline := time.Now().Add(time.Minute); !matches(got, want) && time.Now().Before(deadline); got, want = outcomes() {
		time.Sleep(2 * time.Millisecond)
	}
	if f.compare(what, got, want); !matches(got, want) {
		f.FailNow()
	}
}

func (f *fixture) await(query, want string) {
	f.Helper()
	f.eventually(query, func() (string, string) { return f.query(query, nil), want })
}

// cells spells what ReadRows finds in a materialized view.
func (f *fixture) cells(view string) string {
	f.Helper()
	responses, err := drain(f.data.ReadRows(f.Context(), &pb.ReadRowsRequest{MaterializedViewName: instance + "/materializedViews/" + view}))
	var rows []string
	var family, qualifier string
	for _, response := range responses {
		for _, chunk := range response.Chunks {
			if len(chunk.RowKey) > 0 {
				rows = append(rows, fmt.Sprintf("%q", chunk.RowKey))
			}
			if chunk.FamilyName != nil {
				family = chunk.FamilyName.Value
			}
			if chunk.Qualifier != nil {
				qualifier = string(chunk.Qualifier.Value)
			}
			rows[len(rows)-1] += fmt.Sprintf(" %s:%s@%d=%x", family, qualifier, chunk.TimestampMicros/1000, chunk.Value)
		}
	}
	return outcome(rows, err)
}
