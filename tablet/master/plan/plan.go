// Package plan makes the master's decisions: where tablets go, which move and
// which merge. It does no I/O.
package plan

import (
	"bytes"
	"cmp"
	"container/heap"
	"slices"

	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// Tablet is a tablet on a server.
type Tablet struct {
	fleet.TabletReport
	Server api.ServerID
}

// Move takes a tablet to another server.
type Move struct {
	Tablet Tablet
	To     api.ServerID
}

// Fleet is the servers and what they carry. It is not safe for concurrent use.
type Fleet struct {
	splitBytes int64
	// open has the servers that take tablets, lightest first.
	open     servers
	draining servers
}

type server struct {
	id      api.ServerID
	weight  float64
	tablets []Tablet // as reported
	rank    int      // in Fleet.open
}

type servers []*server

func (s servers) Len() int           { return len(s) }
func (s servers) Less(i, j int) bool { return s[i].weight < s[j].weight }
func (*servers) Push(any)            { panic("a fleet never grows") }
func (*servers) Pop() any            { panic("a fleet never shrinks") }

func (s servers) Swap(i, j int) {
	s[i], s[j] = s[j], s[i]
	s[i].rank, s[j].rank = i, j
}

// NewFleet starts from the reports of the members that gave one.
func NewFleet(members []fleet.Member, reports map[api.ServerID]*fleet.Report, splitBytes int64) *Fleet {
	f := &Fleet{splitBytes: splitBytes}
	for _, m := range members {
		report := reports[m.ID]
		if report == nil {
			continue
		}
		s := &server{id: m.ID, tablets: make([]Tablet, len(report.Tablets))}
		for i, t := range report.Tablets {
			s.tablets[i] = Tablet{t, m.ID}
			s.weight += f.weight(t.TabletStats)
		}
		if m.Draining {
			f.draining = append(f.draining, s)
		} else {
			f.open = append(f.open, s)
		}
	}
	if len(f.open) == 0 {
		// Draining is a wish, and serving a duty.
		f.open, f.draining = f.draining, nil
	}
	for i, s := range f.open {
		s.rank = i
	}
	heap.Init(&f.open)
	return f
}

// weight counts a tablet as one, a full one as two, and adds one for each tenth
// of a core that it uses. The engine's own tablets count for little, so that
// they do not skew how a small table is spread.
func (f *Fleet) weight(t api.TabletStats) float64 {
	weight := float64(t.Bytes)/float64(f.splitBytes) + 10*t.Load
	if !metadata.System(t.Table) {
		weight++
	}
	return weight
}

// Place picks the server for a tablet that has none, or zero if there is none.
func (f *Fleet) Place(t api.TabletStats) api.ServerID {
	if len(f.open) == 0 {
		return 0
	}
	lightest := f.open[0]
	lightest.weight += f.weight(t)
	heap.Fix(&f.open, 0)
	return lightest.id
}

// Balance plans up to limit moves: all tablets off draining servers, then from
// the heaviest servers to the lightest. It leaves small differences alone, so
// that the noise in measured load moves nothing. A Fleet balances once.
func (f *Fleet) Balance(limit int) []Move {
	var moves []Move
	for _, s := range f.draining {
		for _, t := range s.tablets[:min(len(s.tablets), limit-len(moves))] {
			moves = append(moves, Move{t, f.Place(t.TabletStats)})
		}
	}
	var mean float64
	for _, s := range f.open {
		mean += s.weight / float64(len(f.open))
	}
	// Taking one tablet from each heavy server in turn spreads what moves. Gaps
	// only narrow, so a server with nothing to give is not asked again.
	var heavy []*donor
	for _, s := range f.open {
		if s.weight > mean {
			heavy = append(heavy, &donor{server: s})
		}
	}
	slices.SortFunc(heavy, func(a, b *donor) int { return cmp.Compare(b.weight, a.weight) })
	for len(heavy) > 0 && len(moves) < limit {
		d := heavy[0]
		heavy = heavy[1:]
		if t, ok := f.shed(d, mean); ok {
			moves, heavy = append(moves, Move{t, f.Place(t.TabletStats)}), append(heavy, d)
		}
	}
	return moves
}

// donor is a server that may give up tablets.
type donor struct {
	*server
	// offers is nil until needed, and then goes from lightest to heaviest.
	offers []offer
}

type offer struct {
	weight float64
	tablet *Tablet
}

// shed takes the heaviest tablet off a server whose move is a clear gain.
func (f *Fleet) shed(d *donor, mean float64) (Tablet, bool) {
	gap := d.weight - f.open[0].weight
	if d.weight <= mean || gap < mean/10 {
		return Tablet{}, false
	}
	if d.offers == nil {
		d.offers = make([]offer, 0, len(d.tablets))
		for i := range d.tablets {
			if t := &d.tablets[i]; !metadata.System(t.Table) {
				d.offers = append(d.offers, offer{f.weight(t.TabletStats), t})
			}
		}
		slices.SortFunc(d.offers, func(a, b offer) int { return cmp.Compare(a.weight, b.weight) })
	}
	for len(d.offers) > 0 {
		best := d.offers[len(d.offers)-1]
		if d.offers = d.offers[:len(d.offers)-1]; best.weight <= gap/1.75 {
			d.weight -= best.weight
			heap.Fix(&f.open, d.rank)
			return *best.tablet, true
		}
	}
	return Tablet{}, false
}

// Tablets lists every reported tablet, by table and then key.
func (f *Fleet) Tablets() []Tablet {
	var all []Tablet
	for _, s := range slices.Concat(f.open, f.draining) {
		all = append(all, s.tablets...)
	}
	slices.SortFunc(all, func(a, b Tablet) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), bytes.Compare(a.Range.Start, b.Range.Start))
	})
	return all
}

// Merges picks, from what Tablets listed, the lower one of each pair to merge:
// neighbours that are idle, and together far from splitting again.
func (f *Fleet) Merges(tablets []Tablet) []Tablet {
	const idle = 0.02
	var lowers []Tablet
	for i := 0; i+1 < len(tablets); i++ {
		lower, upper := tablets[i], tablets[i+1]
		if lower.Table == upper.Table && !lower.Fixed && len(lower.Range.End) > 0 && bytes.Equal(lower.Range.End, upper.Range.Start) &&
			lower.Bytes+upper.Bytes < f.splitBytes/4 && lower.Load+upper.Load < idle {
			lowers = append(lowers, lower)
			i++
		}
	}
	return lowers
}
