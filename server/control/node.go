package control

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/metadata"
)

const drainInterval = 100 * time.Millisecond

// findNode returns the node with an id or address, and all the others.
func (s *Service) findNode(ctx context.Context, name string) (node Node, others []Node, err error) {
	cluster, err := s.survey(ctx)
	if err != nil {
		return node, nil, err
	}
	for _, n := range cluster.Nodes {
		switch {
		case n.ID != name && n.Address != name:
			others = append(others, n)
		case node.ID != "":
			return node, nil, api.Errorf(api.Invalid, "both %s and %s have the address %s: give an id", node.ID, n.ID, name)
		default:
			node = n
		}
	}
	if node.ID == "" {
		err = status.Errorf(codes.NotFound, "no node has the id or address %.100q", name)
	}
	return node, others, err
}

// Drain returns once other nodes serve all of a node's tablets. It gets no more,
// even after a restart, until Undrain. Draining goes on if ctx ends first.
func (s *Service) Drain(ctx context.Context, name string) error {
	for marked := false; ; marked = true {
		node, others, err := s.findNode(ctx, name)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(others, Node.takesTablets) {
			return api.Errorf(api.Precondition, "no other node can take the tablets of %s", node.ID)
		}
		if name = node.ID; !marked {
			if err := fleet.SetDraining(ctx, s.Coord, node.ID, true); err != nil {
				return err
			}
		}
		began := time.Now()
		if done, err := s.drained(ctx, node, others); err != nil || done {
			return err
		}
		select {
		case <-time.After(max(drainInterval, 4*time.Since(began))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// drained reports whether the node holds no tablet, and the others hold all that
// can be served. Only METADATA tells whether those of a dead node have recovered.
func (s *Service) drained(ctx context.Context, node Node, others []Node) (bool, error) {
	if node.Alive {
		if s.measure(ctx, &node); node.Error != "" || node.Tablets > 0 {
			return false, nil
		}
	}
	rows, err := s.Tables.Client.Metadata.UserRows(ctx)
	if err != nil {
		return false, err
	}
	for _, table := range []cell.TableID{metadata.RootTable, metadata.MetaTable} {
		tablets, err := s.Tables.Describe(ctx, table)
		if err != nil {
			return false, err
		}
		rows = append(rows, tablets...)
	}
	snapshot, err := s.Tables.Catalog.Snapshot(ctx)
	if err != nil {
		return false, err
	}
	elsewhere := map[api.ServerID]bool{}
	for _, n := range others {
		elsewhere[n.server] = n.Alive
	}
	return !slices.ContainsFunc(metadata.Tablets(rows), func(d *metadata.Descriptor) bool {
		schema := metadata.Schema(snapshot, d.Table)
		return schema != nil && schema.State == catalog.Live && d.Damage == "" && !elsewhere[d.Server]
	}), nil
}

// Undrain lets a drained or removed node take tablets, and vote, again.
func (s *Service) Undrain(ctx context.Context, name string) error {
	node, _, err := s.findNode(ctx, name)
	if err != nil {
		return err
	}
	return fleet.SetDraining(ctx, s.Coord, node.ID, false)
}

// Remove drains a node, alive or dead, and takes its vote away, after which it
// can be stopped for good. A node that does not vote yet gets that vote first.
func (s *Service) Remove(ctx context.Context, name string) error {
	node, _, err := s.findNode(ctx, name)
	if err == nil {
		err = s.Drain(ctx, node.ID)
	}
	if err != nil {
		return err
	}
	node, others, err := s.findNode(ctx, node.ID)
	if err != nil {
		return err
	}
	// An heir at the dead node's own address cannot be listed beside it. The
	// master adds that one afterwards.
	heir := slices.IndexFunc(others, func(n Node) bool { return n.takesTablets() && !n.Voter && n.Address != node.Address })
	if node.Voter && heir >= 0 && evenVoters(others) {
		if err := s.Coord.AddMember(ctx, others[heir].ID, others[heir].Address); err != nil {
			return err
		}
	}
	if err := s.Coord.RemoveMember(ctx, node.ID); err != nil {
		return err
	}
	_, err = s.Coord.Commit(ctx, coord.Txn{Delete: []string{rosterPrefix + node.ID}})
	return err
}

// evenVoters reports whether an even number of nodes vote, which survives no
// more failures than one fewer.
func evenVoters(nodes []Node) bool {
	even := true
	for _, n := range nodes {
		even = even != n.Voter
	}
	return even
}
