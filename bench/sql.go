package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
)

// cellSQL is the one cell of a narrow row.
var cellSQL = fmt.Sprintf("%s['%s']", family, appendQualifier(nil, 0))

func numberOf(row rowID) []byte { return numberRow.value(nil, row, 0, 0) }

// sqlSuite measures queries over a table of numberRow rows.
type sqlSuite struct {
	cfg    config
	server *server
	table  table
	out    *markdownTable
}

func runSQL(ctx context.Context, cfg config, m mode, r *report) error {
	s, err := startServer(ctx, m, cfg)
	if err != nil {
		return err
	}
	defer s.close()
	t, err := s.loadedTable(ctx, numberRow, cfg.rows, inOrder)
	if err != nil {
		return err
	}
	q := sqlSuite{cfg, s, t, r.figures("SQL over %s narrow rows: %s", number(float64(cfg.rows)), m)}
	for _, part := range []func(context.Context) error{q.lookup, q.filteredScan, q.countAndSum, q.viewLags} {
		if err := part(ctx); err != nil {
			return err
		}
	}
	return nil
}

// against alternates a query with the ReadRows call that does the same job.
func (q sqlSuite) against(ctx context.Context, title, where string, callers int, read operation, query func(context.Context, statement, int) error) error {
	progress("%s", title)
	p := pace{callers: callers, duration: q.cfg.duration}
	samples, err := alternate(q.cfg.rounds, 2, func(side int) (sample, error) {
		if side == 0 {
			return q.server.measure(ctx, p, read)
		}
		stmt, err := q.server.prepare(ctx, "SELECT _key, %s FROM %s WHERE %s", cellSQL, q.table.id, where)
		if err != nil {
			return sample{}, err
		}
		return q.server.measure(ctx, p, func(ctx context.Context, i int) error { return query(ctx, stmt, i) })
	})
	if err != nil {
		return fmt.Errorf("%s: %w", title, err)
	}
	q.out.add(title+" by ReadRows: calls a second / server CPU µs", rateAndCPU(samples[0]), "", "")
	q.out.add(title+" by SQL: calls a second / server CPU µs", rateAndCPU(samples[1]), "", "")
	cost := compare(samples[1], samples[0])
	q.out.add(title+": time of SQL over ReadRows", cost.rate.ratio(), "at most 1.5x", met(cost.rate.median() <= 1.5))
	q.out.add(title+": CPU of SQL over ReadRows", cost.cpu.ratio(), "at most 1.5x", met(cost.cpu.median() <= 1.5))
	return nil
}

func (q sqlSuite) lookup(ctx context.Context) error {
	return q.against(ctx, "Key lookup", "_key = @p", manyCallers,
		func(ctx context.Context, i int) error { return q.table.get(ctx, rowID(pick(i, q.cfg.rows))) },
		func(ctx context.Context, stmt statement, i int) error {
			row := rowID(pick(i, q.cfg.rows))
			return stmt.expect(ctx, row.key(), values{}.bytes(row.key()).bytes(numberOf(row)))
		})
}

func (q sqlSuite) filteredScan(ctx context.Context) error {
	kept, value := endsIn42(q.cfg.rows), numberOf(42)
	filter := filterQuery(&bigtablepb.RowFilter{Filter: &bigtablepb.RowFilter_ValueRangeFilter{ValueRangeFilter: &bigtablepb.ValueRange{
		StartValue: &bigtablepb.ValueRange_StartValueClosed{StartValueClosed: value},
		EndValue:   &bigtablepb.ValueRange_EndValueClosed{EndValueClosed: value},
	}}})
	var want values
	for _, row := range kept {
		want = want.bytes(row.key()).bytes(value)
	}
	return q.against(ctx, "Scan that keeps 1%", cellSQL+" = @p", 1,
		func(ctx context.Context, _ int) error {
			return q.table.read(ctx, filter, answer{shape: numberRow, rows: kept})
		},
		func(ctx context.Context, stmt statement, _ int) error { return stmt.expect(ctx, value, want) })
}

func (q sqlSuite) countAndSum(ctx context.Context) error {
	progress("COUNT and SUM")
	sum := 0
	for row := range q.cfg.rows {
		sum += row % 100
	}
	var seconds series
	for range q.cfg.rounds {
		elapsed, err := timed(func() error {
			stmt, err := q.server.prepare(ctx, "SELECT COUNT(*), SUM(TO_INT64(%s)) FROM %s", cellSQL, q.table.id)
			if err != nil {
				return err
			}
			return stmt.expect(ctx, nil, values{}.int(q.cfg.rows).int(sum))
		})
		if err != nil {
			return fmt.Errorf("COUNT and SUM: %w", err)
		}
		seconds = append(seconds, elapsed.Seconds())
	}
	q.out.atMost("COUNT and SUM of the table, s", seconds.median(), 0.5)
	return nil
}

// viewLags uses two sizes of table, to show whether the lag grows with it.
func (q sqlSuite) viewLags(ctx context.Context) error {
	small, err := q.server.loadedTable(ctx, numberRow, q.cfg.rows/100, inOrder)
	if err != nil {
		return err
	}
	if err := q.viewLag(ctx, small, q.cfg.rows/100); err != nil {
		return err
	}
	return q.viewLag(ctx, q.table, q.cfg.rows)
}

// viewLag adds rows one at a time, and polls a view that counts them.
func (q sqlSuite) viewLag(ctx context.Context, t table, rows int) error {
	const writesPerRound, patience = 10, 30 * time.Second
	title := fmt.Sprintf("Lag of a materialized view over %s rows", number(float64(rows)))
	progress("%s", title)
	view := t.id + "_counts"
	op, err := adminpb.NewBigtableInstanceAdminClient(q.server.conn).CreateMaterializedView(ctx, &adminpb.CreateMaterializedViewRequest{
		Parent:             instance,
		MaterializedViewId: view,
		MaterializedView:   &adminpb.MaterializedView{Query: fmt.Sprintf("SELECT %s AS v, COUNT(*) AS n FROM %s GROUP BY v", cellSQL, t.id)},
	})
	if err == nil {
		err = q.server.await(ctx, op)
	}
	if err != nil {
		return fmt.Errorf("create a view: %w", err)
	}

	var millis series
	for i := range writesPerRound * q.cfg.rounds {
		stmt, err := q.server.prepare(ctx, "SELECT n FROM %s WHERE v = @p", view)
		if err != nil {
			return err
		}
		row := rowID(rows + i)
		want := values{}.int(int(row)/100 + 1)
		if err := t.write(ctx, row, 0); err != nil {
			return err
		}
		for start := time.Now(); ; time.Sleep(time.Millisecond) {
			got, err := stmt.execute(ctx, numberOf(row))
			if err != nil {
				return err
			}
			if bytes.Equal(got, want) {
				millis = append(millis, time.Since(start).Seconds()*1000)
				break
			}
			if time.Since(start) > patience {
				return wrong("view %s has %x in place of %x, %v after a write", view, got, []byte(want), patience)
			}
		}
	}
	q.out.figure(title+": median, ms", millis.median())
	q.out.atMost(title+": greatest, ms", slices.Max(millis), 100)
	return nil
}
