package modeltest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/protobuf/types/known/durationpb"
)

const (
	sumFamily = "sum"
	minFamily = "min"
)

var plainFamilies = []string{"a", "b", "c"}

// generator draws from small sets, so that operations collide.
type generator struct {
	*rand.Rand
	now func() time.Time
}

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func some[T any](g generator, least, most int, one func() T) (list []T) {
	for range least + g.IntN(most-least+1) {
		list = append(list, one())
	}
	return list
}

func (g generator) key() []byte {
	// Low keys come more often, and so grow wide and deep.
	return fmt.Appendf(nil, "r%02d%s", g.IntN(1+g.IntN(30)), pick(g, "", "", "", "\x00"))
}

func (g generator) qualifier() []byte {
	return []byte(pick(g, "", "q", "q", "q\x00", "qq", fmt.Sprint("w", g.IntN(20))))
}

func (g generator) micros() int64 {
	if g.IntN(2) == 0 {
		return int64(g.IntN(8)) * 1000
	}
	return g.now().Add(time.Duration(g.IntN(8)-6) * step).UnixMicro()
}

func (g generator) timeRange() *pb.TimestampRange {
	from, to := g.micros(), g.micros()
	r := &pb.TimestampRange{StartTimestampMicros: min(from, to), EndTimestampMicros: max(from, to) + 1000}
	if g.IntN(4) == 0 {
		r.EndTimestampMicros = 0
	}
	return r
}

func (g generator) value() []byte {
	return []byte(strings.Repeat(fmt.Sprint(g.IntN(10)), pick(g, 0, 1, 8, 8, 30, 700)))
}

func (g generator) mutation() *pb.Mutation {
	anyFamily := pick(g, "a", "a", "b", "c", sumFamily)
	switch n := g.IntN(100); {
	case n < 62:
		return &pb.Mutation{Mutation: &pb.Mutation_SetCell_{SetCell: &pb.Mutation_SetCell{
			FamilyName: pick(g, plainFamilies...), ColumnQualifier: g.qualifier(), TimestampMicros: pick(g, -1, g.micros(), g.micros()), Value: g.value(),
		}}}
	case n < 78:
		return &pb.Mutation{Mutation: &pb.Mutation_AddToCell_{AddToCell: &pb.Mutation_AddToCell{
			FamilyName:      pick(g, sumFamily, minFamily),
			ColumnQualifier: &pb.Value{Kind: &pb.Value_RawValue{RawValue: []byte("q")}},
			Timestamp:       &pb.Value{Kind: &pb.Value_RawTimestampMicros{RawTimestampMicros: int64(g.IntN(3)) * 1000}},
			Input:           &pb.Value{Kind: &pb.Value_IntValue{IntValue: g.Int64N(200) - 100}},
		}}}
	case n < 96:
		return &pb.Mutation{Mutation: &pb.Mutation_DeleteFromColumn_{DeleteFromColumn: &pb.Mutation_DeleteFromColumn{
			FamilyName: anyFamily, ColumnQualifier: g.qualifier(), TimeRange: pick(g, nil, g.timeRange(), g.timeRange(), g.timeRange()),
		}}}
	case n < 99:
		return &pb.Mutation{Mutation: &pb.Mutation_DeleteFromFamily_{DeleteFromFamily: &pb.Mutation_DeleteFromFamily{FamilyName: anyFamily}}}
	}
	return &pb.Mutation{Mutation: &pb.Mutation_DeleteFromRow_{DeleteFromRow: &pb.Mutation_DeleteFromRow{}}}
}

func (g generator) mutations() []*pb.Mutation { return some(g, 1, pick(g, 1, 3, 20), g.mutation) }

func (g generator) modifyRule() *pb.ReadModifyWriteRule {
	rule := &pb.ReadModifyWriteRule{FamilyName: pick(g, plainFamilies...), ColumnQualifier: g.qualifier()}
	if rule.Rule = (&pb.ReadModifyWriteRule_IncrementAmount{IncrementAmount: g.Int64N(9) - 4}); g.IntN(3) == 0 {
		rule.Rule = &pb.ReadModifyWriteRule_AppendValue{AppendValue: []byte("+")}
	}
	return rule
}

// selector is a filter that changes no cell. The order of duplicates is open,
// so filters that count or compare cells may follow only these.
func (g generator) selector(depth int) *pb.RowFilter {
	child := func() *pb.RowFilter { return g.selector(depth - 1) }
	f := new(pb.RowFilter)
	switch g.IntN(10 + 6*min(depth, 1)) {
	case 0:
		f.Filter = &pb.RowFilter_RowKeyRegexFilter{RowKeyRegexFilter: []byte(pick(g, "r0.*", "r.[1-4].?", "r01"))}
	case 1:
		f.Filter = &pb.RowFilter_FamilyNameRegexFilter{FamilyNameRegexFilter: pick(g, "a", "b", "a|c", "[bm].*")}
	case 2, 3:
		f.Filter = &pb.RowFilter_ColumnQualifierRegexFilter{ColumnQualifierRegexFilter: []byte(pick(g, "q", "q.*", "qq|w3", "w1.?", ""))}
	case 4:
		from, to := string(g.qualifier()), string(g.qualifier())
		f.Filter = &pb.RowFilter_ColumnRangeFilter{ColumnRangeFilter: &pb.ColumnRange{
			FamilyName:     pick(g, plainFamilies...),
			StartQualifier: &pb.ColumnRange_StartQualifierClosed{StartQualifierClosed: []byte(min(from, to))},
			EndQualifier:   &pb.ColumnRange_EndQualifierClosed{EndQualifierClosed: []byte(max(from, to, "q"))},
		}}
	case 5:
		f.Filter = &pb.RowFilter_ValueRangeFilter{ValueRangeFilter: &pb.ValueRange{StartValue: &pb.ValueRange_StartValueOpen{StartValueOpen: g.value()}}}
	case 6:
		f.Filter = &pb.RowFilter_TimestampRangeFilter{TimestampRangeFilter: g.timeRange()}
	case 7:
		f.Filter = &pb.RowFilter_CellsPerRowOffsetFilter{CellsPerRowOffsetFilter: g.Int32N(4)}
	case 8:
		f.Filter = &pb.RowFilter_CellsPerRowLimitFilter{CellsPerRowLimitFilter: 1 + g.Int32N(6)}
	case 9:
		f.Filter = &pb.RowFilter_CellsPerColumnLimitFilter{CellsPerColumnLimitFilter: 1 + g.Int32N(2)}
	case 10:
		f.Filter = &pb.RowFilter_Condition_{Condition: &pb.RowFilter_Condition{
			PredicateFilter: child(), TrueFilter: pick(g, nil, child(), child()), FalseFilter: pick(g, nil, child()),
		}}
	case 11, 12:
		f.Filter = &pb.RowFilter_Interleave_{Interleave: &pb.RowFilter_Interleave{Filters: some(g, 2, 3, child)}}
	default:
		return chain(some(g, 2, 3, child)...)
	}
	return f
}

func chain(filters ...*pb.RowFilter) *pb.RowFilter {
	return &pb.RowFilter{Filter: &pb.RowFilter_Chain_{Chain: &pb.RowFilter_Chain{Filters: filters}}}
}

func (g generator) filter() *pb.RowFilter {
	oneColumn := chain(
		&pb.RowFilter{Filter: &pb.RowFilter_FamilyNameRegexFilter{FamilyNameRegexFilter: pick(g, plainFamilies...)}},
		&pb.RowFilter{Filter: &pb.RowFilter_ColumnQualifierRegexFilter{ColumnQualifierRegexFilter: []byte(pick(g, "q", "qq", "w7"))}})
	return pick(g, nil, oneColumn, g.selector(0), g.selector(2), g.selector(2), chain(g.selector(1), pick(g,
		&pb.RowFilter{Filter: &pb.RowFilter_StripValueTransformer{StripValueTransformer: true}},
		&pb.RowFilter{Filter: &pb.RowFilter_ApplyLabelTransformer{ApplyLabelTransformer: "seen"}})))
}

func (g generator) rowRange() *pb.RowRange {
	from, to := string(g.key()), string(g.key())
	from, to = min(from, to), max(from, to)+"\x01"
	r := new(pb.RowRange)
	switch g.IntN(3) {
	case 0:
		r.StartKey = &pb.RowRange_StartKeyClosed{StartKeyClosed: []byte(from)}
	case 1:
		r.StartKey = &pb.RowRange_StartKeyOpen{StartKeyOpen: []byte(from)}
	}
	switch g.IntN(3) {
	case 0:
		r.EndKey = &pb.RowRange_EndKeyClosed{EndKeyClosed: []byte(to)}
	case 1:
		r.EndKey = &pb.RowRange_EndKeyOpen{EndKeyOpen: []byte(to)}
	}
	return r
}

func (g generator) readRequest() *pb.ReadRowsRequest {
	return &pb.ReadRowsRequest{
		TableName: tableName, Filter: g.filter(), Reversed: g.IntN(3) == 0, RowsLimit: pick[int64](g, 0, 0, 1, 5),
		Rows: &pb.RowSet{RowKeys: some(g, 0, 4, g.key), RowRanges: some(g, 0, pick(g, 0, 2), g.rowRange)},
	}
}

func (g generator) gcRule(depth int) *adminpb.GcRule {
	child := func() *adminpb.GcRule { return g.gcRule(depth - 1) }
	switch g.IntN(3 + 2*depth) {
	case 0, 1:
		return &adminpb.GcRule{Rule: &adminpb.GcRule_MaxNumVersions{MaxNumVersions: 1 + g.Int32N(3)}}
	case 2:
		return &adminpb.GcRule{Rule: &adminpb.GcRule_MaxAge{MaxAge: durationpb.New(time.Duration(1+g.IntN(5)) * step)}}
	case 3:
		return &adminpb.GcRule{Rule: &adminpb.GcRule_Union_{Union: &adminpb.GcRule_Union{Rules: some(g, 2, 2, child)}}}
	}
	return &adminpb.GcRule{Rule: &adminpb.GcRule_Intersection_{Intersection: &adminpb.GcRule_Intersection{Rules: some(g, 2, 2, child)}}}
}
