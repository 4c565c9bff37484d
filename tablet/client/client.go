// Package client does for a front end what the paper's client library did: it
// finds tablets, sends each request to their servers, and tries again through
// splits, moves and failover, so that those look like latency.
package client

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/metadata"
)

const (
	// maxHold is how long a request waits for a tablet before it fails.
	maxHold = 30 * time.Second
	// maxBackoff is short, because it adds to the stall that a move causes.
	maxBackoff = 16 * time.Millisecond
)

// Client implements api.Data.
type Client struct {
	// Metadata works through this client.
	Metadata *metadata.Table

	catalog   *catalog.Catalog
	directory *fleet.Directory
	locations locationCache
	// begun counts reads and writes. A scan makes way only while others come.
	begun atomic.Uint64
}

// New makes a Client.
func New(coordClient *coord.Client, c *catalog.Catalog, directory *fleet.Directory) *Client {
	client := &Client{catalog: c, directory: directory}
	client.Metadata = &metadata.Table{Coord: coordClient, Data: client}
	return client
}

// backoff paces the attempts of one request.
type backoff struct {
	since time.Time
	wait  time.Duration
}

// pause returns nil when it is time to try again after cause, and otherwise the
// error that ends the request.
func (c *Client) pause(ctx context.Context, b *backoff, table cell.TableID, cause error) error {
	if b.since.IsZero() {
		b.since = time.Now()
	}
	if !metadata.System(table) {
		snapshot, err := c.catalog.Snapshot(ctx)
		if err != nil {
			return err
		}
		if !metadata.Live(snapshot, table) {
			return api.ErrTableDeleted
		}
	}
	// The first retry is at once: most often a location was merely out of date.
	if b.wait > 0 {
		timer := time.NewTimer(b.wait)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	b.wait = min(max(2*b.wait, 250*time.Microsecond), maxBackoff)
	if ctx.Err() == nil && time.Since(b.since) > maxHold {
		return api.Errorf(api.Unavailable, "no server took the request within %v: %v", maxHold, cause)
	}
	return ctx.Err()
}

// withServer calls the server of the tablet at an edge until one serves it.
func (c *Client) withServer(ctx context.Context, table cell.TableID, at edge, call func(api.Server, location) error) error {
	for b := (backoff{}); ; {
		where, err := c.locate(ctx, table, at)
		if err == nil {
			var server api.Server
			if server, err = c.directory.Server(ctx, where.server); err == nil {
				err = call(server, where)
			}
		}
		if api.KindOf(err) != api.NotServing {
			return err
		}
		c.forget(table, where)
		if err := c.pause(ctx, &b, table, err); err != nil {
			return err
		}
	}
}

// Changes implements api.Data.
func (c *Client) Changes(ctx context.Context, req *api.ChangesRequest) (result *api.ChangesResult, err error) {
	err = c.withServer(ctx, req.Table.ID, edge{key: req.Range.Start}, func(server api.Server, _ location) (err error) {
		result, err = server.Changes(ctx, req)
		return err
	})
	return result, err
}

// Control has each tablet that meets req.Range act on its part of it, in key
// order. It describes them, cut so that they do not overlap.
func (c *Client) Control(ctx context.Context, req api.ControlRequest) ([]api.TabletStats, error) {
	var tablets []api.TabletStats
	for {
		var stats *api.TabletStats
		err := c.withServer(ctx, req.Table.ID, edge{key: req.Range.Start}, func(server api.Server, _ location) (err error) {
			stats, err = server.Control(ctx, &req)
			return err
		})
		if err != nil {
			return nil, err
		}
		if len(tablets) > 0 {
			stats.Range.Start = req.Range.Start // it may have merged with the last one
		}
		tablets = append(tablets, *stats)
		if req.Range.Start = stats.Range.End; len(req.Range.Start) == 0 || req.Range.Empty() {
			return tablets, nil
		}
	}
}

// Tablets implements api.Data.
func (c *Client) Tablets(ctx context.Context, table api.Table) ([]api.TabletStats, error) {
	return c.Control(ctx, api.ControlRequest{Table: table, Action: api.Describe})
}

// Command sends the master a command, and repeats it across failovers.
func (c *Client) Command(ctx context.Context, command fleet.Command) error {
	for b := (backoff{}); ; {
		master, err := c.directory.Master(ctx)
		if err == nil {
			err = master.Command(ctx, &command)
		}
		if api.KindOf(err) != api.NotServing {
			return err
		}
		if err := c.pause(ctx, &b, command.Table, err); err != nil {
			return err
		}
	}
}
