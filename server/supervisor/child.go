package supervisor

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

// childVariable is in the environment of a supervisor's children.
const childVariable = "TEPUI_SUPERVISED"

// FollowParent makes a supervisor's child stop once its standard input closes,
// which happens however the supervisor ends. In another process it does nothing.
func FollowParent() {
	if os.Getenv(childVariable) == "" {
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // an error is an end too
		// Windows has no such signal, and a node is safe to end at any moment.
		if self, err := os.FindProcess(os.Getpid()); err != nil || self.Signal(syscall.SIGTERM) != nil {
			os.Exit(1)
		}
	}()
}

// runChild runs one life of a node, calls ready when it serves, and returns why
// it ended.
func (s *Supervisor) runChild(ctx context.Context, name string, args []string, ready func()) error {
	// Linux sends the death signal when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.CommandContext(ctx, s.config.Program, args...)
	cmd.Env, cmd.SysProcAttr, cmd.Stdout = append(os.Environ(), childVariable+"=1"), childAttributes(), onWrite(ready)
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	cmd.Cancel, cmd.WaitDelay = lifeline.Close, stopPatience
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	var fatal string
	for lines := bufio.NewReader(log); err == nil; {
		var line string
		line, err = lines.ReadString('\n')
		line = strings.TrimSpace(line)
		if cause, ok := strings.CutPrefix(line, "tepui: "); ok {
			fatal = cause
		} else if line != "" && ctx.Err() == nil { // nodes that stop together complain of each other
			fmt.Fprintf(s.config.Output, "%s | %s\n", name, line)
		}
	}
	if err := cmd.Wait(); err != nil && fatal == "" {
		return err
	} else if fatal == "" {
		fatal = "it was told to stop"
	}
	return errors.New(fatal)
}

// onWrite watches a node's standard output, which has only the ready line.
type onWrite func()

func (f onWrite) Write(data []byte) (int, error) {
	f()
	return len(data), nil
}
