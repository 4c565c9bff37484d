package modeltest

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
)

// modelCell is one version of a column.
type modelCell struct {
	family, qualifier string
	micros            int64
	value, label      string
}

func (c modelCell) String() string {
	return fmt.Sprintf("%s:%q@%d=%.24q/%d%s", c.family, c.qualifier, c.micros, c.value, len(c.value), c.label)
}

// model is a table, kept the simplest way that could work.
type model struct {
	rows map[string][]modelCell
	// families is in order of creation.
	families []string
	rules    map[string]*adminpb.GcRule
}

func (m *model) sort(cells []modelCell) []modelCell {
	slices.SortStableFunc(cells, func(a, b modelCell) int {
		return cmp.Or(slices.Index(m.families, a.family)-slices.Index(m.families, b.family),
			strings.Compare(a.qualifier, b.qualifier), cmp.Compare(b.micros, a.micros))
	})
	return cells
}

func (m *model) remove(key string, doomed func(modelCell) bool) {
	if m.rows[key] = slices.DeleteFunc(m.rows[key], doomed); len(m.rows[key]) == 0 {
		delete(m.rows, key)
	}
}

func (m *model) find(key string, wanted func(modelCell) bool) (modelCell, bool) {
	if i := slices.IndexFunc(m.rows[key], wanted); i >= 0 {
		return m.rows[key][i], true
	}
	return modelCell{}, false
}

func (m *model) set(key string, c modelCell) {
	m.remove(key, func(o modelCell) bool {
		return o.family == c.family && o.qualifier == c.qualifier && o.micros == c.micros
	})
	m.rows[key] = m.sort(append(m.rows[key], c))
}

func int64Value(n int64) string { return string(binary.BigEndian.AppendUint64(nil, uint64(n))) }

func (m *model) mutate(key string, mutations []*pb.Mutation, nowMicros int64) {
	for _, mutation := range mutations {
		switch op := mutation.Mutation.(type) {
		case *pb.Mutation_SetCell_:
			c := modelCell{family: op.SetCell.FamilyName, qualifier: string(op.SetCell.ColumnQualifier), micros: op.SetCell.TimestampMicros, value: string(op.SetCell.Value)}
			if c.micros == -1 {
				c.micros = nowMicros
			}
			m.set(key, c)
		case *pb.Mutation_AddToCell_:
			add := op.AddToCell
			c := modelCell{family: add.FamilyName, qualifier: string(add.ColumnQualifier.GetRawValue()), micros: add.Timestamp.GetRawTimestampMicros()}
			n := add.Input.GetIntValue()
			if old, ok := m.find(key, func(o modelCell) bool { o.value = ""; return o == c }); ok && c.family == sumFamily {
				n += int64(binary.BigEndian.Uint64([]byte(old.value)))
			} else if ok {
				n = min(n, int64(binary.BigEndian.Uint64([]byte(old.value))))
			}
			c.value = int64Value(n)
			m.set(key, c)
		case *pb.Mutation_DeleteFromColumn_:
			d := op.DeleteFromColumn
			m.remove(key, func(c modelCell) bool {
				return c.family == d.FamilyName && c.qualifier == string(d.ColumnQualifier) && inTime(d.TimeRange, c.micros)
			})
		case *pb.Mutation_DeleteFromFamily_:
			m.remove(key, func(c modelCell) bool { return c.family == op.DeleteFromFamily.FamilyName })
		case *pb.Mutation_DeleteFromRow_:
			delete(m.rows, key)
		}
	}
}

func inTime(r *pb.TimestampRange, micros int64) bool {
	return micros >= r.GetStartTimestampMicros() && (r.GetEndTimestampMicros() == 0 || micros < r.GetEndTimestampMicros())
}

// modify returns the changed cells, or false if an increment is refused.
func (m *model) modify(key string, rules []*pb.ReadModifyWriteRule, nowMicros int64) ([]modelCell, bool) {
	trial := &model{rows: map[string][]modelCell{key: slices.Clone(m.rows[key])}, families: m.families}
	changed := &model{rows: map[string][]modelCell{}, families: m.families}
	for _, rule := range rules {
		c, _ := trial.find(key, func(c modelCell) bool {
			return c.family == rule.FamilyName && c.qualifier == string(rule.ColumnQualifier)
		})
		c.family, c.qualifier, c.micros = rule.FamilyName, string(rule.ColumnQualifier), max(c.micros, nowMicros)
		switch _, increments := rule.Rule.(*pb.ReadModifyWriteRule_IncrementAmount); {
		case !increments:
			c.value += string(rule.GetAppendValue())
		case c.value == "":
			c.value = int64Value(rule.GetIncrementAmount())
		case len(c.value) == 8:
			c.value = int64Value(int64(binary.BigEndian.Uint64([]byte(c.value))) + rule.GetIncrementAmount())
		default:
			return nil, false
		}
		trial.set(key, c)
		changed.set(key, c)
	}
	m.rows[key] = trial.rows[key]
	return changed.rows[key], true
}

// collect deletes for good what the rules cover at a time.
func (m *model) collect(micros int64) {
	for key := range m.rows {
		var last modelCell
		rank := 0
		m.remove(key, func(c modelCell) bool {
			if rank++; c.family != last.family || c.qualifier != last.qualifier {
				rank = 1
			}
			last = c
			return covers(m.rules[c.family], rank, micros-c.micros)
		})
	}
}

func covers(rule *adminpb.GcRule, rank int, ageMicros int64) bool {
	count := func(rules []*adminpb.GcRule) (n int) {
		for _, r := range rules {
			if covers(r, rank, ageMicros) {
				n++
			}
		}
		return n
	}
	switch r := rule.GetRule().(type) {
	case *adminpb.GcRule_MaxNumVersions:
		return rank > int(r.MaxNumVersions)
	case *adminpb.GcRule_MaxAge:
		return ageMicros > r.MaxAge.AsDuration().Microseconds()
	case *adminpb.GcRule_Union_:
		return count(r.Union.Rules) > 0
	case *adminpb.GcRule_Intersection_:
		return count(r.Intersection.Rules) == len(r.Intersection.Rules)
	}
	return false
}

func matches(pattern []byte, text string) bool {
	return regexp.MustCompile(`^(?:` + string(pattern) + `)$`).MatchString(text)
}

func (m *model) filter(f *pb.RowFilter, key string, cells []modelCell) []modelCell {
	cells = slices.Clone(cells)
	keep := func(wanted func(modelCell) bool) []modelCell {
		return slices.DeleteFunc(cells, func(c modelCell) bool { return !wanted(c) })
	}
	switch op := f.GetFilter().(type) {
	case *pb.RowFilter_Chain_:
		for _, step := range op.Chain.Filters {
			cells = m.filter(step, key, cells)
		}
	case *pb.RowFilter_Interleave_:
		var all []modelCell
		for _, branch := range op.Interleave.Filters {
			all = append(all, m.filter(branch, key, cells)...)
		}
		return m.sort(all)
	case *pb.RowFilter_Condition_:
		branch := op.Condition.FalseFilter
		if len(m.filter(op.Condition.PredicateFilter, key, cells)) > 0 {
			branch = op.Condition.TrueFilter
		}
		if branch == nil {
			return nil
		}
		return m.filter(branch, key, cells)
	case *pb.RowFilter_RowKeyRegexFilter:
		return keep(func(modelCell) bool { return matches(op.RowKeyRegexFilter, key) })
	case *pb.RowFilter_FamilyNameRegexFilter:
		return keep(func(c modelCell) bool { return matches([]byte(op.FamilyNameRegexFilter), c.family) })
	case *pb.RowFilter_ColumnQualifierRegexFilter:
		return keep(func(c modelCell) bool { return matches(op.ColumnQualifierRegexFilter, c.qualifier) })
	case *pb.RowFilter_ColumnRangeFilter:
		r := op.ColumnRangeFilter
		return keep(func(c modelCell) bool {
			return c.family == r.FamilyName && c.qualifier >= string(r.GetStartQualifierClosed()) && c.qualifier <= string(r.GetEndQualifierClosed())
		})
	case *pb.RowFilter_ValueRangeFilter:
		return keep(func(c modelCell) bool { return c.value > string(op.ValueRangeFilter.GetStartValueOpen()) })
	case *pb.RowFilter_TimestampRangeFilter:
		return keep(func(c modelCell) bool { return inTime(op.TimestampRangeFilter, c.micros) })
	case *pb.RowFilter_CellsPerRowOffsetFilter:
		return cells[min(len(cells), int(op.CellsPerRowOffsetFilter)):]
	case *pb.RowFilter_CellsPerRowLimitFilter:
		return cells[:min(len(cells), int(op.CellsPerRowLimitFilter))]
	case *pb.RowFilter_CellsPerColumnLimitFilter:
		seen := map[[2]string]int32{}
		return keep(func(c modelCell) bool {
			seen[[2]string{c.family, c.qualifier}]++
			return seen[[2]string{c.family, c.qualifier}] <= op.CellsPerColumnLimitFilter
		})
	case *pb.RowFilter_StripValueTransformer:
		for i := range cells {
			cells[i].value = ""
		}
	case *pb.RowFilter_ApplyLabelTransformer:
		for i := range cells {
			cells[i].label = op.ApplyLabelTransformer
		}
	}
	return cells
}

func inRowSet(set *pb.RowSet, key []byte) bool {
	if len(set.GetRowKeys())+len(set.GetRowRanges()) == 0 {
		return true
	}
	return slices.ContainsFunc(set.RowKeys, func(k []byte) bool { return bytes.Equal(k, key) }) ||
		slices.ContainsFunc(set.RowRanges, func(r *pb.RowRange) bool {
			return bytes.Compare(key, r.GetStartKeyClosed()) >= 0 && bytes.Compare(key, r.GetStartKeyOpen()) > 0 &&
				(r.GetEndKeyClosed() == nil || bytes.Compare(key, r.GetEndKeyClosed()) <= 0) &&
				(r.GetEndKeyOpen() == nil || bytes.Compare(key, r.GetEndKeyOpen()) < 0)
		})
}

type modelRow struct {
	key   string
	cells []modelCell
}

func (r modelRow) String() string { return fmt.Sprintf("%q %v", r.key, r.cells) }

func (m *model) read(req *pb.ReadRowsRequest) (rows []modelRow) {
	keys := slices.Sorted(maps.Keys(m.rows))
	if req.Reversed {
		slices.Reverse(keys)
	}
	for _, key := range keys {
		if inRowSet(req.Rows, []byte(key)) && (req.RowsLimit == 0 || int64(len(rows)) < req.RowsLimit) {
			if cells := m.filter(req.Filter, key, m.rows[key]); len(cells) > 0 {
				rows = append(rows, modelRow{key, cells})
			}
		}
	}
	return rows
}
