package filter

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tepuidb/tepui/internal/fuzztest"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

func randomRow(random *rand.Rand) cell.Row {
	row, density := cell.Row{Key: []byte(words[1+random.IntN(3)])}, random.Float64()
	for _, family := range families {
		for _, qualifier := range words {
			for timestamp := int64(3); timestamp >= 0; timestamp-- {
				if random.Float64() < density {
					value := []byte(words[random.IntN(len(words))])
					row.Cells = append(row.Cells, cell.Cell{Family: family, Qualifier: []byte(qualifier), Timestamp: timestamp, Value: value})
				}
			}
		}
	}
	return row
}

func sameCell(a, b cell.Cell) bool {
	return cell.Compare(&a, &b) == 0 && string(a.Value) == string(b.Value) && a.Label == b.Label
}

func mustCompile(t rapid.TB, f Filter) *Program {
	p, err := Compile(f, families)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestProgramsAgreeWithTheReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for range 10 {
			f := drawFilter(t, 3)
			compiled := mustCompile(t, f)
			encoded, _ := compiled.AppendBinary(nil)
			decoded, err := Decode(encoded)
			if err != nil {
				t.Fatal(err)
			}
			for _, p := range []api.Program{compiled, decoded} {
				runner := p.Start()
				var scratch cell.Row // reused, as a scan would
				for range 4 {
					row := randomRow(random)
					want := reference(f, row)
					if len(want) > 0 && !cell.InSet(compiled.Rows(), row.Key) {
						t.Fatalf("%+v keeps row %q, outside %q", f, row.Key, compiled.Rows())
					}
					for _, input := range []cell.Row{row, selected(p.Selection(), row)} {
						scratch = cell.Row{Key: input.Key, Cells: append(scratch.Cells[:0], input.Cells...)}
						if err := runner.Run(&scratch); err != nil || !slices.EqualFunc(scratch.Cells, want, sameCell) {
							t.Fatalf("%+v with %+v\n on %v\ngot %v, %v\nwant %v", f, p.Selection(), input, scratch.Cells, err, want)
						}
					}
				}
			}
		}
	})
}

func chain(members ...Filter) Filter      { return Filter{Op: Chain, Children: members} }
func interleave(members ...Filter) Filter { return Filter{Op: Interleave, Children: members} }

func TestSelectionIsTight(t *testing.T) {
	family := func(id cell.FamilyID) Filter {
		return Filter{Op: Columns, Columns: []api.FamilySelection{{Family: id}}}
	}
	qualifier := func(pattern string) Filter { return Filter{Op: Qualifier, Bytes: []byte(pattern)} }
	columns := func(id cell.FamilyID, qualifiers ...cell.Range) api.FamilySelection {
		return api.FamilySelection{Family: id, Qualifiers: qualifiers}
	}
	a, b, prefix := cell.Only([]byte("a")), cell.Only([]byte("b")), cell.Prefix([]byte("p"))
	newest, first := Filter{Op: ColumnLimit, Count: 1}, Filter{Op: RowLimit, Count: 5}
	span := cell.Span{Min: 3, Max: 9}
	for name, test := range map[string]struct {
		filter Filter
		want   *api.Selection
	}{
		"all":   {Filter{Op: Strip}, nil},
		"none":  {chain(family(8), family(9)), &api.Selection{Families: []api.FamilySelection{}}},
		"page":  {chain(Filter{Op: RowOffset, Count: 10}, first), &api.Selection{CellsPerRow: 15}},
		"as of": {chain(Filter{Op: Timestamps, Span: span}, newest), &api.Selection{Span: &span, CellsPerColumn: 1}},
		"prefix in any family": {chain(newest, qualifier("p.*")), &api.Selection{
			Families: []api.FamilySelection{columns(8, prefix), columns(9, prefix), columns(11, prefix)}, CellsPerColumn: 1,
		}},
		"column list": {chain(interleave(chain(family(9), qualifier("b")), family(8), chain(family(9), qualifier("a"))), newest), &api.Selection{
			Families: []api.FamilySelection{columns(8), columns(9, a, b)}, CellsPerColumn: 1,
		}},
		"limit after a literal": {chain(family(8), qualifier("a|b"), first), &api.Selection{
			Families: []api.FamilySelection{columns(8, a, b)}, CellsPerRow: 5,
		}},
	} {
		if got := mustCompile(t, test.filter).Selection(); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

// Each pattern names 512 columns in each of 1,000 families.
func TestAFilterOfManyColumnsCompilesCheaply(t *testing.T) {
	wide := make([]cell.FamilyID, 1000)
	for i := range wide {
		wide[i] = cell.FirstFamily + cell.FamilyID(i)
	}
	members := slices.Repeat([]Filter{{Op: Qualifier, Bytes: []byte("[a-p][a-p][ab]")}}, 20)
	first := Filter{Op: RowLimit, Count: 1}
	row := cell.Row{Key: []byte("k")}
	for _, qualifier := range []string{"aa", "aaa", "aab"} {
		row.Cells = append(row.Cells, cell.Cell{Family: wide[0], Qualifier: []byte(qualifier)})
	}
	for name, f := range map[string]Filter{"chain": chain(members...), "interleave": interleave(members...)} {
		t.Run(name, func(t *testing.T) {
			fuzztest.LimitAllocation(t, 0, 64<<20)
			p, err := Compile(chain(f, first), wide)
			if err != nil {
				t.Fatal(err)
			}
			got := selected(p.Selection(), row)
			got.Cells = slices.Clone(got.Cells)
			if err := p.Start().Run(&got); err != nil || !slices.EqualFunc(got.Cells, row.Cells[1:2], sameCell) {
				t.Errorf("got %v, %v", got.Cells, err)
			}
		})
	}
}

func TestRunnersDoNotAllocate(t *testing.T) {
	row := randomRow(rand.New(rand.NewPCG(1, 2)))
	value, label := Filter{Op: Value, Bytes: []byte(".*b")}, Filter{Op: Label, Bytes: []byte("x")}
	for _, f := range []Filter{
		chain(value, label),
		chain(interleave(value, chain(label, Filter{Op: Sink}), Filter{}), Filter{Op: Condition, Children: []Filter{value, label, {}}}),
	} {
		runner, cells := mustCompile(t, f).Start(), slices.Clone(row.Cells)
		var scratch cell.Row
		run := func() {
			scratch.Cells = append(cells[:0], row.Cells...)
			if err := runner.Run(&scratch); err != nil || len(scratch.Cells) == 0 {
				t.Fatal(scratch, err)
			}
		}
		for range 10 {
			run()
		}
		if n := testing.AllocsPerRun(50, run); n > 0 {
			t.Errorf("%v allocations a row", n)
		}
	}
}

func TestDoublingIsRefused(t *testing.T) {
	doubling := chain(slices.Repeat([]Filter{interleave(Filter{}, Filter{})}, 60)...)
	err := mustCompile(t, doubling).Start().Run(&cell.Row{Key: []byte("k"), Cells: []cell.Cell{{Family: 8}}})
	if api.KindOf(err) != api.Precondition {
		t.Errorf("got %v", err)
	}
}

func TestSampleKeepsItsShare(t *testing.T) {
	runner, kept := mustCompile(t, Filter{Op: Sample, Probability: 0.25}).Start(), 0
	for i := range 20_000 {
		row := cell.Row{Key: fmt.Append(nil, i), Cells: make([]cell.Cell, 1)}
		if err := runner.Run(&row); err != nil {
			t.Fatal(err)
		}
		kept += len(row.Cells)
	}
	if kept < 4500 || kept > 5500 { // eight standard deviations
		t.Errorf("kept %d of 20000", kept)
	}
}

func FuzzDecode(f *testing.F) {
	encoded, _ := mustCompile(f, chain(Filter{Op: Qualifier, Bytes: []byte("a.*")}, interleave(Filter{Op: Sink}, Filter{Op: RowLimit, Count: 2}))).AppendBinary(nil)
	for n := range len(encoded) + 1 {
		f.Add(encoded[:n])
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		fuzztest.LimitAllocation(t, len(encoded), 64<<20)
		p, err := Decode(encoded)
		if err == nil {
			row := randomRow(rand.New(rand.NewPCG(1, 2)))
			err = p.Start().Run(&row)
		}
		if err != nil && api.KindOf(err) == 0 {
			t.Error(err)
		}
	})
}
