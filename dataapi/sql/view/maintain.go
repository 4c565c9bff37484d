package view

import (
	"cmp"
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/dataapi/sql/exec"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// Maintain fills and keeps up every view until ctx ends.
func (s *Service) Maintain(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	running := map[cell.TableID]context.CancelFunc{}
	s.persist(ctx, "the list of views", func() error {
		for {
			snapshot, err := s.Catalog.Snapshot(ctx)
			if err != nil {
				return err
			}
			for id, stop := range running {
				if snapshot.TableByID(id) == nil {
					stop()
					delete(running, id)
				}
			}
			for view := range resource.MaterializedViews.List(snapshot, "") {
				if running[view.Table] == nil {
					running[view.Table] = s.spawn(ctx, &workers, view)
				}
			}
			select {
			case <-snapshot.Superseded():
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
}

func (s *Service) spawn(ctx context.Context, workers *sync.WaitGroup, view *resource.MaterializedView) context.CancelFunc {
	ctx, stop := context.WithCancel(ctx)
	workers.Go(func() {
		s.persist(ctx, view.Name, func() error {
			w, err := s.takeOver(ctx, view)
			if err != nil {
				return err
			}
			return w.follow(ctx)
		})
	})
	return stop
}

// persist runs work again after each failure, until ctx ends.
func (s *Service) persist(ctx context.Context, subject string, work func() error) {
	const shortest, longest = 10 * time.Millisecond, 2 * time.Second
	for pause := shortest; ; pause = min(2*pause, longest) {
		began := time.Now()
		err := work()
		if time.Since(began) > longest {
			pause = shortest
		}
		select {
		case <-ctx.Done(): // which also explains the failure
			return
		case <-time.After(pause):
			s.Log.Warn("upkeep of materialized views starts again", zap.String("of", subject), zap.Error(err))
		}
	}
}

// worker is the one writer of a view, until its first failure.
type worker struct {
	*Service
	record *resource.MaterializedView
	source *catalog.Table
	query  *exec.Incremental
	rows   *rowFormat
	view   *fenced
	state  *stateTable
}

const (
	// fenceFamily is not a name that a query's alias can give a family.
	fenceFamily = "#fence"
	stateFamily = "state"
)

// takeOver shuts out any earlier writer of a view.
func (s *Service) takeOver(ctx context.Context, view *resource.MaterializedView) (*worker, error) {
	if err := s.ensureState(ctx, view); err != nil {
		return nil, err
	}
	w := &worker{Service: s}
	var d *definition
	var own [2]*catalog.Table
	err := s.Catalog.Update(ctx, func(tx *catalog.Tx) (err error) {
		if w.record, err = find(tx.Snapshot, view.Name, view.Table); err != nil {
			return err
		}
		if w.source = tx.TableByID(view.Source); w.source == nil {
			return resource.NotFound("the table that " + view.Name + " reads")
		}
		d, err = loadDefinition(tx.Snapshot, view.Name)
		for i, name := range []string{view.Name, stateName(view.Name)} {
			own[i] = tx.Table(name).Clone()
			own[i].DropFamily(fenceFamily)
			own[i].AddFamily(fenceFamily)
			err = cmp.Or(err, tx.PutTable(own[i]))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	// The fences come from the transaction, not from this later snapshot, which
	// may already show those of the next writer.
	snapshot, err := s.Catalog.Snapshot(ctx)
	if err == nil {
		_, err = find(snapshot, view.Name, view.Table)
	}
	if err != nil {
		return nil, err
	}
	fence := func(t *catalog.Table) *fenced {
		return &fenced{data: s.Data, table: api.Table{ID: t.ID, Version: snapshot.TableByID(t.ID).Version}, fence: t.Family(fenceFamily).ID}
	}
	w.view, w.state = fence(own[0]), &stateTable{fenced: fence(own[1]), family: own[1].Family(stateFamily).ID}
	return w, w.compile(ctx, d, own[0])
}

func (s *Service) ensureState(ctx context.Context, view *resource.MaterializedView) error {
	snapshot, err := s.Catalog.Snapshot(ctx)
	if err != nil || snapshot.Table(stateName(view.Name)) != nil {
		return err
	}
	state := &catalog.Table{Name: stateName(view.Name), Unit: cell.Millis}
	state.AddFamily(stateFamily)
	_, err = s.Tables.Create(ctx, state, nil, func(tx *catalog.Tx, _ *catalog.Table) error {
		_, err := find(tx.Snapshot, view.Name, view.Table)
		return err
	})
	return err
}

func (w *worker) compile(ctx context.Context, d *definition, table *catalog.Table) error {
	q, err := d.Recipe.Plan()
	if err != nil {
		return err
	}
	x, err := exec.Prepare(q).Bind(ctx, exec.Arguments{})
	if err != nil {
		return err
	}
	w.query = x.Incremental(ctx)
	w.rows, err = newRowFormat(q, table)
	return err
}

func (w *worker) sourceTable() api.Table {
	return api.Table{ID: w.source.ID, Version: w.source.Version}
}

func (w *worker) markFilled(ctx context.Context) error {
	return w.Catalog.Update(ctx, func(tx *catalog.Tx) error {
		view, err := find(tx.Snapshot, w.record.Name, w.record.Table)
		if err != nil || view.Filled {
			return err
		}
		filled := *view
		filled.Filled = true
		return resource.MaterializedViews.Put(tx, view.Name, &filled)
	})
}
