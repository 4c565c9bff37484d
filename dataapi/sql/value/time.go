package value

import (
	"time"

	"github.com/tepuidb/tepui/tablet/api"
)

// The years 1 to 9999, in days and microseconds from the Unix epoch.
const (
	minDate      = -719162
	maxDate      = 2932896
	minTimestamp = minDate * MicrosPerDay
	maxTimestamp = (maxDate+1)*MicrosPerDay - 1

	// MicrosPerDay is the length of a day in a TIMESTAMP's unit.
	MicrosPerDay = 86_400_000_000
)

// Timestamp makes a TIMESTAMP, if it lies in the supported years.
func Timestamp(micros int64) (Value, error) {
	if micros < minTimestamp || micros > maxTimestamp {
		return Null(), api.Errorf(api.OutOfRange, "Timestamp is out of the supported range: years 1 to 9999")
	}
	return Int(micros), nil
}

// TimestampAt is Timestamp for an instant, cut to microseconds.
func TimestampAt(t time.Time) (Value, error) {
	seconds := min(max(t.Unix(), minTimestamp/1_000_000-1), maxTimestamp/1_000_000+1)
	return Timestamp(seconds*1e6 + int64(t.Nanosecond()/1e3))
}

// Date makes a DATE, if it lies in the supported years.
func Date(days int64) (Value, error) {
	if days < minDate || days > maxDate {
		return Null(), api.Errorf(api.OutOfRange, "Date is out of the supported range: years 1 to 9999")
	}
	return Int(days), nil
}

// Days counts from the Unix epoch to the day that t shows in its own zone.
func Days(t time.Time) int64 {
	year, month, day := t.Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / 86400
}

// CivilDate makes a DATE, if the calendar has that day.
func CivilDate(year, month, day int64) (Value, error) {
	t := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	if y, m, d := t.Date(); int64(y) != year || int64(m) != month || int64(d) != day {
		return Null(), api.Errorf(api.OutOfRange, "Input calculates to invalid date: %04d-%02d-%02d", year, month, day)
	}
	return Date(Days(t))
}

// Time is a TIMESTAMP, in UTC.
func (v Value) Time() time.Time { return time.UnixMicro(v.n).UTC() }

// Midnight is the start of a DATE, in UTC.
func (v Value) Midnight() time.Time { return time.Unix(v.n*86400, 0).UTC() }
