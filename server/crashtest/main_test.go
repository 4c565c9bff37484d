package crashtest

import (
	"flag"
	"math/rand/v2"
	"testing"

	"go.uber.org/goleak"
)

var (
	cuts   = flag.Int("cuts", 60, "how many power cuts to simulate")
	deaths = flag.Int("deaths", 3, "how many servers of a fleet to kill under load")
	flips  = flag.Int("flips", 30, "how many bits to flip, each on a new disk")
	stride = flag.Int("stride", 23, "fail every so many calls on the disk; 1 is each in turn")
	seed   = flag.Uint64("seed", 1, "picks the operations and the faults; goroutines still interleave freely")
)

func newRand(stream int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(stream))) }

// Every test stops its nodes, however it has treated them.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
