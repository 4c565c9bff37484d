package run

import "github.com/tepuidb/tepui/storage/cell"

// Piece is a run, or the part of one that lies in one block of an SSTable.
type Piece struct {
	Bytes []byte
	// Marks is what the function Marks made of Bytes, if anything.
	Marks []byte
	// More yields the later pieces. It is nil for the last.
	More Pieces
	// Split reports that the last column goes on in the next piece.
	Split bool
	// Values loads those that lie apart. Only an SSTable has any.
	Values Values
}

// Values holds the values that are too large to lie in their runs. A merge of
// many files thus holds only those that it takes.
type Values interface {
	// Load returns bytes that stay valid.
	Load(reference []byte) ([]byte, error)
}

// Pieces is the remainder of a run that spans blocks.
type Pieces interface {
	// NextPiece is the first later piece that reaches column, or goes beyond
	// it if past is set. It is empty if there is none. The bytes of earlier
	// pieces stay valid.
	NextPiece(column *Column, past bool) (Piece, error)
}

// cursor reads one run. A failure ends it and is left in *err.
type cursor struct {
	column  Column
	entries []byte // what is unread of the column in this piece
	rest    []byte // the columns after it in this piece
	piece   Piece
	first   stamp // of the piece
	done    bool
	// head is the next cell, read ahead while several cursors share a column.
	head    Entry
	hasHead bool
}

func (c *cursor) fail(err *error, cause error) {
	*err, c.done, c.entries, c.rest, c.piece = cause, true, nil, nil, Piece{}
}

func (c *cursor) takeColumn(err *error) {
	var ok bool
	if c.entries, c.rest, ok = splitColumn(c.rest, &c.column); !ok {
		c.fail(err, errMalformed)
	}
}

func (c *cursor) takePiece(target Column, past bool, err *error) {
	piece, cause := c.piece.More.NextPiece(&target, past)
	if cause != nil {
		c.fail(err, cause)
	} else {
		c.enter(&piece, err)
	}
}

// enter stands on the first column of a piece.
func (c *cursor) enter(piece *Piece, err *error) {
	if c.piece, c.rest, c.done = *piece, piece.Bytes, len(piece.Bytes) == 0; !c.done {
		c.takeColumn(err)
		c.first = stampOf(c.entries)
	}
}

// nextColumn leaves the present column.
func (c *cursor) nextColumn(err *error) {
	switch {
	case len(c.rest) > 0:
		c.takeColumn(err)
	case c.piece.More == nil:
		c.done = true
	default:
		present := c.column
		c.seek(&present, true, err)
	}
}

// seek moves forward to the first column at target, or past it.
func (c *cursor) seek(target *Column, past bool, err *error) {
	// Many seeks are for a neighbour, which is quicker to step to.
	const stepsBeforeJump = 2
	for steps := 0; !c.done; steps++ {
		if order := c.column.Compare(target); order > 0 || order == 0 && !past {
			return
		}
		if steps == stepsBeforeJump {
			c.jump(target)
		}
		switch {
		case len(c.rest) > 0:
			c.takeColumn(err)
		case c.piece.More == nil:
			c.done = true
		default:
			c.takePiece(*target, past, err)
			steps = 0
		}
	}
}

// hasEntry reports whether the column has more, fetching the next piece if the
// column goes on there.
func (c *cursor) hasEntry(err *error) bool {
	return len(c.entries) > 0 || c.piece.Split && c.continueColumn(err)
}

func (c *cursor) continueColumn(err *error) bool {
	if len(c.rest) == 0 && c.piece.More != nil {
		c.takePiece(c.column, false, err)
	}
	return len(c.entries) > 0
}

// takeTombstones appends the tombstones that lead the column.
func (c *cursor) takeTombstones(list []Tombstone, err *error) []Tombstone {
	for c.hasEntry(err) && c.entries[0] == flagTombstone {
		p := c.entries
		if len(p) < tombstoneBytes {
			c.fail(err, errMalformed)
			break
		}
		list = append(list, Tombstone{
			Span:     cell.Span{Min: int64(le.Uint64(p[17:])), Max: int64(le.Uint64(p[1:]))},
			Sequence: cell.Sequence(le.Uint64(p[9:])),
		})
		c.entries = p[tombstoneBytes:]
	}
	return list
}

// takeEntry reads the column's next cell.
func (c *cursor) takeEntry(e *Entry, err *error) bool {
	if !c.hasEntry(err) {
		return false
	}
	var ok bool
	if c.entries, ok = splitEntry(c.entries, &c.first, e); !ok {
		c.fail(err, errMalformed)
	}
	return ok
}
