package api

import (
	"time"

	"github.com/tepuidb/tepui/storage/cell"
)

// Op is what a mutation does.
type Op uint8

// The operations, with the fields of Mutation that each one reads. A write that
// has an Increment or an Append has no operation of another kind than those.
const (
	// SetCell stores Value at Family, Qualifier and Timestamp.
	SetCell Op = iota + 1
	// DeleteColumn removes the cells of Family and Qualifier within Span.
	DeleteColumn
	// DeleteFamily removes the cells of Family, or if Bounded those within Span.
	DeleteFamily
	// DeleteRow removes every cell, or if Bounded those within Span.
	DeleteRow
	// Increment adds Value, a big-endian int64, to the column's newest cell.
	Increment
	// Append adds Value to the end of the column's newest cell.
	Append
	// Merge folds Value, a state of the family's aggregate, into the cell at
	// Family, Qualifier and Timestamp.
	Merge
)

// Mutation is one step of a row's write. The engine keeps none of its bytes.
type Mutation struct {
	Op Op
	// ServerTime makes SetCell ignore Timestamp and use the time of the write.
	ServerTime bool
	Bounded    bool
	// Family is zero for a name that the table lacks. That fails the write
	// with NoFamily, unless a condition passes the mutation over.
	Family    cell.FamilyID
	Timestamp int64 // in the table's unit
	Span      cell.Span
	Qualifier []byte
	Value     []byte
	// Expiry, unless zero, is when the cell that SetCell stores vanishes.
	Expiry cell.Sequence
}

// RowWrite changes one row: all of its mutations apply in order, or none.
type RowWrite struct {
	Row       []byte
	Mutations []Mutation
	// Condition, if set, chooses between Mutations and its own.
	Condition *Condition
	// Update, if set, takes the place of both.
	Update Update
	// ID, if set, makes the write safe to repeat: for IDLifetime, another
	// write to the row with this ID changes nothing and gets the first result.
	ID         []byte
	IDLifetime time.Duration
}

// Condition holds if Test yields a cell from the row. A nil Test yields all.
type Condition struct {
	Test      Program
	Otherwise []Mutation
}

// Update is a Program that works out a write from the row, under its lock. Only
// its Selection and Decide are used.
type Update interface {
	Program
	// Decide is given the selected cells, perhaps none, and the server time in the
	// table's unit. It may set result's Matched and Cells, whose bytes must be its
	// own. The mutations must not be Increment or Append.
	Decide(row *cell.Row, now int64, result *WriteResult) ([]Mutation, error)
}

// WriteResult is the outcome of one RowWrite.
type WriteResult struct {
	Err error
	// Matched reports whether the condition held.
	Matched bool
	// Cells are the final cells that Increment and Append made, in row order.
	Cells []cell.Cell
}
