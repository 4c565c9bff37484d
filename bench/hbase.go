package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/tepuidb/tepui/bench/report"
	"github.com/tepuidb/tepui/internal/proctest"
)

var ycsbMixes = []struct{ letter, title string }{
	{"a", "A: half reads, half updates"}, {"c", "C: reads"}, {"e", "E: scans of up to 100 rows, 5% inserts"},
}

func ycsbPlan() plan {
	p := plan{run: runYCSB}
	for _, mix := range ycsbMixes {
		p.workloads = append(p.workloads, "ycsb-"+mix.letter)
	}
	return p
}

// runYCSB compares the first mode, which is HBase unless the flags say otherwise,
// with Tepui's HBase port.
func runYCSB(ctx context.Context, cfg config, out *report.Section) error {
	if slices.Contains(cfg.modes, google) {
		return errors.New("HBase clients cannot use Google's emulator")
	}
	dir, err := os.MkdirTemp("", "tepui-ycsb-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	java, err := compileJava(ctx, dir)
	if err != nil {
		return fmt.Errorf("this section needs JDK 17 and Maven: %w", err)
	}
	var servers []*server
	defer func() { closeAll(servers) }()
	for _, m := range cfg.modes {
		s, err := startForHBaseClients(ctx, m, cfg, java)
		if err != nil {
			return err
		}
		servers = append(servers, s)
	}
	if err := compareMemory(servers, "Empty", 0, out); err != nil {
		return err
	}

	records := cfg.rows / 2
	out.Method += fmt.Sprintf(" The table has %s rows of 1 KB.", report.Number(float64(records)))
	driver, err := startYCSB(ctx, java, records)
	if err != nil {
		return err
	}
	defer driver.stop()
	for _, s := range servers {
		if _, err := driver.run(s, "load", 0); err != nil {
			return fmt.Errorf("load %s: %w", s.mode, err)
		}
	}
	var workloads []workload
	for _, mix := range ycsbMixes {
		workloads = append(workloads, plain("ycsb-"+mix.letter, mix.title, driver.workload(mix.letter)))
	}
	err = compareAll(ctx, cfg, servers, workloads, out)
	if err != nil {
		return err
	}
	// The untitled table of workloads goes above that of memory.
	slices.Reverse(out.Tables)
	return compareMemory(servers, "At the end", 0.1, out)
}

func startForHBaseClients(ctx context.Context, m mode, cfg config, java jvm) (*server, error) {
	if m == hbase {
		return startHBase(ctx, java)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	quorum := free.Addr().String()
	if err := free.Close(); err != nil {
		return nil, err
	}
	s, err := startServer(ctx, m, cfg, "--hbase", quorum)
	if err == nil {
		s.quorum = quorum
	}
	return s, err
}

func startHBase(ctx context.Context, java jvm) (s *server, err error) {
	s = &server{mode: hbase}
	if s.dataDir, err = os.MkdirTemp(java.dir, "hbase-"); err != nil {
		return nil, err
	}
	// Compiler threads that came and went would take their CPU time with them.
	cmd := java.command(ctx, "-Xmx1g", "-XX:+UseG1GC", "-XX:-UseDynamicNumberOfCompilerThreads", "Reference", s.dataDir)
	if s.process, err = proctest.Start(ctx, cmd); err != nil {
		return nil, err
	}
	s.quorum, s.pids = s.process.Addr(), []int{s.process.PID()}
	return s, nil
}

// compareMemory bounds Tepui's share of HBase's memory by most, unless that is 0.
func compareMemory(servers []*server, when string, most float64, out *report.Section) error {
	figures := out.Figures("Resident memory")
	var ofHBase float64
	for _, s := range servers {
		used, err := s.memory()
		if err != nil {
			return err
		}
		figures.Add(fmt.Sprintf("%s: %s, MiB", when, s.mode.label()), used.resident)
		if s.mode == hbase {
			ofHBase = used.resident
		} else if ofHBase > 0 && most > 0 {
			figures.AtMost("ycsb-memory", fmt.Sprintf("%s: memory of %s over HBase's", when, s.mode.label()), used.resident/ofHBase, most)
		}
	}
	return nil
}
