// Package yield lets long work make way for short requests. Go's scheduler
// and the kernel's would each let it keep a core for milliseconds at a time.
package yield

import (
	"runtime"
	"time"
)

// turn is how long the work goes on between offers.
const turn = 50 * time.Microsecond

// Pacer's zero value is ready for one goroutine to use.
type Pacer struct {
	// resumed is the end of the last offer.
	resumed time.Time
	// credit is the time worked less the time given away.
	credit time.Duration
}

// Offer gives the core to whoever is waiting for one, if a turn has passed. The
// work gives away no more time than it has had, so a busy machine cannot starve it.
func (p *Pacer) Offer() {
	now := time.Now()
	if p.resumed.IsZero() {
		p.resumed = now
	}
	worked := now.Sub(p.resumed)
	if worked < turn || p.credit+worked < 0 {
		return
	}
	runtime.Gosched()
	yieldThread()
	p.resumed = time.Now()
	p.credit += worked - p.resumed.Sub(now)
}
