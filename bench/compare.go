package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// pair names two of config.modes, by index, whose ratios are reported.
type pair struct{ base, other int }

// pairs compares each mode with the first and with the one before it.
func pairs(modes []mode) (all []pair) {
	for other := 1; other < len(modes); other++ {
		all = append(all, pair{0, other})
	}
	for other := 2; other < len(modes); other++ {
		all = append(all, pair{other - 1, other})
	}
	return all
}

// runCompare carries on after a workload fails, and reports every failure.
func runCompare(ctx context.Context, cfg config, r *report) (failures error) {
	if len(cfg.modes) < 2 {
		return errors.New("a comparison needs two modes; name one twice to see the noise")
	}
	r.note("Tables of %s rows; medians of %d alternating rounds of %v, with the least and greatest ratio of any round. "+
		"Rates are operations a second (rows, for scans and loads) and CPU is the server's µs for each. "+
		"A ratio above 1 favours the second server.", number(float64(cfg.rows)), cfg.rounds, cfg.duration)
	for _, w := range workloads {
		if cfg.wants(w.name) && ctx.Err() == nil {
			if err := compareWorkload(ctx, cfg, w, r); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", w.name, err))
			}
		}
	}
	for _, f := range footprints {
		if cfg.wants(f.name) && ctx.Err() == nil {
			if err := compareFootprint(ctx, cfg, f, r); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", f.name, err))
			}
		}
	}
	return errors.Join(failures, ctx.Err())
}

// compareWorkload uses new servers, so that no workload pays for an earlier one.
func compareWorkload(ctx context.Context, cfg config, w workload, r *report) error {
	progress("%s", w.title)
	var sides []round
	for _, m := range cfg.modes {
		s, err := startServer(ctx, m, cfg)
		if err != nil {
			return err
		}
		defer s.close()
		run, err := w.prepare(ctx, s, cfg)
		if err == nil {
			_, err = s.settle()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", m, err)
		}
		sides = append(sides, run)
	}
	samples, err := alternate(cfg.rounds, len(sides), func(side int) (sample, error) {
		result, err := sides[side](ctx)
		if err != nil {
			err = fmt.Errorf("%s: %w", cfg.modes[side], err)
		}
		return result, err
	})
	if err != nil {
		return err
	}
	for _, p := range pairs(cfg.modes) {
		base, other := cfg.modes[p.base], cfg.modes[p.other]
		c := compare(samples[p.base], samples[p.other])
		goal := w.target(base, other)
		r.table(fmt.Sprintf("%s against %s", other, base),
			"Workload", base.String()+": rate / CPU", other.String()+": rate / CPU", "Rate ratio", "CPU ratio", "Target", "Met").
			add(w.title, rateAndCPU(samples[p.base]), rateAndCPU(samples[p.other]), c.rate.ratio(), c.cpu.ratio(), goal.String(), goal.verdict(c))
	}
	return nil
}

// alternate measures each side once a round. Every other round goes backwards, so
// that a drift in the machine's speed favours no side.
func alternate[T any](rounds, sides int, measure func(side int) (T, error)) ([][]T, error) {
	results := make([][]T, sides)
	for round := range rounds {
		for side := range sides {
			if round%2 == 1 {
				side = sides - 1 - side
			}
			result, err := measure(side)
			if err != nil {
				return nil, err
			}
			results[side] = append(results[side], result)
		}
	}
	return results, nil
}

// series holds one figure from each round.
type series []float64

func seriesOf(samples []sample, figure func(sample) float64) (s series) {
	for _, one := range samples {
		s = append(s, figure(one))
	}
	return s
}

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// over divides round by round.
func (s series) over(divisors series) (quotients series) {
	for i := range s {
		quotients = append(quotients, s[i]/divisors[i])
	}
	return quotients
}

func (s series) ratio() string {
	return fmt.Sprintf("%sx (%s-%s)", number(s.median()), number(slices.Min(s)), number(slices.Max(s)))
}

func rateAndCPU(samples []sample) string {
	return number(seriesOf(samples, sample.rate).median()) + " / " + number(seriesOf(samples, sample.cpuMicros).median())
}

// comparison says how many times better one side did than its base.
type comparison struct{ rate, cpu series }

func compare(base, other []sample) comparison {
	return comparison{
		rate: seriesOf(other, sample.rate).over(seriesOf(base, sample.rate)),
		cpu:  seriesOf(base, sample.cpuMicros).over(seriesOf(other, sample.cpuMicros)),
	}
}

// target is the least median ratio that a workload should reach. The zero target
// asks for nothing.
type target struct {
	ratio float64
	ofCPU bool // otherwise of rates
}

func faster(ratio float64) target  { return target{ratio, false} }
func lessCPU(ratio float64) target { return target{ratio, true} }

func (t target) String() string {
	switch {
	case t.ratio == 0:
		return ""
	case t.ofCPU:
		return fmt.Sprintf("CPU %gx", t.ratio)
	}
	return fmt.Sprintf("rate %gx", t.ratio)
}

func (t target) verdict(c comparison) string {
	switch {
	case t.ratio == 0:
		return ""
	case t.ofCPU:
		return met(c.cpu.median() >= t.ratio)
	}
	return met(c.rate.median() >= t.ratio)
}
