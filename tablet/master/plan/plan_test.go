package plan

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/metadata"
)

const (
	splitBytes = 128 << 20
	userTable  = 16
)

// cluster is simulated servers, numbered from one, and one table's tablets.
type cluster struct {
	members []fleet.Member
	tablets []Tablet
}

func boundary(i int) []byte {
	if i == 0 {
		return nil
	}
	return binary.BigEndian.AppendUint32(nil, uint32(i))
}

func indexOf(t Tablet) int {
	if len(t.Range.Start) == 0 {
		return 0
	}
	return int(binary.BigEndian.Uint32(t.Range.Start))
}

// newCluster deals half-full tablets out to the first few servers.
func newCluster(servers, loaded, tablets int) *cluster {
	c := &cluster{tablets: make([]Tablet, tablets)}
	for i := range servers {
		c.members = append(c.members, fleet.Member{ID: api.ServerID(i + 1)})
	}
	for i := range c.tablets {
		t := &c.tablets[i]
		t.Server, t.Table, t.Bytes = api.ServerID(i%loaded+1), userTable, splitBytes/2
		t.Range = cell.Range{Start: boundary(i), End: boundary((i + 1) % tablets)}
	}
	return c
}

// vary gives the tablets random sizes, and a few of them much load.
func (c *cluster) vary() *cluster {
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range c.tablets {
		c.tablets[i].Bytes, c.tablets[i].Load = rng.Int64N(splitBytes), math.Pow(rng.Float64(), 100)/2
	}
	return c
}

func (c *cluster) reports() map[api.ServerID]*fleet.Report {
	reports := map[api.ServerID]*fleet.Report{}
	for _, m := range c.members {
		reports[m.ID] = &fleet.Report{Server: m.ID}
	}
	for _, t := range c.tablets {
		if r := reports[t.Server]; r != nil {
			r.Tablets = append(r.Tablets, t.TabletReport)
		}
	}
	return reports
}

func (c *cluster) fleet() *Fleet { return NewFleet(c.members, c.reports(), splitBytes) }

// settle carries out passes of some moves each until none is planned, and
// returns how many moves that took.
func (c *cluster) settle(t *testing.T, limit int) (moved int) {
	t.Helper()
	for moved <= 2*len(c.tablets) {
		moves := c.fleet().Balance(limit)
		if len(moves) == 0 {
			return moved
		}
		if len(moves) > limit {
			t.Fatalf("%d moves in a pass of %d", len(moves), limit)
		}
		for _, move := range moves {
			tablet := &c.tablets[indexOf(move.Tablet)]
			if tablet.Server != move.Tablet.Server || move.To == tablet.Server {
				t.Fatalf("tablet %d is on %v, yet the plan is %+v", indexOf(*tablet), tablet.Server, move)
			}
			tablet.Server = move.To
		}
		moved += len(moves)
	}
	t.Fatal("tablets keep moving")
	return moved
}

func (c *cluster) counts() []int {
	counts := make([]int, len(c.members))
	for _, t := range c.tablets {
		counts[t.Server-1]++
	}
	return counts
}

// spread is the gap between the heaviest server and the lightest, over the mean.
func (c *cluster) spread() float64 {
	least, most, total := math.Inf(1), 0.0, 0.0
	for _, s := range c.fleet().open {
		least, most, total = min(least, s.weight), max(most, s.weight), total+s.weight
	}
	return (most - least) / total * float64(len(c.members))
}

func wantCounts(t *testing.T, c *cluster, want ...int) {
	t.Helper()
	if got := c.counts(); !slices.Equal(got, want) {
		t.Fatalf("the servers have %v tablets, want %v", got, want)
	}
}

func TestPlaceFillsTheLightestServers(t *testing.T) {
	c := newCluster(4, 1, 3)
	c.members[3].Draining = true
	f, placed := c.fleet(), map[api.ServerID]int{}
	for range 9 {
		placed[f.Place(c.tablets[0].TabletStats)]++
	}
	if placed[1] != 1 || placed[2] != 4 || placed[3] != 4 {
		t.Fatalf("placed %v", placed)
	}
}

func TestPlaceSkipsServersThatDidNotReport(t *testing.T) {
	c := newCluster(2, 1, 3)
	reports := c.reports()
	for _, step := range []struct{ silent, want api.ServerID }{{2, 1}, {1, 0}} {
		delete(reports, step.silent)
		if got := NewFleet(c.members, reports, splitBytes).Place(api.TabletStats{}); got != step.want {
			t.Fatalf("placed on %v, want %v", got, step.want)
		}
	}
}

func TestANewServerGetsItsShareAndNoMore(t *testing.T) {
	c := newCluster(3, 2, 12)
	if moved := c.settle(t, 1); moved != 4 {
		t.Errorf("moved %d tablets", moved)
	}
	wantCounts(t, c, 4, 4, 4)
}

func TestBalanceWeighsSizeAndLoad(t *testing.T) {
	for name, burden := range map[string]func(*Tablet){
		"size": func(t *Tablet) { t.Bytes = 4 * splitBytes },
		"load": func(t *Tablet) { t.Load = 0.5 },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(2, 2, 8)
			burden(&c.tablets[0])
			burden(&c.tablets[2])
			c.settle(t, 16)
			wantCounts(t, c, 2, 6) // the first server keeps only the two heavy ones
		})
	}
}

func TestBalanceLeavesWhatNoMoveWouldImprove(t *testing.T) {
	odd, hot, system := newCluster(2, 2, 5), newCluster(3, 1, 1), newCluster(2, 1, 4)
	hot.tablets[0].Load = 1
	for i := range system.tablets {
		system.tablets[i].Table = metadata.MetaTable
	}
	for name, c := range map[string]*cluster{"an odd tablet": odd, "one hot tablet": hot, "METADATA": system} {
		if moved := c.settle(t, 16); moved != 0 {
			t.Errorf("%s: %d moves", name, moved)
		}
	}
}

func TestNoiseInLoadSoonMovesNothing(t *testing.T) {
	c, rng := newCluster(10, 3, 500).vary(), rand.New(rand.NewPCG(3, 4))
	c.settle(t, 16)
	steady, late := slices.Clone(c.tablets), 0
	for pass := range 200 {
		for i := range c.tablets {
			c.tablets[i].Load = steady[i].Load * (0.9 + rng.Float64()/5)
		}
		if moved := c.settle(t, 16); pass >= 100 {
			late += moved
		}
	}
	if late > 0 {
		t.Fatalf("noise alone moved %d tablets", late)
	}
}

func TestDrainingEmptiesAServerUnlessAllAreDraining(t *testing.T) {
	c := newCluster(3, 3, 12)
	c.tablets[0].Table = metadata.MetaTable
	c.members[0].Draining = true
	c.settle(t, 3)
	if counts := c.counts(); counts[0] != 0 || min(counts[1], counts[2]) < 5 {
		t.Fatalf("the servers have %v tablets", counts)
	}
	c = newCluster(2, 2, 4)
	c.members[0].Draining, c.members[1].Draining = true, true
	c.settle(t, 3)
	wantCounts(t, c, 2, 2)
	if c.fleet().Place(api.TabletStats{}) == 0 {
		t.Fatal("a tablet is left without a server")
	}
}

func TestMergesPairSmallIdleNeighbours(t *testing.T) {
	for name, c := range map[string]struct {
		change func(tablets []Tablet)
		want   []int
	}{
		"each in one pair": {func([]Tablet) {}, []int{0, 2}},
		"a user's split":   {func(t []Tablet) { t[0].Fixed = true }, []int{1, 3}},
		"large":            {func(t []Tablet) { t[1].Bytes = splitBytes / 4 }, []int{2}},
		"busy":             {func(t []Tablet) { t[2].Load = 0.1 }, []int{0, 3}},
		"one not reported": {func(t []Tablet) { t[1].Server = 0 }, []int{2}},
		"another table":    {func(t []Tablet) { t[0].Table-- }, []int{1, 3}},
	} {
		cluster := newCluster(2, 2, 5)
		for i := range cluster.tablets {
			cluster.tablets[i].Bytes = 1
		}
		c.change(cluster.tablets)
		f := cluster.fleet()
		var got []int
		for _, lower := range f.Merges(f.Tablets()) {
			got = append(got, indexOf(lower))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: merges %v, want %v", name, got, c.want)
		}
	}
}

const largeServers, largeTablets = 500, 100_000

func TestALargeFleet(t *testing.T) {
	for name, loaded := range map[string]int{"grows by a tenth": 450, "grows from one server": 1} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(largeServers, loaded, largeTablets).vary()
			needed := largeTablets * (largeServers - loaded) / largeServers
			if moved := c.settle(t, largeTablets); moved > needed*5/4 || c.spread() > 0.15 {
				t.Fatalf("%d moves, where %d would even the counts, left a spread of %.2f", moved, needed, c.spread())
			}

			// A dead server's tablets go to many others, and leave little to even out.
			c.members = c.members[1:]
			f, heirs := c.fleet(), map[api.ServerID]bool{}
			for i := range c.tablets {
				if t := &c.tablets[i]; t.Server == 1 {
					t.Server = f.Place(t.TabletStats)
					heirs[t.Server] = true
				}
			}
			if moved := c.settle(t, largeTablets); len(heirs) < 20 || heirs[1] || moved > 10 {
				t.Fatalf("%d servers took the tablets, and %d moves followed", len(heirs), moved)
			}
		})
	}
}

// BenchmarkBalance is all that a pass plans, with no limit on its moves.
func BenchmarkBalance(b *testing.B) {
	for name, loaded := range map[string]int{"50 new servers": 450, "499 new servers": 1} {
		b.Run(name, func(b *testing.B) {
			c := newCluster(largeServers, loaded, largeTablets).vary()
			reports := c.reports()
			for b.Loop() {
				f := NewFleet(c.members, reports, splitBytes)
				f.Merges(f.Tablets())
				b.ReportMetric(float64(len(f.Balance(largeTablets))), "moves")
			}
		})
	}
}

func BenchmarkPlaceADeadServersTablets(b *testing.B) {
	c := newCluster(largeServers, largeServers, largeTablets).vary()
	reports := c.reports()
	for b.Loop() {
		f := NewFleet(c.members[1:], reports, splitBytes)
		for _, t := range reports[1].Tablets {
			f.Place(t.TabletStats)
		}
	}
}
