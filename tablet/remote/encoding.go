package remote

import (
	"encoding/binary"
	"slices"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tepuidb/tepui/internal/wire"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
)

// Programs has the decoder for each kind of row program.
type Programs map[string]api.ProgramDecoder

func appendProgram(b []byte, program api.Program) ([]byte, error) {
	if program == nil {
		return wire.AppendBytes(b, nil), nil
	}
	encoded, err := program.AppendBinary(nil)
	return wire.AppendBytes(wire.AppendBytes(b, []byte(program.Kind())), encoded), err
}

func (p Programs) read(r *wire.Reader) (api.Program, error) {
	kind := r.Bytes()
	if len(kind) == 0 {
		return nil, nil
	}
	decode := p[string(kind)]
	if decode == nil {
		return nil, api.Errorf(api.Invalid, "unknown kind of row program %.40q", kind)
	}
	return decode(r.Bytes())
}

func appendTable(b []byte, table api.Table) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(b, uint64(table.ID)), table.Version)
}

func readTable(r *wire.Reader) api.Table {
	return api.Table{ID: cell.TableID(r.Uint()), Version: r.Uint()}
}

func appendError(b []byte, err error) []byte {
	if b = wire.AppendBool(b, err != nil); err == nil {
		return b
	}
	f := failureOf(err)
	return wire.AppendBytes(wire.AppendBytes(append(b, byte(f.Kind), byte(f.Code)), []byte(f.Message)), f.LargeRow)
}

func readError(r *wire.Reader) error {
	if !r.Bool() {
		return nil
	}
	return failure{api.Kind(r.Uint()), codes.Code(r.Uint()), string(r.Bytes()), slices.Clone(r.Bytes())}.err()
}

func encodeWrites(table api.Table, writes []api.RowWrite) (b []byte, err error) {
	size := 32
	for i := range writes {
		size += len(writes[i].Row) + 48
		for j := range writes[i].Mutations {
			m := &writes[i].Mutations[j]
			size += len(m.Qualifier) + len(m.Value) + 20
		}
	}
	b = binary.AppendUvarint(appendTable(make([]byte, 0, size), table), uint64(len(writes)))
	for i := range writes {
		w := &writes[i]
		b = binary.AppendVarint(wire.AppendBytes(wire.AppendBytes(b, w.Row), w.ID), int64(w.IDLifetime))
		if b, err = appendProgram(b, w.Update); err != nil {
			return nil, err
		}
		if b = wire.AppendBool(api.AppendMutations(b, w.Mutations), w.Condition != nil); w.Condition != nil {
			if b, err = appendProgram(api.AppendMutations(b, w.Condition.Otherwise), w.Condition.Test); err != nil {
				return nil, err
			}
		}
	}
	return b, nil
}

func (p Programs) decodeWrites(b []byte) (table api.Table, writes []api.RowWrite, err error) {
	r := wire.NewReader(b)
	table = readTable(&r)
	var mutations []api.Mutation
	for count := r.Count(); count > 0 && r.Err() == nil; count-- {
		w := api.RowWrite{Row: r.Bytes(), ID: r.Bytes(), IDLifetime: time.Duration(r.Int())}
		if len(w.ID) == 0 {
			w.ID = nil
		}
		update, err := p.read(&r)
		if w.Update, _ = update.(api.Update); err != nil {
			return table, nil, err
		}
		if cap(mutations)-len(mutations) < 16 && count > 1 {
			mutations = make([]api.Mutation, 0, min(512, 16*count)) // shared, to save an allocation a row
		}
		from := len(mutations)
		mutations = api.ReadMutations(&r, mutations)
		if w.Mutations = mutations[from:]; r.Bool() {
			w.Condition = &api.Condition{Otherwise: api.ReadMutations(&r, nil)}
			if w.Condition.Test, err = p.read(&r); err != nil {
				return table, nil, err
			}
		}
		writes = append(writes, w)
	}
	return table, writes, r.Err()
}

func encodeResults(results []api.WriteResult) []byte {
	b := make([]byte, 0, 3*len(results))
	for i := range results {
		b = api.AppendCells(wire.AppendBool(appendError(b, results[i].Err), results[i].Matched), results[i].Cells)
	}
	return b
}

func decodeResults(b []byte, results []api.WriteResult) error {
	r := wire.NewReader(b)
	for i := range results {
		results[i] = api.WriteResult{Err: readError(&r), Matched: r.Bool(), Cells: api.ReadCells(&r, nil)}
	}
	return r.Err()
}

// encodeRead leaves out req.Window, in favour of windows.
func encodeRead(req *api.BatchRequest, windows []cell.Range) ([]byte, error) {
	b := appendTable(make([]byte, 0, 128*len(windows)), req.Table)
	b = binary.AppendVarint(wire.AppendBool(wire.AppendBool(b, req.Reverse), req.Continued), req.Limit)
	b = binary.AppendUvarint(binary.AppendUvarint(b, req.Snapshot), uint64(len(windows)))
	for _, bounds := range windows {
		ranges := cell.Overlapping(req.Ranges, bounds)
		b = binary.AppendUvarint(api.AppendRange(b, bounds), uint64(len(ranges)))
		for _, keys := range ranges {
			b = api.AppendRange(b, keys)
		}
	}
	return appendProgram(b, req.Program)
}

// window is a BatchRequest's Window, with the Ranges that meet it.
type window struct {
	bounds cell.Range
	ranges []cell.Range
}

func (p Programs) decodeRead(b []byte) (req *api.BatchRequest, windows []window, err error) {
	r := wire.NewReader(b)
	req = new(api.BatchRequest)
	req.Table, req.Reverse, req.Continued, req.Limit, req.Snapshot = readTable(&r), r.Bool(), r.Bool(), r.Int(), r.Uint()
	var ranges []cell.Range
	for left := r.Count(); left > 0 && r.Err() == nil; left-- {
		bounds, from := api.ReadRange(&r), len(ranges)
		for count := r.Count(); count > 0 && r.Err() == nil; count-- {
			ranges = append(ranges, api.ReadRange(&r))
		}
		windows = append(windows, window{bounds, ranges[from:]})
	}
	if req.Program, err = p.read(&r); err != nil {
		return nil, nil, err
	}
	return req, windows, r.Err()
}

// A batch is its rows, with their length, and then its outcome. The length is a
// varint padded to a fixed size, so that the rows are written once, where they are sent from.
const lengthBytes = 5

func startBatch(b []byte) []byte { return append(b, make([]byte, lengthBytes)...) }

// endBatch ends the batch that begins at b[start].
func endBatch(b []byte, start int, batch api.Batch, err error) []byte {
	length := len(b) - start - lengthBytes
	for i := range lengthBytes {
		b[start+i] = byte(length>>(7*i)) | 0x80
	}
	b[start+lengthBytes-1] &^= 0x80
	b = appendError(b, err)
	for _, n := range [...]int64{batch.RowsSeen, batch.CellsSeen, batch.Rows, batch.Bytes} {
		b = binary.AppendVarint(b, n)
	}
	return wire.AppendBytes(wire.AppendBool(wire.AppendBool(b, batch.More), batch.Ended), batch.LastScanned)
}

// readBatch shares r's memory only in the rows.
func readBatch(r *wire.Reader) (fleet.FetchedBatch, error) {
	rows, err := r.Bytes(), readError(r)
	batch := api.Batch{
		ReadStats: api.ReadStats{RowsSeen: r.Int(), CellsSeen: r.Int()}, Rows: r.Int(), Bytes: r.Int(),
		More: r.Bool(), Ended: r.Bool(), LastScanned: slices.Clone(r.Bytes()),
	}
	if r.Err() != nil {
		return fleet.FetchedBatch{}, r.Err()
	}
	return fleet.FetchedBatch{Batch: batch, Rows: api.RowBuffer{Bytes: rows}}, err
}

func encodeChanges(result *api.ChangesResult, err error) []byte {
	b := appendError(nil, err)
	if err != nil {
		return b
	}
	b = binary.AppendVarint(binary.AppendVarint(api.AppendRange(b, result.Tablet), int64(result.Resume)), int64(result.Watermark))
	for _, c := range result.Changes {
		b = wire.AppendBool(wire.AppendBytes(binary.AppendVarint(b, int64(c.Sequence)), c.Row), c.Garbage)
		b = api.AppendMutations(b, c.Mutations)
	}
	return b
}

func decodeChanges(b []byte) (*api.ChangesResult, error) {
	r := wire.NewReader(b)
	if err := readError(&r); err != nil {
		return nil, err
	}
	result := &api.ChangesResult{Tablet: api.ReadRange(&r), Resume: cell.Sequence(r.Int()), Watermark: cell.Sequence(r.Int())}
	for r.More() {
		result.Changes = append(result.Changes, api.Change{
			Sequence: cell.Sequence(r.Int()), Row: r.Bytes(), Garbage: r.Bool(), Mutations: api.ReadMutations(&r, nil),
		})
	}
	return result, r.Err()
}
