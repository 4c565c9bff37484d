package fleet

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// Remote is another process's tablet server, and its master if it has one.
type Remote interface {
	Server
	Master
	// ReadAhead is Read for each of several windows in turn, in one call. It stops
	// at any failure, and once it has a batch's worth of rows.
	ReadAhead(ctx context.Context, req *api.BatchRequest, windows []cell.Range) Fetched
}

// Fetched is the batches of the first few windows of a ReadAhead.
type Fetched struct {
	Batches []FetchedBatch
	// Free lets the memory of their rows be reused.
	Free func()
}

// FetchedBatch is a batch with its rows.
type FetchedBatch struct {
	api.Batch
	Rows api.RowBuffer
}

// Dial makes a Remote whose calls fail once alive ends.
type Dial func(alive context.Context, address string) (Remote, error)

// Directory turns server ids into something to call.
type Directory struct {
	coord *coord.Client
	dial  Dial
	local atomic.Pointer[local]
	// others reports that some server is in another process.
	others atomic.Bool

	mu      sync.Mutex
	remotes map[api.ServerID]remote
}

type local struct {
	id     api.ServerID
	server Server
	master Master
}

type remote struct {
	Remote
	cancel context.CancelFunc
}

// NewDirectory makes a Directory, whose Watch must be run.
func NewDirectory(client *coord.Client, dial Dial) *Directory {
	d := &Directory{coord: client, dial: dial, remotes: map[api.ServerID]remote{}}
	d.local.Store(&local{})
	return d
}

// SetLocal names the server in this process, and the master that it would run.
func (d *Directory) SetLocal(id api.ServerID, server Server, master Master) {
	d.local.Store(&local{id, server, master})
}

// Local is what SetLocal was last given, or nils.
func (d *Directory) Local() (Server, Master) {
	l := d.local.Load()
	return l.server, l.master
}

// IsLocal reports whether a server is in this process.
func (d *Directory) IsLocal(id api.ServerID) bool { return id == d.local.Load().id }

// Alone reports that no other process has a tablet server.
func (d *Directory) Alone() bool { return !d.others.Load() }

// Server finds a live server, or fails with NotServing.
func (d *Directory) Server(ctx context.Context, id api.ServerID) (Server, error) {
	if l := d.local.Load(); id == l.id && id != 0 {
		return l.server, nil
	}
	return d.Remote(ctx, id)
}

// Master finds the master, or fails with NotServing.
func (d *Directory) Master(ctx context.Context) (Master, error) {
	view, err := d.coord.View(ctx)
	if err != nil {
		return nil, err
	}
	id := MasterID(view)
	if l := d.local.Load(); id == l.id && id != 0 {
		return l.master, nil
	}
	return d.Remote(ctx, id)
}

// Remote finds a live server in another process, or fails with NotServing.
func (d *Directory) Remote(ctx context.Context, id api.ServerID) (Remote, error) {
	view, err := d.coord.View(ctx)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if r, ok := d.remotes[id]; ok {
		return r.Remote, nil
	}
	select {
	case <-view.Superseded():
		// Watch may have seen the server die, and would not look again.
		return nil, errNoServer
	default:
	}
	for _, m := range Members(view) {
		if m.ID == id {
			alive, cancel := context.WithCancel(context.Background())
			r, err := d.dial(alive, m.Address)
			if err != nil {
				cancel()
				return nil, err
			}
			d.remotes[id] = remote{r, cancel}
			return r, nil
		}
	}
	return nil, errNoServer
}

var errNoServer = api.Errorf(api.NotServing, "no live server has the tablet")

// Watch breaks off the calls to servers as they die, which a frozen one would
// otherwise hold for good. It runs until ctx ends.
func (d *Directory) Watch(ctx context.Context) {
	defer d.forget(func(api.ServerID) bool { return true })
	for {
		view, err := d.coord.View(ctx)
		if errors.Is(err, coord.ErrNoQuorum) {
			// Nobody can be known to be alive.
			d.forget(func(api.ServerID) bool { return true })
			continue
		} else if err != nil {
			return
		}
		others := false
		for file := range view.List(serversPrefix) {
			others = others || !d.IsLocal(api.ServerID(file.Owner))
		}
		d.others.Store(others)
		d.forget(func(id api.ServerID) bool { return Dead(view, id) })
		select {
		case <-view.Superseded():
		case <-ctx.Done():
			return
		}
	}
}

func (d *Directory) forget(dead func(api.ServerID) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, r := range d.remotes {
		if dead(id) {
			r.cancel()
			delete(d.remotes, id)
		}
	}
}
