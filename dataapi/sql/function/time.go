package function

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // a static binary may run where there is no zone database

	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

var zoneOffset = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:UTC)?([-+])(\d\d?)(?::?([0-5]\d))?$`)
})

// zones holds the named zones loaded so far.
var zones sync.Map

func parseZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	if name == "Z" || name == "z" {
		return time.UTC, nil
	}
	if m := zoneOffset().FindStringSubmatch(name); m != nil {
		if seconds := atoi(m[2])*3600 + atoi(m[3])*60; seconds < 15*3600 {
			return time.FixedZone("UTC"+strings.TrimPrefix(name, "UTC"), atoi(m[1]+"1")*seconds), nil
		}
	} else if name != "" && name != "Local" && !strings.Contains(name, ".") && !strings.Contains(name, "//") {
		name = strings.Clone(name)
		if zone, err := time.LoadLocation(name); err == nil {
			zones.Store(name, zone)
			return zone, nil
		}
	}
	return nil, api.Errorf(api.OutOfRange, "Invalid time zone: %q", name)
}

// atoi reads digits that a pattern has matched. None are zero.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// zoned adds a function whose argument at an index, if given, is a time zone.
func (l library) zoned(names, signatures string, index int, impl func(a []Value, zone *time.Location) (Value, error)) *definition {
	return l.special(names, signatures, func(s *Site) Impl {
		if len(s.Params) <= index {
			return func(a []Value) (Value, error) { return impl(a, time.UTC) }
		}
		parsed := derive(s, index, parseZone)
		return func(a []Value) (Value, error) {
			zone, err := parsed(a)
			if err != nil {
				return value.Null(), err
			}
			return impl(a, zone)
		}
	})
}

func dateOf(t time.Time) (Value, error) { return value.Date(value.Days(t)) }

// midnightIn is when the day that t shows begins in a zone.
func midnightIn(t time.Time, zone *time.Location) (Value, error) {
	return value.TimestampAt(time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, zone))
}

func addToTimestamp(start Value, n int64, part Part) (Value, error) {
	if sum := wideOf(start.Int()).add(wideProduct(n, part.micros())); sum.fits() {
		return value.Timestamp(int64(sum.low))
	}
	return value.Timestamp(math.MaxInt64)
}

// addToDate stops at the end of a month that is too short for the day.
func addToDate(start Value, n int64, part Part) (Value, error) {
	const beyondAnyDate = 1 << 22
	n = min(max(n, -beyondAnyDate), beyondAnyDate)
	switch part {
	case day:
		return value.Date(start.Int() + n)
	case week:
		return value.Date(start.Int() + 7*n)
	}
	t := start.Midnight()
	first := month.startOf(t).AddDate(0, int(n)*part.months(), 0)
	return dateOf(first.AddDate(0, 0, min(t.Day(), first.AddDate(0, 1, -1).Day())-1))
}

func addTime(l library) {
	for name, unit := range map[string]cell.Unit{"SECONDS": 1e6, "MILLIS": 1e3, "MICROS": 1} {
		l.scalar("TIMESTAMP_"+name+", TIMESTAMP_FROM_UNIX_"+name, "int -> ts", func(a []Value) (Value, error) {
			if micros, ok := multiplyInts(a[0].Int(), int64(unit)); ok {
				return value.Timestamp(micros)
			}
			return value.Timestamp(math.MaxInt64)
		})
		l.scalar("TIMESTAMP_FROM_UNIX_"+name, "ts -> ts", identity)
		l.scalar("UNIX_"+name, "ts -> int", func(a []Value) (Value, error) { return okInt(unit.Floor(a[0].Int())) })
	}
	for name, sign := range map[string]int64{"ADD": 1, "SUB": -1} {
		l.scalar("TIMESTAMP_"+name, "ts, int, part -> ts", func(a []Value) (Value, error) {
			return addToTimestamp(a[0], sign*a[1].Int(), Part(a[2].Int()))
		}).parts = fixedParts
		l.scalar("DATE_"+name, "date, int, part -> date", func(a []Value) (Value, error) {
			return addToDate(a[0], sign*a[1].Int(), Part(a[2].Int()))
		}).parts = dateSteps
	}
	l.scalar("TIMESTAMP_DIFF", "ts, ts, part -> int", func(a []Value) (Value, error) {
		return okInt((a[0].Int() - a[1].Int()) / Part(a[2].Int()).micros())
	}).parts = fixedParts
	l.zoned("TIMESTAMP_TRUNC", "ts, part, string? -> ts", 2, truncateTimestamp).parts = fixedParts | calendarParts
	l.zoned("EXTRACT", "ts, part, string? -> int", 2, func(a []Value, zone *time.Location) (Value, error) {
		return okInt(Part(a[1].Int()).extract(a[0].Time().In(zone)))
	}).parts = fixedParts | dateFields
	l.zoned("TIMESTAMP", "string, string? -> ts", 1, func(a []Value, zone *time.Location) (Value, error) {
		return parseTimestamp(a[0].Text(), zone, len(a) == 1)
	})
	l.zoned("TIMESTAMP", "date, string? -> ts", 1, func(a []Value, zone *time.Location) (Value, error) { return midnightIn(a[0].Midnight(), zone) })
	l.scalar("TIMESTAMP", "ts -> ts", identity)
	l.zoned("STRING", "ts, string? -> string", 1, func(a []Value, zone *time.Location) (Value, error) {
		return okText(timestampText(a[0].Time().In(zone)))
	})
	addDates(l)
}

func truncateTimestamp(a []Value, zone *time.Location) (Value, error) {
	t, part := a[0].Time().In(zone), Part(a[1].Int())
	if part >= day {
		return midnightIn(part.startOf(value.Int(value.Days(t)).Midnight()), zone)
	}
	_, seconds := t.Zone()
	offset := int64(seconds) * 1e6
	return value.Timestamp(cell.Unit(part.micros()).Floor(a[0].Int()+offset)*part.micros() - offset)
}

func addDates(l library) {
	l.scalar("DATE", "int, int, int -> date", func(a []Value) (Value, error) { return value.CivilDate(a[0].Int(), a[1].Int(), a[2].Int()) })
	l.scalar("DATE", "date -> date", identity)
	l.scalar("DATE", "string -> date", func(a []Value) (Value, error) { return parseDate(a[0].Text()) })
	l.zoned("DATE", "ts, string? -> date", 1, func(a []Value, zone *time.Location) (Value, error) { return dateOf(a[0].Time().In(zone)) })
	l.scalar("DATE_FROM_UNIX_DATE", "int -> date", func(a []Value) (Value, error) { return value.Date(a[0].Int()) })
	l.scalar("UNIX_DATE", "date -> int", identity)
	l.scalar("EXTRACT", "date, part -> int", func(a []Value) (Value, error) {
		return okInt(Part(a[1].Int()).extract(a[0].Midnight()))
	}).parts = dateFields
	l.scalar("DATE_DIFF", "date, date, part -> int", func(a []Value) (Value, error) {
		part := Part(a[2].Int())
		return okInt(part.ordinal(a[0].Midnight()) - part.ordinal(a[1].Midnight()))
	}).parts = calendarParts
	l.scalar("DATE_TRUNC", "date, part -> date", func(a []Value) (Value, error) {
		return dateOf(Part(a[1].Int()).startOf(a[0].Midnight()))
	}).parts = calendarParts
	l.scalar("LAST_DAY", "date, part? -> date", func(a []Value) (Value, error) {
		part := Part(optional(a, 1, month.Value()).Int())
		// Any day of the next period leads to that period's start.
		months, days := part.months(), 7
		if part == isoYear {
			months = 13
		}
		return dateOf(part.startOf(part.startOf(a[0].Midnight()).AddDate(0, months, days)).AddDate(0, 0, -1))
	}).parts = calendarParts &^ (1 << day)
}

var timestampSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(\d{4})-(\d\d?)-(\d\d?)(?:[ Tt](\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d{1,6})0{0,3})?)?)? ?(\S*)\s*$`)
})

func parseDate(text string) (Value, error) {
	t, err := time.Parse("2006-1-2", strings.TrimSpace(text))
	if err != nil {
		return fail("Invalid date: %q", text)
	}
	return dateOf(t)
}

// parseTimestamp reads the canonical form, in zone unless it may and does name one.
func parseTimestamp(text string, zone *time.Location, mayNameZone bool) (Value, error) {
	m := timestampSyntax().FindStringSubmatch(text)
	if m == nil || m[8] != "" && !mayNameZone {
		return fail("Invalid timestamp: %q", text)
	}
	c := civil{
		year: atoi(m[1]), month: atoi(m[2]), day: atoi(m[3]),
		hour: atoi(m[4]), minute: atoi(m[5]), second: atoi(m[6]), micros: fractionMicros(m[7]), zone: zone,
	}
	var err error
	if m[8] != "" {
		c.zone, err = parseZone(m[8])
	}
	if err != nil || !c.valid() {
		return fail("Invalid timestamp: %q", text)
	}
	return value.TimestampAt(c.time())
}

func fractionMicros(digits string) int { return atoi((digits + "000000")[:6]) }

// civil is a time as it is written.
type civil struct {
	year, month, day, hour, minute, second, micros int
	zone                                           *time.Location
}

// valid allows a leap second, which becomes the start of the next minute.
func (c *civil) valid() bool {
	_, err := value.CivilDate(int64(c.year), int64(c.month), int64(c.day))
	return err == nil && c.hour < 24 && c.minute < 60 && c.second <= 60
}

func (c *civil) time() time.Time {
	return time.Date(c.year, time.Month(c.month), c.day, c.hour, c.minute, c.second, c.micros*1e3, c.zone)
}

// fraction is the part of t below a second, in groups of three digits.
func fraction(t time.Time) string {
	return strings.TrimSuffix(strings.TrimSuffix(t.Format(".000000"), ".000000"), "000")
}

func timestampText(t time.Time) string {
	return t.Format(time.DateTime) + fraction(t) + strings.TrimSuffix(t.Format("-07:00"), ":00")
}
