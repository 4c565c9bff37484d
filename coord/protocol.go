package coord

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/coord/internal/state"
	"github.com/tepuidb/tepui/internal/rpc"
)

const service = "tepui.coord.Member"

// Any member answers locate. Only the leader answers the rest, and each of
// those is safe to repeat.
var (
	locateMethod = rpc.Method[rpc.None, location]{Service: service, Name: "Locate"}

	proposeMethod = newMethod("Propose", (*reign).serveProposal)
	renewMethod   = newMethod("Renew", (*reign).renew)
	watchMethod   = newMethod("Watch", (*reign).watch)
	settleMethod  = newMethod("Settle", (*reign).settle)
	syncMethod    = newMethod("Sync", (*reign).sync)
	addMethod     = newMethod("AddMember", (*reign).addMember)
	removeMethod  = newMethod("RemoveMember", (*reign).removeMember)
)

// Register serves clients in other processes. They keep a call waiting at the
// leader, so close the member before stopping the server gracefully.
func (m *Member) Register(server grpc.ServiceRegistrar) {
	rpc.Register(server,
		locateMethod.Handle(func(context.Context, *rpc.None) (*location, error) { return m.locate(), nil }),
		proposeMethod.handler(m), renewMethod.handler(m), watchMethod.handler(m), settleMethod.handler(m),
		syncMethod.handler(m), addMethod.handler(m), removeMethod.handler(m))
}

// location is a member's word on where the leader might be.
type location struct {
	Cluster string
	Address string
	Term    uint64 // 0 unless this member leads
	Peers   []Peer
}

func (m *Member) locate() *location {
	l := &location{Address: m.address}
	if r := m.reign.Load(); r != nil {
		l.Term = r.term
	}
	l.Cluster, l.Peers = m.machine.Tree().ClusterID(), m.peers(l.Term != 0)
	return l
}

// caller heads every request, so each one acknowledges the client's view.
type caller struct {
	Cluster string
	Session SessionID
	Seen    Index
}

type request[Body any] struct {
	caller
	Body Body
}

// reply always brings the client's view up to date.
type reply[Body any] struct {
	Update state.Update
	Body   Body
}

// method is a call to the leader, in this process or another.
type method[In, Out any] struct {
	remote rpc.Method[request[In], reply[Out]]
	run    func(*reign, context.Context, caller, In) (Out, error)
}

func newMethod[In, Out any](name string, run func(*reign, context.Context, caller, In) (Out, error)) method[In, Out] {
	return method[In, Out]{rpc.Method[request[In], reply[Out]]{Service: service, Name: name}, run}
}

func (f method[In, Out]) handler(m *Member) rpc.Handler {
	return f.remote.Handle(func(ctx context.Context, req *request[In]) (*reply[Out], error) {
		out, err := f.serve(ctx, m, req)
		if err != nil {
			return nil, err
		}
		return &reply[Out]{Update: m.machine.Since(req.Seen), Body: out}, nil
	})
}

func (f method[In, Out]) callLocal(ctx context.Context, m *Member, req *request[In]) (*reply[Out], error) {
	out, err := f.serve(ctx, m, req)
	if err != nil {
		return nil, err
	}
	return &reply[Out]{Update: state.Share(m.machine.Tree()), Body: out}, nil
}

func (f method[In, Out]) serve(ctx context.Context, m *Member, req *request[In]) (out Out, err error) {
	r := m.reign.Load()
	if r == nil {
		return out, errNotLeader
	}
	tree := m.machine.Tree()
	if req.Cluster != "" && req.Cluster != tree.ClusterID() {
		return out, fmt.Errorf("the member at %s belongs to another cluster", m.address)
	}
	if tree.Alive(req.Session) {
		r.leases.acknowledge(req.Session, req.Seen, time.Now())
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	return f.run(r, ctx, req.caller, req.Body)
}

// refusal is an error that trying again would not cure. Clients retry all others.
func refusal(format string, args ...any) error {
	return status.Errorf(codes.FailedPrecondition, format, args...)
}

func isRefusal(err error) bool { return status.Code(err) == codes.FailedPrecondition }
