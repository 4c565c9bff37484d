package control

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
)

const (
	// rosterPrefix has a file for each node that has started and has not been
	// removed. A server's own registration vanishes when it dies.
	rosterPrefix  = "/nodes/"
	reportTimeout = time.Second
)

// Status describes a cluster.
type Status struct {
	Cluster string `json:"cluster"`
	// Nodes are in order of address.
	Nodes []Node `json:"nodes"`
}

// Node is one node, alive or dead.
type Node struct {
	ID      string `json:"id"`
	Address string `json:"address"`
	Alive   bool   `json:"alive"`
	// Server names the node's present life. It and PID are unset for a dead node.
	Server string `json:"server"`
	PID    int    `json:"pid"`
	Voter  bool   `json:"voter"`
	// Leader is Raft's.
	Leader   bool `json:"leader"`
	Master   bool `json:"master"`
	Draining bool `json:"draining"`
	// Error says why a live node gave none of the figures below.
	Error string `json:"error,omitempty"`
	// Tablets includes the root tablet and those of METADATA.
	Tablets int   `json:"tablets"`
	Bytes   int64 `json:"bytes"`
	// Load is the recent number of cores spent serving tablets.
	Load          float64 `json:"load"`
	MemtableBytes int64   `json:"memtableBytes"`

	server api.ServerID
}

// takesTablets reports whether the master may give the node tablets.
func (n Node) takesTablets() bool { return n.Alive && !n.Draining }

type rosterEntry struct {
	Address string
	PID     int
}

// Enroll lists this process as a node, which Status shows until it is removed.
func (s *Service) Enroll(ctx context.Context, node, address string) error {
	data, err := json.Marshal(rosterEntry{address, os.Getpid()})
	if err == nil {
		_, err = s.Coord.Commit(ctx, coord.Txn{Put: []coord.Put{{Path: rosterPrefix + node, Data: data}}})
	}
	return err
}

// Status describes every node.
func (s *Service) Status(ctx context.Context) (*Status, error) {
	status, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	var asking sync.WaitGroup
	for i := range status.Nodes {
		if n := &status.Nodes[i]; n.Alive {
			asking.Go(func() { s.measure(ctx, n) })
		}
	}
	asking.Wait()
	return status, nil
}

// survey is Status as far as coord knows it.
func (s *Service) survey(ctx context.Context) (*Status, error) {
	peers, err := s.Coord.Members(ctx)
	if err != nil {
		return nil, err
	}
	view, err := s.Coord.View(ctx)
	if err != nil {
		return nil, err
	}
	nodes, pids := map[string]Node{}, map[string]int{}
	for file := range view.List(rosterPrefix) {
		var entry rosterEntry
		if err := json.Unmarshal(file.Data, &entry); err != nil {
			return nil, api.Errorf(api.Damaged, "coord file %s: %v", file.Path, err)
		}
		id := strings.TrimPrefix(file.Path, rosterPrefix)
		nodes[id], pids[id] = Node{ID: id, Address: entry.Address}, entry.PID
	}
	for _, p := range peers {
		nodes[p.ID] = Node{ID: p.ID, Address: p.Address, Voter: p.Voter, Leader: p.Leader}
	}
	for _, m := range fleet.Members(view) {
		n := nodes[m.Node]
		n.ID, n.Address, n.Alive, n.PID = m.Node, m.Address, true, pids[m.Node]
		n.server, n.Server, n.Master, n.Draining = m.ID, m.ID.String(), m.ID == fleet.MasterID(view), m.Draining
		nodes[m.Node] = n
	}
	return &Status{Cluster: view.ClusterID(), Nodes: slices.SortedFunc(maps.Values(nodes), func(a, b Node) int {
		return cmp.Or(strings.Compare(a.Address, b.Address), strings.Compare(a.ID, b.ID))
	})}, nil
}

// measure adds a live node's own figures.
func (s *Service) measure(ctx context.Context, n *Node) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	var report *fleet.Report
	server, err := s.Directory.Server(ctx, n.server)
	if err == nil {
		report, err = server.Report(ctx, &fleet.ReportRequest{})
	}
	switch {
	case err != nil:
		n.Error = api.Status(err).Message()
	case report.Server != n.server:
		n.Error = "another server has its address"
	default:
		n.Tablets, n.MemtableBytes = len(report.Tablets), report.MemtableBytes
		for _, t := range report.Tablets {
			n.Bytes, n.Load = n.Bytes+t.Bytes, n.Load+t.Load
		}
	}
}
