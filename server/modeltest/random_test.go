package modeltest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/tablet/api"
)

var (
	seeds     = flag.Uint64("seeds", 12, "how many seeded runs to make")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first run")
)

const (
	operations = 1200
	// The clock stands still, or moves a step, which is longer than the delay. So
	// the model can collect at each step, and at no other time.
	step    = 10 * time.Second
	gcDelay = time.Second
)

// trial is one seeded run.
type trial struct {
	*rig
	g generator
	model
}

func TestAnswersMatchTheModel(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			// Small tablets flush, compact, split and merge by themselves too.
			r := newRig(t, server.Config{GCDelay: gcDelay, SplitBytes: []int64{0, 8 << 10, 64 << 10}[seed%3]})
			tr := &trial{r, generator{random, r.now}, model{rows: map[string][]modelCell{}, rules: map[string]*adminpb.GcRule{}}}
			tr.create(seed%4 == 0)
			for range operations {
				tr.next()
			}
			tr.checkAll()
		})
	}
}

func (tr *trial) create(feed bool) {
	input := &adminpb.Type{Kind: &adminpb.Type_Int64Type{Int64Type: &adminpb.Type_Int64{}}}
	aggregate := func(a *adminpb.Type_Aggregate) *adminpb.ColumnFamily {
		a.InputType = input
		return &adminpb.ColumnFamily{ValueType: &adminpb.Type{Kind: &adminpb.Type_AggregateType{AggregateType: a}}}
	}
	tr.createTable(map[string]*adminpb.ColumnFamily{
		"a": {}, "b": {}, "c": {},
		sumFamily: aggregate(&adminpb.Type_Aggregate{Aggregator: &adminpb.Type_Aggregate_Sum_{Sum: &adminpb.Type_Aggregate_Sum{}}}),
		minFamily: aggregate(&adminpb.Type_Aggregate{Aggregator: &adminpb.Type_Aggregate_Min_{Min: &adminpb.Type_Aggregate_Min{}}}),
	})
	tr.families = []string{"a", "b", "c", minFamily, sumFamily}
	if feed {
		tr.alter(func(table *catalog.Table) { table.FeedRetention = 3 * step })
	}
	tr.changeRule()
	tr.regroup()
}

func (tr *trial) next() {
	tables, key := tr.node.Tables(), tr.g.key()
	choices := []struct {
		weight int
		do     func()
	}{
		{250, tr.mutateRow}, {60, tr.mutateRows}, {60, tr.checkAndMutate}, {60, tr.modifyRow}, {15, tr.refusedWrite},
		{380, func() { tr.check(tr.g.readRequest()) }}, {20, tr.checkAll},
		{4, tr.dropRows}, {2, tr.replaceFamily}, {12, tr.changeRule}, {6, tr.regroup},
		{25, func() { tr.collect(tr.now().Add(step - gcDelay).UnixMicro()); tr.clock.Add(int64(step)) }},
		{60, func() { tr.must(tables.Flush(tr.ctx, tr.table().ID)) }},
		{3, tr.compact},
		{12, func() { tr.must(tables.Split(tr.ctx, tr.table().ID, key)) }},
		{12, tr.mergeTablets},
		{8, func() { tr.stop(pick(tr.g, (*server.Node).Close, (*server.Node).Abandon)); tr.start() }},
	}
	total := 0
	for _, c := range choices {
		total += c.weight
	}
	n := tr.g.IntN(total)
	for _, c := range choices {
		if n -= c.weight; n < 0 {
			c.do()
			return
		}
	}
}

func (tr *trial) mutateRow() {
	req := &pb.MutateRowRequest{TableName: tableName, RowKey: tr.g.key(), Mutations: tr.g.mutations()}
	_, err := tr.data.MutateRow(tr.ctx, req)
	tr.must(err)
	tr.mutate(string(req.RowKey), req.Mutations, tr.now().UnixMicro())
}

func (tr *trial) mutateRows() {
	entries := some(tr.g, 1, 12, func() *pb.MutateRowsRequest_Entry {
		return &pb.MutateRowsRequest_Entry{RowKey: tr.g.key(), Mutations: tr.g.mutations()}
	})
	stream, err := tr.data.MutateRows(tr.ctx, &pb.MutateRowsRequest{TableName: tableName, Entries: entries})
	tr.must(err)
	for answered := 0; answered < len(entries); {
		response, err := stream.Recv()
		tr.must(err)
		for _, entry := range response.Entries {
			tr.must(status.ErrorProto(entry.Status))
			answered++
		}
	}
	for _, entry := range entries {
		tr.mutate(string(entry.RowKey), entry.Mutations, tr.now().UnixMicro())
	}
}

func (tr *trial) checkAndMutate() {
	req := &pb.CheckAndMutateRowRequest{
		TableName: tableName, RowKey: tr.g.key(), PredicateFilter: tr.g.filter(),
		TrueMutations: tr.g.mutations(), FalseMutations: pick(tr.g, nil, tr.g.mutations()),
	}
	response, err := tr.data.CheckAndMutateRow(tr.ctx, req)
	tr.must(err)
	key, chosen := string(req.RowKey), req.FalseMutations
	matched := len(tr.filter(req.PredicateFilter, key, tr.rows[key])) > 0
	if response.PredicateMatched != matched {
		tr.t.Fatalf("%v matched: %v, want %v, on %v", req.PredicateFilter, response.PredicateMatched, matched, tr.rows[key])
	}
	if matched {
		chosen = req.TrueMutations
	}
	tr.mutate(key, chosen, tr.now().UnixMicro())
}

func (tr *trial) modifyRow() {
	req := &pb.ReadModifyWriteRowRequest{TableName: tableName, RowKey: tr.g.key(), Rules: some(tr.g, 1, 3, tr.g.modifyRule)}
	response, err := tr.data.ReadModifyWriteRow(tr.ctx, req)
	want, ok := tr.modify(string(req.RowKey), req.Rules, tr.now().UnixMicro())
	if !ok {
		if status.Code(err) != codes.FailedPrecondition {
			tr.t.Fatalf("%v: got %v, want FailedPrecondition", req, err)
		}
		return
	}
	tr.must(err)
	var got []modelCell
	for _, family := range response.Row.Families {
		for _, column := range family.Columns {
			for _, c := range column.Cells {
				got = append(got, modelCell{family: family.Name, qualifier: string(column.Qualifier), micros: c.TimestampMicros, value: string(c.Value)})
			}
		}
	}
	if !slices.Equal(got, want) {
		tr.t.Fatalf("%v:\n got %v\nwant %v", req, got, want)
	}
}

// refusedWrite ends good mutations with a bad one, and so must change nothing.
func (tr *trial) refusedWrite() {
	family := pick(tr.g, "absent", sumFamily)
	bad := &pb.Mutation{Mutation: &pb.Mutation_SetCell_{SetCell: &pb.Mutation_SetCell{FamilyName: family}}}
	_, err := tr.data.MutateRow(tr.ctx, &pb.MutateRowRequest{TableName: tableName, RowKey: tr.g.key(), Mutations: append(tr.g.mutations(), bad)})
	if want := map[string]codes.Code{"absent": codes.NotFound, sumFamily: codes.InvalidArgument}[family]; status.Code(err) != want {
		tr.t.Fatalf("SetCell in family %s: got %v, want %v", family, err, want)
	}
}

func (tr *trial) dropRows() {
	prefix := tr.g.key()[:pick(tr.g, 1, 2, 2, 3, 3, 3)]
	_, err := tr.admin.DropRowRange(tr.ctx, &adminpb.DropRowRangeRequest{Name: tableName, Target: &adminpb.DropRowRangeRequest_RowKeyPrefix{RowKeyPrefix: prefix}})
	tr.must(err)
	for key := range tr.rows {
		if strings.HasPrefix(key, string(prefix)) {
			delete(tr.rows, key)
		}
	}
}

type modification = adminpb.ModifyColumnFamiliesRequest_Modification

func (tr *trial) modifyFamilies(modifications ...*modification) {
	_, err := tr.admin.ModifyColumnFamilies(tr.ctx, &adminpb.ModifyColumnFamiliesRequest{Name: tableName, Modifications: modifications})
	tr.must(err)
}

func (tr *trial) replaceFamily() {
	family := pick(tr.g, plainFamilies...)
	tr.modifyFamilies(
		&modification{Id: family, Mod: &adminpb.ModifyColumnFamiliesRequest_Modification_Drop{Drop: true}},
		&modification{Id: family, Mod: &adminpb.ModifyColumnFamiliesRequest_Modification_Create{Create: &adminpb.ColumnFamily{}}})
	for key := range tr.rows {
		tr.remove(key, func(c modelCell) bool { return c.family == family })
	}
	delete(tr.rules, family)
	tr.families = append(slices.DeleteFunc(tr.families, func(f string) bool { return f == family }), family)
}

func (tr *trial) changeRule() {
	family := pick(tr.g, "a", "a", "b", sumFamily)
	tr.rules[family] = pick(tr.g, nil, tr.g.gcRule(0), tr.g.gcRule(1))
	update := &adminpb.ModifyColumnFamiliesRequest_Modification_Update{Update: &adminpb.ColumnFamily{GcRule: tr.rules[family]}}
	tr.modifyFamilies(&modification{Id: family, Mod: update})
}

func (tr *trial) regroup() {
	names := []string{catalog.DefaultGroup, "x", "y"}
	var groups []catalog.Group
	for _, name := range names {
		groups = append(groups, catalog.Group{
			Name: name, Compression: pick(tr.g, "none", "snappy", "zstd"), BlockBytes: pick(tr.g, 0, 1, 64, 500),
			Bloom: pick(tr.g, "none", "row", "column"), InMemory: tr.g.IntN(4) == 0,
		})
	}
	places := some(tr.g, len(tr.families), len(tr.families), func() string { return pick(tr.g, names...) })
	tr.alter(func(table *catalog.Table) {
		table.Groups = groups
		for i := range table.Families {
			table.Families[i].Group = places[i]
		}
	})
}

func (tr *trial) compact() { tr.must(tr.node.Tables().Compact(tr.ctx, tr.table().ID)) }

func (tr *trial) mergeTablets() {
	which := tr.g.Int()
	tablets, err := tr.node.Tables().Describe(tr.ctx, tr.table().ID)
	tr.must(err)
	// Tablets that are not in the same locality groups yet refuse.
	if err := tr.node.Tables().Merge(tr.ctx, tr.table().ID, tablets[which%len(tablets)].Range.Start); api.KindOf(err) != api.Precondition {
		tr.must(err)
	}
}

func (tr *trial) checkAll() {
	tr.check(&pb.ReadRowsRequest{TableName: tableName, Reversed: tr.g.IntN(2) == 0})
}

func (tr *trial) check(req *pb.ReadRowsRequest) {
	got, want := tr.rig.read(req), tr.model.read(req)
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i].key != want[i].key || !slices.Equal(got[i].cells, want[i].cells) {
			tr.t.Fatalf("%v, at row %d:\n got %v\nwant %v", req, i, got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
		}
	}
}
