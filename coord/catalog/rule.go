package catalog

import (
	"reflect"
	"slices"
	"time"
)

// Rule says which cells are garbage. Exactly one field is set.
type Rule struct {
	MaxVersions int           `json:",omitempty"`
	MaxAge      time.Duration `json:",omitempty"`
	// Union collects a cell if any member would, Intersection if all would.
	Union        []Rule `json:",omitempty"`
	Intersection []Rule `json:",omitempty"`
}

// RulePeriod is a rule and the time for which it was in force. A replaced rule
// is kept because it keeps its hold on the cells that it had hidden.
type RulePeriod struct {
	Rule Rule
	// Delay is how long a cell stays readable once it is written and eligible.
	Delay time.Duration
	From  time.Time
	// Until is zero for the rule in force.
	Until time.Time `json:",omitzero"`
}

// Rule is the family's rule in force, or nil if it keeps everything.
func (f *Family) Rule() *Rule {
	if n := len(f.Rules); n > 0 && f.Rules[n-1].Until.IsZero() {
		return &f.Rules[n-1].Rule
	}
	return nil
}

// SetRule replaces the family's rule from now on. A nil rule keeps everything.
func (f *Family) SetRule(rule *Rule, now time.Time, delay time.Duration) {
	periods := slices.Clone(f.Rules)
	if f.Rule() != nil {
		last := &periods[len(periods)-1]
		if last.Delay == delay && reflect.DeepEqual(&last.Rule, rule) {
			return
		}
		last.Until = now
		if now.Sub(last.From) < last.Delay {
			periods = periods[:len(periods)-1] // it never hid anything
		}
	}
	if rule != nil {
		periods = append(periods, RulePeriod{Rule: *rule, Delay: delay, From: now})
	}
	f.Rules = periods
}
