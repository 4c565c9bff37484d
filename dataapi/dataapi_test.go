package dataapi_test

import (
	"testing"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tepuidb/tepui/coord/catalog"
)

func TestEveryRPCRefusesEmptyAndMalformedRequests(t *testing.T) {
	f := start(t)
	service := pb.File_google_bigtable_v2_bigtable_proto.Services().Get(0)
	for i := range service.Methods().Len() {
		method := service.Methods().Get(i)
		for _, body := range []string{"", "\xff\xff", "\x0a\x05ab", "\x0a\x01\xff"} {
			stream, err := f.conn.NewStream(f.Context(), &grpc.StreamDesc{ServerStreams: true}, "/"+string(service.FullName())+"/"+string(method.Name()))
			f.must(err)
			request := new(emptypb.Empty)
			request.ProtoReflect().SetUnknown([]byte(body))
			_ = stream.SendMsg(request) // RecvMsg reports a failure
			if err := stream.RecvMsg(new(emptypb.Empty)); method.IsStreamingClient() {
				f.refused(string(method.Name()), err, codes.Unimplemented, string(method.Name()))
			} else {
				f.refused(string(method.Name())+" "+body, err, codes.InvalidArgument, "")
			}
		}
	}
}

func TestADisabledTable(t *testing.T) {
	f := start(t)
	f.put("k", deleteRow)
	disabled := f.schema().Clone()
	disabled.Disabled = true
	f.must(f.node.Catalog().Update(f.Context(), func(tx *catalog.Tx) error { return tx.PutTable(disabled) }))
	f.refused("read", f.readError(""), codes.FailedPrecondition, "disabled")
	f.refused("write", f.mutate(row("k", deleteRow)), codes.FailedPrecondition, "disabled")
}

func TestPingAndWarm(t *testing.T) {
	f := start(t)
	f.must(f.client.PingAndWarm(f.Context()))
	f.ok(f.data.PingAndWarm(f.Context(), &pb.PingAndWarmRequest{Name: "projects/{{projectId}}/instances/new"}))
	_, err := f.data.PingAndWarm(f.Context(), &pb.PingAndWarmRequest{Name: instance, AppProfileId: "none"})
	f.refused("unknown profile", err, codes.NotFound, "appProfiles/none")
}

func TestClientsAreKeptOffSessions(t *testing.T) {
	f := start(t)
	config, err := f.data.GetClientConfiguration(f.Context(), &pb.GetClientConfigurationRequest{InstanceName: instance})
	f.must(err)
	polling := config.GetPollingConfiguration()
	if config.SessionConfiguration.GetSessionLoad() != 0 || polling.GetPollingInterval().GetSeconds() < 60 ||
		polling.GetValidityDuration().GetSeconds() <= polling.GetPollingInterval().GetSeconds() {
		t.Errorf("got %v", config)
	}
}
