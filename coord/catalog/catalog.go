// Package catalog is the typed, cached view of what the cluster keeps in coord
// about its users' data: table schemas, and the admin APIs' other resources.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tepuidb/tepui/coord"
)

// Where the catalog lives in coord's namespace.
const (
	// versionPath changes with every transaction, which makes them serial.
	versionPath     = "/catalog/version"
	lastTablePath   = "/catalog/last-table"
	lastClonePath   = "/catalog/last-clone"
	tablesPrefix    = "/catalog/tables/"
	namesPrefix     = "/catalog/names/"
	buildingPrefix  = "/catalog/building/"
	resourcesPrefix = "/catalog/resources/"
)

// Catalog reads and changes the catalog through one coord client.
type Catalog struct {
	coord  *coord.Client
	latest atomic.Pointer[Snapshot]
	tables coord.Decoded[Table]
	// updating keeps this process's transactions from conflicting with each other.
	updating chan struct{}
}

// New makes a Catalog.
func New(client *coord.Client) *Catalog {
	return &Catalog{coord: client, updating: make(chan struct{}, 1)}
}

// Snapshot is the catalog as of now: it holds every Update that has returned,
// on any node. It takes no lock and no round trip while coord is healthy.
func (c *Catalog) Snapshot(ctx context.Context) (*Snapshot, error) {
	view, err := c.coord.View(ctx)
	if err != nil {
		return nil, err
	}
	if s := c.latest.Load(); s != nil && s.view == view {
		return s, nil
	}
	s := &Snapshot{view: view, tables: &c.tables}
	c.latest.Store(s)
	return s, nil
}

// Sync is a Snapshot that also holds every Update still under way that has
// committed. It costs a round trip to coord.
func (c *Catalog) Sync(ctx context.Context) (*Snapshot, error) {
	if _, err := c.coord.Sync(ctx); err != nil {
		return nil, err
	}
	return c.Snapshot(ctx)
}

// Update runs change on the latest snapshot and commits what it did, all or
// nothing. It runs change again if another node got in first, and returns once
// every node sees the result. An error from change comes back as it is.
func (c *Catalog) Update(ctx context.Context, change func(*Tx) error) error {
	index, err := c.commit(ctx, change)
	if err != nil || index == 0 {
		return err
	}
	return c.coord.Settle(ctx, index)
}

func (c *Catalog) commit(ctx context.Context, change func(*Tx) error) (coord.Index, error) {
	select {
	case c.updating <- struct{}{}:
		defer func() { <-c.updating }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	for {
		snapshot, err := c.Snapshot(ctx)
		if err != nil {
			return 0, err
		}
		tx := newTx(snapshot)
		if err := change(tx); err != nil {
			return 0, err
		}
		if len(tx.changes) == 0 {
			return 0, nil
		}
		index, err := c.coord.Commit(ctx, tx.txn())
		if errors.Is(err, coord.ErrConflict) {
			continue
		}
		if err != nil {
			return 0, fmt.Errorf("update the catalog: %w", err)
		}
		return index, nil
	}
}
