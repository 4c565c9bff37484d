package proctest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func shell(script string) *exec.Cmd { return exec.Command("sh", "-c", script) }

func TestStartThenStop(t *testing.T) {
	p, err := Start(t.Context(), shell(`
		trap 'kill $!; echo bye >&2; exit 0' TERM
		sleep 600 &
		printf 'hello\nserver running on 127.0.'; printf '0.1:1234\n'
		wait`))
	if err != nil {
		t.Fatal(err)
	}
	defer p.Kill()
	if p.Addr() != "127.0.0.1:1234" {
		t.Errorf("address is %q", p.Addr())
	}
	if children, err := p.Children(); err != nil || len(children) != 1 {
		t.Errorf("children are %v, %v; want one", children, err)
	}
	if err := p.Stop(); err != nil {
		t.Error(err)
	}
	if p.Log() != "bye\n" {
		t.Errorf("log is %q", p.Log())
	}
}

func TestEarlyExitShowsTheLog(t *testing.T) {
	_, err := Start(t.Context(), shell(`echo port is busy | tr a-z A-Z >&2; exit 3`))
	if err == nil || !strings.Contains(err.Error(), "exit status 3\nPORT IS BUSY") {
		t.Errorf("error is %v", err)
	}
}

func TestCancelledStartLeavesNoProcess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	cmd := exec.Command("sleep", "600")
	if _, err := Start(ctx, cmd); err == nil || cmd.ProcessState == nil {
		t.Errorf("error is %v and state is %v", err, cmd.ProcessState)
	}
}

func TestProcessDiesWithItsStarter(t *testing.T) {
	if os.Getenv("PROCTEST_STARTER") != "" {
		server := shell(`echo running on here:1; exec sleep 3600`)
		server.ExtraFiles = []*os.File{os.Stdout}
		p, err := Start(t.Context(), server)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Println("started")
		t.Fatal(p.Wait())
	}

	starter := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	starter.Env = append(os.Environ(), "PROCTEST_STARTER=1")
	pipe, err := starter.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := starter.Start(); err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(pipe).ReadString('\n'); line != "started\n" {
		t.Errorf("starter printed %q, %v", line, err)
	}
	if err := starter.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	// The server holds the pipe too, so it ends only when the server has.
	if _, err := io.ReadAll(pipe); err != nil {
		t.Error(err)
	}
	_ = starter.Wait() // reports the kill
}
