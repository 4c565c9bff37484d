package metadata

import (
	"encoding/binary"

	"github.com/tepuidb/tepui/internal/wire"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// ProgramKind names the row program with which changes are made conditional.
const ProgramKind = "stamp"

// stampTest yields a row's cell if the row has one of two stamps, or, if it is
// negated, neither. The second is that of the change being made, so that an
// attempt whose reply was lost counts as done.
type stampTest struct {
	expected, own Stamp
	negated       bool
}

// DecodeProgram is the api.ProgramDecoder for ProgramKind.
func DecodeProgram(encoded []byte) (api.Program, error) {
	r := wire.NewReader(encoded)
	test := stampTest{Stamp(r.Uint()), Stamp(r.Uint()), r.Bool()}
	return test, r.Err()
}

func (stampTest) Kind() string              { return ProgramKind }
func (stampTest) Selection() *api.Selection { return nil }
func (t stampTest) Start() api.Runner       { return t }

func (t stampTest) AppendBinary(b []byte) ([]byte, error) {
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(t.expected)), uint64(t.own))
	return wire.AppendBool(b, t.negated), nil
}

func (t stampTest) Run(row *cell.Row) error {
	stamp := stampOf(row.Cells[0].Value)
	if matches := stamp == t.expected || stamp == t.own; matches == t.negated {
		row.Cells = nil
	}
	return nil
}
