package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tepuidb/tepui/bench/report"
)

// section is a part of the page, which can be measured alone.
type section struct {
	name     string
	modes    string
	rounds   int
	duration time.Duration
	plan
}

// plan is what a section does.
type plan struct {
	run func(context.Context, config, *report.Section) error
	// workloads are those that can be chosen one by one.
	workloads []string
}

const (
	withGoogle = "google,emulator,serve"
	short      = 200 * time.Millisecond
)

var sections = []section{
	{"core", withGoogle, 9, 300 * time.Millisecond, versus(coreWorkloads)},
	{"footprint", withGoogle, 3, short, plan{runFootprints, footprintNames()}},
	{"features", withGoogle, 5, short, versus(featureWorkloads)},
	{"shapes", withGoogle, 5, short, versus(shapeWorkloads)},
	{"client", withGoogle, 5, short, versus(clientWorkloads)},
	{"layers", "emulator,serve,cluster:3", 5, short, costing("Data API", "Feature", layerCosts)},
	{"extras", "emulator,serve,cluster:3", 3, short, versus(extraWorkloads)},
	{"delays", "serve", 3, short, plan{run: eachMode(runDelays)}},
	{"growth", "emulator,serve", 7, short, costing("Usual", "Ten times", growthCosts)},
	{"cluster", "serve,cluster:3,cluster:9", 7, 400 * time.Millisecond, versus(clusterWorkloads)},
	{"security", "serve,certificate,token", 5, 300 * time.Millisecond, versus(securityWorkloads)},
	{"tails", "emulator,serve", 7, 1500 * time.Millisecond, plan{run: eachMode(runTails)}},
	{"hbase", "hbase,serve", 5, 2 * time.Second, ycsbPlan()},
	{"paper", "serve", 1, 2 * time.Second, plan{run: eachMode(runPaper)}},
	{"big", "serve", 1, time.Second, plan{run: eachMode(runBig)}},
}

// eachMode makes a section of one that looks at Tepui alone, one mode at a time.
func eachMode(run func(context.Context, config, mode, *report.Section) error) func(context.Context, config, *report.Section) error {
	return func(ctx context.Context, cfg config, out *report.Section) error {
		for _, m := range cfg.modes {
			if !m.tepui() {
				return errors.New("this section measures only Tepui")
			}
			if err := run(ctx, cfg, m, out); err != nil {
				return fmt.Errorf("%s: %w", m, err)
			}
		}
		return nil
	}
}
