// Package filter is Bigtable's row filters, compiled into row programs.
//
// A Filter is in the engine's terms: family ids, and timestamps in the table's
// unit. Checking it against the public API's rules is the front end's job.
package filter

import (
	"context"
	"slices"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/filter/bytesregexp"
)

// Op is what a filter does.
type Op uint8

// The operations, with the fields of Filter that each one reads.
const (
	// Pass keeps every cell, and Block none.
	Pass Op = iota
	Block
	// Chain feeds each of Children to the next.
	Chain
	// Interleave merges what each of Children makes of the row, duplicates kept.
	Interleave
	// Condition has three Children: if the first yields a cell, the second
	// runs on the row, and otherwise the third.
	Condition
	// Sink sends its input to the final result, and nothing to its parent.
	Sink
	// RowKey keeps a row whose key matches the pattern in Bytes.
	RowKey
	// Sample keeps a row with Probability.
	Sample
	// Columns keeps the cells of Columns.
	Columns
	// Qualifier and Value keep the cells that match the pattern in Bytes.
	Qualifier
	Value
	// ValueRange keeps the cells whose value lies in Range.
	ValueRange
	// Bitmask keeps the values of the length of Bytes that have all its bits.
	Bitmask
	// Timestamps keeps the cells within Span.
	Timestamps
	// RowOffset skips, and RowLimit keeps, the first Count cells of a row.
	RowOffset
	RowLimit
	// ColumnLimit keeps the first Count cells of each column.
	ColumnLimit
	// Strip empties the values.
	Strip
	// Label tags each cell with Bytes.
	Label
)

// Filter is a tree that maps a row's cells to others. The zero Filter passes all.
type Filter struct {
	Op          Op
	Children    []Filter
	Bytes       []byte
	Count       int
	Probability float64
	// Columns is as in api.Selection, except that nil is no column.
	Columns []api.FamilySelection
	Range   cell.Range
	Span    cell.Span
}

// Program is a compiled Filter. It implements api.Program.
type Program struct {
	root      node
	families  []cell.FamilyID
	selection *api.Selection
	// steps is the whole program if it is a straight line, which runs in place.
	steps    []*node
	straight bool
	unbound  bound
}

type node struct {
	Filter
	children []node
	pattern  *bytesregexp.Regexp
	label    string
}

// Compile prepares a filter, whose memory it keeps, for a table with the given
// families in ascending order. Errors are api.Invalid.
func Compile(f Filter, families []cell.FamilyID) (*Program, error) {
	root, err := compile(f)
	if err != nil {
		return nil, err
	}
	p := &Program{root: root, families: families}
	p.unbound = bound{Program: p, ctx: context.Background()}
	p.straight = p.addSteps(&p.root)
	p.selection = (&planner{families: families}).need(&p.root, everything).selection()
	return p, nil
}

func compile(f Filter) (n node, err error) {
	n.Filter = f
	switch {
	case f.Op > Label:
		return n, api.Errorf(api.Invalid, "unknown filter %d", f.Op)
	case f.Op == Condition && len(f.Children) != 3:
		return n, api.Errorf(api.Invalid, "a condition has 3 parts, not %d", len(f.Children))
	case f.Count < 0:
		return n, api.Errorf(api.Invalid, "a count of cells is negative")
	case f.Op == Label:
		n.label = string(f.Bytes)
	case f.Op == RowKey, f.Op == Qualifier, f.Op == Value:
		if n.pattern, err = bytesregexp.Compile(f.Bytes); err != nil {
			return n, api.Errorf(api.Invalid, "%v", err)
		}
	}
	n.children = make([]node, len(f.Children))
	for i, child := range f.Children {
		if n.children[i], err = compile(child); err != nil {
			return n, err
		}
	}
	return n, nil
}

// addSteps reports whether n is a straight line.
func (p *Program) addSteps(n *node) bool {
	switch n.Op {
	case Interleave, Condition, Sink:
		return false
	case Chain:
		for i := range n.children {
			if !p.addSteps(&n.children[i]) {
				return false
			}
		}
	default:
		p.steps = append(p.steps, n)
	}
	return true
}

// Selection implements api.Program. If the filter can yield no cell at all,
// Families is empty but not nil.
func (p *Program) Selection() *api.Selection { return p.selection }

// Rows is a set of keys outside which the filter keeps no row.
func (p *Program) Rows() []cell.Range { return p.root.rows() }

func (n *node) rows() []cell.Range {
	set := []cell.Range{{}}
	switch n.Op {
	case Block:
		return nil
	case RowKey:
		return n.pattern.Keys().Ranges
	case Chain:
		for i := range n.children {
			set = cell.Intersection(set, n.children[i].rows())
			if n.children[i].sinks() {
				break // what is sunk escapes the later members
			}
		}
	case Interleave:
		set = nil
		for i := range n.children {
			set = append(set, n.children[i].rows()...)
		}
		return cell.Union(set)
	default:
	}
	return set
}

func (n *node) sinks() bool {
	return n.Op == Sink || slices.ContainsFunc(n.children, func(child node) bool { return child.sinks() })
}
