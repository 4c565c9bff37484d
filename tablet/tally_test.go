package tablet

import (
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cache"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/commitlog"
	"github.com/tepuidb/tepui/storage/store/memstore"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/metadata"
)

type counter struct {
	family    cell.FamilyID
	qualifier string
	timestamp int64
}

// sums is what a row holds, or should.
type sums map[counter]uint64

func (sums) Pause([]byte) error { return nil }

func (s sums) Row(row *cell.Row) error {
	for _, c := range row.Cells {
		s[counter{c.Family, string(c.Qualifier), c.Timestamp}] = binary.BigEndian.Uint64(c.Value)
	}
	return nil
}

func (s sums) apply(m api.Mutation) {
	if m.Op == api.Merge {
		s[counter{m.Family, string(m.Qualifier), m.Timestamp}]++
		return
	}
	maps.DeleteFunc(s, func(c counter, _ uint64) bool {
		if m.Op == api.DeleteColumn {
			return c.family == m.Family && c.qualifier == string(m.Qualifier) && m.Span.Contains(c.timestamp)
		}
		return (m.Op == api.DeleteRow || c.family == m.Family) && (!m.Bounded || m.Span.Contains(c.timestamp))
	})
}

// counters is one row of a tablet that has a feed and two families of sums.
type counters struct {
	t      *testing.T
	tablet *Tablet
	schema *catalog.Table
}

func newCounters(t *testing.T) counters {
	schema := &catalog.Table{ID: 9, Unit: cell.Millis, FeedRetention: time.Hour}
	schema.AddFamily("a").Aggregate = catalog.Sum
	schema.AddFamily("b").Aggregate = catalog.Sum
	var seconds atomic.Int64
	return openCounters(t, schema, func() time.Time { return time.Unix(seconds.Add(1), 0) })
}

func openCounters(t *testing.T, schema *catalog.Table, now func() time.Time) counters {
	s := memstore.New()
	file, err := s.CreateLog(t.Context(), "log")
	if err != nil {
		t.Fatal(err)
	}
	host := &Host{Files: NewFiles(s, cache.New(1<<20), new(Counters), 1), Now: now}
	tablet := Open(host, commitlog.New(t.Context(), file, new(atomic.Int64)), &metadata.Descriptor{Table: schema.ID})
	t.Cleanup(tablet.Close)
	return counters{t, tablet, schema}
}

// write returns the row as it is afterwards.
func (c counters) write(mutations []api.Mutation) sums {
	ctx, now, got := c.t.Context(), c.tablet.host.now(), sums{}
	var result api.WriteResult
	commit := c.tablet.Write(ctx, c.schema, now, &api.RowWrite{Row: []byte("r"), Mutations: mutations}, &result)
	if err := c.tablet.log.Wait(commit); err != nil || result.Err != nil {
		c.t.Fatal(err, result.Err)
	}
	if _, err := c.tablet.Read(ctx, c.schema, now, &api.BatchRequest{ReadRequest: api.ReadRequest{Ranges: []cell.Range{{}}}}, got); err != nil {
		c.t.Fatal(err)
	}
	return got
}

func addOne(timestamp int64) api.Mutation {
	return api.Mutation{Op: api.Merge, Family: cell.FirstFamily, Timestamp: timestamp, Value: binary.BigEndian.AppendUint64(nil, 1)}
}

func TestMergesAndDeletesApplyInOrderWithinAWrite(t *testing.T) {
	for seed := range uint64(200) {
		random, c, want := rand.New(rand.NewPCG(seed, 0)), newCounters(t), sums{}
		for range 8 {
			mutations := make([]api.Mutation, 1+random.IntN(1+random.IntN(40)))
			for i := range mutations {
				m := addOne(random.Int64N(5))
				m.Family, m.Qualifier = m.Family+cell.FamilyID(random.IntN(2)), []byte("qq")[:random.IntN(3)]
				if random.IntN(5) == 0 {
					m.Op = []api.Op{api.DeleteColumn, api.DeleteColumn, api.DeleteFamily, api.DeleteRow}[random.IntN(4)]
					m.Bounded, m.Span = random.IntN(2) == 0, cell.Span{Min: m.Timestamp, Max: m.Timestamp + random.Int64N(3)}
				}
				mutations[i] = m
				want.apply(m)
			}
			if got := c.write(mutations); !maps.Equal(got, want) {
				t.Fatalf("seed %d: got %v, want %v", seed, got, want)
			}
		}
	}
}

func TestAMergeDoesNotBuildOnAHiddenCell(t *testing.T) {
	c := newCounters(t)
	c.schema.Families[0].SetRule(&catalog.Rule{MaxVersions: 1}, c.tablet.host.Now(), 0)
	c.write([]api.Mutation{addOne(1), addOne(1), addOne(2)})
	deleteNewer := api.Mutation{Op: api.DeleteColumn, Family: cell.FirstFamily, Span: cell.Span{Min: 2, Max: 2}}
	if got := c.write([]api.Mutation{deleteNewer, addOne(1)}); !maps.Equal(got, sums{{cell.FirstFamily, "", 1}: 1}) {
		t.Errorf("got %v", got)
	}
}

// Each case takes billions of steps if a mutation looks at all that came before it.
func TestTheLargestWritesOfMerges(t *testing.T) {
	const half = 50_000
	merges, deletes := make([]api.Mutation, half), make([]api.Mutation, half)
	for i := range int64(half) {
		merges[i] = addOne(2 * i)
		deletes[i] = api.Mutation{Op: api.DeleteColumn, Family: cell.FirstFamily, Span: cell.Span{Min: 2*i + 1, Max: 2*i + 1}}
	}
	for name, c := range map[string]struct {
		writes [][]api.Mutation
		cells  int
		sum    uint64
	}{
		"into stored cells":  {[][]api.Mutation{merges, merges}, half, 2},
		"after deletes":      {[][]api.Mutation{slices.Concat(deletes, merges)}, half, 1},
		"before row deletes": {[][]api.Mutation{slices.Concat(merges, slices.Repeat([]api.Mutation{{Op: api.DeleteRow}}, half-1), merges[:1])}, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			row := newCounters(t)
			var got sums
			for _, mutations := range c.writes {
				got = row.write(mutations)
			}
			if len(got) != c.cells || slices.ContainsFunc(slices.Collect(maps.Values(got)), func(sum uint64) bool { return sum != c.sum }) {
				t.Errorf("got %d cells, want %d that each hold %d", len(got), c.cells, c.sum)
			}
		})
	}
}

func TestTheFeedShowsARowDeleteForTheFamiliesThatHeldData(t *testing.T) {
	c, inB, deleteRow := newCounters(t), addOne(1), api.Mutation{Op: api.DeleteRow}
	inB.Family++
	c.write([]api.Mutation{inB})
	c.write([]api.Mutation{addOne(1), deleteRow, addOne(1), deleteRow, deleteRow})
	feed, err := c.tablet.Changes(t.Context(), c.schema, &api.ChangesRequest{})
	if err != nil || len(feed.Changes) != 2 {
		t.Fatal(feed, err)
	}
	var got []string
	for _, m := range feed.Changes[1].Mutations {
		got = append(got, map[api.Op]string{api.Merge: "+", api.DeleteFamily: "-"}[m.Op]+c.schema.FamilyByID(m.Family).Name)
	}
	if want := []string{"+a", "-a", "-b", "+a", "-a"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheFeedTakesOnlySoManyDeletesByTimestamp(t *testing.T) {
	c := newCounters(t)
	c.write([]api.Mutation{addOne(1)})
	deletes := slices.Repeat([]api.Mutation{{Op: api.DeleteFamily, Family: cell.FirstFamily, Bounded: true, Span: cell.Span{Max: 5}}}, 103)
	var result api.WriteResult
	c.tablet.Write(t.Context(), c.schema, c.tablet.host.now(), &api.RowWrite{Row: []byte("r"), Mutations: deletes}, &result)
	if api.KindOf(result.Err) != api.Invalid {
		t.Errorf("103 deletes give %v", result.Err)
	}
	if left := c.write(deletes[:102]); len(left) > 0 {
		t.Errorf("102 deletes leave %v", left)
	}
}
