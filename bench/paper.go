package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tepuidb/tepui/bench/report"
)

var errNotDurable = errors.New("this section needs a mode that keeps its data on disk")

// paper runs the six benchmarks of section 7 of the Bigtable paper.
type paper struct {
	cfg    config
	mode   mode
	rates  *report.Table
	ratios report.Figures
}

func runPaper(ctx context.Context, cfg config, m mode, r *report.Section) error {
	cfg.rows *= 10
	r.Method = fmt.Sprintf("One run. Each kind of read lasts %v.", cfg.duration*time.Duration(cfg.rounds))
	if !m.durable() {
		return errNotDurable
	}
	cfg.memory = cmp.Or(cfg.memory, fmt.Sprintf("%dMB", cfg.rows*rowBytes/10/1e6))
	p := paper{cfg: cfg, mode: m,
		rates: r.Table(fmt.Sprintf("%s on %s, `--memory %s`", dataSize(cfg.rows), m.label(), cfg.memory),
			"Benchmark", "Rows a second", "Server CPU µs a row", "The paper's one server, 2006"),
		ratios: r.Figures("Amplification on %s", m.label()),
	}
	if err := p.sequential(ctx); err != nil {
		return err
	}
	if err := p.random(ctx); err != nil {
		return err
	}
	return p.fromMemory(ctx)
}

func (p paper) addRate(title string, result sample, in2006 string) {
	p.rates.Add(title, report.Number(result.rate()), report.Number(result.cpuMicros()), in2006)
}

// reads bounds a read benchmark by time, since its rate does not drift.
func (p paper) reads(callers int) pace {
	return pace{callers: callers, duration: p.cfg.duration * time.Duration(p.cfg.rounds)}
}

// write fills a new table one row a call, and flushes it.
func (p paper) write(ctx context.Context, s *server, kind string, order func(int) rowID, in2006 string) (table, error) {
	progress("  %s writes", kind)
	t, err := s.emptyTable(ctx, kilobyteRow)
	if err != nil {
		return t, err
	}
	used, err := s.countersOf(ctx, func() error {
		result, err := s.measure(ctx, pace{callers: manyCallers, calls: p.cfg.rows}, func(ctx context.Context, i int) error {
			return t.write(ctx, order(i), 0)
		})
		if err != nil {
			return err
		}
		p.addRate(kind+" writes", result, in2006)
		if err := t.flush(ctx); err != nil {
			return err
		}
		_, err = s.settle()
		return err
	})
	if err != nil {
		return t, err
	}
	onDisk, err := s.diskBytes()
	values := float64(p.cfg.rows) * rowBytes
	p.ratios.Add(kind+" writes: log bytes written per byte of value", used.logWrittenBytes/values)
	p.ratios.Add(kind+" writes: SSTable bytes written per byte of value", used.storeWrittenBytes/values)
	p.ratios.Add(kind+" writes: bytes on disk afterwards per byte of value", onDisk/values)
	return t, err
}

// read times calls that read rowsPerCall rows each, and counts their I/O.
func (p paper) read(ctx context.Context, s *server, title string, callers, rowsPerCall int, op operation) (result sample, blocksPerRow float64, err error) {
	progress("  %s", title)
	used, err := s.countersOf(ctx, func() (err error) {
		result, err = s.measure(ctx, p.reads(callers), op)
		return err
	})
	if err != nil {
		return result, 0, fmt.Errorf("%s: %w", title, err)
	}
	result = result.times(rowsPerCall)
	p.ratios.Add(title+": bytes read per 1,000-byte row", used.blockReadBytes/float64(result.ops))
	return result, used.blockReads / float64(result.ops), nil
}

// getRows times reads of single rows, and adds their rate.
func (p paper) getRows(ctx context.Context, t table, title string, rows []rowID, choose func(i, n int) int, in2006 string) (blocksPerRow float64, err error) {
	result, blocksPerRow, err := p.read(ctx, t.server, title, manyCallers, 1, func(ctx context.Context, i int) error {
		return t.get(ctx, rows[choose(i, len(rows))])
	})
	if err == nil {
		p.addRate(title, result, in2006)
	}
	return blocksPerRow, err
}

func (p paper) sequential(ctx context.Context) error {
	s, err := startServer(ctx, p.mode, p.cfg)
	if err != nil {
		return err
	}
	defer s.close()
	t, err := p.write(ctx, s, "Sequential", inOrder, "8,547")
	if err != nil {
		return err
	}
	rows := everyRow(p.cfg.rows)

	if _, err := p.getRows(ctx, t, "Sequential reads", rows, inTurn, "4,425"); err != nil {
		return err
	}
	result, _, err := p.read(ctx, s, "Scans", 1, len(rows), func(ctx context.Context, _ int) error { return t.scan(ctx, rows) })
	if err != nil {
		return err
	}
	p.addRate("Scans", result, "15,385")
	return nil
}

// random reads the table as its random writes left it, with no major compaction.
func (p paper) random(ctx context.Context) error {
	s, err := startServer(ctx, p.mode, p.cfg)
	if err != nil {
		return err
	}
	defer s.close()
	t, err := p.write(ctx, s, "Random", scattered, "8,850")
	if err != nil {
		return err
	}
	rows := sortedRows(p.cfg.rows, scattered)

	blocks, err := p.getRows(ctx, t, "Random reads", rows, pick, "1,212")
	if err != nil {
		return err
	}
	p.ratios.AtMost("blocks", "Random reads: blocks read per row", blocks, 1)

	_, blocks, err = p.read(ctx, s, "Absent rows", manyCallers, 1, func(ctx context.Context, i int) error {
		return t.read(ctx, t.keysQuery(scattered(len(rows)+i)), answer{})
	})
	if err != nil {
		return err
	}
	p.ratios.AtMost("absent", "Absent rows: blocks read per row", blocks, 0.01)
	return t.scan(ctx, rows)
}

// fromMemory reads a tenth of the data from an in-memory locality group, as the
// paper does, on a server with the default budget.
func (p paper) fromMemory(ctx context.Context) error {
	cfg := p.cfg
	cfg.memory, cfg.rows = "", cfg.rows/10
	s, err := startServer(ctx, p.mode, cfg)
	if err != nil {
		return err
	}
	defer s.close()
	t, err := s.loadedTable(ctx, kilobyteRow, cfg.rows, scattered)
	if err != nil {
		return err
	}
	if _, err := s.tepui(ctx, nil, "table", "group", t.name(), "default", "--in-memory"); err != nil {
		return err
	}
	if _, err := s.tepui(ctx, nil, "table", "compact", t.name()); err != nil {
		return err
	}
	rows := sortedRows(cfg.rows, scattered)
	// The group's blocks are loaded as they are first read.
	if err := t.scan(ctx, rows); err != nil {
		return err
	}
	_, err = p.getRows(ctx, t, "Random reads from memory", rows, pick, "10,811")
	return err
}
