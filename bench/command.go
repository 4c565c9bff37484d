package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// output runs a command, and puts all that it said in the error if it fails.
func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%.2000s%s", cmd.Args[0], err, out, &stderr)
	}
	return out, nil
}

// tepui runs a command of Tepui's against the server, which may be Google's.
func (s *server) tepui(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	path, err := tepuiBinary()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path, append(args, "--address", s.address)...)
	cmd.Stdin = bytes.NewReader(input)
	return output(cmd)
}
