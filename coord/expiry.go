package coord

import (
	"sync/atomic"
	"time"
)

// expiry is a moment that has passed once either clock says so: the monotonic one
// stops while a machine sleeps, and the other can be set back. Its zero value has passed.
type expiry struct{ sinceEpoch, unixNanos atomic.Int64 }

var epoch = time.Now()

func (e *expiry) inForce() bool {
	now := time.Now()
	return e.sinceEpoch.Load() > int64(now.Sub(epoch)) && e.unixNanos.Load() > now.UnixNano()
}

func (e *expiry) set(t time.Time) {
	e.unixNanos.Store(t.UnixNano())
	e.sinceEpoch.Store(int64(t.Sub(epoch)))
}

func (e *expiry) clear() { e.sinceEpoch.Store(0) }
