//go:build linux

package faulttest

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/tepuidb/tepui/server/control"
)

// A gauge is level if its figure for the last quarter of the run is at most
// tolerance times the greater of those for the first two, plus its slack. The ids
// of writes, the catalog's operations and the free pages of Raft's files pile up
// for eight minutes or so, and a run much under 30 may fail on that alone.
const tolerance = 1.1

// rule says how a gauge is judged.
type rule struct {
	// percentile picks a quarter's figure from its readings.
	percentile int
	slack      float64
}

var processGauges = []struct {
	name, metric string
	unit         float64
	rule
}{
	// The gateway's is 4 MiB lower after some collections, so a median flips between the two.
	{"live heap KiB", "go_gc_heap_live_bytes", 1 << 10, rule{75, 2048}},
	// It swings by the 96 MiB of garbage between collections, so its peaks count.
	{"resident KiB", "process_resident_memory_bytes", 1 << 10, rule{90, 8192}},
	// A node has some 30 more while it is master, so a median only tells which it mostly was.
	{"goroutines", "go_goroutines", 1, rule{90, 10}},
	{"descriptors", "process_open_fds", 1, rule{50, 10}},
}

// diskGauges are the allocated KiB of the files whose paths have some part. Each
// swings by several MiB, with compactions, trimming and restarts.
var diskGauges = []struct{ name, part string }{
	{"disk: all KiB", ""},
	{"disk: SSTables KiB", "/files/"},
	{"disk: commit logs KiB", "/commitlogs/"},
	{"disk: Raft KiB", "/coord/"},
}

type reading struct {
	at    time.Time
	value float64
}

type gauge struct {
	rule
	readings []reading
}

// usage is the resources that a soak has used over time, by name.
type usage map[string]*gauge

func (u usage) record(name string, value float64, r rule) {
	if u[name] == nil {
		u[name] = &gauge{rule: r}
	}
	u[name].readings = append(u[name].readings, reading{time.Now(), value})
}

// sample leaves out what a fault keeps it from reading.
func (u usage) sample(s *soak) {
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Second)
	defer cancel()
	u.sampleDisk(s.dir)
	u.sampleProcess(ctx, "gateway", s.process.Addr())
	u.sampleProcess(ctx, "spared node", s.nodes[0].address)
	if shown, err := s.control.Show(ctx, control.Metadata); err == nil {
		var bytes int64
		for _, t := range shown.Tablets {
			bytes += t.Bytes
		}
		u.record("disk: METADATA KiB", float64(bytes>>10), rule{50, 32})
	}
}

func (u usage) sampleDisk(dir string) {
	sizes := make([]int64, len(diskGauges))
	// Files that vanish during the walk use nothing.
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		for i, g := range diskGauges {
			if err == nil && strings.Contains(path, g.part) {
				sizes[i] += info.Sys().(*syscall.Stat_t).Blocks * 512
			}
		}
		return nil
	})
	for i, g := range diskGauges {
		u.record(g.name, float64(sizes[i]>>10), rule{50, 2048})
	}
}

func (u usage) sampleProcess(ctx context.Context, name, address string) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", http.NoBody)
	if err != nil {
		return
	}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, _ := parser.TextToMetricFamilies(response.Body) // judge notices a gauge without readings
	for _, g := range processGauges {
		for _, m := range families[g.metric].GetMetric() {
			u.record(name+": "+g.name, m.GetGauge().GetValue()/g.unit, g.rule)
		}
	}
}

func (u usage) judge(t *testing.T, began time.Time) {
	if want := 2*len(processGauges) + len(diskGauges) + 1; len(u) != want {
		t.Errorf("%d gauges were read, want %d", len(u), want)
	}
	length, samples := time.Since(began), []byte("gauge,second,value\n")
	t.Logf("%-28s by quarters of %v", "", length.Round(time.Second))
	for _, name := range slices.Sorted(maps.Keys(u)) {
		var quarters [4][]float64
		for _, r := range u[name].readings {
			i := 4 * r.at.Sub(began) / length
			quarters[i], samples = append(quarters[i], r.value), fmt.Appendf(samples, "%s,%.0f,%.0f\n", name, r.at.Sub(began).Seconds(), r.value)
		}
		var figures [4]float64
		for i, values := range quarters {
			if len(values) == 0 {
				t.Fatalf("%s has no reading in quarter %d", name, i+1)
			}
			figures[i] = slices.Sorted(slices.Values(values))[len(values)*u[name].percentile/100]
		}
		t.Logf("%-28s %7.0f", name, figures)
		early := max(figures[0], figures[1])
		if limit := tolerance*early + u[name].slack; figures[3] > limit {
			t.Errorf("%s grew from %.0f to %.0f, past %.0f", name, early, figures[3], limit)
		}
	}
	must(t, os.WriteFile(filepath.Join(t.ArtifactDir(), "usage.csv"), samples, 0o600))
}
