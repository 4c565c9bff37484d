// Package filter evaluates HBase's reads: column and time selection, version
// limits, and the stock filters and comparators.
//
// A filter in HBase is a small state machine that the server calls for each row
// and cell, and what nested filters return depends on the order of those calls.
// So this package makes the same calls in the same order, even where a filter's
// outcome could be had more directly.
package filter

import (
	"bytes"
	"cmp"
	"math"
	"strings"

	"github.com/tepuidb/tepui/storage/cell"
)

// verdict is what a filter makes of a cell: whether to keep it, and how far to
// move on.
type verdict struct {
	include bool
	move    move
}

// move is ordered by distance, apart from toHint.
type move uint8

const (
	toNextCell move = iota
	toNextColumn
	// toNextRow passes over the rest of one family only, as HBase reads each
	// family apart.
	toNextRow
	toHint
)

var (
	include       = verdict{include: true}
	includeColumn = verdict{true, toNextColumn}
	skip          = verdict{}
	nextColumn    = verdict{move: toNextColumn}
	nextRow       = verdict{move: toNextRow}
	seek          = verdict{move: toHint}
)

func includeIf(matches bool, otherwise verdict) verdict {
	if matches {
		return include
	}
	return otherwise
}

// entry is a cell with the names that filters look at.
type entry struct {
	row    []byte
	family *Family
	*cell.Cell
}

// position is a place in HBase's order of cells.
type position struct {
	row       []byte
	family    string
	qualifier []byte
	timestamp int64
	// side puts the position just before (-1) or after (1) a cell that it equals.
	side int
}

func (e entry) position() *position {
	return &position{row: e.row, family: e.family.Name, qualifier: e.Qualifier, timestamp: e.Timestamp}
}

func startOfRow(row []byte) *position { return &position{row: row, timestamp: math.MaxInt64, side: -1} }

func (e entry) startOfColumn(qualifier []byte) *position {
	return &position{e.row, e.family.Name, qualifier, math.MaxInt64, -1}
}

func (p *position) compare(q *position) int {
	return cmp.Or(bytes.Compare(p.row, q.row), strings.Compare(p.family, q.family),
		bytes.Compare(p.qualifier, q.qualifier), cmp.Compare(q.timestamp, p.timestamp), p.side-q.side)
}

// node is a filter at work. Its methods are called in this order for each row.
type node interface {
	// done reports that no later cell can pass.
	done() bool
	rejectsKey(row []byte) bool
	judge(e entry) verdict
	// hint is where to go after a verdict of seek, or nil for the next cell.
	hint(e entry) *position
	// transform changes a copy of a cell that is kept.
	transform(c *cell.Cell)
	// prune removes cells from a whole row.
	prune(cells []cell.Cell) []cell.Cell
	rejectsRow() bool
	reset()
}

// passive is a node that passes everything, for others to embed.
type passive struct{}

func (passive) done() bool                          { return false }
func (passive) rejectsKey([]byte) bool              { return false }
func (passive) judge(entry) verdict                 { return include }
func (passive) hint(entry) *position                { return nil }
func (passive) transform(*cell.Cell)                {}
func (passive) prune(cells []cell.Cell) []cell.Cell { return cells }
func (passive) rejectsRow() bool                    { return false }
func (passive) reset()                              {}

// filter is a compiled filter, which never changes.
type filter struct {
	start func(m *Matcher) node
	// wholeRows marks a filter that must see all of a row before any is sent.
	wholeRows bool
	// hinting marks one that an all-of list asks for hints even after another
	// member has refused the cell.
	hinting bool
	// needs reports whether a family has a say in which rows pass. Nil means all do.
	needs func(cell.FamilyID) bool
}

func (f *filter) essential(family cell.FamilyID) bool { return f.needs == nil || f.needs(family) }

// stateless is a filter that looks at one cell at a time.
type stateless struct {
	passive
	judgeCell func(entry) verdict
	hintFor   func(entry) *position
}

func (s *stateless) judge(e entry) verdict { return s.judgeCell(e) }

func (s *stateless) hint(e entry) *position {
	if s.hintFor == nil {
		return nil
	}
	return s.hintFor(e)
}

// shared is a filter whose node has no state, and so can serve every read.
func shared(n node, hinting bool) *filter {
	return &filter{start: func(*Matcher) node { return n }, hinting: hinting}
}
