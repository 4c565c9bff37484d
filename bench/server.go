package main

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tepuidb/tepui/internal/proctest"
)

// mode is a way to start a server.
type mode struct {
	command string
	nodes   int // of a cluster
}

var (
	google   = mode{command: "google"}
	emulator = mode{command: "emulator"}
	serve    = mode{command: "serve"}
)

func parseMode(name string) (mode, error) {
	if m := (mode{command: name}); m == google || m == emulator || m == serve {
		return m, nil
	}
	if name == "cluster" {
		return mode{"cluster", 3}, nil
	}
	count, isCluster := strings.CutPrefix(name, "cluster:")
	if nodes, err := strconv.Atoi(count); isCluster && err == nil && nodes > 0 {
		return mode{"cluster", nodes}, nil
	}
	return mode{}, fmt.Errorf("mode %q is none of google, emulator, serve and cluster:NODES", name)
}

func (m mode) String() string {
	if m.nodes > 0 {
		return fmt.Sprintf("%s:%d", m.command, m.nodes)
	}
	return m.command
}

func (m mode) durable() bool { return m != google && m != emulator }

var googleBinary = sync.OnceValues(func() (string, error) {
	return proctest.Build("", "cbtemulator", "build", "cloud.google.com/go/bigtable/cmd/emulator")
})

// server is a running server and the one connection to it.
type server struct {
	*client
	mode    mode
	command []string
	dataDir string // empty if the data is in memory
	process *proctest.Process
	pids    []int
	startup time.Duration // from exec to the first answer
}

func startServer(ctx context.Context, m mode, cfg config) (*server, error) {
	build := proctest.Binary
	if m == google {
		build = googleBinary
	}
	path, err := build()
	if err != nil {
		return nil, err
	}
	s := &server{mode: m, command: []string{path}}
	if m != google {
		s.command = append(s.command, m.command)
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
	err = s.launch(ctx, func() error { return s.ping(ctx) })
	if err != nil {
		s.close()
		return nil, fmt.Errorf("start %s: %w", m, err)
	}
	return s, nil
}

func (s *server) setFlag(name, value string) {
	if value != "" {
		s.command = append(s.command, name, value)
	}
}

// launch starts the process, and times it until ask has its answer.
func (s *server) launch(ctx context.Context, ask func() error) (err error) {
	start := time.Now()
	if s.process, err = proctest.Start(ctx, exec.Command(s.command[0], s.command[1:]...)); err != nil {
		return err
	}
	if s.client, err = dial(s.process.Addr()); err != nil {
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
	if err := os.RemoveAll(s.dataDir); err != nil {
		progress("%v", err)
	}
}

// table runs a "tepui table" subcommand.
func (s *server) table(ctx context.Context, args ...string) error {
	args = append(append([]string{"table"}, args...), "--address", s.process.Addr())
	cmd := exec.CommandContext(ctx, s.command[0], args...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

// diskBytes is the size of all files in the data directory.
func (s *server) diskBytes() (total float64, err error) {
	err = filepath.WalkDir(s.dataDir, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil && !info.IsDir() {
			total += float64(info.Size())
		}
		if os.IsNotExist(err) { // swept during the walk
			return nil
		}
		return err
	})
	return total, err
}

// counters are the server's own counts of its I/O.
type counters struct{ storeWrittenBytes, logWrittenBytes, blockReads, blockReadBytes float64 }

func (s *server) counters(ctx context.Context) (counters, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.process.Addr()+"/metrics", nil)
	if err != nil {
		return counters{}, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return counters{}, err
	}
	defer resp.Body.Close()
	var c counters
	err = scanNumbers(resp.Body, map[string]*float64{
		"tepui_store_written_bytes_total": &c.storeWrittenBytes,
		"tepui_log_written_bytes_total":   &c.logWrittenBytes,
		"tepui_block_reads_total":         &c.blockReads,
		"tepui_block_read_bytes_total":    &c.blockReadBytes,
	})
	return c, err
}

// ioOf returns how much the counters grew while work ran.
func (s *server) ioOf(ctx context.Context, work func() error) (counters, error) {
	before, err := s.counters(ctx)
	if err != nil {
		return counters{}, err
	}
	if err := work(); err != nil {
		return counters{}, err
	}
	after, err := s.counters(ctx)
	return counters{
		after.storeWrittenBytes - before.storeWrittenBytes,
		after.logWrittenBytes - before.logWrittenBytes,
		after.blockReads - before.blockReads,
		after.blockReadBytes - before.blockReadBytes,
	}, err
}
