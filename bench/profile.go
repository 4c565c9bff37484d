package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/tepuidb/tepui/internal/proctest"
)

// profilesVariable tells profiler.go.txt where to write.
const profilesVariable = "TEPUI_BENCH_PROFILES"

// profiledBinary is tepui with one more file, so the product needs no profiler.
var profiledBinary = sync.OnceValues(func() (string, error) {
	root, err := proctest.ModuleRoot()
	if err != nil {
		return "", err
	}
	overlay, err := os.CreateTemp("", "tepui-overlay-")
	if err != nil {
		return "", err
	}
	defer os.Remove(overlay.Name())
	defer overlay.Close()
	added := map[string]string{filepath.Join(root, "cmd", "tepui", "profiler.go"): filepath.Join(root, "bench", "profiler.go.txt")}
	if err := json.NewEncoder(overlay).Encode(struct{ Replace map[string]string }{added}); err != nil {
		return "", err
	}
	return proctest.Build(root, "tepui-profiled", "build", "-overlay", overlay.Name(), "./cmd/tepui")
})

// profile runs work, and if profiles are wanted leaves one from each of the
// server's processes, as WORKLOAD.MODE.TIME.prof.
func (s *server) profile(work func() error) error {
	if s.profiles == "" {
		return work()
	}
	if err := os.MkdirAll(s.profiles, 0o755); err != nil {
		return err
	}
	if _, err := s.toggleProfilers("part"); err != nil {
		return err
	}
	failure := work()
	paths, err := s.toggleProfilers("done")
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := os.Rename(path, filepath.Join(s.profiles, fmt.Sprintf("%s.%s.%d.prof", s.workload, s.mode.command, time.Now().UnixNano()))); err != nil {
			return err
		}
	}
	return failure
}

// toggleProfilers waits until each process has answered with a file of this kind.
func (s *server) toggleProfilers(kind string) (paths []string, err error) {
	for _, pid := range s.pids {
		process, err := os.FindProcess(pid)
		if err != nil {
			return nil, err
		}
		if err := process.Signal(syscall.SIGALRM); err != nil {
			return nil, err
		}
		paths = append(paths, filepath.Join(s.profiles, fmt.Sprintf("%d.%s", pid, kind)))
	}
	deadline := time.Now().Add(time.Minute)
	for _, path := range paths {
		for _, err := os.Stat(path); err != nil; _, err = os.Stat(path) {
			if time.Now().After(deadline) {
				return nil, fmt.Errorf("the server's profiler has not answered: %w", err)
			}
			time.Sleep(time.Millisecond)
		}
	}
	return paths, nil
}
