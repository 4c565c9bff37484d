package master

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/ipc"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/tablet/api"
)

// procedureTimeout bounds work that goes on without its client.
const procedureTimeout = 10 * time.Minute

// nonced is a request that Java may send again, with the same nonce.
type nonced interface {
	GetNonceGroup() uint64
	GetNonce() uint64
}

// A change is known to have been made for nonceLifetime, while it is among the last maxNonces.
const (
	nonceLifetime = 30 * time.Minute
	maxNonces     = 1000
)

// procedures holds the time of each recent change, by its nonce.
var procedures = resource.Messages[pb.NameInt64Pair]("hbaseProcedures")

// procedure is one change under way.
type procedure struct {
	*Master
	ctx context.Context
	// key is empty if the request has no nonce.
	key string
}

// run makes a change unless it has been made already, and returns its id. The
// change must call commit, or else record in its last transaction.
func (m *Master) run(call *ipc.Call, req nonced, change func(procedure, *schema.View) error) (*uint64, error) {
	// A client that hangs up must not leave a change half made.
	ctx, cancel := context.WithTimeout(call.Shutdown, procedureTimeout)
	defer cancel()
	p := procedure{Master: m, ctx: ctx}
	if req.GetNonce() != 0 {
		p.key = fmt.Sprintf("%x-%x", req.GetNonceGroup(), req.GetNonce())
	}
	view, err := m.catalog.View(ctx)
	if err == nil && !p.recorded(view) {
		// A first attempt that is still under way makes this one fail.
		if err = change(p, view); err != nil {
			if view, _ := m.catalog.View(ctx); view != nil && p.recorded(view) {
				err = nil
			}
		}
	}
	return new(req.GetNonce()>>2 + 1), schemaError(err)
}

func (p procedure) recorded(view *schema.View) bool {
	return procedures.Get(view.Snapshot, p.key) != nil
}

func (p procedure) record(tx *catalog.Tx) error {
	if p.key == "" {
		return nil
	}
	now := p.tables.Now()
	newestFirst := slices.SortedFunc(procedures.List(tx.Snapshot, ""), func(a, b *pb.NameInt64Pair) int { return cmp.Compare(b.GetValue(), a.GetValue()) })
	for i, old := range newestFirst {
		if i+1 >= maxNonces || now.Sub(time.UnixMilli(old.GetValue())) > nonceLifetime {
			procedures.Delete(tx, old.GetName())
		}
	}
	return procedures.Put(tx, p.key, &pb.NameInt64Pair{Name: &p.key, Value: new(now.UnixMilli())})
}

// commit ends the procedure with a transaction.
func (p procedure) commit(change func(*catalog.Tx, *schema.View) error) error {
	return p.catalog.Update(p.ctx, func(tx *catalog.Tx) error {
		if err := change(tx, p.catalog.ViewOf(tx.Snapshot)); err != nil {
			return err
		}
		return p.record(tx)
	})
}

// finish ends a procedure whose work is done, unless that failed with err.
func (p procedure) finish(err error) error {
	if err != nil {
		return err
	}
	return p.catalog.Update(p.ctx, p.record)
}

// transact is run for a change that is one transaction.
func (m *Master) transact(call *ipc.Call, req nonced, change func(*catalog.Tx, *schema.View) error) (*uint64, error) {
	return m.run(call, req, func(p procedure, _ *schema.View) error { return p.commit(change) })
}

// schemaError gives the classes that Admin's callers expect.
func schemaError(err error) error {
	switch {
	case api.KindOf(err) == api.NoTable:
		return exception.TableNotFound.New("%v", err)
	case api.KindOf(err) == api.Exists, status.Code(err) == codes.AlreadyExists:
		return exception.TableExists.New("%s", api.Status(err).Message())
	}
	return err
}

func procedureResult(_ *ipc.Call, req *pb.GetProcedureResultRequest) (*pb.GetProcedureResultResponse, error) {
	if int64(req.GetProcId()) <= 0 {
		return &pb.GetProcedureResultResponse{State: pb.GetProcedureResultResponse_NOT_FOUND.Enum()}, nil
	}
	return &pb.GetProcedureResultResponse{State: pb.GetProcedureResultResponse_FINISHED.Enum()}, nil
}
