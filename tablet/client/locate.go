package client

import (
	"bytes"
	"context"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// tabletsPerLookup is how many tablets one read of METADATA locates.
const tabletsPerLookup = 16

var errUnassigned = api.Errorf(api.NotServing, "the tablet has no server yet")

// edge picks a tablet: the one that holds key or, if before is set, the keys
// just before it. Before an empty key means the table's last tablet.
type edge struct {
	key    []byte
	before bool
}

// reaches reports whether rows end no earlier than the edge's tablet does.
func (e edge) reaches(rows cell.Range) bool {
	if e.before {
		return cell.CompareEnds(rows.End, e.key) >= 0
	}
	return !rows.EndsBefore(e.key)
}

func (e edge) within(rows cell.Range) bool {
	if e.before {
		return e.reaches(rows) && (len(e.key) == 0 || bytes.Compare(rows.Start, e.key) < 0)
	}
	return rows.Contains(e.key)
}

type location struct {
	rows   cell.Range
	server api.ServerID
}

// locations is what is known of one table. It may be out of date; the servers
// refuse what they do not host.
type locations struct {
	// known is sorted and disjoint, and is replaced rather than changed.
	known atomic.Pointer[[]location]
	// lookup lets one caller at a time read METADATA, for all who wait.
	lookup chan struct{}
}

func (l *locations) find(at edge) (location, bool) {
	known := *l.known.Load()
	i := sort.Search(len(known), func(i int) bool { return at.reaches(known[i].rows) })
	if i < len(known) && at.within(known[i].rows) {
		return known[i], true
	}
	return location{}, false
}

func (l *locations) update(change func([]location) []location) {
	for {
		old := l.known.Load()
		if known := change(slices.Clone(*old)); l.known.CompareAndSwap(old, &known) {
			return
		}
	}
}

// locationCache has the locations of every table that has been used and still exists.
type locationCache struct {
	tables sync.Map // cell.TableID to *locations
	// untilPrune counts new tables down, so that pruning costs each a constant.
	untilPrune atomic.Int64
}

func (c *locationCache) of(table cell.TableID) *locations {
	l, ok := c.tables.Load(table)
	if !ok {
		fresh := &locations{lookup: make(chan struct{}, 1)}
		fresh.known.Store(new([]location))
		l, _ = c.tables.LoadOrStore(table, fresh)
		c.untilPrune.Add(-1)
	}
	return l.(*locations)
}

// pruneLocations drops the tables that are no longer live, once enough have been added.
func (c *Client) pruneLocations(ctx context.Context) error {
	if c.locations.untilPrune.Load() > 0 {
		return nil
	}
	snapshot, err := c.catalog.Snapshot(ctx)
	if err != nil {
		return err
	}
	var kept int64
	for table := range c.locations.tables.Range {
		if metadata.Live(snapshot, table.(cell.TableID)) {
			kept++
		} else {
			c.locations.tables.Delete(table)
		}
	}
	c.locations.untilPrune.Store(kept + 16)
	return nil
}

func (c *Client) forget(table cell.TableID, stale location) {
	c.locations.of(table).update(func(known []location) []location {
		return slices.DeleteFunc(known, func(l location) bool { return l.server == stale.server && l.rows.Equal(stale.rows) })
	})
}

// locate finds a tablet, through as many of the three levels as are not cached.
func (c *Client) locate(ctx context.Context, table cell.TableID, at edge) (location, error) {
	l := c.locations.of(table)
	if where, ok := l.find(at); ok {
		return where, nil
	}
	select {
	case l.lookup <- struct{}{}:
		defer func() { <-l.lookup }()
	case <-ctx.Done():
		return location{}, ctx.Err()
	}
	if where, ok := l.find(at); ok {
		return where, nil
	}
	if err := c.pruneLocations(ctx); err != nil {
		return location{}, err
	}
	end := at.key
	if !at.before {
		end = cell.Successor(at.key)
	}
	tablets, err := c.Metadata.Find(ctx, table, end, tabletsPerLookup)
	if err != nil {
		return location{}, err
	}
	where, err := location{}, errUnassigned
	l.update(func(known []location) []location {
		for _, d := range tablets {
			if d.Damage != "" && at.within(d.Range) {
				err = api.Errorf(api.Damaged, "%s", d.Damage)
			}
			if d.Server == 0 || d.Damage != "" {
				continue
			}
			found := location{d.Range, d.Server}
			if at.within(d.Range) {
				where, err = found, nil
			}
			from := sort.Search(len(known), func(i int) bool { return !known[i].rows.EndsBefore(d.Range.Start) })
			to := sort.Search(len(known), func(i int) bool { return d.Range.EndsBefore(known[i].rows.Start) })
			known = slices.Replace(known, from, to, found)
		}
		return known
	})
	return where, err
}
