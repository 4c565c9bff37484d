// Package supervisor runs the nodes of a cluster on one machine as child
// processes, restarts those that die, and leaves none behind.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tepuidb/tepui/server/internal/datadir"
)

// MaxNodes bounds Config.Nodes.
const MaxNodes = 64

const (
	defaultNodes = 3
	restartDelay = 5 * time.Second
	// stopPatience is how long a child may take to stop before it is killed.
	stopPatience = 5 * time.Second
)

// Config describes the children.
type Config struct {
	// Dir is the cluster's data directory.
	Dir string
	// Nodes defaults to as many as Dir has, or else to three.
	Nodes int
	// Program is tepui, and Flags go to each "tepui serve".
	Program string
	Flags   []string
	// Output takes the children's logs, one prefixed line at each Write.
	Output io.Writer
	Log    *zap.Logger
}

// Supervisor owns a cluster's directory and its children.
type Supervisor struct {
	config   Config
	stop     context.CancelFunc
	children sync.WaitGroup
	unlock   func() error

	mu struct {
		sync.Mutex
		layout datadir.Layout
	}
}

// Start returns once every node serves. ctx bounds only the start.
func Start(ctx context.Context, config Config) (*Supervisor, error) {
	if config.Nodes < 0 || config.Nodes > MaxNodes {
		return nil, fmt.Errorf("a cluster has 1 to %d nodes", MaxNodes)
	}
	s := &Supervisor{config: config}
	var err error
	if s.unlock, err = datadir.Lock(config.Dir); err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	if err = s.openLayout(ctx); err == nil {
		err = s.startAll(ctx, running)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Supervisor) startAll(ctx, running context.Context) error {
	nodes := len(s.Addresses())
	started := make(chan error, nodes)
	for i := range nodes {
		s.children.Go(func() { s.keep(running, i, started) })
	}
	for range nodes {
		select {
		case err := <-started:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// keep runs a node until ctx ends. It reports on started how the first start went.
func (s *Supervisor) keep(ctx context.Context, i int, started chan<- error) {
	name := filepath.Base(datadir.Node(s.config.Dir, i))
	var first sync.Once
	for {
		err := s.runChild(ctx, name, s.arguments(i), func() { first.Do(func() { started <- nil }) })
		failed := false
		first.Do(func() {
			failed = true
			started <- fmt.Errorf("%s cannot start: %w", name, err)
		})
		if failed || ctx.Err() != nil {
			return
		}
		s.config.Log.Warn("a node has died and will be restarted", zap.String("node", name), zap.Duration("in", restartDelay), zap.Error(err))
		select {
		case <-time.After(restartDelay):
		case <-ctx.Done():
			return
		}
		if err := s.reclaimPort(i); err != nil {
			s.config.Log.Warn("cannot give a node another port", zap.String("node", name), zap.Error(err))
		}
	}
}

func (s *Supervisor) arguments(i int) []string {
	addresses, dir := s.Addresses(), s.config.Dir
	args := []string{"serve", "--address", addresses[i], "--data-dir", datadir.Node(dir, i), "--store", datadir.Store(dir, "")}
	if i > 0 {
		args = append(args, "--join", addresses[0])
	} else if len(addresses) > 1 && !used(datadir.Node(dir, 0)) && used(datadir.Node(dir, 1)) {
		// The founder's directory has been deleted, so it comes back as a new node.
		args = append(args, "--join", addresses[1])
	}
	return append(args, s.config.Flags...)
}

func used(dir string) bool {
	id, err := datadir.ReadIdentity(dir)
	return id != nil || err != nil
}

// Addresses are where the nodes listen.
func (s *Supervisor) Addresses() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var addresses []string
	for _, port := range s.mu.layout.Ports {
		addresses = append(addresses, loopback(port))
	}
	return addresses
}

// Close stops the children and waits for them.
func (s *Supervisor) Close() error {
	s.stop()
	s.children.Wait()
	return s.unlock()
}
