package testcontrol

import (
	"cmp"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/prometheus/common/model"

	"github.com/tepuidb/tepui/server/fault"
)

// Duration is written like 250ms, 1h30m or 7d.
type Duration time.Duration

func (d Duration) String() string { return model.Duration(d).String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	if (*model.Duration)(d).UnmarshalText(text) != nil {
		return fmt.Errorf("%q is not a duration such as 250ms, 1h30m or 7d", text)
	}
	return nil
}

// The bodies of requests.
type (
	// Named is for save, restore and forget.
	Named struct {
		Name string `json:"name"`
	}
	// Step is for advance.
	Step struct {
		By Duration `json:"by"`
	}
	// Fault is a fault.Rule.
	Fault struct {
		Kind            string   `json:"kind"`
		Method          string   `json:"method,omitzero"`
		Table           string   `json:"table,omitzero"`
		RowPrefix       string   `json:"row_prefix,omitzero"`
		RowPrefixBase64 []byte   `json:"row_prefix_base64,omitzero"`
		Code            string   `json:"code,omitzero"`
		Delay           Duration `json:"delay,omitzero"`
		Rows            int      `json:"rows,omitzero"`
		Count           *int     `json:"count,omitzero"`
		Share           *float64 `json:"share,omitzero"`
		Seed            uint64   `json:"seed,omitzero"`
	}
)

// Status is the answer to every control.
type Status struct {
	Now      time.Time    `json:"now"`
	Advanced Duration     `json:"advanced"`
	States   []string     `json:"states"`
	Faults   []FaultTally `json:"faults"`
}

// FaultTally is a fault.Tally.
type FaultTally struct {
	Fault
	Hits int `json:"hits"`
}

func (f *Fault) rule() (rule fault.Rule, err error) {
	if f.RowPrefix != "" && f.RowPrefixBase64 != nil {
		return rule, errors.New("give the row prefix as text or in base64, not both")
	}
	rule = fault.Rule{
		Kind: fault.Kind(f.Kind), Method: f.Method, Table: f.Table, RowPrefix: f.RowPrefix + string(f.RowPrefixBase64),
		Delay: time.Duration(f.Delay), Rows: f.Rows, Seed: f.Seed,
	}
	if err := cmp.Or(takeLimit(&rule.Count, f.Count), takeLimit(&rule.Share, f.Share)); err != nil {
		return rule, err
	}
	if f.Code != "" {
		rule.Code, err = fault.ParseCode(f.Code)
	}
	return rule, err
}

// takeLimit refuses a zero, which its writer means as none and a Rule takes as all.
func takeLimit[T int | float64](into, given *T) error {
	if given == nil {
		return nil
	}
	if *into = *given; *given == 0 {
		return errors.New("a count or share of 0 would hit nothing; leave it out to hit every call")
	}
	return nil
}

func describeFault(r fault.Rule) Fault {
	f := Fault{
		Kind: string(r.Kind), Method: r.Method, Table: r.Table, RowPrefix: r.RowPrefix,
		Delay: Duration(r.Delay), Rows: r.Rows, Seed: r.Seed,
	}
	if r.Count != 0 {
		f.Count = &r.Count
	}
	if r.Share != 0 {
		f.Share = &r.Share
	}
	if !utf8.ValidString(r.RowPrefix) {
		f.RowPrefix, f.RowPrefixBase64 = "", []byte(r.RowPrefix)
	}
	if r.Code != 0 {
		f.Code = fault.CodeName(r.Code)
	}
	return f
}
