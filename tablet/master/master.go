// Package master assigns tablets to servers, recovers those of dead servers,
// balances and merges tablets, and deletes files that nothing needs. It is off
// the data path.
//
// It keeps no state that METADATA and the servers' reports do not give back,
// and each of its steps is conditional on a METADATA row. A deposed master that
// runs on for a while can therefore waste work, but break nothing.
package master

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/master/plan"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// Config is what a master needs.
type Config struct {
	Store     store.Store
	Coord     *coord.Client
	Catalog   *catalog.Catalog
	Metadata  *metadata.Table
	Directory *fleet.Directory
	Now       func() time.Time
	Log       *zap.Logger
	// SplitBytes is the size at which tablets split.
	SplitBytes int64
	// GCDelay is the delay that garbage-collection rules should have.
	GCDelay time.Duration
	// MaxDeletedBytes, unless zero, caps what is kept of deleted tables.
	MaxDeletedBytes int64
}

const (
	passInterval  = 500 * time.Millisecond
	reportTimeout = 2 * time.Second
	// movesPerPass keeps a pass short, and lets the next one see their effect.
	movesPerPass = 16
	// damageInterval is the longest that a damaged log waits to be tried again,
	// in case it has been restored.
	damageInterval = 10 * time.Second
)

// Master is the master that a node would be. It acts only during Run.
type Master struct {
	config Config
	// sweeping lets one sweep run at a time.
	sweeping sync.Mutex
	// wake brings the next pass forward.
	wake chan struct{}

	mu struct {
		sync.Mutex
		// fleet is as of the last pass, plus placements since. Nil outside Run.
		fleet *plan.Fleet
		// released sums the servers' counts of files let go.
		released uint64
		// reshaping counts the moves and merges under way, whose tablets are
		// without a server on purpose.
		reshaping int
	}
}

// New makes a Master.
func New(config Config) *Master { return &Master{config: config, wake: make(chan struct{}, 1)} }

// Run acts as master until ctx ends. The caller holds the master lock.
func (m *Master) Run(ctx context.Context) {
	var duties sync.WaitGroup
	defer duties.Wait()
	defer m.setFleet(nil, 0)
	duties.Go(func() { m.sweepRegularly(ctx) })
	duties.Go(func() { m.keepQuotas(ctx) })

	var known []fleet.Member
	var rescanAt time.Time // zero: now
	var damageWait time.Duration
	for failures := 0; ctx.Err() == nil; {
		view, err := m.config.Coord.View(ctx)
		if err != nil {
			continue
		}
		members := fleet.Members(view)
		if !slices.Equal(members, known) {
			known, rescanAt = members, time.Time{}
		}
		// A death ends the pass, which may well be waiting on the dead server.
		pass, stop := m.whileFleetIs(ctx, view, members)
		began, rescan := time.Now(), !time.Now().Before(rescanAt)
		damaged, err := m.pass(pass, view, members, rescan)
		wait := max(passInterval, 10*time.Since(began))
		switch {
		case err != nil:
			if failures++; pass.Err() == nil && (failures == 3 || failures%100 == 0) {
				m.config.Log.Warn("cannot place every tablet yet", zap.Error(err))
			}
			rescanAt, wait = time.Time{}, min(5*time.Millisecond<<min(failures, 7), passInterval)
		case rescan && damaged:
			damageWait = min(2*damageWait+passInterval, damageInterval)
			failures, rescanAt = 0, time.Now().Add(damageWait)
		case rescan:
			failures, damageWait, rescanAt = 0, 0, time.Now().Add(time.Hour)
		}
		select {
		case <-pass.Done():
		case <-m.wake:
		case <-time.After(min(wait, 2*time.Second)):
		}
		stop()
	}
}

// whileFleetIs returns a context that ends when the members change.
func (m *Master) whileFleetIs(ctx context.Context, view *coord.View, members []fleet.Member) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer cancel()
		for {
			select {
			case <-view.Superseded():
			case <-ctx.Done():
				return
			}
			var err error
			if view, err = m.config.Coord.View(ctx); err != nil || !slices.Equal(fleet.Members(view), members) {
				return
			}
		}
	})
	return ctx, func() {
		cancel()
		watcher.Wait()
	}
}

// pass makes one round of whatever needs doing. With rescan it reads all of
// METADATA, as a new master must; otherwise it goes by the servers' reports.
func (m *Master) pass(ctx context.Context, view *coord.View, members []fleet.Member, rescan bool) (damaged bool, err error) {
	reports, pollErr := m.poll(ctx, members, &fleet.ReportRequest{})
	var released uint64
	for _, report := range reports {
		released += report.ReleasedFiles
	}
	m.setFleet(plan.NewFleet(members, reports, m.config.SplitBytes), released)
	if rescan {
		return m.repairAll(ctx, view)
	}
	if pollErr != nil {
		return false, nil // its server is about to die, or will answer next time
	}
	// Reshaping plans on a copy, so that what it does not carry out is not counted.
	f := plan.NewFleet(members, reports, m.config.SplitBytes)
	tablets := f.Tablets()
	if whole, err := m.repairIncomplete(ctx, view, tablets); err != nil || !whole {
		return false, err
	}
	return false, m.reshape(ctx, f, tablets)
}

// poll asks all members for their reports, and returns those that came.
func (m *Master) poll(ctx context.Context, members []fleet.Member, req *fleet.ReportRequest) (map[api.ServerID]*fleet.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	answers, errs := make([]*fleet.Report, len(members)), make([]error, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() {
			errs[i] = m.call(ctx, member.ID, func(server fleet.Server) (err error) {
				if answers[i], err = server.Report(ctx, req); err == nil && answers[i].Server != member.ID {
					err = api.Errorf(api.NotServing, "server %v has been replaced", member.ID)
				}
				return err
			})
		})
	}
	asking.Wait()
	reports := map[api.ServerID]*fleet.Report{}
	for i, member := range members {
		if errs[i] == nil {
			reports[member.ID] = answers[i]
		}
	}
	return reports, errors.Join(errs...)
}

func (m *Master) call(ctx context.Context, id api.ServerID, do func(fleet.Server) error) error {
	server, err := m.config.Directory.Server(ctx, id)
	if err != nil {
		return err
	}
	return do(server)
}

func (m *Master) setFleet(f *plan.Fleet, released uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mu.fleet, m.mu.released = f, released
}

var errNotMaster = api.Errorf(api.NotServing, "no master is ready")

// Command implements fleet.Master.
func (m *Master) Command(ctx context.Context, command *fleet.Command) (err error) {
	m.mu.Lock()
	running := m.mu.fleet != nil
	m.mu.Unlock()
	if !running {
		return errNotMaster
	}
	switch command.Verb {
	case fleet.Assign:
		err = m.assignTable(ctx, command.Table)
	case fleet.Merge:
		err = m.merge(ctx, command.Table, command.Key)
	case fleet.Move:
		err = m.move(ctx, command.Table, command.Key, command.Server)
	case fleet.Balance:
		err = m.balanceNow(ctx)
	case fleet.Sweep:
		err = m.sweep(ctx)
	case fleet.Purge:
		err = m.purge(ctx)
	default:
		err = api.Errorf(api.Invalid, "unknown command %d", command.Verb)
	}
	if errors.Is(err, metadata.ErrConflict) {
		return api.Errorf(api.NotServing, "%v", err)
	}
	return err
}
