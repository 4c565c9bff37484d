package main

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
)

var readAuthorizedView = binding(numberRows, manyCallers, func(ctx context.Context, t table) (operation, error) {
	id := t.newID("view")
	err := t.server.await(ctx, func() (*longrunningpb.Operation, error) {
		return t.server.admin.CreateAuthorizedView(ctx, &adminpb.CreateAuthorizedViewRequest{
			Parent: t.name(), AuthorizedViewId: id,
			AuthorizedView: &adminpb.AuthorizedView{AuthorizedView: &adminpb.AuthorizedView_SubsetView_{SubsetView: &adminpb.AuthorizedView_SubsetView{
				RowPrefixes:   [][]byte{[]byte("row")},
				FamilySubsets: map[string]*adminpb.AuthorizedView_FamilySubsets{family: {QualifierPrefixes: [][]byte{[]byte("c")}}},
			}}}})
	})
	view := encode(&bigtablepb.ReadRowsRequest{AuthorizedViewName: t.name() + "/authorizedViews/" + id})
	return func(ctx context.Context, i int) error {
		row := t.anyRow(i)
		return t.server.readRows(ctx, append(t.keysQuery(row), view...), t.whole(row))
	}, err
})

var lookUpInLogicalView = binding(numberRows, manyCallers, func(ctx context.Context, t table) (operation, error) {
	id := t.newID("view")
	err := t.server.await(ctx, func() (*longrunningpb.Operation, error) {
		return t.server.views.CreateLogicalView(ctx, &adminpb.CreateLogicalViewRequest{Parent: instance, LogicalViewId: id,
			LogicalView: &adminpb.LogicalView{Query: fmt.Sprintf("SELECT _key AS k, %s AS v FROM %s", cellSQL, t.id)}})
	})
	if err != nil {
		return nil, err
	}
	return lookUp(ctx, t, "SELECT k, v FROM "+id+" WHERE k = @p")
})

// countsView is a materialized view that counts the rows with each number.
type countsView struct {
	server *server
	id     string
}

func (t table) createCounts(ctx context.Context) (countsView, error) {
	v := countsView{t.server, t.newID("view")}
	return v, t.server.await(ctx, func() (*longrunningpb.Operation, error) {
		return t.server.views.CreateMaterializedView(ctx, &adminpb.CreateMaterializedViewRequest{Parent: instance, MaterializedViewId: v.id,
			MaterializedView: &adminpb.MaterializedView{Query: fmt.Sprintf("SELECT %s AS v, COUNT(*) AS n FROM %s GROUP BY v", cellSQL, t.id)}})
	})
}

// buildCounts also waits until the view has counted the table's rows.
func (t table) buildCounts(ctx context.Context) (countsView, error) {
	v, err := t.createCounts(ctx)
	if err != nil {
		return v, err
	}
	return v, v.awaitTotal(ctx, len(t.rows))
}

func (v countsView) delete(ctx context.Context) error {
	_, err := v.server.views.DeleteMaterializedView(ctx, &adminpb.DeleteMaterializedViewRequest{Name: instance + "/materializedViews/" + v.id})
	return err
}

// awaitTotal polls until the view has counted so many rows.
func (v countsView) awaitTotal(ctx context.Context, rows int) error {
	const patience = 30 * time.Second
	stmt, err := v.server.prepare(ctx, "SELECT SUM(n) FROM %s", v.id)
	if err != nil {
		return err
	}
	want := values{}.int(rows)
	for start := time.Now(); time.Since(start) < patience; time.Sleep(time.Millisecond) {
		if got, err := stmt.execute(ctx, nil); err != nil || bytes.Equal(got, want) {
			return err
		}
	}
	return wrong("view %s has not counted %d rows after %v", v.id, rows, patience)
}

func lookUpInMaterializedView(ctx context.Context, s *server, cfg config) (round, error) {
	t, err := s.sharedTable(ctx, numberRows, cfg)
	if err != nil {
		return nil, err
	}
	v, err := t.buildCounts(ctx)
	if err != nil {
		return nil, err
	}
	return binding(numberRows, manyCallers, func(ctx context.Context, t table) (operation, error) {
		stmt, err := s.prepare(ctx, "SELECT n FROM %s WHERE v = @p", v.id)
		return func(ctx context.Context, i int) error {
			row := t.anyRow(i)
			return stmt.expect(ctx, numberOf(row), values{}.int(rowsWith(row, len(t.rows))))
		}, err
	})(ctx, s, cfg)
}

var fewNumberRows = dataset{shape: numberRow, share: 0.1}

var buildView = calling(fewNumberRows, 1, func(ctx context.Context, t table, _ int) error {
	v, err := t.buildCounts(ctx)
	if err != nil {
		return err
	}
	return v.delete(ctx)
}).counting(fewNumberRows.rows)

// writeUnderView stops the clock when the view has caught up.
var writeUnderView = onFreshTables(numberRows, func(ctx context.Context, t table, cfg config) (sample, error) {
	v, err := t.createCounts(ctx)
	if err != nil {
		return sample{}, err
	}
	result, err := t.server.measureWork(func() (int, error) {
		written, err := cfg.pace(manyCallers).drive(ctx, func(ctx context.Context, i int) error { return t.write(ctx, rowID(i), 0) })
		if err != nil {
			return 0, err
		}
		return written, v.awaitTotal(ctx, written)
	})
	if err != nil {
		return sample{}, err
	}
	return result, v.delete(ctx)
})
