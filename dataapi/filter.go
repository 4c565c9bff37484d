package dataapi

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strings"
	"sync/atomic"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/dataapi/wire"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/filter"
	"github.com/tepuidb/tepui/tablet/filter/bytesregexp"
)

// program is a request's filter, compiled for a target and its view.
type program struct {
	target    *target
	encoded   []byte
	predicate bool

	compiled *filter.Program
	// rows is a set outside which the filter keeps no row.
	rows []cell.Range
	findings
}

// findings are the faults of a well-formed filter.
type findings struct {
	// noFamily: it names a family that the table lacks.
	noFamily bool
	// outsideView: it names a column that the authorized view leaves out.
	outsideView bool
}

// programCache spares an application that repeats its filters their compiling.
type programCache [256]atomic.Pointer[program]

var programSeed = maphash.MakeSeed()

// compile checks an encoded RowFilter. Of a predicate's result only the first
// cell is wanted.
func (c *programCache) compile(t *target, encoded []byte, predicate bool) (*program, error) {
	if len(encoded) > maxFilterBytes {
		return nil, invalid("Row filter exceeds maximum size of %d bytes", maxFilterBytes)
	}
	slot := &c[(maphash.Bytes(programSeed, encoded)+maphash.Comparable(programSeed, t))%uint64(len(c))]
	if p := slot.Load(); p != nil && p.target == t && p.predicate == predicate && bytes.Equal(p.encoded, encoded) {
		return p, nil
	}
	var message bigtablepb.RowFilter
	if proto.Unmarshal(encoded, &message) != nil {
		return nil, wire.ErrMalformed
	}
	translator := filterTranslator{target: t}
	tree, err := translator.translate(&message, 1)
	if err != nil {
		return nil, err
	}
	steps := []filter.Filter{tree}
	if t.view != nil {
		steps = slices.Insert(steps, 0, filter.Filter{Op: filter.Columns, Columns: t.view.columns})
	}
	if predicate {
		steps = append(steps, filter.Filter{Op: filter.RowLimit, Count: 1})
	}
	families := make([]cell.FamilyID, len(t.table.Families))
	for i := range families {
		families[i] = t.table.Families[i].ID
	}
	compiled, err := filter.Compile(filter.Filter{Op: filter.Chain, Children: steps}, families)
	if err != nil {
		return nil, err
	}
	p := &program{t, slices.Clone(encoded), predicate, compiled, compiled.Rows(), translator.findings}
	slot.Store(p)
	return p, nil
}

// filterTranslator checks a RowFilter and puts it in the engine's terms.
type filterTranslator struct {
	*target
	findings
	// labels and sinks count those met so far.
	labels, sinks int
}

func (t *filterTranslator) translate(message *bigtablepb.RowFilter, depth int) (filter.Filter, error) {
	if depth > maxFilterDepth {
		return refuse("Row filter exceeds maximum depth of %d", maxFilterDepth)
	}
	f, err := t.translateKind(message, depth)
	if err != nil {
		m := message.ProtoReflect()
		return f, inField(string(m.WhichOneof(m.Descriptor().Oneofs().Get(0)).Name()), err)
	}
	return f, nil
}

func refuse(format string, args ...any) (filter.Filter, error) {
	return filter.Filter{}, invalid(format, args...)
}

func (t *filterTranslator) translateKind(message *bigtablepb.RowFilter, depth int) (filter.Filter, error) {
	switch m := message.GetFilter().(type) {
	case *bigtablepb.RowFilter_Chain_:
		return t.list(filter.Chain, "Chain", m.Chain.GetFilters(), depth)
	case *bigtablepb.RowFilter_Interleave_:
		return t.list(filter.Interleave, "Interleave", m.Interleave.GetFilters(), depth)
	case *bigtablepb.RowFilter_Condition_:
		return t.condition(m.Condition, depth)
	case *bigtablepb.RowFilter_Sink:
		t.sinks++
		return switched(filter.Sink, m.Sink)
	case *bigtablepb.RowFilter_PassAllFilter:
		return switched(filter.Pass, m.PassAllFilter)
	case *bigtablepb.RowFilter_BlockAllFilter:
		return switched(filter.Block, m.BlockAllFilter)
	case *bigtablepb.RowFilter_StripValueTransformer:
		return switched(filter.Strip, m.StripValueTransformer)
	case *bigtablepb.RowFilter_RowKeyRegexFilter:
		if len(m.RowKeyRegexFilter) == 0 {
			return refuse("argument must not be empty")
		}
		return t.pattern(filter.RowKey, m.RowKeyRegexFilter)
	case *bigtablepb.RowFilter_ColumnQualifierRegexFilter:
		return t.pattern(filter.Qualifier, m.ColumnQualifierRegexFilter)
	case *bigtablepb.RowFilter_ValueRegexFilter:
		return t.pattern(filter.Value, m.ValueRegexFilter)
	case *bigtablepb.RowFilter_FamilyNameRegexFilter:
		return t.families(m.FamilyNameRegexFilter)
	case *bigtablepb.RowFilter_RowSampleFilter:
		if p := m.RowSampleFilter; p > 0 && p < 1 {
			return filter.Filter{Op: filter.Sample, Probability: p}, nil
		}
		return refuse("argument must be strictly between 0.0 and 1.0")
	case *bigtablepb.RowFilter_ColumnRangeFilter:
		return t.columnRange(m.ColumnRangeFilter)
	case *bigtablepb.RowFilter_ValueRangeFilter:
		return valueRange(m.ValueRangeFilter)
	case *bigtablepb.RowFilter_TimestampRangeFilter:
		r := m.TimestampRangeFilter
		return filter.Filter{Op: filter.Timestamps, Span: spanOf(t.table.Unit, r.GetStartTimestampMicros(), r.GetEndTimestampMicros())}, nil
	case *bigtablepb.RowFilter_ValueBitmaskFilter:
		if mask := m.ValueBitmaskFilter.GetMask(); len(mask) > 0 {
			return filter.Filter{Op: filter.Bitmask, Bytes: mask}, nil
		}
		return refuse("mask must not be empty")
	case *bigtablepb.RowFilter_CellsPerRowOffsetFilter:
		if m.CellsPerRowOffsetFilter < 0 {
			return refuse("argument must be >= 0")
		}
		return filter.Filter{Op: filter.RowOffset, Count: int(m.CellsPerRowOffsetFilter)}, nil
	case *bigtablepb.RowFilter_CellsPerRowLimitFilter:
		return limit(filter.RowLimit, m.CellsPerRowLimitFilter)
	case *bigtablepb.RowFilter_CellsPerColumnLimitFilter:
		return limit(filter.ColumnLimit, m.CellsPerColumnLimitFilter)
	case *bigtablepb.RowFilter_ApplyLabelTransformer:
		t.labels++
		return label(m.ApplyLabelTransformer)
	default:
		return filter.Filter{Op: filter.Pass}, nil
	}
}

func (t *filterTranslator) list(op filter.Op, name string, members []*bigtablepb.RowFilter, depth int) (f filter.Filter, err error) {
	if len(members) < 2 {
		return refuse("%s must contain at least two RowFilters", name)
	}
	f = filter.Filter{Op: op, Children: make([]filter.Filter, len(members))}
	labelled := 0
	for i, member := range members {
		before := t.labels
		if f.Children[i], err = t.translate(member, depth+1); err != nil {
			return f, inElement("filters", i, err)
		}
		labelled += min(t.labels-before, 1)
	}
	if op == filter.Chain && labelled > 1 {
		return refuse("Chain must contain at most one RowFilter with an apply_label_transformer")
	}
	return f, nil
}

func (t *filterTranslator) condition(m *bigtablepb.RowFilter_Condition, depth int) (f filter.Filter, err error) {
	f = filter.Filter{Op: filter.Condition, Children: []filter.Filter{{Op: filter.Pass}, {Op: filter.Block}, {Op: filter.Block}}}
	sinks := t.sinks
	for i, part := range []*bigtablepb.RowFilter{m.GetPredicateFilter(), m.GetTrueFilter(), m.GetFalseFilter()} {
		if part == nil {
			continue
		}
		if f.Children[i], err = t.translate(part, depth+1); err != nil {
			return f, inField([]string{"predicate_filter", "true_filter", "false_filter"}[i], err)
		}
	}
	if t.sinks > sinks {
		return refuse("Condition must not contain a sink")
	}
	return f, nil
}

func switched(op filter.Op, on bool) (filter.Filter, error) {
	if !on {
		return refuse("argument must be true if set")
	}
	return filter.Filter{Op: op}, nil
}

func limit(op filter.Op, count int32) (filter.Filter, error) {
	if count <= 0 {
		return refuse("argument must be > 0")
	}
	return filter.Filter{Op: op, Count: int(count)}, nil
}

func label(text string) (filter.Filter, error) {
	if text == "" || len(text) > maxLabelBytes || strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return refuse(`argument must have 1 to %d characters that match [a-z0-9\-]+, but found '%.40s'`, maxLabelBytes, text)
	}
	return filter.Filter{Op: filter.Label, Bytes: []byte(text)}, nil
}

func (t *filterTranslator) pattern(op filter.Op, pattern []byte) (filter.Filter, error) {
	re, err := bytesregexp.Compile(pattern)
	if err != nil {
		return refuse("%v", err)
	}
	if op == filter.Qualifier && t.view != nil && re.Literal() != nil && !t.view.admitsQualifier(re.Literal()) {
		t.outsideView = true
	}
	return filter.Filter{Op: op, Bytes: pattern}, nil
}

// families matches a pattern against the schema, so that no row has to be.
func (t *filterTranslator) families(pattern string) (filter.Filter, error) {
	if strings.Contains(pattern, ":") {
		return refuse("argument must not contain ':'")
	}
	re, err := bytesregexp.Compile([]byte(pattern))
	if err != nil {
		return refuse("%v", err)
	}
	if name := re.Literal(); len(name) > 0 {
		return t.columns(string(name), cell.Range{}), nil
	}
	f := filter.Filter{Op: filter.Columns}
	for _, family := range t.table.Families {
		if re.Match([]byte(family.Name)) {
			f.Columns = append(f.Columns, api.FamilySelection{Family: family.ID})
		}
	}
	return f, nil
}

// columns keeps a range of the columns of a family that the filter names.
func (t *filterTranslator) columns(name string, qualifiers cell.Range) filter.Filter {
	family := t.table.Family(name)
	if t.view != nil && (family == nil || t.view.qualifiers(family.ID) == nil) {
		t.outsideView = true
	}
	if family == nil {
		t.noFamily = true
	}
	if family == nil || qualifiers.Empty() {
		return filter.Filter{Op: filter.Block}
	}
	columns := api.FamilySelection{Family: family.ID}
	if !qualifiers.Equal(cell.Range{}) {
		columns.Qualifiers = []cell.Range{qualifiers}
	}
	return filter.Filter{Op: filter.Columns, Columns: []api.FamilySelection{columns}}
}

func (t *filterTranslator) columnRange(m *bigtablepb.ColumnRange) (filter.Filter, error) {
	if err := checkFamilyName(m.GetFamilyName()); err != nil {
		return filter.Filter{}, inField("family_name", err)
	}
	b := bounds{m.GetStartQualifierClosed(), m.GetStartQualifierOpen(), m.GetEndQualifierClosed(), m.GetEndQualifierOpen()}
	if b.inverted() {
		return refuse("start_qualifier must not be greater than end_qualifier")
	}
	return t.columns(m.GetFamilyName(), b.halfOpen()), nil
}

func valueRange(m *bigtablepb.ValueRange) (filter.Filter, error) {
	b := bounds{m.GetStartValueClosed(), m.GetStartValueOpen(), m.GetEndValueClosed(), m.GetEndValueOpen()}
	if b.inverted() {
		return refuse("start_value must not be greater than end_value")
	}
	return filter.Filter{Op: filter.ValueRange, Range: b.halfOpen()}, nil
}
