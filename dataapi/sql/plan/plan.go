// Package plan analyses a query: it resolves names, checks types and decides
// what can be left to the scan.
//
// The language has no joins, so a plan is a straight line: at most one scan,
// then steps. A row in flight is an array of slots, in which every column has
// its own; a step fills some slots and leaves the rest as they are.
package plan

import (
	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// Slot is the index of a column or variable within a row.
type Slot int

// Query is a plan. It never changes, and holds no parameter's value.
type Query struct {
	Recipe
	// Scan is nil for a query that starts from one row without columns.
	Scan    *Scan
	Steps   []Step
	Outputs []Output
	Slots   int
	// Layout is set for the query of a materialized view.
	Layout *Layout
}

// Output is a column of the result.
type Output struct {
	Name string
	Type *value.Type
	Slot Slot
}

// Scan reads a table, or the table that stores a materialized view.
type Scan struct {
	*Relation
	History bool
	// Temporal holds the other temporal arguments, which are constant.
	Temporal        map[string]*Expr
	AllowIncomplete bool

	// KeySlot is followed by a slot for each field of the relation's Key.
	KeySlot    Slot
	DecodesKey bool
	// Reads are the families that the query uses, by ascending id.
	Reads []Read
	// Sparse reports that a row with none of those cells cannot affect the result.
	Sparse  bool
	Reverse bool
	// Conditions are true of every row that affects the result.
	Conditions []*Expr
	// Pushed is how many leading steps can run next to the data: either
	// Computes and Filters that end in a Filter, or any that end in an Aggregate.
	Pushed int
}

// The temporal arguments, besides with_history.
const (
	AsOf          = "as_of"
	After         = "after"
	AfterOrEqual  = "after_or_equal"
	Before        = "before"
	BeforeOrEqual = "before_or_equal"
	LatestN       = "latest_n"
)

// Read is the use of one family.
type Read struct {
	Family
	Slot Slot
	// Qualifiers are constants that name the only columns used. Nil is all.
	Qualifiers []*Expr
}

// Step is one of the types below.
type Step interface{ isStep() }

type step struct{}

func (step) isStep() {}

// Compute fills a slot.
type Compute struct {
	step
	Slot Slot
	Expr *Expr
}

// Filter keeps the rows for which Expr is TRUE.
type Filter struct {
	step
	Expr *Expr
}

// Unnest repeats a row for each element of an array.
type Unnest struct {
	step
	Array           *Expr
	Element, Offset Slot
}

// Unpack repeats a row for each timestamp within its histories, newest first.
type Unpack struct {
	step
	Histories []History
	Timestamp Slot
}

// History is a column's versions, or a map of such, and where one goes.
type History struct {
	From, To Slot
	Map      bool
}

// Aggregate makes one row of each group, in order of first appearance.
type Aggregate struct {
	step
	Keys  []Compute
	Calls []*AggregateCall
	// PerRow reports that no group spans rows of the scan.
	PerRow bool
}

// AggregateCall is a call of an aggregate or a window function.
type AggregateCall struct {
	*function.Call
	Slot Slot
	// Args are the function's arguments, then the keys of its own ORDER BY.
	Args                  []*Expr
	Descending            []bool
	Distinct, IgnoreNulls bool
	Limit                 *Expr
}

// Sort orders all the rows, keeping ties as they came.
type Sort struct {
	step
	Keys       []Slot
	Descending []bool
	// Carried are the other slots that later steps use.
	Carried []Slot
}

// Window fills a slot with a window function. It sorts by Partitions keys that
// tell partitions apart, then by the window's order.
type Window struct {
	Sort
	Partitions int
	Call       *AggregateCall
	Frame      Frame
}

// Frame is the rows around each row that a window function looks at.
type Frame struct {
	// Range measures distances in the order key's values, not in rows.
	Range      bool
	Start, End Boundary
}

// Boundary is one end of a frame.
type Boundary struct {
	// Direction is -1 for PRECEDING, 0 for CURRENT ROW and 1 for FOLLOWING.
	Direction int
	// Distance is a constant, or nil if unbounded.
	Distance *Expr
}

// Limit skips Offset rows, if that is set, and keeps the next Count.
type Limit struct {
	step
	Count, Offset *Expr
}
