// Package program is HBase's reads and read-modify-writes as row programs, which
// run next to the data.
package program

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/hbase/filter"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/internal/wire"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// ReadKind is the Kind of a Read.
const ReadKind = "hbase.read"

// maxSkippedRows is about how many rows cost as much to pass over as a seek.
const maxSkippedRows = 32

// Read applies a Get or a Scan to rows, and yields their cells in HBase's order.
type Read struct {
	*filter.Query
	scan     *pb.Scan
	families filter.Families
	// state is set in a Read that reports its Progress.
	state []int64
}

// NewRead compiles all of a scan but its rows.
func NewRead(scan *pb.Scan, families filter.Families) (*Read, error) {
	query, err := filter.Compile(scan, families)
	return &Read{Query: query, scan: scan, families: families}, err
}

// Resuming is a Read of a Stateful query that carries on from state, or begins
// if that is nil. It ends its first batch with a Progress, and the caller must
// stop there, since another batch would start from the same state again.
func (r *Read) Resuming(state []int64) *Read {
	if state == nil {
		state = r.Query.Start(nil).State
	}
	return &Read{r.Query, r.scan, r.families, state}
}

// Kind implements api.Program.
func (*Read) Kind() string { return ReadKind }

// Start implements api.Program.
func (r *Read) Start() api.Runner {
	if r.state == nil {
		return r.Query.Start(nil)
	}
	return &reporter{matcher: r.Query.Start(r.state)}
}

// AppendBinary implements api.Program.
func (r *Read) AppendBinary(b []byte) ([]byte, error) {
	b = binary.AppendUvarint(appendState(b, r.state), uint64(len(r.families)))
	for _, f := range r.families {
		b = wire.AppendBytes(binary.AppendUvarint(b, uint64(f.ID)), []byte(f.Name))
	}
	return proto.MarshalOptions{}.MarshalAppend(b, r.scan)
}

// DecodeRead is the api.ProgramDecoder of ReadKind.
func DecodeRead(encoded []byte) (api.Program, error) { return decodeRead(encoded) }

func decodeRead(encoded []byte) (*Read, error) {
	in := wire.NewReader(encoded)
	state, families := readState(&in), filter.Families(nil)
	for range in.Count() {
		families = append(families, filter.Family{ID: cell.FamilyID(in.Uint()), Name: string(in.Bytes())})
	}
	scan := new(pb.Scan)
	if err := proto.Unmarshal(in.Rest(), scan); err != nil || in.Err() != nil {
		return nil, wire.ErrMalformed
	}
	r, err := NewRead(scan, families)
	r.state = state
	return r, err
}

func appendState(b []byte, state []int64) []byte {
	b = binary.AppendUvarint(b, uint64(len(state)))
	for _, v := range state {
		b = binary.AppendVarint(b, v)
	}
	return b
}

func readState(in *wire.Reader) (state []int64) {
	for range in.Count() {
		state = append(state, in.Int())
	}
	return state
}

// Progress is where a batch of a Resuming read ended.
type Progress struct {
	// Last is the last row that the filter saw, and Skip is filter.Matcher's.
	Last, Skip            []byte
	State                 []int64
	FilterDone, Exhausted bool
}

// progressFamily marks the row that carries a Progress. No table has it.
const progressFamily cell.FamilyID = 0

// ProgressOf decodes the row that ends a batch, and is nil for any other.
func ProgressOf(row *cell.Row) *Progress {
	if row.Cells[0].Family != progressFamily {
		return nil
	}
	in := wire.NewReader(slices.Clone(row.Cells[0].Value))
	return &Progress{Last: slices.Clone(row.Key), Skip: in.Bytes(), State: readState(&in), FilterDone: in.Bool(), Exhausted: in.Bool()}
}

type reporter struct {
	matcher *filter.Matcher
	last    []byte
	skipped int
}

func (r *reporter) Run(row *cell.Row) error {
	if r.matcher.Exhausted() && r.last != nil || r.skipped >= maxSkippedRows {
		return api.ErrEndOfRead
	}
	r.last = append(r.last[:0], row.Key...)
	if r.matcher.Skips(row.Key) {
		r.skipped, row.Cells = r.skipped+1, nil
		return nil
	}
	r.skipped = 0
	return r.matcher.Run(row)
}

func (r *reporter) Summary() (cell.Row, error) {
	if r.last == nil {
		return cell.Row{}, nil
	}
	m := r.matcher
	value := appendState(wire.AppendBytes(nil, m.Skip), m.State)
	value = wire.AppendBool(wire.AppendBool(value, m.FilterDone()), m.Exhausted())
	return cell.Row{Key: r.last, Cells: []cell.Cell{{Family: progressFamily, Value: value}}}, nil
}
