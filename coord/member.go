package coord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"go.uber.org/zap"

	"github.com/tepuidb/tepui/coord/internal/raftnet"
	"github.com/tepuidb/tepui/coord/internal/raftstore"
	"github.com/tepuidb/tepui/coord/internal/state"
	"github.com/tepuidb/tepui/internal/notify"
	"github.com/tepuidb/tepui/internal/rpc"
)

const (
	// An election takes up to three raft timeouts, and should fit into what is
	// left of a lease.
	raftTimeoutsPerLease = 6

	snapshotEntries = 1024
	trailingEntries = 256
)

// MemberConfig describes one replica.
type MemberConfig struct {
	// ID names the member for good. Address is where peers and clients reach it.
	ID, Address string
	// Dir keeps the state on disk. Without it the state is in memory: in State,
	// if that is set.
	Dir   string
	State *MemoryState
	// Bootstrap lists the founders of a new cluster, the same on each of them.
	// It counts only if there is no state yet. Without it a new member waits for
	// Client.AddMember.
	Bootstrap []Peer
	// Dial defaults to TCP.
	Dial rpc.Dialer
	Log  *zap.Logger

	lease time.Duration // in place of DefaultLease; raft's timeouts follow from it
}

// MemoryState is a member's state that outlives the member, as a disk would.
type MemoryState struct{ backend raftstore.Backend }

// NewMemoryState returns an empty state, for one member at a time.
func NewMemoryState() *MemoryState { return &MemoryState{backend: raft.NewInmemStore()} }

// Member is one replica of coord.
type Member struct {
	id      raft.ServerID
	address string
	lease   time.Duration
	log     *zap.Logger

	machine   *state.Machine
	store     *raftstore.Store
	transport *raftnet.Transport
	raft      *raft.Raft

	reign   atomic.Pointer[reign] // nil unless the member serves as leader
	crowned notify.Signal         // announces each new reign

	ctx   context.Context
	tasks sync.WaitGroup
	close func() error
}

// StartMember starts a replica. It does not wait for an election.
func StartMember(config MemberConfig) (*Member, error) {
	m := &Member{
		id:      raft.ServerID(config.ID),
		address: config.Address,
		lease:   cmp.Or(config.lease, DefaultLease),
		log:     cmp.Or(config.Log, zap.NewNop()),
		machine: state.NewMachine(),
	}
	err := config.validate()
	if err == nil {
		m.store, err = config.openStore(m.log)
	}
	if err == nil {
		err = m.startRaft(config.Dial)
	}
	if err != nil {
		return nil, fmt.Errorf("start coord member: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	m.ctx = ctx
	m.close = sync.OnceValue(func() error {
		cancel()
		err := m.transport.Close()
		m.store.Abandon()
		err = errors.Join(err, m.raft.Shutdown().Error())
		m.tasks.Wait()
		m.transport.Wait()
		return errors.Join(err, m.store.Close())
	})
	m.tasks.Go(m.followElections)
	return m, nil
}

func (c *MemberConfig) validate() error {
	switch {
	case c.ID == "" || c.Address == "":
		return errors.New("it needs an id and an address")
	case c.Dir != "" && c.State != nil:
		return errors.New("its state cannot be both in a directory and in memory")
	case len(c.Bootstrap) > 0 && !slices.ContainsFunc(c.Bootstrap, func(p Peer) bool { return p.ID == c.ID }):
		return fmt.Errorf("%q is not among the founders", c.ID)
	}
	for i, p := range c.Bootstrap {
		clash := func(q Peer) bool { return q.ID == p.ID || q.Address == p.Address }
		if p.ID == "" || p.Address == "" || slices.ContainsFunc(c.Bootstrap[:i], clash) {
			return fmt.Errorf("founder %q at %q needs an id and an address of its own", p.ID, p.Address)
		}
	}
	return nil
}

func (c *MemberConfig) openStore(log *zap.Logger) (*raftstore.Store, error) {
	seed := raftstore.Seed{Member: c.ID}
	for _, p := range c.Bootstrap {
		seed.Voters = append(seed.Voters, raft.Server{ID: raft.ServerID(p.ID), Address: raft.ServerAddress(p.Address)})
	}
	if c.Dir != "" {
		return raftstore.OpenDir(c.Dir, seed, log)
	}
	return raftstore.OpenMemory(cmp.Or(c.State, NewMemoryState()).backend, seed, log)
}

func (m *Member) startRaft(dial rpc.Dialer) (err error) {
	if dial == nil {
		dial = rpc.DialTCP
	}
	timeout := m.lease / raftTimeoutsPerLease
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = m.id, newRaftLogger(m.log)
	config.HeartbeatTimeout, config.ElectionTimeout = timeout, timeout
	config.LeaderLeaseTimeout, config.CommitTimeout = timeout, timeout
	config.SnapshotInterval, config.SnapshotThreshold, config.TrailingLogs = 2*m.lease, snapshotEntries, trailingEntries
	config.ShutdownOnRemove, config.NoLegacyTelemetry = false, true

	started := make(chan struct{})
	defer close(started)
	m.transport = raftnet.New(raftnet.Config{
		Address: m.address, Dial: dial, Log: config.Logger,
		ClusterID: func() string { return m.machine.Tree().ClusterID() },
		Replicating: func(term uint64, id raft.ServerID, address raft.ServerAddress) bool {
			<-started
			peer, _ := m.server(id)
			return m.leads(term) && peer.Address == address
		},
	})
	if m.raft, err = raft.NewRaft(config, m.machine, m.store, m.store, m.store, m.transport); err != nil {
		return errors.Join(err, m.transport.Close(), m.store.Close())
	}
	if m.alone() {
		// A lone voter has no leader to wait for, and a shortened timeout fires at once.
		hasty := m.raft.ReloadableConfig()
		patient := hasty
		patient.HeartbeatTimeout, patient.ElectionTimeout = 2*timeout, 2*timeout
		if err := errors.Join(m.raft.ReloadConfig(patient), m.raft.ReloadConfig(hasty)); err != nil {
			return errors.Join(err, m.raft.Shutdown().Error(), m.store.Close())
		}
	}
	return nil
}

// Accept takes over a connection whose first byte, RaftPreamble, has been read.
func (m *Member) Accept(conn net.Conn) { m.transport.Accept(conn) }

// Close stops the member and waits for it. It stays in the cluster's list.
func (m *Member) Close() error { return m.close() }

func (m *Member) leads(term uint64) bool {
	return m.raft.State() == raft.Leader && m.raft.CurrentTerm() == term
}

// servers is the latest member list, which may not be committed yet.
func (m *Member) servers() []raft.Server { return m.raft.GetConfiguration().Configuration().Servers }

func (m *Member) server(id raft.ServerID) (raft.Server, bool) {
	for _, s := range m.servers() {
		if s.ID == id {
			return s, true
		}
	}
	return raft.Server{}, false
}

func (m *Member) voters() []raft.ServerID {
	var ids []raft.ServerID
	for _, s := range m.servers() {
		if s.Suffrage == raft.Voter {
			ids = append(ids, s.ID)
		}
	}
	return ids
}

func (m *Member) alone() bool { return slices.Equal(m.voters(), []raft.ServerID{m.id}) }

// peers lists the members, with this one at the address that it has now.
func (m *Member) peers(leading bool) []Peer {
	var peers []Peer
	for _, s := range m.servers() {
		p := Peer{ID: string(s.ID), Address: string(s.Address), Voter: s.Suffrage == raft.Voter}
		if s.ID == m.id {
			p.Address, p.Leader = m.address, leading
		}
		peers = append(peers, p)
	}
	return peers
}
