package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"

	"github.com/tepuidb/tepui/server"
)

// minHeadroomBytes of garbage between collections keeps a small heap from
// being collected all the time.
const minHeadroomBytes = 32 << 20

// tuneCollector sets Go's collector for a heap that is mostly large blocks of
// plain bytes: cheap to mark, so a quarter on top is room enough. GOGC and
// GOMEMLIMIT override it.
func tuneCollector(config server.Config) (stop func()) {
	// The emulator's store is outside the budget, so it can have no limit.
	if config.DataDir != "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(config.MemoryBytes + config.MemoryBytes/8)
	}
	var stopped atomic.Bool
	if os.Getenv("GOGC") == "" {
		retune(&stopped)
	}
	return func() { stopped.Store(true) }
}

// retune runs again after each collection.
func retune(stopped *atomic.Bool) {
	if stopped.Load() {
		return
	}
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := max(sample[0].Value.Uint64(), 4<<20)
	debug.SetGCPercent(int(max(100*minHeadroomBytes/live, 25)))
	runtime.AddCleanup(new(*byte), retune, stopped)
}
