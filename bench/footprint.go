package main

import (
	"context"
	"fmt"
)

// footprint is a cost of a whole server, so each round starts a new one.
type footprint struct {
	name, title string
	measure     func(ctx context.Context, s *server, cfg config) (float64, error)
	// most is the target for "tepui emulator", as a multiple of Google's figure.
	most float64
	// repeats multiplies the rounds of a figure that is cheap and noisy.
	repeats int
}

var footprints = []footprint{
	{"start", "From exec to the first answer, ms", startupMillis, 2, 5},
	{"memory-idle", "Memory when idle, MiB", idleMiB, 2, 1},
	{"memory-loaded", "Memory holding a table of 1,000-byte rows, MiB", loadedMiB, 1 / 1.5, 1},
}

func startupMillis(_ context.Context, s *server, _ config) (float64, error) {
	return s.startup.Seconds() * 1000, nil
}

func idleMiB(_ context.Context, s *server, _ config) (float64, error) {
	if _, err := s.settle(); err != nil {
		return 0, err
	}
	now, _, err := s.residentMiB()
	return now, err
}

// loadedMiB looks before it verifies, since a scan has costs of its own.
func loadedMiB(ctx context.Context, s *server, cfg config) (float64, error) {
	t, err := s.loadedTable(ctx, kilobyteRow, cfg.rows, inOrder)
	if err != nil {
		return 0, err
	}
	resident, err := idleMiB(ctx, s, cfg)
	if err != nil {
		return 0, err
	}
	return resident, t.scan(ctx, everyRow(cfg.rows))
}

func compareFootprint(ctx context.Context, cfg config, f footprint, r *report) error {
	progress("%s", f.title)
	figures, err := alternate(cfg.rounds*f.repeats, len(cfg.modes), func(side int) (float64, error) {
		s, err := startServer(ctx, cfg.modes[side], cfg)
		if err != nil {
			return 0, err
		}
		defer s.close()
		return f.measure(ctx, s, cfg)
	})
	if err != nil {
		return err
	}
	for _, p := range pairs(cfg.modes) {
		base, other := cfg.modes[p.base], cfg.modes[p.other]
		ofBase, ofOther := series(figures[p.base]), series(figures[p.other])
		multiple := ofOther.over(ofBase)
		var goal, verdict string
		if base == google && other == emulator {
			goal, verdict = fmt.Sprintf("at most %.2gx", f.most), met(multiple.median() <= f.most)
		}
		r.table(fmt.Sprintf("Footprint of %s against %s", other, base),
			"Figure", base.String(), other.String(), "Multiple (less is better)", "Target", "Met").
			add(f.title, number(ofBase.median()), number(ofOther.median()), multiple.ratio(), goal, verdict)
	}
	return nil
}
