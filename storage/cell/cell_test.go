package cell

import "testing"

// SQL rounds to seconds, minutes and hours, which no table has as its unit.
func TestEveryUnitRoundsToItsOwnSteps(t *testing.T) {
	for _, u := range []Unit{Micros, Millis, 1e6, 3600e6} {
		for _, steps := range []int64{-7, 0, 7} {
			at := steps * int64(u)
			got := [...]int64{u.Floor(at - 1), u.Floor(at), u.Ceil(at), u.Ceil(at + 1)}
			if want := [...]int64{steps - 1, steps, steps, steps + 1}; got != want {
				t.Errorf("in steps of %d, the times around %d round to %d, not %d", u, at, got, want)
			}
		}
	}
}
