package sql

import (
	"strings"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"github.com/cespare/xxhash/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/dataapi/sql/exec"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// ExecuteQuery implements the RPC, on a server whose codec is rpc.Codec.
func (s *Service) ExecuteQuery(req *pb.ExecuteQueryRequest, stream pb.Bigtable_ExecuteQueryServer) error {
	ctx := stream.Context()
	c, err := s.begin(ctx, req.InstanceName)
	if err == nil {
		stream, err = s.unseal(req, stream)
	}
	if err != nil {
		return err
	}
	p, err := s.planOf(c, req)
	if err == nil {
		err = c.mayRun(p, req.AppProfileId)
	}
	if err != nil {
		return err
	}
	if p.refusal != nil {
		return p.refusal
	}
	args, err := arguments(p.Params, req)
	if err != nil {
		return err
	}
	token := resumeToken{request: fingerprint(p, &args), now: s.now().UnixMicro()}
	if len(req.ResumeToken) > 0 {
		if err := token.resume(req.ResumeToken); err != nil {
			return err
		}
		if token.position == nil {
			return stream.SendMsg(&partialResult{token: req.ResumeToken})
		}
	}
	args.Now = token.now
	x, err := p.Bind(ctx, args)
	if err == nil && len(req.PreparedQuery) == 0 && len(req.ResumeToken) == 0 {
		err = stream.Send(&pb.ExecuteQueryResponse{Response: &pb.ExecuteQueryResponse_Metadata{Metadata: p.metadata()}})
	}
	if err != nil {
		return err
	}
	results := newResults(stream, p.Outputs, token)
	if err := x.Run(ctx, exec.Source{Data: s.data, Table: p.table, Budget: &s.budget}, token.position, results); err != nil {
		return err // which may be a panic's, so results does not go back to its pool
	}
	defer results.release()
	return results.end()
}

func (s *Service) planOf(c caller, req *pb.ExecuteQueryRequest) (*boundPlan, error) {
	text := req.Query //nolint:staticcheck // Older clients still send it.
	switch prepared := len(req.PreparedQuery) > 0; {
	case prepared == (text != ""):
		return nil, status.Error(codes.InvalidArgument, "Exactly one of query and prepared_query must be set")
	case prepared && req.DataFormat != nil:
		return nil, status.Error(codes.InvalidArgument, "data_format must not be set along with prepared_query")
	case prepared:
		return s.recall(c, req)
	}
	types := make(map[string]*pb.Type, len(req.Params))
	for name, v := range req.Params {
		if types[name] = v.GetType(); v.GetType() == nil {
			return nil, errNoType(name)
		}
	}
	p, _, err := s.prepare(c, text, types)
	return p, err
}

func errNoType(name string) error {
	return status.Errorf(codes.InvalidArgument, "params '%s' has no type", name)
}

func arguments(declared map[string]plan.ParamType, req *pb.ExecuteQueryRequest) (args exec.Arguments, err error) {
	args.Params = make(map[string]value.Value, len(declared))
	for name, given := range req.Params {
		lower := strings.ToLower(name)
		want, ok := declared[lower]
		if !ok {
			continue
		}
		if _, repeated := args.Params[lower]; repeated {
			return args, status.Errorf(codes.InvalidArgument, "Duplicate parameter name %s", lower)
		}
		if args.Params[lower], err = argument(name, want, given); err != nil {
			return args, err
		}
	}
	for name := range declared {
		if _, ok := args.Params[name]; !ok {
			return args, status.Errorf(codes.InvalidArgument, "params does not contain key '%s'", name)
		}
	}
	if len(req.ViewParameters) > 0 {
		args.ViewParams = make(map[string]value.Value, len(req.ViewParameters))
	}
	for name, given := range req.ViewParameters {
		if _, ok := given.GetKind().(*pb.Value_StringValue); !ok {
			return args, status.Errorf(codes.InvalidArgument, "view_parameters '%s' must be a STRING", name)
		}
		args.ViewParams[name] = value.Text(given.GetStringValue())
	}
	return args, nil
}

func argument(name string, want plan.ParamType, given *pb.Value) (value.Value, error) {
	t := value.ParameterType(given.GetType())
	switch {
	case given.GetType() == nil:
		return value.Null(), errNoType(name)
	case t == nil:
		return value.Null(), status.Errorf(codes.InvalidArgument, "params '%s' has an unsupported type but expected type %s", name, want.Type())
	case plan.ParamTypeOf(t) != want:
		return value.Null(), status.Errorf(codes.InvalidArgument, "params '%s' has type %s but expected type %s", name, t, want.Type())
	}
	v, err := value.Parameter(t, given)
	if err != nil {
		return v, status.Errorf(codes.InvalidArgument, "params '%s' is invalid: %v", name, err)
	}
	return v, nil
}

// fingerprint tells whether a resumed request is the one that began.
func fingerprint(p *boundPlan, args *exec.Arguments) uint64 {
	var buffer [128]byte
	sum := p.id
	for i, named := range [...]map[string]value.Value{args.Params, args.ViewParams} {
		for name, v := range named {
			sum += xxhash.Sum64(value.AppendAll(append(buffer[:0], byte(i)), value.Text(name), v)) // in any order
		}
	}
	return sum
}
