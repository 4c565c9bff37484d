// Package view creates materialized views and keeps them up.
//
// A view's rows are in a table of their own. A change in the source's feed says
// only that a row is dirty: the master reads the row again, evaluates the query
// on it, and replaces what the row contributed before. A hidden state table
// holds what that takes, one cell in each row:
//
//	p             progress through the fill and the feed
//	s SOURCE-KEY  the addresses in the view that a source row may contribute to
//	g ADDRESS     the root of a group's tree of partial aggregates
//	n ID          any other node of such a tree
//
// Each batch is written in an order such that doing it again, in whole or in
// part and from a later state of the source, repairs whatever a crash left
// half done. Progress is stored only after the batches that it covers.
//
// There is one writer at a time. Before it reads anything, a writer replaces
// the fence family of both tables, and each of its writes names that family.
// Family ids are never reused, so tablets refuse an earlier writer's writes.
package view

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/tables"
)

// Service carries out operations on materialized views.
type Service struct {
	Catalog *catalog.Catalog
	Tables  *tables.Service
	Data    api.Data
	Now     func() time.Time
	Log     *zap.Logger
}

const (
	maxViewsPerTable = 5
	// format is the version of a definition, and of the state kept for it.
	format = 1
)

// definition is a view's query, bound for good to the schema it was made for.
type definition struct {
	Format int
	Recipe plan.Recipe
	Layout *plan.Layout
}

func definitionKey(name string) string { return "viewDefinitions/" + name }

func stateName(name string) string { return name + "/state" }

func loadDefinition(s *catalog.Snapshot, name string) (*definition, error) {
	record, ok := s.Resource(definitionKey(name))
	if !ok {
		return nil, resource.FailedToRead(name)
	}
	d := new(definition)
	if err := json.Unmarshal(record.Data, d); err != nil {
		return nil, api.Errorf(api.Damaged, "the definition of %s: %v", name, err)
	}
	if d.Format != format {
		return nil, api.Errorf(api.Precondition, "%s has format %d, and this version reads only format %d", name, d.Format, format)
	}
	return d, nil
}

// Relation describes a view to the planner.
func Relation(s *catalog.Snapshot, view *resource.MaterializedView) (*plan.Relation, error) {
	d, err := loadDefinition(s, view.Name)
	if err != nil {
		return nil, err
	}
	table := s.TableByID(view.Table)
	families := d.Layout.Families()
	for i := range families {
		families[i].ID = table.Family(families[i].Name).ID
	}
	return &plan.Relation{
		Name: view.Name, Table: view.Table, BundleTable: view.Source, Unit: table.Unit,
		Key: d.Layout.Key, Families: families, Layout: d.Layout,
	}, nil
}

// Create stores a view whose query has been planned, with guard run in the
// same transaction, and waits for Maintain to fill it.
func (s *Service) Create(ctx context.Context, view *adminpb.MaterializedView, q *plan.Query, guard func(*catalog.Tx) error) error {
	table := &catalog.Table{Name: view.Name, Unit: cell.Millis}
	for _, family := range q.Layout.Families() {
		if err := resource.FamilyName.CheckID(family.Name); err != nil {
			return status.Errorf(codes.InvalidArgument, "A column's alias gives the invalid family name %q", family.Name)
		}
		table.AddFamily(family.Name)
	}
	encoded, err := json.Marshal(definition{format, q.Recipe, q.Layout})
	if err != nil {
		return fmt.Errorf("encode the definition of %s: %w", view.Name, err)
	}
	record := resource.MaterializedView{MaterializedView: view, Source: q.Scan.Table}
	for _, read := range q.Scan.Reads {
		record.Families = append(record.Families, read.ID)
	}
	check := func(tx *catalog.Tx) error {
		if err := guard(tx); err != nil {
			return err
		}
		return checkSource(tx.Snapshot, &record, q.Scan.Name)
	}
	// A trial lets the guard refuse a name in use, in its own words.
	errTrial := errors.New("only a trial")
	if err := s.Catalog.Update(ctx, func(tx *catalog.Tx) error { return cmp.Or(check(tx), errTrial) }); !errors.Is(err, errTrial) {
		return err
	}
	table, err = s.Tables.Create(ctx, table, nil, func(tx *catalog.Tx, table *catalog.Table) error {
		record.Table = table.ID
		tx.PutResource(definitionKey(view.Name), encoded)
		return cmp.Or(check(tx), resource.AddMaterializedView(tx, &record))
	})
	if err != nil {
		return err
	}
	return s.awaitFill(ctx, view.Name, table.ID)
}

func checkSource(s *catalog.Snapshot, view *resource.MaterializedView, sourceName string) error {
	source := s.Table(sourceName)
	if source == nil || source.ID != view.Source || slices.ContainsFunc(view.Families, func(id cell.FamilyID) bool { return source.FamilyByID(id) == nil }) {
		return status.Errorf(codes.Aborted, "%s changed while the view was being created", sourceName)
	}
	if len(resource.Readers(s, source)) >= maxViewsPerTable {
		return status.Errorf(codes.ResourceExhausted, "%s already has the most materialized views that a table can, %d", sourceName, maxViewsPerTable)
	}
	return nil
}

// find looks up a view, and not a later one of the same name.
func find(s *catalog.Snapshot, name string, table cell.TableID) (*resource.MaterializedView, error) {
	if view := resource.MaterializedViews.Get(s, name); view != nil && view.Table == table {
		return view, nil
	}
	return nil, resource.FailedToRead(name)
}

func (s *Service) awaitFill(ctx context.Context, name string, table cell.TableID) error {
	for {
		snapshot, err := s.Catalog.Snapshot(ctx)
		if err != nil {
			return err
		}
		if view, err := find(snapshot, name, table); err != nil || view.Filled {
			return err
		}
		select {
		case <-snapshot.Superseded():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Drop removes a view and its tables.
func Drop(tx *catalog.Tx, name string) error {
	view, err := resource.FindMaterializedView(tx.Snapshot, name)
	if err != nil {
		return err
	}
	tx.DeleteResource(definitionKey(name))
	tx.DropTable(view.Table)
	if state := tx.Table(stateName(name)); state != nil {
		tx.DropTable(state.ID)
	}
	return resource.RemoveMaterializedView(tx, view)
}
