package filter

import (
	"encoding/binary"
	"math"

	"github.com/tepuidb/tepui/internal/wire"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// Kind is the kind of this package's programs.
//
// The binary form is a list of family ids, then the tree in prefix order: each
// filter is its Op and the fields that the Op reads. Numbers are varints, and
// a list or a string of bytes starts with its length.
const Kind = "filter"

// maxDepth is well above what a front end lets through.
const maxDepth = 64

// Kind implements api.Program.
func (*Program) Kind() string { return Kind }

// AppendBinary implements api.Program.
func (p *Program) AppendBinary(b []byte) ([]byte, error) {
	b = binary.AppendUvarint(b, uint64(len(p.families)))
	for _, family := range p.families {
		b = binary.AppendUvarint(b, uint64(family))
	}
	return appendFilter(b, &p.root.Filter), nil
}

func appendFilter(b []byte, f *Filter) []byte {
	b = append(b, byte(f.Op))
	switch f.Op {
	case Chain, Interleave, Condition:
		b = binary.AppendUvarint(b, uint64(len(f.Children)))
		for i := range f.Children {
			b = appendFilter(b, &f.Children[i])
		}
	case RowKey, Qualifier, Value, Bitmask, Label:
		b = wire.AppendBytes(b, f.Bytes)
	case Sample:
		b = binary.AppendUvarint(b, math.Float64bits(f.Probability))
	case Columns:
		b = binary.AppendUvarint(b, uint64(len(f.Columns)))
		for _, family := range f.Columns {
			b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(family.Family)), uint64(len(family.Qualifiers)))
			for _, r := range family.Qualifiers {
				b = api.AppendRange(b, r)
			}
		}
	case ValueRange:
		b = api.AppendRange(b, f.Range)
	case Timestamps:
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(f.Span.Min)), uint64(f.Span.Max))
	case RowOffset, RowLimit, ColumnLimit:
		b = binary.AppendUvarint(b, uint64(f.Count))
	default:
	}
	return b
}

// Decode is the api.ProgramDecoder for Kind.
func Decode(encoded []byte) (api.Program, error) {
	d := decoder{Reader: wire.NewReader(encoded)}
	families := list(&d, func() cell.FamilyID { return cell.FamilyID(d.Uint()) })
	f := d.filter(maxDepth)
	if d.tooDeep || d.Err() != nil || d.More() {
		return nil, api.Errorf(api.Invalid, "malformed filter program")
	}
	p, err := Compile(f, families)
	if err != nil {
		return nil, err
	}
	return p, nil
}

type decoder struct {
	wire.Reader
	tooDeep bool
}

func (d *decoder) keyRange() cell.Range { return api.ReadRange(&d.Reader) }

func list[T any](d *decoder, element func() T) (elements []T) {
	for n := d.Count(); n > 0 && !d.tooDeep && d.Err() == nil; n-- {
		elements = append(elements, element())
	}
	return elements
}

func (d *decoder) filter(depth int) Filter {
	if depth == 0 {
		d.tooDeep = true
		return Filter{}
	}
	f := Filter{Op: Op(d.Uint())}
	switch f.Op {
	case Chain, Interleave, Condition:
		f.Children = list(d, func() Filter { return d.filter(depth - 1) })
	case RowKey, Qualifier, Value, Bitmask, Label:
		f.Bytes = d.Bytes()
	case Sample:
		f.Probability = math.Float64frombits(d.Uint())
	case Columns:
		f.Columns = list(d, func() api.FamilySelection {
			return api.FamilySelection{Family: cell.FamilyID(d.Uint()), Qualifiers: list(d, d.keyRange)}
		})
	case ValueRange:
		f.Range = d.keyRange()
	case Timestamps:
		f.Span = cell.Span{Min: int64(d.Uint()), Max: int64(d.Uint())}
	case RowOffset, RowLimit, ColumnLimit:
		f.Count = int(d.Uint())
	default:
	}
	return f
}
