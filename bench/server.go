package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/tepuidb/tepui/internal/proctest"
	"github.com/tepuidb/tepui/server/control"
)

// tepuiBinary is the one that is measured. Tests make do with the plain build.
var tepuiBinary = proctest.Binary

var googleBinary = sync.OnceValues(func() (string, error) {
	return proctest.Build("", "cbtemulator", "build", "cloud.google.com/go/bigtable/cmd/emulator")
})

// server is a running server and the one connection to it.
type server struct {
	*client
	mode           mode
	command        []string
	dataDir        string // empty if the data is in memory
	credentialsDir string // empty without TLS
	process        *proctest.Process
	address        string
	quorum         string // for HBase's clients, if it serves them
	pids           []int
	startup        time.Duration // from exec to the first answer

	shared     map[dataset]table
	bystanders int // tables that are only there to be many

	profiles string // the directory for CPU profiles, if they are wanted
	workload string // names the profiles
}

// startServer starts Google's emulator or Tepui, with flags beyond the configured ones.
func startServer(ctx context.Context, m mode, cfg config, flags ...string) (*server, error) {
	s := &server{mode: m, shared: map[dataset]table{}, workload: cfg.section}
	build := tepuiBinary
	switch {
	case m == hbase:
		return nil, errors.New("only the hbase section runs HBase")
	case m == google:
		build = googleBinary
	case cfg.profiles != "":
		build, s.profiles = profiledBinary, cfg.profiles
	}
	path, err := build()
	if err != nil {
		return nil, err
	}
	s.command = []string{path}
	if m.tepui() {
		s.command = append(append(s.command, m.command), flags...)
		s.setFlag("--memory", cfg.memory)
		s.setFlag("--split-size", cfg.splitSize)
	}
	s.setFlag("--address", "127.0.0.1:0")
	if m.nodes > 0 {
		s.setFlag("--nodes", strconv.Itoa(m.nodes))
	}
	if m.durable() {
		if s.dataDir, err = os.MkdirTemp("", "tepui-bench-"); err != nil {
			return nil, err
		}
		s.setFlag("--data-dir", s.dataDir)
	}
	if m.proof != "" {
		err = s.makeCredentials(ctx)
	}
	if err == nil {
		err = s.launch(ctx, func() error { return s.ping(ctx) })
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("start %s: %w", m, err)
	}
	return s, nil
}

// startServers returns those that have started, even with an error.
func startServers(ctx context.Context, modes []mode, cfg config) (servers []*server, err error) {
	for _, m := range modes {
		s, err := startServer(ctx, m, cfg)
		if err != nil {
			return servers, err
		}
		servers = append(servers, s)
	}
	return servers, nil
}

func closeAll(servers []*server) {
	for _, s := range servers {
		s.close()
	}
}

func (s *server) setFlag(name, value string) {
	if value != "" {
		s.command = append(s.command, name, value)
	}
}

// launch starts the process, and times it until ask has its answer.
func (s *server) launch(ctx context.Context, ask func() error) (err error) {
	start := time.Now()
	cmd := exec.Command(s.command[0], s.command[1:]...)
	cmd.Env = append(os.Environ(), profilesVariable+"="+s.profiles)
	if s.process, err = proctest.Start(ctx, cmd); err != nil {
		return err
	}
	s.address = s.process.Addr()
	var options []grpc.DialOption
	if s.mode.proof != "" {
		if options, err = s.logIn(ctx); err != nil {
			return err
		}
	}
	if s.client, err = dial(s.address, options...); err != nil {
		return err
	}
	if err := ask(); err != nil {
		return err
	}
	s.startup = time.Since(start)
	children, err := s.process.Children()
	s.pids = append(children, s.process.PID())
	return err
}

// kill is kill -9.
func (s *server) kill() {
	if s.client != nil {
		_ = s.conn.Close() // fails only if already closed
	}
	if s.process != nil {
		s.process.Kill()
	}
}

func (s *server) close() {
	if s.process != nil && s.mode.nodes > 0 {
		// The nodes must be gone before their files are removed.
		_ = s.process.Stop() // kills if it must
	}
	s.kill()
	if err := errors.Join(os.RemoveAll(s.dataDir), os.RemoveAll(s.credentialsDir)); err != nil {
		progress("%v", err)
	}
}

// operate does what "tepui table" can.
func (s *server) operate(work func(*control.Client) error) error {
	operator, err := control.Dial(s.address)
	if err != nil {
		return err
	}
	defer operator.Close()
	return work(operator)
}
