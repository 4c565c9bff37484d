package remote

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
)

// Register serves whichever tablet server and master directory has as local.
func Register(registrar grpc.ServiceRegistrar, directory *fleet.Directory, programs Programs) {
	c := callee{directory, programs}
	rpc.Register(registrar,
		writeMethod.Handle(onServer(c, c.write)),
		readMethod.Handle(onServer(c, c.read)),
		changesMethod.Handle(onServer(c, func(server fleet.Server, ctx context.Context, req *api.ChangesRequest) (*frame, error) {
			return &frame{bytes: encodeChanges(server.Changes(ctx, req))}, nil
		})),
		answer(c, controlMethod, fleet.Server.Control),
		answer(c, recoverMethod, fleet.Server.Recover),
		answer(c, reportMethod, fleet.Server.Report),
		answer(c, loadMethod, valueless(fleet.Server.Load)),
		answer(c, unloadMethod, valueless(fleet.Server.Unload)),
		answer(c, emptyMethod, valueless(func(server fleet.Server, ctx context.Context, _ *rpc.None) error { return server.EmptyLogs(ctx) })),
		answer(c, commandMethod, valueless(func(_ fleet.Server, ctx context.Context, command *fleet.Command) error {
			_, master := directory.Local()
			return master.Command(ctx, command)
		})))
}

type callee struct {
	directory *fleet.Directory
	programs  Programs
}

// operation has the shape of a method expression of fleet.Server.
type operation[Request, Value any] func(fleet.Server, context.Context, *Request) (Value, error)

func onServer[Request, Reply any](c callee, do operation[Request, *Reply]) func(context.Context, *Request) (*Reply, error) {
	return func(ctx context.Context, req *Request) (*Reply, error) {
		server, _ := c.directory.Local()
		if server == nil {
			return nil, status.Error(codes.Unavailable, "this node has no tablet server yet")
		}
		return do(server, ctx, req)
	}
}

func answer[Request, Value any](c callee, method rpc.Method[Request, reply[Value]], do operation[Request, Value]) rpc.Handler {
	return method.Handle(onServer(c, func(server fleet.Server, ctx context.Context, req *Request) (*reply[Value], error) {
		value, err := do(server, ctx, req)
		return &reply[Value]{value, failureOf(err)}, nil
	}))
}

func valueless[Request any](do func(fleet.Server, context.Context, *Request) error) operation[Request, rpc.None] {
	return func(server fleet.Server, ctx context.Context, req *Request) (rpc.None, error) {
		return rpc.None{}, do(server, ctx, req)
	}
}

func (c callee) write(server fleet.Server, ctx context.Context, req *frame) (*frame, error) {
	table, writes, err := c.programs.decodeWrites(req.bytes)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	results := make([]api.WriteResult, len(writes))
	ctx, capped := room.WithCap(ctx, req.rowBytes)
	for i := range writes {
		if condition := writes[i].Condition; condition != nil {
			condition.Test = api.Under(ctx, condition.Test)
		}
	}
	server.Write(ctx, table, writes, results)
	return &frame{encodeResults(results), capped.Wanted()}, nil
}

func (c callee) read(server fleet.Server, ctx context.Context, encoded *frame) (*rowsFrame, error) {
	answer := &rowsFrame{buffer: rpc.Buffers.Get(0)}
	rows := api.RowBuffer{Bytes: *answer.buffer}
	req, windows, err := c.programs.decodeRead(encoded.bytes)
	if err != nil {
		answer.bytes = endBatch(startBatch(rows.Bytes), 0, api.Batch{}, api.Errorf(api.Invalid, "%v", err))
		return answer, nil
	}
	ctx, capped := room.WithCap(ctx, encoded.rowBytes)
	req.Program = api.Under(ctx, req.Program)
	for i := 0; i < len(windows) && err == nil && len(rows.Bytes) < api.BatchBytes/2; i++ {
		start := len(rows.Bytes)
		req.Window, req.Ranges, rows.Bytes = windows[i].bounds, windows[i].ranges, startBatch(rows.Bytes)
		var batch api.Batch
		batch, err = server.Read(ctx, req, &rows)
		rows.Bytes = endBatch(rows.Bytes, start, batch, err)
	}
	if answer.bytes, answer.rowBytes = rows.Bytes, capped.Wanted(); answer.rowBytes > 0 {
		answer.bytes = answer.bytes[:0]
	}
	return answer, nil
}
