package main

import (
	"bytes"
	"errors"
	"fmt"
)

var errWrongAnswer = errors.New("wrong answer")

func wrong(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errWrongAnswer, fmt.Sprintf(format, args...))
}

// answer is what a read must return: these rows, in this order, each with every
// cell of the shape.
type answer struct {
	shape shape
	rows  []rowID
	// firstColumn is where the shape's columns start.
	firstColumn int
	// racing, if set, tells the rows that are being written during the read.
	// They may be absent, but must be right if present.
	racing func(rowID) bool
}

// rowChecker compares ReadRows responses with an answer, whose rows it uses up.
type rowChecker struct {
	answer
	started         int // how many rows
	inRow           bool
	row             rowID
	column, version int
	qualifier       int // the column last named in this row
	scratch         [256]byte
	// received is how much of the current value earlier chunks held.
	received int
}

func (c *rowChecker) response(message []byte) error {
	const chunks = 1
	f := fields{rest: message}
	for f.next() {
		if f.number == chunks {
			if err := c.chunk(f.bytes); err != nil {
				return err
			}
		}
	}
	return f.err()
}

func (c *rowChecker) chunk(message []byte) error {
	const rowKey, familyName, qualifierField, timestampField, valueField, valueSize, commitRow = 1, 2, 3, 4, 6, 7, 9
	var key, wrappedFamily, wrappedQualifier, value []byte
	var timestamp uint64
	var unfinished, commit bool
	f := fields{rest: message}
	for f.next() {
		switch f.number {
		case rowKey:
			key = f.bytes
		case familyName:
			wrappedFamily = f.bytes
		case qualifierField:
			wrappedQualifier = f.bytes
		case timestampField:
			timestamp = f.varint
		case valueField:
			value = f.bytes
		case valueSize:
			unfinished = f.varint != 0
		case commitRow:
			commit = f.varint != 0
		default: // labels and resets: no workload calls for them
			return wrong("chunk has field %d", f.number)
		}
	}
	if err := f.err(); err != nil {
		return err
	}

	if !c.inRow {
		if err := c.startRow(key); err != nil {
			return err
		}
		if wrappedFamily == nil {
			return wrong("row %q starts without a family", key)
		}
	} else if len(key) > 0 && !bytes.Equal(key, c.shape.appendKey(c.scratch[:0], c.row)) {
		return wrong("row %q starts inside row %q", key, c.shape.key(c.row))
	}
	if wrappedFamily != nil && !bytes.Equal(unwrap(wrappedFamily), c.shape.appendFamily(c.scratch[:0], c.column)) {
		return wrong("row %q has family %q", c.shape.key(c.row), unwrap(wrappedFamily))
	}
	if wrappedQualifier != nil {
		c.qualifier = -1
		if (wrappedFamily != nil || !c.shape.familyPerColumn) && bytes.Equal(unwrap(wrappedQualifier), appendQualifier(c.scratch[:0], c.column)) {
			c.qualifier = c.column
		}
	}
	if c.qualifier != c.column || c.received == 0 && timestamp != timestampMicros(c.version) {
		return wrong("row %q lacks version %d of column %d", c.shape.key(c.row), c.version, c.column)
	}
	rest := c.shape.value(c.scratch[:0], c.row, c.column, c.version)[c.received:]
	if unfinished && !commit && bytes.HasPrefix(rest, value) {
		c.inRow, c.received = true, c.received+len(value)
		return nil
	}
	if c.received = 0; !bytes.Equal(value, rest) {
		return wrong("row %q has another value in column %d", c.shape.key(c.row), c.column)
	}

	if c.version++; c.version == c.shape.versions {
		c.column, c.version = c.column+1, 0
	}
	c.inRow = c.column < c.firstColumn+c.shape.columns
	if commit == c.inRow {
		return wrong("row %q does not end after its %d cells", c.shape.key(c.row), c.shape.columns*c.shape.versions)
	}
	return nil
}

// unwrap returns the content of a StringValue or BytesValue, which for the short
// names used here follows a tag and a length of one byte each.
func unwrap(wrapper []byte) []byte { return wrapper[min(2, len(wrapper)):] }

func (c *rowChecker) startRow(key []byte) error {
	c.column, c.version, c.qualifier = c.firstColumn, 0, -1
	c.started++
	if len(c.rows) > 0 && bytes.Equal(key, c.shape.appendKey(c.scratch[:0], c.rows[0])) {
		c.row, c.rows = c.rows[0], c.rows[1:]
		return nil
	}
	if c.racing != nil {
		if row, ok := rowOf(key); ok && c.racing(row) && row > c.row && (len(c.rows) == 0 || row < c.rows[0]) {
			c.row = row
			return nil
		}
	}
	if len(c.rows) == 0 {
		return wrong("row %q comes after the last one expected", key)
	}
	return wrong("row %q comes in place of %q", key, c.shape.key(c.rows[0]))
}

func (c *rowChecker) end() error {
	if c.inRow {
		return wrong("the read ends inside row %q", c.shape.key(c.row))
	}
	if len(c.rows) > 0 {
		return wrong("%d rows are missing, from %q on", len(c.rows), c.shape.key(c.rows[0]))
	}
	return nil
}

// entryChecker checks that MutateRows reports each entry once, as OK.
type entryChecker struct {
	reported []bool
	count    int
}

func (c *entryChecker) response(message []byte) error {
	const entries, index, status, code, text = 1, 1, 2, 1, 2
	f := fields{rest: message}
	for f.next() {
		if f.number != entries {
			continue
		}
		var i uint64
		var outcome []byte
		for entry := (fields{rest: f.bytes}); entry.next(); {
			switch entry.number {
			case index:
				i = entry.varint
			case status:
				outcome = entry.bytes
			}
		}
		if i >= uint64(len(c.reported)) || c.reported[i] {
			return wrong("entry %d is unknown or reported twice", i)
		}
		if len(outcome) > 0 && find(outcome, code).varint != 0 {
			return wrong("entry %d has code %d: %s", i, find(outcome, code).varint, find(outcome, text).bytes)
		}
		c.reported[i] = true
		c.count++
	}
	return f.err()
}

func (c *entryChecker) end() error {
	if c.count != len(c.reported) {
		return wrong("%d of %d entries are reported", c.count, len(c.reported))
	}
	return nil
}
