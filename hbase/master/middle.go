package master

import (
	"context"
	"slices"

	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/program"
	"github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

const maxSamples = 128

// sampler keeps evenly spaced keys, however many rows it is given.
type sampler struct {
	keys         [][]byte
	stride, seen int
}

func (s *sampler) Row(row *cell.Row) error {
	if s.seen%s.stride == 0 {
		s.keys = append(s.keys, slices.Clone(row.Key))
	}
	if s.seen++; len(s.keys) == maxSamples {
		for i := range maxSamples / 2 {
			s.keys[i] = s.keys[2*i]
		}
		s.keys, s.stride = s.keys[:maxSamples/2], 2*s.stride
	}
	return nil
}

func (*sampler) Pause([]byte) error { return nil }

// middleKey finds about the middle one of some rows, by reading them.
func (m *Master) middleKey(ctx context.Context, table *schema.Table, rows cell.Range) ([]byte, error) {
	read, err := program.NewRead(&pb.Scan{StoreLimit: new(uint32(1))}, table.Families)
	if err != nil {
		return nil, err
	}
	sample := &sampler{stride: 1}
	if _, err := m.tables.Client.Read(ctx, &api.ReadRequest{Table: table.Ref(), Ranges: []cell.Range{rows}, Program: read}, sample); err != nil {
		return nil, err
	}
	if len(sample.keys) < 2 {
		return nil, exception.DoNotRetry.New("Region not splittable because bestSplitPoint = null: it has fewer than two rows")
	}
	return sample.keys[len(sample.keys)/2], nil
}
