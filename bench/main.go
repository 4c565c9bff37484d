// Bench measures Tepui, beside Google's emulator or HBase where they can do the
// same job, and prints Markdown tables or writes docs/performance.md. It verifies
// every answer that it times. It starts its own servers on loopback, and needs
// Linux to read their CPU time.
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
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tepuidb/tepui/bench/report"
)

// config is the command line, to which each section adds its defaults.
type config struct {
	section   string
	modes     []mode
	workloads []string // empty for all
	rounds    int
	duration  time.Duration
	rows      int
	memory    string // empty for the server's default
	splitSize string // likewise
	profiles  string // empty for none
}

func (c config) wants(workload string) bool {
	return len(c.workloads) == 0 || slices.Contains(c.workloads, workload)
}

func (c config) pace(callers int) pace { return pace{callers: callers, duration: c.duration} }

// minRows is enough for every workload to find its keys.
const minRows = 1000

func main() {
	// The client shares the machine with the server, so it trades memory for CPU.
	debug.SetGCPercent(400)
	if os.Getenv("TEPUI_BINARY") == "" {
		tepuiBinary = guidedBinary
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		progress("bench: %v", err)
		os.Exit(1)
	}
}

// progress goes to standard error, so that standard output is all Markdown.
func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func run(ctx context.Context, args []string, out io.Writer) error {
	var cfg config
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	names := flags.String("sections", "", "sections to run, or none (default all that have a chosen workload)")
	flags.Func("workloads", "`workloads` to run (default all)", func(list string) error {
		cfg.workloads = strings.Split(list, ",")
		return nil
	})
	flags.Func("modes", "`servers` to run, from "+modeNames+" (default: the section's)", func(list string) (err error) {
		cfg.modes, err = parseModes(list)
		return err
	})
	flags.IntVar(&cfg.rounds, "rounds", 0, "timed rounds for each server and workload (default: the section's)")
	flags.DurationVar(&cfg.duration, "duration", 0, "length of a round (default: the section's)")
	flags.IntVar(&cfg.rows, "rows", 100_000, "usual number of rows, which scales every table; paper has 10 times as many and big 50")
	flags.StringVar(&cfg.memory, "memory", "", "Tepui's --memory (default a tenth of the data for paper, 256MiB for big)")
	flags.StringVar(&cfg.splitSize, "split-size", "", "Tepui's --split-size")
	page := flags.String("page", "", "save the results, and write this `file` and its chart from all that are saved")
	saved := flags.String("results", filepath.Join(os.TempDir(), "tepui-bench.json"), "`file` in which -page saves results")
	flags.StringVar(&cfg.profiles, "profile", "", "put a CPU profile of each of Tepui's timed rounds in this `directory`")
	guide := flags.String("guide", "", "then merge those profiles into this `file`, for the compiler")
	flags.Usage = func() {
		flags.PrintDefaults()
		for _, s := range sections {
			fmt.Fprintf(flags.Output(), "\nSection %s: %s, %d rounds of %v\n  %s\n", s.name, s.modes, s.rounds, s.duration, strings.Join(s.workloads, " "))
		}
	}
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case cfg.rows < minRows || cfg.rounds < 0 || cfg.duration < 0:
		return fmt.Errorf("need at least %d rows, and rounds and a duration that are not negative", minRows)
	case *page != "" && (len(cfg.workloads) > 0 || cfg.profiles != ""):
		return errors.New("-page takes whole sections without profiling, so neither -workloads nor -profile")
	case *guide != "" && cfg.profiles == "":
		return errors.New("-guide needs -profile")
	}
	chosen, err := choose(*names, cfg)
	if err != nil {
		return err
	}
	if *page == "" {
		if err = runSections(ctx, chosen, cfg, out, func(string, *report.Section) error { return nil }); err == nil && *guide != "" {
			err = writeGuide(*guide, cfg.profiles)
		}
		return err
	}

	results, err := report.Load(*saved)
	if err != nil {
		return err
	}
	err = runSections(ctx, chosen, cfg, out, func(name string, measured *report.Section) error {
		results[name] = measured
		return results.Save(*saved)
	})
	if err != nil {
		return err
	}
	return results.WritePage(*page)
}

func choose(list string, cfg config) (chosen []section, err error) {
	if list == "none" {
		return nil, nil
	}
	if list == "" {
		chosen = slices.DeleteFunc(slices.Clone(sections), func(s section) bool {
			return len(cfg.workloads) > 0 && !slices.ContainsFunc(s.workloads, cfg.wants)
		})
	} else {
		for name := range strings.SplitSeq(list, ",") {
			i := slices.IndexFunc(sections, func(s section) bool { return s.name == name })
			if i < 0 {
				return nil, fmt.Errorf("no section is called %q", name)
			}
			chosen = append(chosen, sections[i])
		}
	}
	for _, name := range cfg.workloads {
		if !slices.ContainsFunc(chosen, func(s section) bool { return slices.Contains(s.workloads, name) }) {
			return nil, fmt.Errorf("no chosen section has a workload called %q", name)
		}
	}
	return chosen, nil
}

// runSections carries on after a failure, and keeps only the sections that had none.
func runSections(ctx context.Context, chosen []section, cfg config, out io.Writer, keep func(string, *report.Section) error) (failures error) {
	for _, s := range chosen {
		if ctx.Err() != nil {
			break
		}
		progress("%s", s.name)
		measured, err := s.measure(ctx, cfg)
		progress("%s took %.0fs", s.name, measured.Seconds)
		// What was measured before a failure is still worth seeing.
		fmt.Fprintf(out, "## %s\n\n%s\n\n", s.name, measured)
		if err == nil {
			err = keep(s.name, measured)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.name, err))
		}
	}
	return cmp.Or(failures, ctx.Err())
}

func (s section) measure(ctx context.Context, cfg config) (measured *report.Section, err error) {
	cfg.section, cfg.rounds, cfg.duration = s.name, cmp.Or(cfg.rounds, s.rounds), cmp.Or(cfg.duration, s.duration)
	measured = &report.Section{
		Machine: fmt.Sprintf("%d cores (%s), %s/%s, %s", runtime.NumCPU(), cpuModel(), runtime.GOOS, runtime.GOARCH, runtime.Version()),
		Method:  fmt.Sprintf("Rounds: %d of %v. Usual size: %s rows.", cfg.rounds, cfg.duration, report.Number(float64(cfg.rows))),
	}
	if cfg.modes == nil {
		if cfg.modes, err = parseModes(s.modes); err != nil {
			return measured, err
		}
	}
	elapsed, err := timed(func() error { return s.run(ctx, cfg, measured) })
	measured.Seconds = elapsed.Seconds()
	return measured, err
}
