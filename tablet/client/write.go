package client

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/tablet/api"
)

// idLifetime far outlasts maxHold, so an id is remembered while it can be sent.
const idLifetime = 5 * time.Minute

// errNeedsID turns back a write that began on a lone node, and whose tablet has
// since gone to a peer. It has not been applied.
var errNeedsID = errors.New("a write to another process needs an id")

// Write implements api.Data.
func (c *Client) Write(ctx context.Context, table api.Table, writes []api.RowWrite, results []api.WriteResult) {
	c.begun.Add(1)
	// In a fleet a write's outcome can be lost with its server. An id makes it
	// safe to send again.
	c.write(ctx, table, writes, results, !c.directory.Alone())
	if rest := failedWith(errNeedsID, writes, results); len(rest.writes) > 0 {
		rest.run(results, func(w []api.RowWrite, r []api.WriteResult) { c.write(ctx, table, w, r, true) })
	}
}

func (c *Client) write(ctx context.Context, table api.Table, writes []api.RowWrite, results []api.WriteResult, repeatable bool) {
	if repeatable {
		writes = withIDs(writes)
	}
	if room.Allowed(ctx) == 0 {
		c.deliver(ctx, table, writes, results, repeatable)
	} else {
		c.deliverWithRoom(ctx, table, writes, results, repeatable)
	}
}

// deliverWithRoom keeps a write that reads a large row from waiting for room with
// the row locked: it is refused, and sent again once there is room. It keeps its
// id, since the refusal may be of a repeat whose first copy applied.
func (c *Client) deliverWithRoom(ctx context.Context, table api.Table, writes []api.RowWrite, results []api.WriteResult, repeatable bool) {
	attempt, capped := room.WithCap(ctx, room.Allowed(ctx))
	c.deliver(attempt, table, writes, results, repeatable)
	rest := failedWith(room.ErrCapped, writes, results)
	if len(rest.writes) == 0 {
		return
	}
	if err := room.Need(ctx, capped.Wanted()); err != nil {
		for _, i := range rest.indexes {
			results[i].Err = err
		}
		return
	}
	rest.run(results, func(w []api.RowWrite, r []api.WriteResult) { c.write(ctx, table, w, r, repeatable) })
}

// deliver sends each write until a server takes it or refuses it for good.
func (c *Client) deliver(ctx context.Context, table api.Table, writes []api.RowWrite, results []api.WriteResult, repeatable bool) {
	again := func(result api.WriteResult) bool {
		if result.Err == nil {
			return false
		}
		kind := api.KindOf(result.Err)
		return kind == api.NotServing || kind == api.Unavailable && repeatable
	}
	c.send(ctx, table, writes, results)
	for b := (backoff{}); slices.ContainsFunc(results, again); {
		var rest subset
		for i := range results {
			if again(results[i]) {
				rest.add(writes, i)
			}
		}
		if err := c.pause(ctx, &b, table.ID, results[rest.indexes[0]].Err); err != nil {
			for _, i := range rest.indexes {
				results[i].Err = err
			}
			return
		}
		rest.run(results, func(w []api.RowWrite, r []api.WriteResult) { c.send(ctx, table, w, r) })
	}
}

// withIDs copies writes and gives an id to each that lacks one. The ids start
// with the time, so that tablets store them nearly in order.
func withIDs(writes []api.RowWrite) []api.RowWrite {
	const idBytes = 8 + 8
	writes = slices.Clone(writes)
	ids := make([]byte, 0, idBytes*len(writes))
	now, random := uint64(time.Now().UnixNano()), rand.Uint64()
	for i := range writes {
		if w := &writes[i]; w.ID == nil {
			ids = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(ids, now+uint64(i)), random)
			w.ID, w.IDLifetime = ids[len(ids)-idBytes:], idLifetime
		}
	}
	return writes
}

// subset is some of a request's writes.
type subset struct {
	indexes []int
	writes  []api.RowWrite
}

func failedWith(cause error, writes []api.RowWrite, results []api.WriteResult) (s subset) {
	for i := range results {
		if errors.Is(results[i].Err, cause) {
			s.add(writes, i)
		}
	}
	return s
}

func (s *subset) add(writes []api.RowWrite, i int) {
	s.indexes, s.writes = append(s.indexes, i), append(s.writes, writes[i])
}

func (s *subset) run(results []api.WriteResult, send func([]api.RowWrite, []api.WriteResult)) {
	own := make([]api.WriteResult, len(s.writes))
	send(s.writes, own)
	for j, i := range s.indexes {
		results[i] = own[j]
	}
}

// send makes one attempt at each write, on all their servers at once.
func (c *Client) send(ctx context.Context, table api.Table, writes []api.RowWrite, results []api.WriteResult) {
	// Each stretch of keys is located once, so a row's writes all go one way.
	routes := make(routes, 0, 1)
	var byServer map[api.ServerID]*subset
	var first api.ServerID
	for i := range writes {
		route := routes.find(writes[i].Row)
		if route == nil {
			routes, route = routes.with(c.route(ctx, table, writes[i].Row))
		}
		if i == 0 {
			first = route.server
		}
		if byServer == nil && (route.server != first || route.err != nil) {
			byServer = map[api.ServerID]*subset{first: {}}
			for j := range i {
				byServer[first].add(writes, j)
			}
		}
		switch {
		case route.err != nil:
			results[i] = api.WriteResult{Err: route.err}
		case byServer != nil:
			if byServer[route.server] == nil {
				byServer[route.server] = new(subset)
			}
			byServer[route.server].add(writes, i)
		}
	}
	if byServer == nil {
		c.sendTo(ctx, first, table, writes, results)
		return
	}
	var sending sync.WaitGroup
	for id, part := range byServer {
		sending.Go(func() {
			part.run(results, func(w []api.RowWrite, r []api.WriteResult) { c.sendTo(ctx, id, table, w, r) })
		})
	}
	sending.Wait()
}

func (c *Client) sendTo(ctx context.Context, id api.ServerID, table api.Table, writes []api.RowWrite, results []api.WriteResult) {
	if len(writes) == 0 {
		return
	}
	server, err := c.directory.Server(ctx, id)
	if err == nil && !c.directory.IsLocal(id) && slices.ContainsFunc(writes, func(w api.RowWrite) bool { return w.ID == nil }) {
		err = errNeedsID
	}
	if err == nil {
		server.Write(ctx, table, writes, results)
	} else {
		for i := range results {
			results[i] = api.WriteResult{Err: err}
		}
	}
	// The first refusal is the one that counts; the rest may only follow from it.
	for i := range results {
		if results[i].Err == nil {
			continue
		}
		if kind := api.KindOf(results[i].Err); kind == api.NotServing || kind == api.Unavailable {
			if where, ok := c.locations.of(table.ID).find(edge{key: writes[i].Row}); ok && where.server == id {
				c.forget(table.ID, where)
			}
			return
		}
	}
}
