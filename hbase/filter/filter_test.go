package filter

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/storage/cell"
)

// The ids are not in the order of the names.
var families = Families{{"f", 9}, {"g", 8}}

// sampleRows gives each cell a value of its own, by which the cases name it.
func sampleRows() []cell.Row {
	c := func(family cell.FamilyID, qualifier string, timestamp int64, value string) cell.Cell {
		return cell.Cell{Family: family, Qualifier: []byte(qualifier), Timestamp: timestamp, Value: []byte(value)}
	}
	return []cell.Row{
		{Key: []byte("r1"), Cells: []cell.Cell{c(8, "a", 2, "E"), c(9, "a", 2, "A"), c(9, "a", 1, "B"), c(9, "b", 1, "C"), c(9, "c", 3, "D")}},
		{Key: []byte("r2"), Cells: []cell.Cell{c(9, "b", 2, "F"), c(9, "bb", 1, "G")}},
		{Key: []byte("r3"), Cells: []cell.Cell{c(8, "c", 1, "H")}},
	}
}

func of(m proto.Message) *pb.Filter {
	encoded, _ := proto.Marshal(m)
	return &pb.Filter{Name: new(classPrefix + string(m.ProtoReflect().Descriptor().Name())), SerializedFilter: encoded}
}

func comparatorOf(m proto.Message) *pb.Comparator {
	f := of(m)
	return &pb.Comparator{Name: f.Name, SerializedComparator: f.SerializedFilter}
}

func operand(text string) *pb.ByteArrayComparable {
	return &pb.ByteArrayComparable{Value: []byte(text)}
}

func is(op pb.CompareType, text string) *pb.CompareFilter {
	return &pb.CompareFilter{CompareOp: &op, Comparator: comparatorOf(&pb.BinaryComparator{Comparable: operand(text)})}
}

func all(filters ...*pb.Filter) *pb.Filter {
	return of(&pb.FilterList{Operator: pb.FilterList_MUST_PASS_ALL.Enum(), Filters: filters})
}

func one(filters ...*pb.Filter) *pb.Filter {
	return of(&pb.FilterList{Operator: pb.FilterList_MUST_PASS_ONE.Enum(), Filters: filters})
}

func single(qualifier, value string, required, latest bool) *pb.SingleColumnValueFilter {
	test := is(pb.CompareType_EQUAL, value)
	return &pb.SingleColumnValueFilter{
		ColumnFamily: []byte("f"), ColumnQualifier: []byte(qualifier), CompareOp: test.CompareOp, Comparator: test.Comparator,
		FilterIfMissing: &required, LatestVersionOnly: &latest,
	}
}

var (
	firstKeyOnly = &pb.Filter{Name: new(classPrefix + "FirstKeyOnlyFilter")}
	valueNotC    = of(&pb.ValueFilter{CompareFilter: is(pb.CompareType_NOT_EQUAL, "C")})
	prefixB      = of(&pb.ColumnPrefixFilter{Prefix: []byte("b")})
)

var cases = []struct {
	filter *pb.Filter
	want   string
}{
	{nil, "ACDE FG H"},
	{all(), "ACDE FG H"},
	{of(&pb.ValueFilter{CompareFilter: is(pb.CompareType_EQUAL, "B")}), "B"},
	{of(&pb.RowFilter{CompareFilter: is(pb.CompareType_GREATER, "r1")}), "FG H"},
	{of(&pb.FamilyFilter{CompareFilter: is(pb.CompareType_EQUAL, "g")}), "E H"},
	{of(&pb.QualifierFilter{CompareFilter: is(pb.CompareType_LESS_OR_EQUAL, "b")}), "ACE F"},
	{prefixB, "C FG"},
	{of(&pb.MultipleColumnPrefixFilter{SortedPrefixes: [][]byte{[]byte("c"), []byte("bb")}}), "D G H"},
	{of(&pb.ColumnRangeFilter{MinColumn: []byte("b"), MaxColumn: []byte("c"), MaxColumnInclusive: new(true)}), "D G H"},
	{of(&pb.TimestampsFilter{Timestamps: []int64{1}, CanHint: new(true)}), "BC G H"},
	{firstKeyOnly, "A F H"},
	{of(&pb.FirstKeyValueMatchingQualifiersFilter{Qualifiers: [][]byte{[]byte("b")}}), "AC F H"},
	{of(&pb.ColumnPaginationFilter{Limit: new(int32(2)), Offset: new(int32(2))}), "DE"},
	{of(&pb.ColumnPaginationFilter{Limit: new(int32(1)), ColumnOffset: []byte("bb")}), "D G H"},
	{of(&pb.ColumnCountGetFilter{Limit: new(int32(2))}), "AC"},
	{of(&pb.InclusiveStopFilter{StopRowKey: []byte("r2")}), "ACDE FG"},
	{of(&pb.RandomRowFilter{Chance: new(float32(0))}), ""},
	{of(single("a", "B", false, true)), "FG H"},
	{of(single("a", "B", true, false)), "ACDE"},
	{of(&pb.SingleColumnValueExcludeFilter{SingleColumnValueFilter: single("b", "C", true, true)}), "ADE"},
	{of(&pb.ColumnValueFilter{Family: []byte("f"), Qualifier: []byte("b"), CompareOp: pb.CompareType_NOT_EQUAL.Enum(), Comparator: is(0, "C").Comparator}), "F"},
	{of(&pb.DependentColumnFilter{CompareFilter: &pb.CompareFilter{CompareOp: pb.CompareType_NO_OP.Enum()}, ColumnFamily: []byte("f"), ColumnQualifier: []byte("b")}), "C F"},
	{of(&pb.SkipFilter{Filter: valueNotC}), "FG H"},
	{of(&pb.WhileMatchFilter{Filter: valueNotC}), "A"},
	// The order of a list's members matters.
	{all(prefixB, firstKeyOnly), "C F"},
	{all(firstKeyOnly, prefixB), "F"},
	{one(firstKeyOnly, prefixB), "AC FG H"},
	{all(of(&pb.PrefixFilter{Prefix: []byte("r2")}), of(&pb.PageFilter{PageSize: new(int64(1))})), "FG"},
	{one(all(prefixB, of(&pb.KeyOnlyFilter{LenAsVal: new(true)})), of(&pb.ValueFilter{CompareFilter: is(pb.CompareType_EQUAL, "D")})), "\x00\x00\x00\x01D \x00\x00\x00\x01\x00\x00\x00\x01"},
}

func run(q *Query) (string, error) {
	rows, m := sampleRows(), q.Start(nil)
	if q.reversed {
		slices.Reverse(rows)
	}
	var passed []string
	for _, row := range rows {
		if m.Exhausted() || m.Skips(row.Key) {
			continue
		}
		if err := m.Run(&row); err != nil {
			return "", err
		}
		values := ""
		for _, c := range row.Cells {
			values += string(c.Value)
		}
		passed = append(passed, values)
	}
	return strings.Join(strings.Fields(strings.Join(passed, " ")), " "), nil
}

func TestFilters(t *testing.T) {
	for i, c := range cases {
		q, err := Compile(&pb.Scan{Filter: c.filter}, families)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := run(q); got != c.want || err != nil {
			t.Errorf("case %d, %s, passes %q, %v; want %q", i, c.filter.GetName(), got, err, c.want)
		}
	}
}

func TestSelectionWithinOneFamily(t *testing.T) {
	two, f := new(uint32(2)), []*pb.Column{{Family: []byte("f")}}
	for want, scan := range map[string]*pb.Scan{
		"ACD":  {Column: f},
		"ABCD": {Column: f, MaxVersions: two},
		"ABC":  {Column: f, MaxVersions: two, StoreLimit: new(uint32(3))},
		"BCD":  {Column: f, MaxVersions: two, StoreOffset: new(uint32(1))},
		"AD":   {Column: f, MaxVersions: two, TimeRange: &pb.TimeRange{From: new(uint64(2))}},
		"AB":   {Column: []*pb.Column{{Family: []byte("f"), Qualifier: [][]byte{[]byte("a")}}}, MaxVersions: two},
	} {
		q, err := Compile(scan, families)
		if err != nil {
			t.Fatal(err)
		}
		// With the other family's cell, and without.
		for from := range 2 {
			row, got := cell.Row{Cells: sampleRows()[0].Cells[from:]}, ""
			err := q.Start(nil).Run(&row)
			for _, c := range row.Cells {
				got += string(c.Value)
			}
			if got != want || err != nil {
				t.Errorf("%v passes %q, %v; want %q", scan, got, err, want)
			}
		}
	}
}

func TestComparators(t *testing.T) {
	pattern := func(text string, flags int32) proto.Message {
		return &pb.RegexStringComparator{Pattern: &text, PatternFlags: &flags, Charset: new("UTF-8")}
	}
	const minusOne, oneAndAHalf = "\xff\xff\xff\xff\xff\xff\xff\xff", "\x00\x00\x00\x01\x0f"
	for _, c := range []struct {
		comparator   proto.Message
		stored, want string
	}{
		{&pb.BinaryPrefixComparator{Comparable: operand("ab")}, "abc", "0"},
		{&pb.BinaryComponentComparator{Value: []byte("c"), Offset: new(uint32(1))}, "abc", "1"},
		{&pb.BinaryComponentComparator{Value: []byte("c"), Offset: new(uint32(3))}, "abc", "cannot read"},
		{&pb.LongComparator{Comparable: operand(minusOne)}, "\x00\x00\x00\x00\x00\x00\x00\x00", "-1"},
		{&pb.BigDecimalComparator{Comparable: operand(oneAndAHalf)}, "\x00\x00\x00\x02\x00\x96", "0"},
		{&pb.BigDecimalComparator{Comparable: operand(oneAndAHalf)}, "\x00\x00\x00\x00\xfe", "1"},
		{&pb.BigDecimalComparator{Comparable: operand(oneAndAHalf)}, "\x80\x00\x00\x00\x01", "-1"},
		{&pb.BitComparator{Comparable: operand("\x01"), BitwiseOp: pb.BitComparator_AND.Enum()}, "\x03", "0"},
		{&pb.SubstringComparator{Substr: new("bc")}, "ABCD", "0"},
		{pattern(`\p{Upper}\u0062[\P{Digit}]`, 0), "xAbc", "0"},
		{pattern(`\Q[[\u0062\E`, 0), `[[\u0062`, "0"},
		{pattern("a.b", flagLiteral|flagIgnoreCase), "A.B", "0"},
		{pattern("a.b", 0), "a\nb", "1"},
		{pattern("a(?=b)", 0), "", "lookaround"},
		{pattern("[a-z&&[^b]]", 0), "", "nested"},
	} {
		var order int
		compare, err := new(compiler).comparator(comparatorOf(c.comparator))
		if err == nil {
			order, err = compare([]byte(c.stored))
		}
		if err == nil && fmt.Sprint(order) != c.want || err != nil && (len(c.want) < 3 || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%v on %q gives %d, %v; want %s", c.comparator, c.stored, order, err, c.want)
		}
	}
}

func TestADeepFilterIsRefused(t *testing.T) {
	f := firstKeyOnly
	for range maxDepth {
		f = all(f)
	}
	if _, err := Compile(&pb.Scan{Filter: f}, families); err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("got %v", err)
	}
}

// Whatever passes is some of the row's own cells, each once and in HBase's order.
func FuzzScan(f *testing.F) {
	fuzzy := of(&pb.FuzzyRowFilter{FuzzyKeysData: []*pb.BytesBytesPair{{First: []byte("?2"), Second: []byte{1, 0}}}})
	ranges := of(&pb.MultiRowRangeFilter{RowRangeList: []*pb.RowRange{{StartRow: []byte("r2")}}})
	for i, c := range cases {
		encoded, _ := proto.Marshal(&pb.Scan{Filter: one(all(c.filter, fuzzy), ranges, c.filter), Reversed: new(i%2 == 0), MaxVersions: new(uint32(2))})
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		scan := new(pb.Scan)
		if proto.Unmarshal(encoded, scan) != nil {
			return
		}
		q, err := Compile(scan, families)
		if err != nil {
			return
		}
		m := q.Start(nil)
		for _, row := range sampleRows() {
			stored := slices.Clone(row.Cells)
			slices.SortStableFunc(stored, func(a, b cell.Cell) int { return int(b.Family) - int(a.Family) })
			if m.Run(&row) != nil {
				return
			}
			for _, c := range row.Cells {
				i := slices.IndexFunc(stored, func(s cell.Cell) bool { return cell.Compare(&s, &c) == 0 })
				if i < 0 {
					t.Fatalf("%v yields %v", scan, row)
				}
				stored = stored[i+1:]
			}
		}
	})
}
