package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// runBig loads far more than fits in memory, scans it, and recovers from kill -9.
func runBig(ctx context.Context, cfg config, m mode, r *report) error {
	const parts = 5
	if !m.durable() {
		return errNotDurable
	}
	cfg.memory = cmp.Or(cfg.memory, "256MiB")
	budget, err := humanize.ParseBytes(cfg.memory)
	if err != nil {
		return fmt.Errorf("memory: %w", err)
	}
	s, err := startServer(ctx, m, cfg)
	if err != nil {
		return err
	}
	defer s.close()
	t, err := s.createTable(ctx, kilobyteRow)
	if err != nil {
		return err
	}
	out := r.figures("%s under random keys: %s, --memory %s", dataSize(cfg.rows), m, cfg.memory)

	// No part waits for the server to settle: each inherits the compactions that
	// the one before it left undone.
	var rates series
	for part := range parts {
		from, to := part*cfg.rows/parts, (part+1)*cfg.rows/parts
		progress("loading up to %s", dataSize(to))
		elapsed, err := timed(func() error { return t.load(ctx, scattered, from, to) })
		if err != nil {
			return err
		}
		rates = append(rates, megabytesPerSecond(to-from, elapsed))
		out.figure(fmt.Sprintf("Load up to %s, MB/s", dataSize(to)), rates[part])
	}
	out.atMost("Time of the last fifth over the first", rates[0]/rates[parts-1], 2)

	progress("scanning")
	rows := sortedRows(cfg.rows, scattered)
	elapsed, err := timed(func() error { return t.scan(ctx, rows) })
	if err != nil {
		return err
	}
	out.figure("Full scan, MB/s", megabytesPerSecond(cfg.rows, elapsed))
	_, peak, err := s.residentMiB()
	if err != nil {
		return err
	}
	out.atMost("Peak resident memory, MiB", peak, 1.5*float64(budget)/(1<<20)*float64(max(1, m.nodes)))

	// The scan gave the server time to flush. New rows leave it a log to replay.
	progress("killing and recovering")
	total := cfg.rows + cfg.rows/50
	if err := t.load(ctx, scattered, cfg.rows, total); err != nil {
		return err
	}
	s.kill()
	err = s.launch(ctx, func() error {
		t.client = s.client
		return t.get(ctx, scattered(total-1))
	})
	if err != nil {
		return fmt.Errorf("after kill -9: %w", err)
	}
	out.atMost("From exec after kill -9 to reading the last row written, s", s.startup.Seconds(), 2)
	return t.scan(ctx, sortedRows(total, scattered))
}

func timed(work func() error) (time.Duration, error) {
	start := time.Now()
	err := work()
	return time.Since(start), err
}

func megabytesPerSecond(rows int, elapsed time.Duration) float64 {
	return float64(rows) * rowBytes / 1e6 / elapsed.Seconds()
}
