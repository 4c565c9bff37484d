package admin_test

import (
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func allMethods() (methods []protoreflect.MethodDescriptor) {
	data := bigtablepb.File_google_bigtable_v2_bigtable_proto.Services().Get(0)
	for _, service := range append([]protoreflect.ServiceDescriptor{data}, adminServices...) {
		for i := range service.Methods().Len() {
			methods = append(methods, service.Methods().Get(i))
		}
	}
	return methods
}

// send calls an RPC of any shape, and reads no further than its first response.
func (f *fixture) send(m protoreflect.MethodDescriptor, request proto.Message) error {
	timeout := time.Minute
	if m.Name() == "ReadChangeStream" && proto.Size(request) > 0 {
		timeout = 100 * time.Millisecond // a valid request waits for changes
	}
	ctx, cancel := context.WithTimeout(f.ctx, timeout)
	defer cancel()
	stream, err := f.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, pathOf(m))
	if err == nil {
		err = stream.SendMsg(request)
	}
	if err == nil {
		err = stream.RecvMsg(f.parse(m.Output(), ""))
	}
	if errors.Is(err, io.EOF) || status.Code(err) == codes.DeadlineExceeded && timeout < time.Minute {
		return nil
	}
	return err
}

// documentedStates reads the compatibility page's tables of RPCs.
func documentedStates(t *testing.T) map[string]string {
	page, err := os.ReadFile("../docs/compatibility.md")
	if err != nil {
		t.Fatal(err)
	}
	states, service := map[string]string{}, ""
	pattern := regexp.MustCompile("(?m)^### `(google\\.[\\w.]+)`|^\\| `([A-Z]\\w+)` \\| (served|unimplemented) \\|")
	for _, match := range pattern.FindAllStringSubmatch(string(page), -1) {
		if match[1] != "" {
			service = match[1]
		} else {
			states[service+"."+match[2]] = match[3]
		}
	}
	return states
}

func TestEmptyRequestsMatchTheCompatibilityPage(t *testing.T) {
	f := start(t)
	states := documentedStates(t)
	needNothing := []protoreflect.Name{"ListOperations", "GetClientConfiguration"}
	for _, m := range allMethods() {
		state := states[string(m.FullName())]
		delete(states, string(m.FullName()))
		s := status.Convert(f.send(m, f.parse(m.Input(), "")))
		switch {
		case state == "unimplemented" && s.Code() == codes.Unimplemented && strings.Contains(s.Message(), string(m.Name())):
		case state == "served" && s.Code() == codes.InvalidArgument:
		case state == "served" && s.Code() == codes.OK && slices.Contains(needNothing, m.Name()):
		default:
			t.Errorf("%s is documented as %q, and answers an empty request with %v", m.FullName(), state, s)
		}
	}
	for name := range states {
		t.Errorf("%s is documented, but is no RPC", name)
	}
}

// populate makes one of each resource that a mangler names, unless it is there.
func (f *fixture) populate() {
	for _, call := range [][2]string{
		{"CreateTable", `parent: "$I" table_id: "t" table { column_families { key: "f" } change_stream_config { retention_period { seconds: 86400 } } }`},
		{"CreateBackup", `parent: "$C" backup_id: "t" backup { source_table: "$T" expire_time ` + f.in(day) + ` }`},
		{"CreateAppProfile", `parent: "$I" app_profile_id: "t" app_profile { ` + anyCluster + ` }`},
		{"CreateAuthorizedView", `parent: "$T" authorized_view_id: "t" authorized_view { subset_view { row_prefixes: "" } }`},
		{"CreateSchemaBundle", `parent: "$T" schema_bundle_id: "t" schema_bundle { ` + avroRecord("int") + ` }`},
		{"CreateLogicalView", `parent: "$I" logical_view_id: "l" logical_view { query: "SELECT _key FROM t" }`},
		{"CreateMaterializedView", createMaterialized("m", countQuery)},
	} {
		if _, err := f.try(call[0], call[1]); status.Code(err) != codes.AlreadyExists {
			f.must(err)
		}
	}
}

// mangler fills requests at random. It favours the names of real resources, so
// that bad values get past the first check.
type mangler struct {
	*rand.Rand
	// target is the name that the request's first text field gets, if it is set.
	target string
	// paths are the field names met so far, which make plausible masks.
	paths []string
}

var (
	realNames = strings.Fields(abbreviations.Replace(`$P $I $T $C $C/backups/t $C/memoryLayer $I/appProfiles/t $T/authorizedViews/t
		$T/schemaBundles/t $I/logicalViews/l $I/materializedViews/m $I/clusters/- $P/instances/-`))
	oddTexts   = []string{"", "f", "t", "new-thing", "*", "/", "é\x00", "(", instance + "/tables/", project + "/locations/z", strings.Repeat("x/", 3000)}
	oddNumbers = []int64{0, 1, 2, -1, 1000, 7 * 86400, math.MaxInt32, math.MinInt32, math.MaxInt64, math.MinInt64}
)

func pick[T any](r *mangler, from []T) T { return from[r.IntN(len(from))] }

func (r *mangler) fill(m protoreflect.Message, depth int) {
	for i, fields := 0, m.Descriptor().Fields(); i < fields.Len(); i++ {
		field := fields.Get(i)
		// The first fields of a request hold its target. The rest thin out with depth.
		if (r.target == "" || field.Kind() == protoreflect.BytesKind) && r.IntN(8) <= depth+2 {
			continue
		}
		r.paths = append(r.paths, string(field.Name()))
		switch {
		case field.IsMap():
			entries := m.Mutable(field).Map()
			entries.Set(r.value(field.MapKey(), protoreflect.Value{}, depth).MapKey(), r.value(field.MapValue(), entries.NewValue(), depth))
		case field.IsList():
			for list := m.Mutable(field).List(); list.Len() == 0 || r.IntN(3) == 0; {
				list.Append(r.value(field, list.NewElement(), depth))
			}
		default:
			m.Set(field, r.value(field, m.NewField(field), depth))
		}
	}
}

func (r *mangler) value(field protoreflect.FieldDescriptor, blank protoreflect.Value, depth int) protoreflect.Value {
	n := pick(r, oddNumbers)
	switch field.Kind() {
	case protoreflect.MessageKind:
		r.fill(blank.Message(), depth+1)
		return blank
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(r.text(field))
	case protoreflect.BytesKind:
		return protoreflect.ValueOfBytes([]byte(pick(r, oddTexts)))
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(n != 0)
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(n))
	case protoreflect.Int32Kind:
		return protoreflect.ValueOfInt32(int32(n))
	case protoreflect.Int64Kind:
		return protoreflect.ValueOfInt64(n)
	case protoreflect.DoubleKind:
		return protoreflect.ValueOfFloat64(float64(n) / float64(pick(r, oddNumbers)))
	default:
		return blank
	}
}

func (r *mangler) text(field protoreflect.FieldDescriptor) (text string) {
	switch {
	case r.target != "":
		text, r.target = r.target, ""
		return text
	case field.Name() == "paths":
		return pick(r, r.paths)
	case field.Name() == "app_profile_id" && r.IntN(4) > 0:
		return ""
	case r.IntN(6) == 0:
		return pick(r, realNames)
	case r.IntN(2) == 0:
		return "f"
	}
	return pick(r, oddTexts)
}

func TestMalformedRequestsGetFittingStatuses(t *testing.T) {
	f := start(t)
	states := documentedStates(t)
	fitting := []codes.Code{
		codes.OK, codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.FailedPrecondition,
		codes.Aborted, codes.ResourceExhausted, codes.PermissionDenied, codes.OutOfRange, codes.Unimplemented,
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, m := range allMethods() {
		if states[string(m.FullName())] != "served" {
			continue
		}
		f.populate()
		for _, target := range append([]string{""}, realNames...) {
			for range 40 {
				request := f.parse(m.Input(), "")
				(&mangler{Rand: random, target: target}).fill(request.ProtoReflect(), 0)
				s := status.Convert(f.send(m, request))
				if !slices.Contains(fitting, s.Code()) {
					t.Fatalf("%s answers %.300v to %.2000v", m.FullName(), s, request)
				}
				if target != "" && strings.Contains(s.Message(), "When parsing '"+target+"'") {
					break // it is another kind of resource that this RPC works on
				}
			}
		}
	}
}
