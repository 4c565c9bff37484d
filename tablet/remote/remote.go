// Package remote carries calls to tablet servers and the master between
// processes, over gRPC. Reads and writes have a binary form; the rest is JSON.
package remote

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
)

// Service is the name of the gRPC service.
const Service = "tepui.TabletServer"

var (
	writeMethod   = rpc.LineMethod[frame, frame]{Service: Service, Name: "Write"}
	readMethod    = rpc.LineMethod[frame, rowsFrame]{Service: Service, Name: "Read"}
	changesMethod = rpc.Method[api.ChangesRequest, frame]{Service: Service, Name: "Changes"}
	controlMethod = rpc.Method[api.ControlRequest, reply[*api.TabletStats]]{Service: Service, Name: "Control"}
	loadMethod    = rpc.Method[fleet.Span, reply[rpc.None]]{Service: Service, Name: "Load"}
	unloadMethod  = rpc.Method[fleet.Span, reply[rpc.None]]{Service: Service, Name: "Unload"}
	recoverMethod = rpc.Method[fleet.RecoverRequest, reply[[]fleet.Recovered]]{Service: Service, Name: "Recover"}
	emptyMethod   = rpc.Method[rpc.None, reply[rpc.None]]{Service: Service, Name: "EmptyLogs"}
	reportMethod  = rpc.Method[fleet.ReportRequest, reply[*fleet.Report]]{Service: Service, Name: "Report"}
	commandMethod = rpc.Method[fleet.Command, reply[rpc.None]]{Service: Service, Name: "Command"}
)

// failure is an error from the callee. It travels inside the reply, so that an
// error of the call itself always means that the callee may not have answered.
type failure struct {
	Kind     api.Kind
	Code     codes.Code
	Message  string
	LargeRow []byte `json:",omitempty"`
}

func failureOf(err error) failure {
	if err == nil {
		return failure{}
	}
	s := api.Status(err)
	f := failure{api.KindOf(err), s.Code(), s.Message(), api.LargeRowOf(err)}
	// The caller's own context, if it has ended, is noticed on its side.
	if f.Kind == 0 && (f.Code == codes.Unavailable || f.Code == codes.Canceled || f.Code == codes.DeadlineExceeded) {
		f.Kind = api.Unavailable
	}
	return f
}

func (f failure) err() error {
	if f.Kind != 0 {
		return &api.Error{Kind: f.Kind, Message: f.Message, LargeRow: f.LargeRow}
	}
	return status.Error(f.Code, f.Message)
}

type reply[T any] struct {
	Value   T
	Failure failure
}
