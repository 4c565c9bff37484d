// Bench measures Tepui, beside Google's emulator where that can do the same
// job, and prints Markdown tables. It verifies every answer that it times. It
// starts its own servers on loopback, and needs Linux to read their CPU time.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

// config is the command line, with the suite's defaults filled in.
type config struct {
	modes     []mode
	workloads []string // empty for all
	rounds    int
	duration  time.Duration
	rows      int
	memory    string // empty for the server's default
	splitSize string // likewise
}

type suite struct {
	name  string
	modes string
	rows  int
	run   func(context.Context, config, *report) error
}

var suites = []suite{
	{"compare", "google,emulator", 100_000, runCompare},
	{"paper", "serve", 1_000_000, eachMode(runPaper)},
	{"big", "serve", 5_000_000, eachMode(runBig)},
	{"backup", "serve", 1_000_000, eachMode(runBackup)},
	{"sql", "emulator", 1_000_000, eachMode(runSQL)},
}

// minRows is enough for every workload to find its keys.
const minRows = 1000

func main() {
	// The client shares the machine with the server, so it trades memory for CPU.
	debug.SetGCPercent(400)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	var cfg config
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	name := flags.String("suite", "compare", "compare, paper, big, backup or sql")
	modes := flags.String("modes", "", "servers to run, from google, emulator, serve and cluster:NODES\n(default google,emulator for compare, emulator for sql, otherwise serve)")
	chosen := flags.String("workloads", "", "workloads of the compare suite (default all):\n"+strings.Join(workloadNames(), ","))
	flags.IntVar(&cfg.rounds, "rounds", 5, "timed rounds for each server and workload")
	flags.DurationVar(&cfg.duration, "duration", time.Second, "length of a round")
	flags.IntVar(&cfg.rows, "rows", 0, "rows in a table; a million make 1 GB in paper, big and backup\n(default 100,000 for compare, 5,000,000 for big, otherwise 1,000,000)")
	flags.StringVar(&cfg.memory, "memory", "", "Tepui's --memory (default a tenth of the data for paper, 256MiB for big)")
	flags.StringVar(&cfg.splitSize, "split-size", "", "Tepui's --split-size; a small one spreads a table over a cluster")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}

	i := slices.IndexFunc(suites, func(s suite) bool { return s.name == *name })
	if i < 0 {
		return fmt.Errorf("no suite is called %q", *name)
	}
	suite := suites[i]
	cfg.rows = cmp.Or(cfg.rows, suite.rows)
	if cfg.rows < minRows || cfg.rounds < 1 || cfg.duration <= 0 {
		return fmt.Errorf("need at least %d rows, one round and a positive duration", minRows)
	}
	for name := range strings.SplitSeq(cmp.Or(*modes, suite.modes), ",") {
		m, err := parseMode(name)
		if err != nil {
			return err
		}
		cfg.modes = append(cfg.modes, m)
	}
	if *chosen != "" {
		cfg.workloads = strings.Split(*chosen, ",")
	}
	for _, name := range cfg.workloads {
		if !slices.Contains(workloadNames(), name) {
			return fmt.Errorf("no workload is called %q", name)
		}
	}

	// What was measured before a failure is still worth having.
	r := newReport(args)
	err := suite.run(ctx, cfg, r)
	return errors.Join(err, r.writeTo(out))
}

// eachMode makes a suite of one that looks at a single server.
func eachMode(run func(context.Context, config, mode, *report) error) func(context.Context, config, *report) error {
	return func(ctx context.Context, cfg config, r *report) error {
		for _, m := range cfg.modes {
			if m == google {
				return errors.New("only the compare suite runs Google's emulator")
			}
			if err := run(ctx, cfg, m, r); err != nil {
				return fmt.Errorf("%s: %w", m, err)
			}
		}
		return nil
	}
}

func (c config) wants(workload string) bool {
	return len(c.workloads) == 0 || slices.Contains(c.workloads, workload)
}
