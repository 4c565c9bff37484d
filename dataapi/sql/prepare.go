package sql

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
	"weak"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"github.com/cespare/xxhash/v2"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/dataapi/sql/exec"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/tablet/api"
)

// A client is told to prepare again well before its plan stops working.
const (
	advertisedLifetime = 10 * time.Second
	planLifetime       = 40 * time.Second
)

// statement is all that any node needs to plan a prepared query again. A
// prepared query is its JSON after a header:
//
//	| format 1 | time prepared, Unix microseconds, big-endian 8 | statement |
type statement struct {
	Instance string
	Text     string
	Params   map[string]plan.ParamType `json:",omitempty"`
	// Source is the table or materialized view that the query reads.
	Source   string        `json:",omitempty"`
	Families []plan.Family `json:",omitempty"`
	// Digest covers whatever else must not change.
	Digest uint64
}

const (
	tokenFormat = 1
	headerBytes = 9
)

// boundPlan is a statement planned against one snapshot.
type boundPlan struct {
	*exec.Prepared
	instance string
	// named are the ids that the query's own text reads.
	named []string
	// id tells statements apart.
	id uint64
	// snapshot is weak so that the cache keeps no old catalog alive.
	snapshot weak.Pointer[catalog.Snapshot]
	table    api.Table
	// refusal, if set, says why the source cannot be read for now.
	refusal error
}

// PrepareQuery implements the RPC.
func (s *Service) PrepareQuery(ctx context.Context, req *pb.PrepareQueryRequest) (*pb.PrepareQueryResponse, error) {
	c, err := s.begin(ctx, req.InstanceName)
	if err != nil {
		return nil, err
	}
	p, encoded, err := s.prepare(c, req.Query, req.ParamTypes)
	if err == nil {
		err = c.mayRun(p, req.AppProfileId)
	}
	if err != nil {
		return nil, err
	}
	seal, err := s.access.Seal(ctx)
	if err != nil {
		return nil, err
	}
	s.plans().Set(string(encoded), p)
	now := s.now()
	return &pb.PrepareQueryResponse{
		Metadata:      p.metadata(),
		PreparedQuery: seal.Close(append(binary.BigEndian.AppendUint64([]byte{tokenFormat}, uint64(now.UnixMicro())), encoded...), preparedPurpose),
		ValidUntil:    timestamppb.New(now.Add(advertisedLifetime)),
	}, nil
}

// prepare plans a query afresh, and returns its encoded statement too.
func (s *Service) prepare(c caller, text string, types map[string]*pb.Type) (*boundPlan, []byte, error) {
	st := &statement{Instance: c.instance, Text: text, Params: make(map[string]plan.ParamType, len(types))}
	for name, declared := range types {
		t, lower := value.ParameterType(declared), strings.ToLower(name)
		if t == nil {
			return nil, nil, status.Errorf(codes.InvalidArgument, "Parameter '%s' must have a scalar type, or be an array of one", name)
		}
		if _, repeated := st.Params[lower]; repeated {
			return nil, nil, status.Errorf(codes.InvalidArgument, "Duplicate parameter name %s", lower)
		}
		st.Params[lower] = plan.ParamTypeOf(t)
	}
	names := c.names()
	q, err := plan.Analyze(plan.Request{Text: text, Params: st.Params}, names)
	if err != nil {
		return nil, nil, err
	}
	if st.Digest = digest(q); q.Scan != nil {
		st.Source, st.Families = q.Scan.Name, q.Scan.Families
	}
	encoded, err := json.Marshal(st)
	return bind(names, encoded, q), encoded, err
}

// digest covers a query's views, key schema and bundles.
func digest(q *plan.Query) uint64 {
	h := xxhash.New()
	// Neither hashing nor encoding these types can fail.
	for _, id := range slices.Sorted(maps.Keys(q.Schema.Relations)) {
		r := q.Schema.Relations[id]
		_ = json.NewEncoder(h).Encode(plan.Relation{Name: r.Name, Query: r.Query, Key: r.Key, Layout: r.Layout})
	}
	for _, id := range slices.Sorted(maps.Keys(q.Schema.Bundles)) {
		_, _ = h.Write(q.Schema.Bundles[id])
	}
	return h.Sum64()
}

func bind(names *instanceCatalog, encoded []byte, q *plan.Query) *boundPlan {
	snapshot := names.snapshot
	p := &boundPlan{Prepared: exec.Prepare(q), instance: names.instance, named: names.named, id: xxhash.Sum64(encoded), snapshot: weak.Make(snapshot)}
	scan := q.Scan
	if scan == nil {
		return p
	}
	table := snapshot.TableByID(scan.Table)
	p.table = api.Table{ID: table.ID, Version: table.Version}
	switch {
	case table.Disabled:
		p.refusal = api.Errorf(api.Precondition, "Table %s is disabled", table.Name)
	case scan.Layout != nil && !scan.AllowIncomplete && !resource.MaterializedViews.Get(snapshot, scan.Name).Filled:
		p.refusal = api.Errorf(api.Precondition,
			"Materialized view %s is still being filled; the hint @{allow_incomplete_view=true} reads what it has", scan.Name)
	}
	return p
}

func (p *boundPlan) metadata() *pb.ResultSetMetadata {
	schema := new(pb.ProtoSchema)
	for _, o := range p.Outputs {
		schema.Columns = append(schema.Columns, &pb.ColumnMetadata{Name: o.Name, Type: o.Type.Proto()})
	}
	return &pb.ResultSetMetadata{Schema: &pb.ResultSetMetadata_ProtoSchema{ProtoSchema: schema}}
}

var errBadToken = status.Error(codes.InvalidArgument, "Invalid prepared query. Please retry request with a valid prepared query")

const expiredMessage = "The prepared query has expired. Please re-issue the ExecuteQuery with a valid prepared query."

// expired carries the detail on which clients prepare again.
func expired(message string) error {
	s, err := status.New(codes.FailedPrecondition, message).WithDetails(&errdetails.PreconditionFailure{
		Violations: []*errdetails.PreconditionFailure_Violation{{Type: "PREPARED_QUERY_EXPIRED", Description: expiredMessage}},
	})
	if err != nil {
		return err
	}
	return s.Err()
}

// errSchemaChanged is the service's answer, which does say it twice.
func errSchemaChanged() error { return expired(expiredMessage + " : " + expiredMessage) }

// recall finds or remakes the plan of a request's prepared query.
func (s *Service) recall(c caller, req *pb.ExecuteQueryRequest) (p *boundPlan, err error) {
	token := req.PreparedQuery
	if len(token) < headerBytes || token[0] != tokenFormat {
		return nil, errBadToken
	}
	encoded := token[headerBytes:]
	p, cached := s.plans().GetIfPresent(value.Bytes(encoded).Text())
	if !cached || p.snapshot.Value() != c.snapshot {
		if p, err = replan(c, encoded); err != nil {
			return nil, err
		}
		s.plans().Set(string(encoded), p)
	}
	if p.instance != req.InstanceName {
		return nil, errBadToken
	}
	// A client that has had rows cannot switch to another plan.
	prepared := time.UnixMicro(int64(binary.BigEndian.Uint64(token[1:])))
	if len(req.ResumeToken) == 0 && s.now().Sub(prepared) > planLifetime {
		return nil, expired(expiredMessage)
	}
	return p, nil
}

func replan(c caller, encoded []byte) (*boundPlan, error) {
	st := new(statement)
	if err := json.Unmarshal(encoded, st); err != nil || st.Instance != c.instance {
		return nil, errBadToken
	}
	for _, t := range st.Params {
		if t.Kind < value.KindBool || t.Kind > value.KindDate {
			return nil, errBadToken
		}
	}
	names := c.names()
	names.pinned = st
	q, err := plan.Analyze(plan.Request{Text: st.Text, Params: st.Params}, names)
	switch {
	case names.refusal != nil:
		return nil, names.refusal
	case err != nil && st.Source != "" && c.snapshot.Table(st.Source) == nil:
		if _, err := resource.MaterializedViewName.Parse(st.Source); err == nil {
			return nil, resource.FailedToRead(st.Source)
		}
		return nil, resource.NotFound(st.Source)
	case err != nil, digest(q) != st.Digest,
		q.Scan != nil && slices.ContainsFunc(q.Scan.Reads, func(r plan.Read) bool { return r.ID == 0 }):
		return nil, errSchemaChanged()
	}
	return bind(names, encoded, q), nil
}
