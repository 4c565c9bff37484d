package function

import (
	"math/bits"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// wide is a signed 128-bit integer.
type wide struct {
	high int64
	low  uint64
}

func wideOf(n int64) wide { return wide{n >> 63, uint64(n)} }

func wideProduct(a, b int64) wide {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return wide{int64(high) - a>>63&b - b>>63&a, low}
}

func (w wide) add(x wide) wide {
	low, carry := bits.Add64(w.low, x.low, 0)
	return wide{w.high + x.high + int64(carry), low}
}

func (w wide) less(x wide) bool { return w.high < x.high || w.high == x.high && w.low < x.low }

// fits reports whether w is an int64.
func (w wide) fits() bool { return w.high == int64(w.low)>>63 }

func (w wide) float() float64 {
	if w.fits() {
		return float64(int64(w.low))
	}
	return float64(w.high)*(1<<64) + float64(w.low)
}

func (w wide) append(b []byte) []byte {
	return value.AppendAll(b, value.Int(w.high), value.Int(int64(w.low)))
}

func readWide(r *value.Reader) wide { return wide{r.Next().Int(), uint64(r.Next().Int())} }
