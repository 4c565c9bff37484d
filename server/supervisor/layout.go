package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/tepuidb/tepui/server/internal/datadir"
)

// The nodes' ports lie below those that systems give to outgoing connections,
// so that none takes the port of a stopped node.
const (
	firstPort = 10_000
	portCount = 6_000
)

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func isFree(port int) bool {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", loopback(port))
	return err == nil && listener.Close() == nil
}

func pickPort(avoid []int) (int, error) {
	for range 1000 {
		if port := firstPort + rand.IntN(portCount); !slices.Contains(avoid, port) && isFree(port) {
			return port, nil
		}
	}
	return 0, fmt.Errorf("no loopback port from %d to %d is free", firstPort, firstPort+portCount-1)
}

// openLayout settles how many nodes there are, and on which ports.
func (s *Supervisor) openLayout(ctx context.Context) error {
	dir := s.config.Dir
	if id, err := datadir.ReadIdentity(dir); err != nil {
		return err
	} else if id != nil {
		return fmt.Errorf("the data directory %s was made by \"tepui serve\"; use that, or another --data-dir", dir)
	}
	known, err := datadir.ReadLayout(dir)
	if err != nil {
		return err
	}
	known = cmp.Or(known, new(datadir.Layout))
	nodes := cmp.Or(s.config.Nodes, len(known.Ports), defaultNodes)
	if nodes < len(known.Ports) {
		return fmt.Errorf("the cluster in %s has %d nodes and cannot shrink: give --nodes %[2]d or more", dir, len(known.Ports))
	}
	var taken []int
	for i, port := range known.Ports {
		if err := awaitUnused(ctx, datadir.Node(dir, i)); err != nil {
			return err
		}
		if !isFree(port) {
			taken = append(taken, port)
		}
	}
	// The voters that have stayed are the majority that records where one has gone.
	if len(taken) > 1 {
		return fmt.Errorf("other programs listen on the loopback ports %v of the cluster in %s, and only one node can move at a time", taken, dir)
	}
	s.mu.layout.Ports = slices.Clone(known.Ports)
	for len(s.mu.layout.Ports) < nodes {
		port, err := pickPort(s.mu.layout.Ports)
		if err != nil {
			return err
		}
		s.mu.layout.Ports = append(s.mu.layout.Ports, port)
	}
	if len(taken) > 0 {
		return s.movePort(slices.Index(known.Ports, taken[0]))
	} else if nodes > len(known.Ports) {
		return s.mu.layout.Write(dir)
	}
	return nil
}

// awaitUnused allows for the child of a killed supervisor that has yet to end.
func awaitUnused(ctx context.Context, dir string) error {
	for deadline := time.Now().Add(stopPatience); ; time.Sleep(10 * time.Millisecond) {
		unlock, err := datadir.Lock(dir)
		if err == nil {
			return unlock()
		}
		if !errors.Is(err, datadir.ErrInUse) || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

// reclaimPort moves a dead node whose port has been taken. The only voter of a
// small cluster must wait for its port, since nobody could tell where it went.
func (s *Supervisor) reclaimPort(i int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ports := s.mu.layout.Ports; len(ports) < 3 || isFree(ports[i]) {
		return nil
	}
	return s.movePort(i)
}

// movePort needs s.mu, or no children yet.
func (s *Supervisor) movePort(i int) (err error) {
	old := s.mu.layout.Ports
	moved := datadir.Layout{Ports: slices.Clone(old)}
	if moved.Ports[i], err = pickPort(old); err == nil {
		err = moved.Write(s.config.Dir)
	}
	if err == nil {
		s.config.Log.Warn("a node's port has been taken, so it moves", zap.Int("from", old[i]), zap.Int("to", moved.Ports[i]))
		s.mu.layout = moved
	}
	return err
}
