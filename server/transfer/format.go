package transfer

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A file is a header, lines of rows, and an end line, without which a file that
// was cut short would pass for a whole one.
const (
	formatName    = "tepui-table"
	formatVersion = 1
)

// A row takes several lines if it is larger than this, so that each line fits
// in a request. A line has at least one cell, however large.
const (
	lineBytes = 1 << 20
	lineCells = 10_000
	// maxLineBytes holds the largest cell, 100 MiB, with every byte escaped.
	maxLineBytes = 208 << 20
)

type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	// Table is an admin Table in protobuf's JSON form.
	Table jsontext.Value `json:"table"`
}

// line is a row, a part of one, or the end.
type line struct {
	Key       *string    `json:"key,omitzero"`
	KeyBase64 []byte     `json:"key_base64,omitzero"`
	Continued bool       `json:"continued,omitzero"`
	Cells     []lineCell `json:"cells,omitzero"`
	End       *end       `json:"end,omitzero"`
}

type lineCell struct {
	Family          string  `json:"family"`
	Qualifier       *string `json:"qualifier,omitzero"`
	QualifierBase64 []byte  `json:"qualifier_base64,omitzero"`
	Micros          *int64  `json:"timestamp_micros"`
	Value           *string `json:"value,omitzero"`
	ValueBase64     []byte  `json:"value_base64,omitzero"`
}

type end struct {
	Rows  *int64 `json:"rows"`
	Cells *int64 `json:"cells"`
}

// cell is a lineCell with its bytes decoded.
type cell struct {
	family           string
	qualifier, value []byte
	micros           int64
}

func (c *cell) size() int { return len(c.family) + len(c.qualifier) + len(c.value) }

// spell gives bytes as text if they are readable, and else for base64.
func spell(data []byte) (text *string, binary []byte) {
	control := func(r rune) bool { return r < ' ' && r != '\n' && r != '\r' && r != '\t' }
	if !utf8.Valid(data) || bytes.ContainsFunc(data, control) {
		return nil, data
	}
	return new(string(data)), nil
}

// unspell is the reverse of spell.
func unspell(name string, text *string, binary []byte) ([]byte, error) {
	switch {
	case (text == nil) == (binary == nil):
		return nil, fmt.Errorf(`exactly one of "%s" and "%[1]s_base64" is needed`, name)
	case text != nil:
		return []byte(*text), nil
	}
	return binary, nil
}
