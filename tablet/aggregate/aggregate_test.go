package aggregate_test

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/tablet/aggregate"
	"github.com/tepuidb/tepui/tablet/api"
)

func TestMergeInt64(t *testing.T) {
	for _, test := range []struct {
		kind   catalog.Aggregate
		inputs []int64
		want   int64
	}{
		{catalog.Sum, []int64{5, -7, 3}, 1},
		{catalog.Sum, []int64{math.MaxInt64, 1}, math.MinInt64},
		{catalog.Min, []int64{5, 3, 9}, 3},
		{catalog.Min, []int64{5, -3, 9}, -3},
		{catalog.Max, []int64{-5, -3, -9}, -3},
	} {
		var state []byte
		for _, input := range test.inputs {
			var err error
			if state, err = aggregate.Merge(test.kind, state, binary.BigEndian.AppendUint64(nil, uint64(input))); err != nil {
				t.Fatal(err)
			}
		}
		if got := int64(binary.BigEndian.Uint64(state)); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func TestMergeRefusesMalformedInput(t *testing.T) {
	for _, kind := range []catalog.Aggregate{catalog.Plain, catalog.Sum, catalog.Min, catalog.Max, catalog.HLL} {
		if _, err := aggregate.Merge(kind, nil, []byte("abc")); api.KindOf(err) != api.Invalid {
			t.Errorf("aggregate %d: got %v", kind, err)
		}
	}
}
