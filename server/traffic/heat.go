package traffic

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tepuidb/tepui/storage/cell"
)

// Periods is how far Heat looks back.
const Periods = 60

const (
	periodLength     = 5 * time.Second
	samplesPerPeriod = 512
	maxSampleBytes   = 96
)

// Heat keeps an even sample of the keys touched in each period, so that its
// memory and its cost for a request do not grow with the load.
type Heat struct {
	latest atomic.Pointer[period]

	mu      sync.Mutex
	periods []*period
}

type period struct {
	number  int64
	touches atomic.Int64
	samples []sample // guarded by Heat.mu
}

type sample struct {
	table cell.TableID
	key   string
}

func currentPeriod() int64 { return int64(time.Since(origin) / periodLength) }

func (h *Heat) period() *period {
	number := currentPeriod()
	if p := h.latest.Load(); p != nil && p.number >= number {
		return p
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if p := h.latest.Load(); p == nil || p.number < number {
		h.periods = slices.DeleteFunc(h.periods, func(p *period) bool { return p.number <= number-Periods })
		h.periods = append(h.periods, &period{number: number})
		h.latest.Store(h.periods[len(h.periods)-1])
	}
	return h.latest.Load()
}

// touch is reservoir sampling over count keys.
func (h *Heat) touch(table cell.TableID, count int, key func(int) []byte) {
	p := h.period()
	before := p.touches.Add(int64(count)) - int64(count)
	for i := range count {
		slot := rand.Int64N(before + int64(i) + 1)
		if slot >= samplesPerPeriod {
			continue
		}
		k := key(i)
		s := sample{table, string(k[:min(len(k), maxSampleBytes)])}
		h.mu.Lock()
		if len(p.samples) < samplesPerPeriod {
			p.samples = append(p.samples, s)
		} else {
			p.samples[slot] = s
		}
		h.mu.Unlock()
	}
}

// Map estimates a table's operations a second, for each period from the oldest,
// in each stretch of keys between sorted boundaries.
func (h *Heat) Map(table cell.TableID, boundaries []string) [][Periods]float64 {
	rates, now := make([][Periods]float64, len(boundaries)+1), currentPeriod()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.periods {
		column, seconds := Periods-1-(now-p.number), periodLength.Seconds()
		if p.number == now {
			seconds = max(time.Since(origin)%periodLength, time.Second).Seconds()
		}
		for _, s := range p.samples {
			if s.table == table && column >= 0 && column < Periods {
				stretch, isBoundary := slices.BinarySearch(boundaries, s.key)
				if isBoundary {
					stretch++
				}
				rates[stretch][column] += float64(p.touches.Load()) / float64(len(p.samples)) / seconds
			}
		}
	}
	return rates
}
