// Package proctest builds and runs real server processes for tests and
// benchmarks.
package proctest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience bounds a start or a stop. It is only there to turn a hang into an
// error, so it allows for a badly overloaded machine.
const patience = 2 * time.Minute

// Process is a server that has printed its ready line.
type Process struct {
	cmd            *exec.Cmd
	addr           string
	stdout, stderr output
	exited         chan struct{}
	exitErr        error // set before exited is closed
}

// Run starts tepui with args, which should include "--address 127.0.0.1:0", and
// waits until it is ready. When the test ends the process is killed, and its
// log is shown if the test failed.
func Run(t testing.TB, args ...string) *Process {
	t.Helper()
	path, err := Binary()
	if err != nil {
		t.Fatal(err)
	}
	p, err := Start(t.Context(), exec.Command(path, args...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("log of %s (pid %d):\n%s", p.cmd, p.PID(), p.Log())
		}
	})
	return p
}

// Start runs cmd and waits for a line of its standard output that ends in
// "running on HOST:PORT". The context bounds only that wait. On Linux the
// process dies with the one that started it.
func Start(ctx context.Context, cmd *exec.Cmd) (*Process, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	p := &Process{cmd: cmd, exited: make(chan struct{})}
	ready := make(chan string, 1)
	cmd.Stdout = io.MultiWriter(&p.stdout, &readyWatcher{ready: ready})
	cmd.Stderr = &p.stderr
	// The children of a killed process may still hold its pipes.
	cmd.WaitDelay = 5 * time.Second
	dieWithParent(cmd)

	started := make(chan error)
	go func() {
		// Linux sends the death signal when the starting thread ends, so that
		// thread must last as long as the process.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			p.exitErr = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}

	select {
	case p.addr = <-ready:
		return p, nil
	case <-p.exited:
		return nil, fmt.Errorf("%s ended before it was ready: %s\n%s", cmd, cmd.ProcessState, p.Log())
	case <-ctx.Done():
		p.Kill()
		return nil, fmt.Errorf("%s is not ready: %w\n%s", cmd, ctx.Err(), p.Log())
	}
}

// Addr is the HOST:PORT of the ready line.
func (p *Process) Addr() string { return p.addr }

// PID is the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout is what the process has written to its standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Log is what the process has written to its standard error so far.
func (p *Process) Log() string { return p.stderr.String() }

// Signal sends sig to the process alone, not to its children.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits for the process to end, and returns nil if it exited with status 0.
func (p *Process) Wait() error {
	<-p.exited
	return p.exitErr
}

// Stop sends SIGTERM and waits. It fails unless the process exits with status 0.
func (p *Process) Stop() error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		p.Kill()
		return fmt.Errorf("stop %s: %w", p.cmd, err)
	}
	select {
	case <-p.exited:
		return p.exitErr
	case <-time.After(patience):
		p.Kill()
		return fmt.Errorf("%s ignored SIGTERM", p.cmd)
	}
}

// Kill ends the process at once, as kill -9 does, and waits until it is gone.
// It does nothing to a process that has already ended.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if the process has ended
	<-p.exited
}

// output collects a stream that is read while it is being written.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

var readyLine = regexp.MustCompile(`running on (\S+)\r?\n`)

// readyWatcher sends the address of the first ready line written to it.
type readyWatcher struct {
	seen  []byte
	ready chan<- string // nil once it has been sent to
}

func (w *readyWatcher) Write(data []byte) (int, error) {
	if w.ready != nil {
		w.seen = append(w.seen, data...)
		if match := readyLine.FindSubmatch(w.seen); match != nil {
			w.ready <- string(match[1])
			w.ready = nil
		}
	}
	return len(data), nil
}
