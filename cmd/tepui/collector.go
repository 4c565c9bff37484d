package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/tepuidb/tepui/server"
)

const (
	// minHeadroomBytes of garbage between collections keeps a small heap from
	// being collected all the time.
	minHeadroomBytes = 128 << 20
	// A process that allocates less than quietBytes in a quietTick is idle.
	quietTick  = 250 * time.Millisecond
	quietBytes = 256 << 10
	// worthReturningBytes is how much it must have allocated since it last gave
	// memory back, to do so again.
	worthReturningBytes = 32 << 20
)

// tuneCollector gives Go's collector room while the process is busy, and hands
// memory back to the system when it falls idle. GOGC and GOMEMLIMIT override it.
func tuneCollector(ctx context.Context, config server.Config) {
	// The emulator's store is outside the budget, so it can have no limit.
	if config.DataDir != "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(config.MemoryBytes + config.MemoryBytes/8)
	}
	if os.Getenv("GOGC") == "" {
		retune(ctx)
		returnMemoryWhenIdle(ctx)
	}
}

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// retune runs again after each collection.
func retune(ctx context.Context) {
	if ctx.Err() == nil {
		live := max(readMetric("/gc/heap/live:bytes"), 4<<20)
		debug.SetGCPercent(int(max(100*minHeadroomBytes/live, 50)))
		runtime.AddCleanup(new(*byte), retune, ctx)
	}
}

func returnMemoryWhenIdle(ctx context.Context) {
	ticker := time.NewTicker(quietTick)
	defer ticker.Stop()
	var previous, returned uint64
	for quiet := 0; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		allocated := readMetric("/gc/heap/allocs:bytes")
		if quiet++; allocated-previous > quietBytes {
			quiet = 0
		}
		previous = allocated
		// The second time is for the logs and files that were let go since the first.
		const soon, later = 2, 16
		if (quiet == soon || quiet == later) && allocated-returned > worthReturningBytes {
			if debug.FreeOSMemory(); quiet == later {
				returned = allocated
			}
		}
	}
}
