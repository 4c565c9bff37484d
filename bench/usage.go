package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"
)

// settle waits until the server is nearly idle, and returns the CPU time that
// all its processes have used.
func (s *server) settle() (time.Duration, error) {
	const interval, patience = 20 * time.Millisecond, time.Minute
	last := -interval
	for start := time.Now(); time.Since(start) < patience; time.Sleep(interval) {
		var total time.Duration
		for _, pid := range s.pids {
			used, err := cpuTime(pid)
			if err != nil {
				return 0, err
			}
			total += used
		}
		if s.mode == hbase {
			compiling, err := compilerTime(s.process.PID())
			if err != nil {
				return 0, err
			}
			total -= compiling
		}
		if total-last < interval/5 {
			return total, nil
		}
		last = total
	}
	return 0, fmt.Errorf("the server is still busy %v after the last call", patience)
}

// memory is that of all a server's processes, in MiB. What is resident but not
// anonymous is mostly the program's own pages, which the kernel can drop.
type memory struct{ resident, anonymous, peak float64 }

// memory waits until the server is nearly idle.
func (s *server) memory() (used memory, err error) {
	const mib = 1 << 20
	if _, err := s.settle(); err != nil {
		return memory{}, err
	}
	for _, pid := range s.pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return memory{}, err
		}
		status, err := process.NewStatus()
		if err != nil {
			return memory{}, err
		}
		if status.VmRSS == 0 {
			return memory{}, fmt.Errorf("process %d has ended", pid)
		}
		used.resident += float64(status.VmRSS) / mib
		used.anonymous += float64(status.RssAnon) / mib
		used.peak += float64(status.VmHWM) / mib
	}
	return used, nil
}

// counters are the server's own counts of its work.
type counters struct{ storeWrittenBytes, logWrittenBytes, blockReads, blockReadBytes, compactions, splits float64 }

// countersOf returns how much the counters grew while work ran.
func (s *server) countersOf(ctx context.Context, work func() error) (grown counters, err error) {
	if err := s.addCounters(ctx, &grown, -1); err != nil {
		return grown, err
	}
	if err := work(); err != nil {
		return grown, err
	}
	err = s.addCounters(ctx, &grown, +1)
	return grown, err
}

// addCounters adds each metric, whatever its labels, to c with the given sign.
func (s *server) addCounters(ctx context.Context, c *counters, sign float64) error {
	text, err := s.fetch(ctx, "/metrics")
	if err != nil {
		return err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return err
	}
	for name, sum := range map[string]*float64{
		"tepui_store_written_bytes_total": &c.storeWrittenBytes,
		"tepui_log_written_bytes_total":   &c.logWrittenBytes,
		"tepui_block_reads_total":         &c.blockReads,
		"tepui_block_read_bytes_total":    &c.blockReadBytes,
		"tepui_compactions_total":         &c.compactions,
		"tepui_splits_total":              &c.splits,
	} {
		if families[name] == nil {
			return fmt.Errorf("the server has no metric %s", name)
		}
		for _, m := range families[name].GetMetric() {
			*sum += sign * m.GetCounter().GetValue()
		}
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
