package regionserver

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"time"

	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/filter"
	"github.com/tepuidb/tepui/hbase/ipc"
	"github.com/tepuidb/tepui/hbase/keyvalue"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/program"
	"github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

const (
	// maxCells limits a cell block, since an empty cell grows tenfold once it is decoded.
	maxCells = 1 << 20
)

// checkCells refuses a cell block that has too many cells.
func checkCells(call *ipc.Call) error {
	if len(call.Cells) > maxCells*keyvalue.MinCellBytes {
		if _, _, err := keyvalue.Cut(call.Cells, maxCells+1); err == nil {
			return exception.RequestTooBig.New("the request has more than %d cells; send smaller batches", maxCells)
		}
	}
	return nil
}

// mutation is a client's mutation with its share of the cell block.
type mutation struct {
	*pb.MutationProto
	cells []byte
}

// takeCells must be called for every mutation of a request, in order.
func takeCells(call *ipc.Call, m *pb.MutationProto) (taken mutation, err error) {
	taken.MutationProto = m
	if taken.cells, call.Cells, err = keyvalue.Cut(call.Cells, int(m.GetAssociatedCellCount())); err != nil {
		err = exception.DoNotRetry.New("the cell block does not hold the cells that the request counts: %v", err)
	}
	return taken, err
}

var deleteTypes = map[pb.MutationProto_DeleteType]pb.CellType{
	pb.MutationProto_DELETE_ONE_VERSION:       pb.CellType_DELETE,
	pb.MutationProto_DELETE_MULTIPLE_VERSIONS: pb.CellType_DELETE_COLUMN,
	pb.MutationProto_DELETE_FAMILY:            pb.CellType_DELETE_FAMILY,
	pb.MutationProto_DELETE_FAMILY_VERSION:    pb.CellType_DELETE_FAMILY_VERSION,
}

func (m mutation) timestamp() int64 {
	if m.Timestamp == nil {
		return program.Latest
	}
	return int64(*m.Timestamp)
}

// each visits the mutation's cells, whether they came in the block or inline.
func (m mutation) each(visit func(*keyvalue.Cell) error) error {
	var c keyvalue.Cell
	for block := m.cells; len(block) > 0; {
		block, _ = keyvalue.Next(block, &c) // takeCells checked it
		if err := visit(&c); err != nil {
			return err
		}
	}
	for _, family := range m.ColumnValue {
		for _, v := range family.QualifierValue {
			c = keyvalue.Cell{Row: m.Row, Family: family.Family, Qualifier: v.Qualifier, Value: v.Value, Timestamp: m.timestamp(), Type: deleteTypes[v.GetDeleteType()]}
			if v.Timestamp != nil {
				c.Timestamp = int64(*v.Timestamp)
			}
			if err := visit(&c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m mutation) isDelta() bool {
	return m.GetMutateType() == pb.MutationProto_INCREMENT || m.GetMutateType() == pb.MutationProto_APPEND
}

// step checks a mutation and translates it.
func (s *Server) step(table *schema.Table, m mutation) (step program.Step, err error) {
	if len(m.Row) == 0 || len(m.Row) > keyvalue.MaxRowBytes {
		return step, exception.DoNotRetry.New("a row key must be 1 to %d bytes long, not %d", keyvalue.MaxRowBytes, len(m.Row))
	}
	step.Span, err = filter.Span(m.TimeRange)
	if err := cmp.Or(err, refuseAttributes(m.Attribute)); err != nil {
		return step, err
	}
	step.Silent = bytes.Equal(attribute(m.Attribute, "_rr_"), []byte{0})
	step.Edits = make([]api.Mutation, 0, max(m.GetAssociatedCellCount(), 1))
	step.TTL = ttlOf(attribute(m.Attribute, "_ttl"))
	err = m.each(func(c *keyvalue.Cell) error {
		edit, err := editOf(table, m, c)
		if timestamp := edit.Timestamp; step.TTL != 0 && edit.Op == api.SetCell {
			if edit.ServerTime {
				timestamp = table.Stored.Unit.Floor(s.now().UnixMicro())
			}
			edit.Expiry = program.Expiry(table.Stored.Unit, timestamp, step.TTL)
		}
		step.Edits = append(step.Edits, edit)
		return err
	})
	if err == nil && len(step.Edits) == 0 && m.GetMutateType() == pb.MutationProto_DELETE {
		step.Edits = append(step.Edits, api.Mutation{Op: api.DeleteRow, Bounded: true, Span: cell.Span{Max: m.timestamp()}})
		err = checkTimestamp(m.timestamp())
	}
	return step, err
}

func checkTimestamp(timestamp int64) error {
	if timestamp < 0 {
		return exception.FailedSanityCheck.New("Timestamp cannot be negative. ts=%d", timestamp)
	}
	return nil
}

func editOf(table *schema.Table, m mutation, c *keyvalue.Cell) (edit api.Mutation, err error) {
	family := table.Families.Named(c.Family)
	switch {
	case family == nil:
		return edit, filter.NoFamily(c.Family)
	case !bytes.Equal(c.Row, m.Row):
		return edit, exception.DoNotRetry.New("a cell's row does not match the row of its mutation")
	case len(c.Value) > cell.MaxValueBytes:
		return edit, exception.DoNotRetry.New("Cell with size %d exceeds limit of %d bytes", len(c.Value), cell.MaxValueBytes)
	}
	edit = api.Mutation{Op: api.SetCell, Family: family.ID, Qualifier: c.Qualifier, Value: c.Value, Timestamp: c.Timestamp, ServerTime: c.Timestamp == program.Latest}
	switch m.GetMutateType() {
	default:
		err = exception.DoNotRetry.New("Unsupported mutate type: %d", m.GetMutateType())
	case pb.MutationProto_PUT:
	case pb.MutationProto_DELETE:
		edit, err = deletion(family.ID, c)
	case pb.MutationProto_APPEND:
		edit.Op = api.Append
	case pb.MutationProto_INCREMENT:
		if edit.Op = api.Increment; len(c.Value) != 8 {
			err = program.NotLong(c.Value)
		}
	}
	return edit, cmp.Or(err, checkTimestamp(c.Timestamp))
}

func deletion(family cell.FamilyID, c *keyvalue.Cell) (api.Mutation, error) {
	exactly, upTo := cell.Span{Min: c.Timestamp, Max: c.Timestamp}, cell.Span{Max: c.Timestamp}
	switch c.Type {
	case pb.CellType_DELETE:
		return api.Mutation{Op: api.DeleteColumn, Family: family, Qualifier: c.Qualifier, Span: exactly}, nil
	case pb.CellType_DELETE_COLUMN:
		return api.Mutation{Op: api.DeleteColumn, Family: family, Qualifier: c.Qualifier, Span: upTo}, nil
	case pb.CellType_DELETE_FAMILY_VERSION:
		return api.Mutation{Op: api.DeleteFamily, Family: family, Bounded: true, Span: exactly}, nil
	case pb.CellType_DELETE_FAMILY:
		return api.Mutation{Op: api.DeleteFamily, Family: family, Bounded: true, Span: upTo}, nil
	}
	return api.Mutation{}, exception.DoNotRetry.New("a Delete cannot have a cell of type %d", c.Type)
}

// ttlOf reads a mutation's attribute, in which the largest number means none.
func ttlOf(encoded []byte) time.Duration {
	if len(encoded) != 8 || binary.BigEndian.Uint64(encoded) == math.MaxInt64 {
		return 0
	}
	millis := min(max(int64(binary.BigEndian.Uint64(encoded)), 0), math.MaxInt64/int64(time.Millisecond))
	return max(time.Duration(millis)*time.Millisecond, 1)
}
