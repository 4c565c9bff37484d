package sql_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/storage/store/memstore"
	"github.com/tepuidb/tepui/tablet/api"
)

// settling are views, each with an order that makes its rows comparable.
var settling = []struct{ query, order string }{
	{`SELECT p['a'] AS a, COUNT(*) AS n, SUM(hits['a']) AS s, AVG(hits['a']) AS mean, MIN(_key) AS low, MAX(p['b']) AS high,
		HLL_COUNT.INIT(m['a']) AS sketch FROM t GROUP BY a`, "a"},
	{`SELECT n AS _key, COUNT(*) AS rows_with FROM t, UNNEST(SPLIT(p['b'], ',')) n GROUP BY 1 HAVING MOD(rows_with, 3) > 0`, "_key"},
	{`SELECT v, _timestamp, COUNT(*) AS n FROM UNPACK(SELECT m['a'] AS v FROM t(with_history => TRUE) WHERE _key < '002') GROUP BY 1, 2`, "v, _timestamp"},
	{`SELECT p['a'] AS a, _key AS src, m FROM t WHERE p['b'] IS NULL ORDER BY a, src`, "a, src"},
}

func (f *fixture) awaitSettled() {
	f.Helper()
	for i, v := range settling {
		want := f.query(fmt.Sprintf("SELECT * FROM (%s) ORDER BY %s", v.query, v.order), nil)
		f.await(fmt.Sprintf("SELECT * FROM v%d ORDER BY %s", i, v.order), want)
	}
}

// dying is the data of a master that is cut off in the middle of some write.
// What it had in flight can arrive at any later time.
type dying struct {
	api.Data
	mu       sync.Mutex
	chance   chance
	lifetime int
	die      func()
	inFlight []func(context.Context) error
}

func (d *dying) Write(ctx context.Context, table api.Table, writes []api.RowWrite, results []api.WriteResult) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lifetime--; d.lifetime > 0 {
		d.Data.Write(ctx, table, writes, results)
		return
	}
	for i := range writes {
		deliver := func(ctx context.Context) error {
			result := make([]api.WriteResult, 1)
			d.Data.Write(ctx, table, writes[i:i+1], result)
			return result[0].Err
		}
		if results[i].Err = errors.New("cut off"); d.chance.IntN(2) == 0 {
			_ = deliver(ctx) // a fence may already refuse it
		} else {
			d.inFlight = append(d.inFlight, deliver)
		}
	}
	d.die()
}

func TestViewsSettleToTheirQueries(t *testing.T) {
	t.Parallel()
	f := start(t, server.Config{Store: memstore.New(), CoordState: coord.NewMemoryState()})
	c := chance{rand.New(rand.NewPCG(7, 7))}
	const keys = 2500 // enough for trees of three levels, and a fill of two batches
	churn := func(n int) {
		first, emptying := c.IntN(keys), c.IntN(4) == 0
		f.load("t", n, func(i int) (string, []*pb.Mutation) {
			key := fmt.Sprintf("%04d", (first+i)%keys)
			if c.IntN(3) == 0 {
				key = fmt.Sprintf("%04d", c.IntN(30))
			}
			if emptying || c.IntN(8) == 0 {
				return key, []*pb.Mutation{deleteRow()}
			}
			return key, []*pb.Mutation{c.mutation(), c.mutation()}
		})
	}
	f.createTable("t", usual)
	f.load("t", keys, func(i int) (string, []*pb.Mutation) { return fmt.Sprintf("%04d", i), []*pb.Mutation{c.mutation()} })
	for i, v := range settling {
		f.must(f.createView(fmt.Sprint("v", i), v.query))
		churn(50)
	}
	for round := range 12 {
		churn(c.IntN(400))
		switch round % 4 {
		case 0:
			f.split(tableName("t"), fmt.Sprintf("%04d-%d", c.IntN(keys), round))
			f.split(instance+"/materializedViews/v0/state", c.of("h", "o", "s1")+fmt.Sprint(round))
		case 1:
			f.must(errors.Join(f.conn.Close(), f.node.Abandon()))
			if round == 5 {
				f.skew.Add(int64(48 * time.Hour)) // longer than the feed lasts
			}
			f.open()
		default:
			f.survive(c, func() { churn(100) })
		}
		churn(c.IntN(100))
		f.awaitSettled()
	}
}

// survive lets a second master fight over the views until it dies, and delivers
// its last writes once the views have moved on.
func (f *fixture) survive(c chance, churn func()) {
	ctx, die := context.WithCancel(f.Context())
	rival := &dying{Data: f.node.Tables().Client, chance: chance{rand.New(rand.NewPCG(c.Uint64(), 0))}, lifetime: 1 + c.IntN(12), die: die}
	var running sync.WaitGroup
	running.Go(func() { f.service(rival, 0).Maintain(ctx) })
	for ctx.Err() == nil {
		churn()
	}
	running.Wait()
	churn()
	f.awaitSettled()
	for _, deliver := range rival.inFlight {
		if err := deliver(f.Context()); err != nil && api.KindOf(err) != api.NoFamily {
			f.Fatal(err)
		}
	}
	f.awaitSettled()
}
