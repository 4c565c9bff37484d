package function

import (
	"slices"
	"strings"
	"time"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// Part is a keyword that a function takes as an argument: a date part, or a
// Unicode normal form.
type Part int64

const (
	microsecond Part = iota
	millisecond
	second
	minute
	hour
	day
	week // from Sunday; the next six start on the other days in turn
	_
	_
	_
	_
	_
	lastWeek
	isoWeek
	month
	quarter
	year
	isoYear
	dayOfWeek
	dayOfYear
	date
	nfc
	_
	_
	nfkd
)

var partNames = [...]string{
	"MICROSECOND", "MILLISECOND", "SECOND", "MINUTE", "HOUR", "DAY",
	"WEEK", "WEEK_MONDAY", "WEEK_TUESDAY", "WEEK_WEDNESDAY", "WEEK_THURSDAY", "WEEK_FRIDAY", "WEEK_SATURDAY",
	"ISOWEEK", "MONTH", "QUARTER", "YEAR", "ISOYEAR", "DAYOFWEEK", "DAYOFYEAR", "DATE", "NFC", "NFD", "NFKC", "NFKD",
}

// partSet has a bit for each Part.
type partSet uint32

const (
	fixedParts    partSet = 1<<(day+1) - 1
	calendarParts partSet = 1<<(isoYear+1) - 1<<day
	dateSteps     partSet = 1<<day | 1<<week | 1<<month | 1<<quarter | 1<<year
	dateFields    partSet = calendarParts | 1<<dayOfWeek | 1<<dayOfYear
	normalForms   partSet = 1<<(nfkd+1) - 1<<nfc
)

// ParsePart reads a keyword, with WEEK(MONDAY) written as WEEK_MONDAY.
func ParsePart(name string) (Part, bool) {
	i := slices.Index(partNames[:], strings.TrimSuffix(strings.ToUpper(name), "_SUNDAY"))
	return Part(i), i >= 0
}

// PartArgument is the index of the argument that a function takes a bare
// keyword in, or -1.
func PartArgument(function string) int {
	switch function {
	case "TIMESTAMP_TRUNC", "DATE_TRUNC", "LAST_DAY", "NORMALIZE", "NORMALIZE_AND_CASEFOLD":
		return 1
	case "TIMESTAMP_DIFF", "DATE_DIFF":
		return 2
	}
	return -1
}

// Accepts reports whether the function works with a part.
func (d *definition) Accepts(p Part) bool { return d.parts&(1<<p) != 0 }

// Value is the part as an argument.
func (p Part) Value() Value { return value.Int(int64(p)) }

// IsDate reports whether p is DATE, the one part that EXTRACT gives no number for.
func (p Part) IsDate() bool { return p == date }

func (p Part) String() string { return partNames[p] }

// micros is the length of one of the fixedParts.
func (p Part) micros() int64 { return [...]int64{1, 1e3, 1e6, 60e6, 3600e6, value.MicrosPerDay}[p] }

// months is the length of a part in months, or zero if it is counted in days.
func (p Part) months() int {
	switch p {
	case month:
		return 1
	case quarter:
		return 3
	case year:
		return 12
	}
	return 0
}

func (p Part) weekly() bool { return week <= p && p <= isoWeek }

// startOf is the first day of the period, one of the calendarParts, that holds
// the day t. Both are midnights in UTC.
func (p Part) startOf(t time.Time) time.Time {
	switch {
	case p == isoWeek:
		return (week + 1).startOf(t)
	case p.weekly():
		return t.AddDate(0, 0, -(int(t.Weekday())-int(p-week)+7)%7)
	case p == isoYear:
		y, _ := t.ISOWeek()
		return isoWeek.startOf(time.Date(y, 1, 4, 0, 0, 0, 0, time.UTC))
	case p.months() > 0:
		return time.Date(t.Year(), t.Month()-(t.Month()-1)%time.Month(p.months()), 1, 0, 0, 0, 0, time.UTC)
	}
	return t
}

// ordinal numbers the periods of one of the calendarParts consecutively.
func (p Part) ordinal(t time.Time) int64 {
	switch {
	case p.weekly():
		const wholeWeeksBeforeYearOne = 7 * 200_000
		return (value.Days(p.startOf(t)) + wholeWeeksBeforeYearOne) / 7
	case p == isoYear:
		y, _ := t.ISOWeek()
		return int64(y)
	case p.months() > 0:
		return int64((t.Year()*12 + int(t.Month()) - 1) / p.months())
	}
	return value.Days(t)
}

// extract is the part's number within t.
func (p Part) extract(t time.Time) int {
	if week <= p && p <= lastWeek {
		return (t.YearDay() + 6 - (int(t.Weekday())-int(p-week)+7)%7) / 7
	}
	weekYear, weekNumber := t.ISOWeek()
	return [...]int{
		microsecond: t.Nanosecond() / 1e3, millisecond: t.Nanosecond() / 1e6, second: t.Second(), minute: t.Minute(),
		hour: t.Hour(), day: t.Day(), isoWeek: weekNumber, month: int(t.Month()), quarter: (int(t.Month()) + 2) / 3,
		year: t.Year(), isoYear: weekYear, dayOfWeek: int(t.Weekday()) + 1, dayOfYear: t.YearDay(),
	}[p]
}
