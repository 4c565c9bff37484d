// Package aggregate combines the writes to one cell of an aggregate family.
package aggregate

import (
	"encoding/binary"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/tablet/aggregate/hll"
	"github.com/tepuidb/tepui/tablet/api"
)

// Merge folds input into state, which is nil for a cell that does not exist
// yet, and otherwise what an earlier Merge returned. The result shares no
// memory with either. Errors are api.Invalid.
func Merge(kind catalog.Aggregate, state, input []byte) ([]byte, error) {
	switch kind {
	case catalog.Sum:
		return mergeInt64(state, input, func(a, b int64) int64 { return a + b })
	case catalog.Min:
		return mergeInt64(state, input, func(a, b int64) int64 { return min(a, b) })
	case catalog.Max:
		return mergeInt64(state, input, func(a, b int64) int64 { return max(a, b) })
	case catalog.HLL:
		merged, err := hll.Fold(state, input)
		if err != nil {
			return nil, api.Errorf(api.Invalid, "%v", err)
		}
		return merged, nil
	default:
		return nil, api.Errorf(api.Invalid, "the family is not an aggregate")
	}
}

func mergeInt64(state, input []byte, combine func(a, b int64) int64) ([]byte, error) {
	value, err := parseInt64(input)
	if err != nil {
		return nil, err
	}
	if state != nil {
		old, err := parseInt64(state)
		if err != nil {
			return nil, err
		}
		value = combine(old, value)
	}
	return binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(value)), nil
}

func parseInt64(state []byte) (int64, error) {
	if len(state) != 8 {
		return 0, api.Errorf(api.Invalid, "an Int64 state has 8 bytes, not %d", len(state))
	}
	return int64(binary.BigEndian.Uint64(state)), nil
}
