package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/tepuidb/tepui/bench/report"
)

const writesPerRound = 10

// runDelays times single large jobs, on tables of ten times the usual rows.
func runDelays(ctx context.Context, cfg config, m mode, out *report.Section) error {
	s, err := startServer(ctx, m, cfg)
	if err != nil {
		return err
	}
	defer s.close()
	out.Method = fmt.Sprintf("The query's time is the median of %d runs, and each lag comes from %d writes.", cfg.rounds, writesPerRound*cfg.rounds)
	figures := out.Figures("On %s", m.label())
	large, err := s.filledTable(ctx, dataset{shape: numberRow, share: 10}, cfg)
	if err != nil {
		return err
	}
	if err := timeCountAndSum(ctx, cfg, large, figures); err != nil {
		return fmt.Errorf("COUNT and SUM: %w", err)
	}
	small, err := s.filledTable(ctx, fewNumberRows, cfg)
	if err != nil {
		return err
	}
	for _, t := range []table{small, large} {
		if err := timeViewLag(ctx, cfg, t, figures); err != nil {
			return fmt.Errorf("lag of a view: %w", err)
		}
	}
	if err := timeBackup(ctx, s, 10*cfg.rows, figures); err != nil {
		return fmt.Errorf("backup: %w", err)
	}
	return nil
}

func (t table) size() string { return report.Number(float64(len(t.rows))) + " narrow rows" }

func timeCountAndSum(ctx context.Context, cfg config, t table, out report.Figures) error {
	sum := 0
	for _, row := range t.rows {
		sum += int(row % 100)
	}
	var seconds report.Series
	for range cfg.rounds {
		elapsed, err := timed(func() error {
			stmt, err := t.server.prepare(ctx, "SELECT COUNT(*), SUM(TO_INT64(%s)) FROM %s", cellSQL, t.id)
			if err != nil {
				return err
			}
			return stmt.expect(ctx, nil, values{}.int(len(t.rows)).int(sum))
		})
		if err != nil {
			return err
		}
		seconds = append(seconds, elapsed.Seconds())
	}
	out.AtMost("count", "`COUNT` and `SUM` of "+t.size()+", s", seconds.Median(), 0.5)
	return nil
}

// timeViewLag adds rows one at a time, and polls a view that counts them.
func timeViewLag(ctx context.Context, cfg config, t table, out report.Figures) error {
	v, err := t.buildCounts(ctx)
	if err != nil {
		return err
	}
	var millis report.Series
	for i := range writesPerRound * cfg.rounds {
		if err := t.write(ctx, rowID(len(t.rows)+i), 0); err != nil {
			return err
		}
		lag, err := timed(func() error { return v.awaitTotal(ctx, len(t.rows)+i+1) })
		if err != nil {
			return err
		}
		millis = append(millis, lag.Seconds()*1000)
	}
	title := "Lag of a materialized view over " + t.size()
	out.Add(title+": median, ms", millis.Median())
	out.AtMost("lag", title+": greatest, ms", slices.Max(millis), 100)
	return nil
}

// timeBackup backs up a table straight after loading it, deletes the table, and
// restores the backup.
func timeBackup(ctx context.Context, s *server, rows int, out report.Figures) error {
	t, err := s.loadedTable(ctx, kilobyteRow, rows, scattered)
	if err != nil {
		return err
	}
	elapsed, err := timed(func() error { return t.backUp(ctx) })
	if err != nil {
		return err
	}
	out.AtMost("back-up", "Back up "+dataSize(rows)+" just after writing it, s", elapsed.Seconds(), 2)
	if err := t.delete(ctx); err != nil {
		return err
	}
	elapsed, err = timed(func() (err error) {
		t, err = t.restore(ctx, scattered(rows-1))
		return err
	})
	if err != nil {
		return err
	}
	out.AtMost("restore", "Restore it and read a row, s", elapsed.Seconds(), 2)
	return t.scan(ctx, sortedRows(rows, scattered))
}
