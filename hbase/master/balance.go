package master

import (
	"math/rand/v2"
	"slices"

	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/ipc"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/region"
	"github.com/tepuidb/tepui/tablet/fleet"
)

// moveRegion moves a region's tablets to the node whose address is given, or else
// each to some other node. As in HBase, a region that has nowhere else to go, or
// that is sent to the server on which the client sees it, stays where it is.
func (m *Master) moveRegion(call *ipc.Call, req *pb.MoveRegionRequest) (*pb.EmptyMsg, error) {
	view, err := m.catalog.View(call.Context)
	if err != nil {
		return nil, err
	}
	// Every node has a system table's region already.
	table, r, err := findRegion(view, req.Region)
	if err != nil || table.System() {
		return &pb.EmptyMsg{}, err
	}
	cluster, err := m.coord.Sync(call.Context) // a node may have only just joined
	if err != nil {
		return nil, err
	}
	nodes := slices.DeleteFunc(fleet.Members(cluster), func(n fleet.Member) bool { return n.Draining })
	if req.DestServerName != nil {
		address := region.Address(req.DestServerName)
		if address == region.Address(call.Server) {
			return &pb.EmptyMsg{}, nil
		}
		if nodes = slices.DeleteFunc(nodes, func(n fleet.Member) bool { return n.Address != address }); len(nodes) == 0 {
			return nil, exception.DoNotRetry.New(`no node that takes tablets has the address %.300s; "tepui status" lists them`, address)
		}
	}
	tablets, err := m.tables.Describe(call.Context, table.Stored.ID)
	for i := 0; i < len(tablets) && err == nil; i++ {
		others := slices.DeleteFunc(slices.Clone(nodes), func(n fleet.Member) bool { return n.ID == tablets[i].Server })
		if tablets[i].Range.Overlaps(r.Rows) && len(others) > 0 {
			err = m.tables.Move(call.Context, table.Stored.ID, tablets[i].Range.Start, others[rand.IntN(len(others))].ID)
		}
	}
	return &pb.EmptyMsg{}, err
}

// assignRegion returns once the table's tablets are served.
func (m *Master) assignRegion(c caller, req *pb.AssignRegionRequest) (*pb.EmptyMsg, error) {
	table, _, err := findReshapable(c.View, req.Region)
	if err != nil {
		return nil, err
	}
	return &pb.EmptyMsg{}, m.tables.Client.Command(c.ctx, fleet.Command{Verb: fleet.Assign, Table: table.Stored.ID})
}

func (m *Master) balancing(call *ipc.Call) (*bool, error) {
	cluster, err := m.coord.View(call.Context)
	if err != nil {
		return nil, err
	}
	return new(fleet.Balancing(cluster)), nil
}

func (m *Master) setBalancer(call *ipc.Call, req *pb.SetBalancerRunningRequest) (*pb.SetBalancerRunningResponse, error) {
	was, err := m.balancing(call)
	if err != nil {
		return nil, err
	}
	return &pb.SetBalancerRunningResponse{PrevBalanceValue: was}, fleet.SetBalancing(call.Context, m.coord, req.GetOn())
}

func (m *Master) isBalancerEnabled(call *ipc.Call, _ *pb.EmptyMsg) (*pb.IsBalancerEnabledResponse, error) {
	on, err := m.balancing(call)
	return &pb.IsBalancerEnabledResponse{Enabled: on}, err
}

func (m *Master) balance(call *ipc.Call, req *pb.BalanceRequest) (*pb.BalanceResponse, error) {
	if req.GetDryRun() {
		return nil, exception.Unsupported("a dry run of the balancer")
	}
	on, err := m.balancing(call)
	if err == nil && *on {
		err = m.tables.Client.Command(call.Context, fleet.Command{Verb: fleet.Balance})
	}
	return &pb.BalanceResponse{BalancerRan: on}, err
}
