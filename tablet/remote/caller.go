package remote

import (
	"cmp"
	"context"

	"google.golang.org/grpc"

	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/internal/wire"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
)

// caller is the calling side of another process's tablet server.
type caller struct {
	alive   context.Context
	address string
	conn    grpc.ClientConnInterface
	writes  *rpc.Lines[frame, frame]
	reads   *rpc.Lines[frame, rowsFrame]
}

// Dialer reaches other processes through pool.
func Dialer(pool *rpc.Pool) fleet.Dial {
	return func(alive context.Context, address string) (fleet.Remote, error) {
		conn, err := pool.Conn(address)
		return &caller{alive, address, conn, writeMethod.Lines(alive, conn), readMethod.Lines(alive, conn)}, err
	}
}

// unanswered is the error of a call, which is of the kind lost if no answer came.
func (c *caller) unanswered(ctx context.Context, err error, lost api.Kind) error {
	if ctx.Err() != nil || err == nil {
		return ctx.Err()
	}
	return api.Errorf(lost, "tablet server %s: %v", c.address, err)
}

// call makes a call that is safe to repeat.
func call[Request, Reply any](ctx context.Context, c *caller, method rpc.Method[Request, Reply], req *Request) (*Reply, error) {
	bounded, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.alive, cancel)()
	answer, err := method.Call(bounded, c.conn, req)
	return answer, c.unanswered(ctx, err, api.NotServing)
}

// ask is call for a method whose reply may be a failure.
func ask[Request, Value any](ctx context.Context, c *caller, method rpc.Method[Request, reply[Value]], req *Request) (value Value, err error) {
	answer, err := call(ctx, c, method, req)
	if err != nil {
		return value, err
	}
	return answer.Value, answer.Failure.err()
}

// exchange makes a call whose answer may hold large rows. The room for them is
// made here, so that a server never waits for memory on another's behalf. Writes
// between processes have ids, so none that is repeated applies twice.
func exchange[Reply interface{ wanted() int }](ctx context.Context, c *caller, send func(context.Context, *frame) (Reply, error), encoded []byte, lost api.Kind) (Reply, error) {
	for {
		answer, err := send(ctx, &frame{encoded, room.Allowed(ctx)})
		if err = c.unanswered(ctx, err, lost); err != nil || answer.wanted() == 0 {
			return answer, err
		}
		if err := room.Need(ctx, answer.wanted()); err != nil {
			return answer, err
		}
	}
}

func (c *caller) Write(ctx context.Context, table api.Table, writes []api.RowWrite, results []api.WriteResult) {
	encoded, err := encodeWrites(table, writes)
	if err == nil {
		var answer *frame
		if answer, err = exchange(ctx, c, c.writes.Call, encoded, api.Unavailable); err == nil {
			err = decodeResults(answer.bytes, results)
		}
	}
	for i := 0; i < len(results) && err != nil; i++ {
		results[i] = api.WriteResult{Err: err}
	}
}

func (c *caller) read(ctx context.Context, req *api.BatchRequest, windows ...cell.Range) (*rowsFrame, error) {
	encoded, err := encodeRead(req, windows)
	if err != nil {
		return nil, err
	}
	return exchange(ctx, c, c.reads.Call, encoded, api.NotServing)
}

func (c *caller) Read(ctx context.Context, req *api.BatchRequest, sink api.RowSink) (api.Batch, error) {
	answer, err := c.read(ctx, req, req.Window)
	if err != nil {
		return api.Batch{}, err
	}
	defer answer.free()
	r := wire.NewReader(answer.bytes)
	fetched, err := readBatch(&r)
	if api.KindOf(err) == api.Unavailable {
		// Nothing has reached the sink yet, so the batch can be asked for again.
		return api.Batch{}, api.Errorf(api.NotServing, "%v", err)
	}
	return fetched.Batch, cmp.Or(fetched.Rows.Replay(sink), err)
}

func (c *caller) ReadAhead(ctx context.Context, req *api.BatchRequest, windows []cell.Range) fleet.Fetched {
	answer, err := c.read(ctx, req, windows...)
	if err != nil {
		return fleet.Fetched{}
	}
	batches := make([]fleet.FetchedBatch, 0, len(windows))
	for r := wire.NewReader(answer.bytes); r.More(); {
		batch, err := readBatch(&r)
		if err != nil {
			break
		}
		batches = append(batches, batch)
	}
	return fleet.Fetched{Batches: batches, Free: answer.free}
}

func (c *caller) Changes(ctx context.Context, req *api.ChangesRequest) (*api.ChangesResult, error) {
	answer, err := call(ctx, c, changesMethod, req)
	if err != nil {
		return nil, err
	}
	return decodeChanges(answer.bytes)
}

func (c *caller) Control(ctx context.Context, req *api.ControlRequest) (*api.TabletStats, error) {
	return ask(ctx, c, controlMethod, req)
}

func (c *caller) Load(ctx context.Context, span *fleet.Span) error {
	_, err := ask(ctx, c, loadMethod, span)
	return err
}

func (c *caller) Unload(ctx context.Context, span *fleet.Span) error {
	_, err := ask(ctx, c, unloadMethod, span)
	return err
}

func (c *caller) Recover(ctx context.Context, req *fleet.RecoverRequest) ([]fleet.Recovered, error) {
	return ask(ctx, c, recoverMethod, req)
}

func (c *caller) EmptyLogs(ctx context.Context) error {
	_, err := ask(ctx, c, emptyMethod, &rpc.None{})
	return err
}

func (c *caller) Report(ctx context.Context, req *fleet.ReportRequest) (*fleet.Report, error) {
	return ask(ctx, c, reportMethod, req)
}

func (c *caller) Command(ctx context.Context, command *fleet.Command) error {
	_, err := ask(ctx, c, commandMethod, command)
	return err
}
