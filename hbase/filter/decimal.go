package filter

import (
	"encoding/binary"
	"math/big"

	"github.com/tepuidb/tepui/hbase/pb"
)

// maxDecimalBytes keeps the arithmetic on one cell quick.
const maxDecimalBytes = 4 << 10

// decimal is unscaled / 10^scale.
type decimal struct {
	unscaled *big.Int
	scale    int64
}

// parseDecimal reads a 4-byte scale, then the unscaled value in two's complement.
func parseDecimal(b []byte) (decimal, bool) {
	if len(b) <= 4 || len(b) > maxDecimalBytes {
		return decimal{}, false
	}
	d := decimal{new(big.Int).SetBytes(b[4:]), int64(int32(binary.BigEndian.Uint32(b)))}
	if b[4] >= 0x80 {
		d.unscaled.Sub(d.unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b[4:]))))
	}
	return d, true
}

func (d decimal) compare(e decimal) int {
	if d.scale > e.scale {
		return -e.compare(d)
	}
	// Any power of ten above e's digits gives the same answer, and is cheaper.
	shift := min(e.scale-d.scale, int64(e.unscaled.BitLen()))
	scaled := new(big.Int).Exp(big.NewInt(10), big.NewInt(shift), nil)
	return scaled.Mul(scaled, d.unscaled).Cmp(e.unscaled)
}

func bigDecimal(m *pb.BigDecimalComparator) (comparator, error) {
	operand, ok := parseDecimal(m.Comparable.Value)
	if !ok {
		return nil, invalid("a BigDecimalComparator's operand must be 5 to %d bytes long", maxDecimalBytes)
	}
	return func(stored []byte) (int, error) {
		d, ok := parseDecimal(stored)
		if !ok {
			return 0, unreadable("BigDecimalComparator", stored)
		}
		return operand.compare(d), nil
	}, nil
}
