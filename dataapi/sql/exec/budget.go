package exec

import (
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/tepuidb/tepui/tablet/api"
)

// Budget is the memory that all running sorts and groupings share.
type Budget struct {
	Limit int64
	used  atomic.Int64
}

// account is one goroutine's part of a Budget. Holders add to bytes and then
// call settle. Without a budget it only counts.
type account struct {
	budget          *Budget
	bytes, reserved int
}

func (a *account) settle() error {
	if a.bytes <= a.reserved || a.budget == nil {
		return nil
	}
	return a.reserve()
}

func (a *account) reserve() error {
	const step = 16 << 10
	more := a.bytes - a.reserved + step
	if a.budget.used.Add(int64(more)) > a.budget.Limit {
		a.budget.used.Add(-int64(more))
		return api.Errorf(api.Exhausted, "The query needs more memory to sort or group than is left of the %s that queries share",
			humanize.IBytes(uint64(a.budget.Limit)))
	}
	a.reserved += more
	return nil
}

func (a *account) close() {
	if a.reserved > 0 {
		a.budget.used.Add(-int64(a.reserved))
	}
	a.bytes, a.reserved = 0, 0
}
