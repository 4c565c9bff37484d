package hll

import "math"

// linearLimits are the counts up to which the share of empty registers gives
// the better estimate, by precision (Heule, Nunkesser and Hall, 2013).
var linearLimits = [...]float64{
	4: 10, 20, 40, 80, 220, 400, 900, 1800, 3100, 6500, 11500, 20000, 50000, 120000, 350000,
}

// Estimate is the approximate number of distinct values.
func (s *Sketch) Estimate() int64 {
	s.flush()
	estimate := 0.0
	switch {
	case s.registers != nil:
		estimate = s.denseEstimate()
	case s.entries > 0:
		slots := float64(int(1) << s.precision.sparse)
		estimate = linearCount(slots, max(slots-float64(s.entries), 1))
	}
	if estimate >= math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(math.Round(estimate))
}

func linearCount(slots, empty float64) float64 { return slots * math.Log(slots/empty) }

func (s *Sketch) denseEstimate() float64 {
	var ranks [256]int
	for _, rank := range s.registers {
		ranks[rank]++
	}
	m, empty := float64(len(s.registers)), float64(ranks[0])
	limit := 2.5 * m
	if int(s.precision.dense) < len(linearLimits) {
		limit = linearLimits[s.precision.dense]
	}
	if linear := linearCount(m, empty); linear <= limit {
		return linear
	}
	sum := 0.0
	for rank, n := range ranks {
		sum += math.Ldexp(float64(n), -rank)
	}
	scale := 0.7213 / (1 + 1.079/m) * m * m
	if scale/sum > 5*m {
		return scale / sum
	}
	// Here ZetaSketch takes a bias from empirical tables. Ertl's series (2017)
	// removes the same bias without them.
	for x, weight := empty/m, m; x > 1e-9; weight *= 2 {
		x *= x
		sum += x * weight
	}
	return scale / sum
}
