// Package gc decides which cells the garbage-collection rules hide. Reads and
// compactions share it, so a compaction never changes an answer.
//
// A rule with a delay is applied to the column as it stood that long ago. A
// cell is thus hidden that long after it is both written and eligible, and
// never sooner. A replaced rule goes on being applied to the column as it stood
// at the rule's end, so that what it hid stays hidden.
package gc

import (
	"math"
	"slices"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/run"
)

// hold is one rule, applied as of one moment.
type hold struct {
	rule    *catalog.Rule
	horizon cell.Sequence
	micros  int64 // the time from which ages are taken
	rank    int   // how many versions the column had by then, down to the present one
}

// Judge applies a family's rules to one column after another.
type Judge struct {
	holds []hold
	unit  cell.Unit
}

// Family readies the judge for a family's columns as of now. If prompt is set,
// the rule in force also applies with no delay.
func (j *Judge) Family(f *catalog.Family, unit cell.Unit, now cell.Sequence, prompt bool) {
	j.holds, j.unit = j.holds[:0], unit
	for i := range f.Rules {
		period, end := &f.Rules[i], now
		if !period.Until.IsZero() {
			end = min(now, cell.SequenceAt(period.Until))
		}
		if horizon := end - cell.Sequence(period.Delay); horizon >= cell.SequenceAt(period.From) {
			j.holds = append(j.holds, hold{rule: &period.Rule, horizon: horizon, micros: int64(horizon) / 1000})
		}
	}
	if prompt && f.Rule() != nil {
		j.holds = append(j.holds, hold{rule: f.Rule(), horizon: math.MaxInt64, micros: int64(now) / 1000})
	}
}

// Column starts a column.
func (j *Judge) Column() {
	for i := range j.holds {
		j.holds[i].rank = 0
	}
}

// Hidden must be shown every live cell of the column, newest first.
func (j *Judge) Hidden(e *run.Entry) bool {
	// The holds go from oldest to newest, and what one hides is no version to the next.
	for i := range j.holds {
		if h := &j.holds[i]; e.Since <= h.horizon {
			if h.rank++; e.Sequence <= h.horizon && h.eligible(h.rule, j.unit.ToMicros(e.Timestamp)) {
				return true
			}
		}
	}
	return false
}

func (h *hold) eligible(rule *catalog.Rule, micros int64) bool {
	switch {
	case rule.MaxVersions > 0:
		return h.rank > rule.MaxVersions
	case rule.MaxAge > 0:
		return micros < h.micros-rule.MaxAge.Microseconds()
	}
	for i := range rule.Union {
		if h.eligible(&rule.Union[i], micros) {
			return true
		}
	}
	for i := range rule.Intersection {
		if !h.eligible(&rule.Intersection[i], micros) {
			return false
		}
	}
	return len(rule.Intersection) > 0
}

// CountsVersions reports whether deleting a version of a column could make an
// older one ineligible again.
func CountsVersions(f *catalog.Family) bool {
	return slices.ContainsFunc(f.Rules, func(p catalog.RulePeriod) bool { return countsVersions(p.Rule) })
}

func countsVersions(rule catalog.Rule) bool {
	return rule.MaxVersions > 0 || slices.ContainsFunc(rule.Union, countsVersions) ||
		slices.ContainsFunc(rule.Intersection, countsVersions)
}

// ReplacedSince reports whether a rule of the family ended after a moment.
func ReplacedSince(f *catalog.Family, moment cell.Sequence) bool {
	for i := range f.Rules {
		if until := &f.Rules[i].Until; !until.IsZero() && cell.SequenceAt(*until) > moment {
			return true
		}
	}
	return false
}
