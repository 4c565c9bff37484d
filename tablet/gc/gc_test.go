package gc

import (
	"testing"
	"time"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/run"
)

func at(seconds float64) time.Time { return time.Unix(1000, int64(seconds*1e9)) }

// version has its timestamp, and was written, at so many seconds.
func version(timestamp, written float64) run.Entry {
	sequence := cell.SequenceAt(at(written))
	return run.Entry{Timestamp: at(timestamp).UnixMilli(), Sequence: sequence, Since: sequence}
}

func TestWhenCellsAreHidden(t *testing.T) {
	one, tenSeconds := &catalog.Rule{MaxVersions: 1}, &catalog.Rule{MaxAge: 10 * time.Second}
	rewritten := version(5, 20)
	rewritten.Since = cell.SequenceAt(at(5))
	type change struct {
		rule *catalog.Rule
		at   float64
	}
	for _, c := range []struct {
		name   string
		rules  []change
		column []run.Entry
		// from is when the last cell is first hidden, or zero for never.
		from float64
	}{
		{"a second after a newer version", []change{{one, 0}}, []run.Entry{version(5, 5), version(2, 2)}, 6},
		{"a second after it is written", []change{{one, 0}}, []run.Entry{version(5, 5), version(2, 8)}, 9},
		{"a second after it ages", []change{{tenSeconds, 0}}, []run.Entry{version(2, 2)}, 13},
		{"a second after the rule is set", []change{{one, 7}}, []run.Entry{version(5, 5), version(2, 2)}, 8},
		{"while the newer version is rewritten", []change{{one, 0}}, []run.Entry{rewritten, version(2, 2)}, 6},
		{"after its rule is lifted", []change{{one, 0}, {nil, 10}}, []run.Entry{version(5, 5), version(2, 2)}, 6},
		{"unless its rule is lifted in time", []change{{one, 0}, {nil, 5.5}}, []run.Entry{version(5, 5), version(2, 2)}, 0},
		{"not for a version that an earlier rule hid", []change{{tenSeconds, 0}, {one, 20}}, []run.Entry{version(5, 5), version(2, 21)}, 0},
		{"by either half of a union", []change{{&catalog.Rule{Union: []catalog.Rule{*tenSeconds, *one}}, 0}}, []run.Entry{version(5, 5), version(2, 2)}, 6},
		{"by both halves of an intersection", []change{{&catalog.Rule{Intersection: []catalog.Rule{*tenSeconds, *one}}, 0}}, []run.Entry{version(5, 5), version(2, 2)}, 13},
	} {
		var family catalog.Family
		for _, r := range c.rules {
			family.SetRule(r.rule, at(r.at), time.Second)
		}
		for now := 0.25; now < 30; now += 0.5 {
			var judge Judge
			judge.Family(&family, cell.Millis, cell.SequenceAt(at(now)), false)
			judge.Column()
			hidden := false
			for _, e := range c.column {
				hidden = judge.Hidden(&e)
			}
			if want := c.from > 0 && now > c.from; hidden != want {
				t.Errorf("%s: at %vs hidden is %v", c.name, now, hidden)
			}
		}
	}
}
