package main

import (
	"context"
	"fmt"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tepuidb/tepui/server/control"
)

// table is a table of rows of one shape.
type table struct {
	server *server
	id     string
	shape  *shape
	// rows is what the table holds, if it was filled from a dataset.
	rows []rowID
}

func (t table) name() string { return instance + "/tables/" + t.id }

// newID names a view or a copy of the table, which may have one from an earlier round.
func (t table) newID(kind string) string {
	t.server.tables++
	return fmt.Sprintf("%s_%s%d", t.id, kind, t.server.tables)
}

// start begins a data request, all of which have the table's name as field 1.
func (t table) start(capacity int) []byte {
	return appendString(make([]byte, 0, 128+capacity), 1, t.name())
}

// createTable creates an empty table that is ready for so many rows of a dataset.
func (s *server) createTable(ctx context.Context, d dataset, rows int) (table, error) {
	s.tables++
	t := table{server: s, id: fmt.Sprintf("table%d", s.tables), shape: &d.shape}
	req := &adminpb.CreateTableRequest{
		Parent:  instance,
		TableId: t.id,
		Table:   &adminpb.Table{ColumnFamilies: map[string]*adminpb.ColumnFamily{family: {}}},
	}
	for i := 1; i < d.tablets; i++ {
		req.InitialSplits = append(req.InitialSplits, &adminpb.CreateTableRequest_Split{Key: t.shape.key(rowID(i * rows / d.tablets))})
	}
	if d.changeStream {
		req.Table.ChangeStreamConfig = &adminpb.ChangeStreamConfig{RetentionPeriod: durationpb.New(24 * time.Hour)}
	}
	_, err := s.admin.CreateTable(ctx, req)
	// Google's emulator orders the families of one request at random.
	for column := 0; err == nil && d.shape.familyPerColumn && column < d.shape.columns; column++ {
		err = t.addFamily(ctx, string(t.shape.appendFamily(nil, column)), &adminpb.ColumnFamily{})
	}
	return t, err
}

func (s *server) emptyTable(ctx context.Context, of shape) (table, error) {
	return s.createTable(ctx, dataset{shape: of}, 0)
}

// loadedTable creates a table that holds the first n rows of an order.
func (s *server) loadedTable(ctx context.Context, of shape, n int, order func(int) rowID) (table, error) {
	t, err := s.emptyTable(ctx, of)
	if err != nil {
		return t, err
	}
	return t, t.load(ctx, order, 0, n)
}

// filledTable creates a table that holds a dataset.
func (s *server) filledTable(ctx context.Context, d dataset, cfg config) (table, error) {
	n := d.rows(cfg)
	t, err := s.createTable(ctx, d, n)
	if err != nil {
		return t, err
	}
	t.rows = everyRow(n)
	if err := t.load(ctx, inOrder, 0, n); err != nil || !d.tombstones {
		return t, err
	}
	doomed := t.rows[:n/10*9]
	t.rows = t.rows[len(doomed):]
	return t, t.deleteRows(ctx, doomed)
}

// sharedTable loads a dataset once for all the workloads that leave it as it is.
func (s *server) sharedTable(ctx context.Context, d dataset, cfg config) (table, error) {
	if t, ok := s.shared[d]; ok {
		return t, nil
	}
	t, err := s.filledTable(ctx, d, cfg)
	if err == nil {
		s.shared[d] = t
	}
	return t, err
}

func (t table) delete(ctx context.Context) error {
	_, err := t.server.admin.DeleteTable(ctx, &adminpb.DeleteTableRequest{Name: t.name()})
	return err
}

type modification = adminpb.ModifyColumnFamiliesRequest_Modification

func (t table) modify(ctx context.Context, m *modification) (*adminpb.Table, error) {
	return t.server.admin.ModifyColumnFamilies(ctx, &adminpb.ModifyColumnFamiliesRequest{Name: t.name(), Modifications: []*modification{m}})
}

func (t table) addFamily(ctx context.Context, id string, f *adminpb.ColumnFamily) error {
	after, err := t.modify(ctx, &modification{Id: id, Mod: &adminpb.ModifyColumnFamiliesRequest_Modification_Create{Create: f}})
	if err == nil && after.GetColumnFamilies()[id] == nil {
		return wrong("the table lacks its new family %s", id)
	}
	return err
}

// The fields of a MutateRowRequest.
const mutateRowKey, mutateRowMutations protowire.Number = 2, 3

// write sets one cell with MutateRow.
func (t table) write(ctx context.Context, row rowID, column int) error {
	var key [16]byte
	req := appendBytes(t.start(t.shape.valueBytes), mutateRowKey, t.shape.appendKey(key[:0], row))
	return t.mutateRow(ctx, t.shape.appendSetCell(req, mutateRowMutations, row, column, 0))
}

// mutate applies one encoded Mutation.
func (t table) mutate(ctx context.Context, row rowID, mutation []byte) error {
	return t.mutateRow(ctx, appendBytes(appendBytes(t.start(len(mutation)), mutateRowKey, t.shape.key(row)), mutateRowMutations, mutation))
}

func (t table) mutateRow(ctx context.Context, req []byte) error {
	return t.server.unary(ctx, bigtablepb.Bigtable_MutateRow_FullMethodName, request{req}, func([]byte) error { return nil })
}

func (t table) writeBatch(ctx context.Context, b batch) error {
	return t.server.stream(ctx, bigtablepb.Bigtable_MutateRows_FullMethodName, request{t.start(0), b.entries},
		&entryChecker{reported: make([]bool, b.rows)})
}

const loadCallers = 4

// load writes the rows that order gives for from up to to, in batches.
func (t table) load(ctx context.Context, order func(int) rowID, from, to int) error {
	size := t.shape.batchRows()
	_, err := pace{callers: loadCallers, calls: (to - from + size - 1) / size}.drive(ctx, func(ctx context.Context, i int) error {
		first := from + i*size
		return t.writeBatch(ctx, t.shape.batchOf(order, first, min(first+size, to)))
	})
	return err
}

var deleteRow = &bigtablepb.Mutation{Mutation: &bigtablepb.Mutation_DeleteFromRow_{DeleteFromRow: &bigtablepb.Mutation_DeleteFromRow{}}}

func (t table) deleteRows(ctx context.Context, rows []rowID) error {
	for len(rows) > 0 {
		var req bigtablepb.MutateRowsRequest
		for _, row := range rows[:min(len(rows), 1000)] {
			req.Entries = append(req.Entries, &bigtablepb.MutateRowsRequest_Entry{RowKey: t.shape.key(row), Mutations: []*bigtablepb.Mutation{deleteRow}})
		}
		if err := t.writeBatch(ctx, batch{encode(&req), len(req.Entries)}); err != nil {
			return err
		}
		rows = rows[len(req.Entries):]
	}
	return nil
}

// read calls ReadRows with the encoded fields of query, which is nil for a full scan.
func (t table) read(ctx context.Context, query []byte, want answer) error {
	return t.server.readRows(ctx, append(t.start(len(query)), query...), want)
}

func (c *client) readRows(ctx context.Context, req []byte, want answer) error {
	return c.stream(ctx, bigtablepb.Bigtable_ReadRows_FullMethodName, request{req}, &rowChecker{answer: want})
}

// whole is the answer that has all the cells of these rows.
func (t table) whole(rows ...rowID) answer { return answer{shape: *t.shape, rows: rows} }

// scan checks that the table holds exactly these rows.
func (t table) scan(ctx context.Context, rows []rowID) error {
	return t.read(ctx, nil, t.whole(rows...))
}

// get reads rows, given in ascending order, by their keys.
func (t table) get(ctx context.Context, rows ...rowID) error {
	return t.read(ctx, t.keysQuery(rows...), t.whole(rows...))
}

// anyRow is the i-th of a fixed series of the table's rows.
func (t table) anyRow(i int) rowID { return t.rows[pick(i, len(t.rows))] }

func (t table) keysQuery(rows ...rowID) []byte {
	const rowSet, rowKeys = 2, 1
	var key [16]byte
	set := make([]byte, 0, 16*len(rows))
	for _, row := range rows {
		set = appendBytes(set, rowKeys, t.shape.appendKey(key[:0], row))
	}
	return appendBytes(make([]byte, 0, len(set)+4), rowSet, set)
}

func (t table) flush(ctx context.Context) error {
	return t.server.operate(func(c *control.Client) error { return c.Flush(ctx, t.name()) })
}
