package console

import (
	"bytes"
	"context"
	"math"
	"net/http"
	"slices"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/server/traffic"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

const (
	heatBands  = 32
	heatLevels = 8
)

type heatPage struct {
	Bands []heatBand
	// Peak is the highest rate of any square.
	Peak float64
	// Hottest is the band with the most load, and Share its percentage.
	Hottest *heatBand
	Share   float64
}

type heatBand struct {
	Start   string
	Squares [traffic.Periods]heatSquare
}

type heatSquare struct {
	Rate  float64
	Level int
}

func (c *Console) heat(r *http.Request) (*heatPage, error) {
	table, err := c.table(r)
	if err != nil {
		return nil, err
	}
	boundaries, err := c.boundaries(r.Context(), table)
	if err != nil {
		return nil, err
	}
	rates := c.Traffic.Heat.Map(table.ID, boundaries)
	p := &heatPage{Bands: make([]heatBand, len(rates))}
	for _, band := range rates {
		p.Peak = max(p.Peak, slices.Max(band[:]))
	}
	var total, most float64
	for i, band := range rates {
		if i > 0 {
			p.Bands[i].Start = formatValue([]byte(boundaries[i-1]), "text")
		}
		var sum float64
		for j, rate := range band {
			if sum += rate; rate > 0 {
				// The root keeps light load visible beside a hot spot.
				p.Bands[i].Squares[j] = heatSquare{rate, int(math.Ceil(heatLevels * math.Sqrt(rate/p.Peak)))}
			}
		}
		if total += sum; sum > most {
			most, p.Hottest = sum, &p.Bands[i]
		}
	}
	p.Share = 100 * most / max(total, math.SmallestNonzeroFloat64)
	return p, nil
}

// keySink keeps the key of a read's one row.
type keySink struct{ key []byte }

func (s *keySink) Row(row *cell.Row) error {
	s.key = slices.Clone(row.Key)
	return nil
}

func (*keySink) Pause([]byte) error { return nil }

// boundaries cuts a table into bands by halving the span of its keys, again and
// again. They follow the data and not the load, which would flatten a hot spot.
func (c *Console) boundaries(ctx context.Context, table *catalog.Table) (cuts []string, err error) {
	program, err := firstCells(1)
	edge := func(keys cell.Range, last bool) []byte {
		var sink keySink
		if err == nil {
			_, err = c.data().Read(ctx, &api.ReadRequest{Table: reference(table), Ranges: []cell.Range{keys}, Reverse: last, Limit: 1, Program: program}, &sink)
		}
		return sink.key
	}
	type band struct{ first, last []byte }
	queue := []band{{edge(cell.Range{}, false), edge(cell.Range{}, true)}}
	for ; len(queue) > 0 && len(cuts) < heatBands-1 && err == nil; queue = queue[1:] {
		b := queue[0]
		if b.first == nil || bytes.Compare(b.first, b.last) >= 0 {
			continue
		}
		middle := between(b.first, b.last)
		if above := edge(cell.Range{Start: middle}, false); above != nil {
			cuts = append(cuts, string(above))
			queue = append(queue, band{b.first, edge(cell.Range{End: middle}, true)}, band{above, b.last})
		}
	}
	slices.Sort(cuts)
	return slices.Compact(cuts), err
}

// between is a key above low and no higher than high, about halfway.
func between(low, high []byte) []byte {
	i := 0
	for i < len(low) && low[i] == high[i] {
		i++
	}
	middle := slices.Clone(high[:i+1])
	if i < len(low) {
		middle[i] -= (high[i] - low[i]) / 2
	}
	return middle
}
