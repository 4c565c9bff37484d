package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"time"
)

// ycsb is a running Driver. One JVM serves every round, so that none pays for
// its start or for a cold client.
type ycsb struct {
	cmd     *exec.Cmd
	orders  io.WriteCloser
	answers *bufio.Reader
}

func startYCSB(ctx context.Context, java jvm, records int) (y *ycsb, err error) {
	y = &ycsb{cmd: java.command(ctx, "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "Driver", strconv.Itoa(records))}
	y.cmd.Stderr = os.Stderr
	if y.orders, err = y.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := y.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	y.answers = bufio.NewReader(answers)
	return y, y.cmd.Start()
}

// run returns the number of operations, all of which were verified.
func (y *ycsb) run(s *server, workload string, duration time.Duration) (ops int, err error) {
	if _, err := fmt.Fprintln(y.orders, s.quorum, workload, duration.Milliseconds()); err != nil {
		return 0, err
	}
	if _, err := fmt.Fscanln(y.answers, &ops); err != nil {
		return 0, fmt.Errorf("YCSB has failed, as it says above: %w", err)
	}
	return ops, nil
}

func (y *ycsb) stop() {
	_ = y.orders.Close() // which ends it
	_ = y.cmd.Wait()     // run has reported any failure
}

// workload warms HBase for as long as five rounds. Tepui gets half a round, which
// is for the client's sake.
func (y *ycsb) workload(name string) preparer {
	return func(_ context.Context, s *server, cfg config) (round, error) {
		warmUp := cfg.duration / 2
		if s.mode == hbase {
			warmUp = 5 * cfg.duration
		}
		_, err := y.run(s, name, max(warmUp, time.Millisecond))
		return func(context.Context) (sample, error) {
			return s.measureWork(func() (int, error) { return y.run(s, name, cfg.duration) })
		}, err
	}
}
