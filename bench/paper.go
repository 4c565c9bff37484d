package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

var errNotDurable = errors.New("this suite needs a mode that keeps its data on disk")

// paper runs the six benchmarks of section 7 of the Bigtable paper.
type paper struct {
	cfg           config
	mode          mode
	rates, ratios *markdownTable
}

func runPaper(ctx context.Context, cfg config, m mode, r *report) error {
	if !m.durable() {
		return errNotDurable
	}
	cfg.memory = cmp.Or(cfg.memory, fmt.Sprint(cfg.rows*rowBytes/10))
	p := paper{cfg: cfg, mode: m,
		rates: r.table(fmt.Sprintf("The paper's benchmarks: %s, %s, --memory %s", m, dataSize(cfg.rows), cfg.memory),
			"Benchmark", "Rows a second", "Server CPU µs a row", "The paper's one server, 2006"),
		ratios: r.figures("Amplification: %s", m),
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
	p.rates.add(title, number(result.rate()), number(result.cpuMicros()), in2006)
}

// reads bounds a read benchmark by time, since its rate does not drift.
func (p paper) reads(callers int) pace {
	return pace{callers: callers, duration: p.cfg.duration * time.Duration(p.cfg.rounds)}
}

// write fills a new table one row a call, and flushes it.
func (p paper) write(ctx context.Context, s *server, kind string, order func(int) rowID, in2006 string) (table, error) {
	progress("%s writes", kind)
	t, err := s.createTable(ctx, kilobyteRow)
	if err != nil {
		return t, err
	}
	used, err := s.ioOf(ctx, func() error {
		result, err := s.measure(ctx, pace{callers: manyCallers, calls: p.cfg.rows}, func(ctx context.Context, i int) error {
			return t.write(ctx, order(i), 0)
		})
		if err != nil {
			return err
		}
		p.addRate(kind+" writes", result, in2006)
		if err := s.table(ctx, "flush", t.name()); err != nil {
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
	p.ratios.figure(kind+" writes: log bytes written per byte of value", used.logWrittenBytes/values)
	p.ratios.figure(kind+" writes: SSTable bytes written per byte of value", used.storeWrittenBytes/values)
	p.ratios.figure(kind+" writes: bytes on disk afterwards per byte of value", onDisk/values)
	return t, err
}

// read times calls that read rowsPerCall rows each, and counts their I/O.
func (p paper) read(ctx context.Context, s *server, title string, callers, rowsPerCall int, op operation) (result sample, blocksPerRow float64, err error) {
	progress("%s", title)
	used, err := s.ioOf(ctx, func() (err error) {
		result, err = s.measure(ctx, p.reads(callers), op)
		return err
	})
	if err != nil {
		return result, 0, fmt.Errorf("%s: %w", title, err)
	}
	result = result.times(rowsPerCall)
	p.ratios.figure(title+": bytes read per 1,000-byte row", used.blockReadBytes/float64(result.ops))
	return result, used.blockReads / float64(result.ops), nil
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

	result, _, err := p.read(ctx, s, "Sequential reads", manyCallers, 1, func(ctx context.Context, i int) error {
		return t.get(ctx, rows[inTurn(i, len(rows))])
	})
	if err != nil {
		return err
	}
	p.addRate("Sequential reads", result, "4,425")

	result, _, err = p.read(ctx, s, "Scans", 1, len(rows), func(ctx context.Context, _ int) error { return t.scan(ctx, rows) })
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

	result, blocks, err := p.read(ctx, s, "Random reads", manyCallers, 1, func(ctx context.Context, i int) error {
		return t.get(ctx, rows[pick(i, len(rows))])
	})
	if err != nil {
		return err
	}
	p.addRate("Random reads", result, "1,212")
	p.ratios.atMost("Random reads: blocks read per row", blocks, 1)

	_, blocks, err = p.read(ctx, s, "Absent rows", manyCallers, 1, func(ctx context.Context, i int) error {
		return t.read(ctx, keysQuery(scattered(len(rows)+i)), answer{})
	})
	if err != nil {
		return err
	}
	p.ratios.atMost("Absent rows: blocks read per row", blocks, 0.01)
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
	if err := s.table(ctx, "group", t.name(), "default", "--in-memory"); err != nil {
		return err
	}
	if err := s.table(ctx, "compact", t.name()); err != nil {
		return err
	}
	rows := sortedRows(cfg.rows, scattered)
	// The group's blocks are loaded as they are first read.
	if err := t.scan(ctx, rows); err != nil {
		return err
	}
	result, _, err := p.read(ctx, s, "Random reads from memory", manyCallers, 1, func(ctx context.Context, i int) error {
		return t.get(ctx, rows[pick(i, len(rows))])
	})
	if err != nil {
		return err
	}
	p.addRate("Random reads from memory", result, "10,811")
	return nil
}
