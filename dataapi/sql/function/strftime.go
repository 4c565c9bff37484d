package function

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

func addTimeText(l library) {
	l.zoned("FORMAT_TIMESTAMP", "string, ts, string? -> string", 2, func(a []Value, zone *time.Location) (Value, error) {
		return formatTime(a[0].Text(), a[1].Time().In(zone), "")
	})
	l.scalar("FORMAT_DATE", "string, date -> string", func(a []Value) (Value, error) {
		return formatTime(a[0].Text(), a[1].Midnight(), clockElements)
	})
	l.zoned("PARSE_TIMESTAMP", "string, string, string? -> ts", 2, func(a []Value, zone *time.Location) (Value, error) {
		if t, ok := scanTime(a[0].Text(), a[1].Text(), zone, ""); ok {
			return value.TimestampAt(t)
		}
		return fail("Failed to parse input string %q", a[1].Text())
	})
	l.scalar("PARSE_DATE", "string, string -> date", func(a []Value) (Value, error) {
		if t, ok := scanTime(a[0].Text(), a[1].Text(), time.UTC, clockElements); ok {
			return dateOf(t)
		}
		return fail("Failed to parse input string %q", a[1].Text())
	})
}

// clockElements end the format elements that a DATE does not have.
const clockElements = "cHIklMPpRrSsTXZz"

var shorthands = map[string]string{
	"%c": "%a %b %e %H:%M:%S %Y", "%D": "%m/%d/%y", "%x": "%m/%d/%y", "%F": "%Y-%m-%d", "%h": "%b", "%R": "%H:%M",
	"%r": "%I:%M:%S %p", "%T": "%H:%M:%S", "%X": "%H:%M:%S", "%n": "\n", "%t": "\t",
}

var layouts = map[string]string{
	"%A": "Monday", "%a": "Mon", "%B": "January", "%b": "Jan", "%d": "02", "%e": "_2", "%H": "15", "%I": "03",
	"%j": "002", "%M": "04", "%m": "01", "%P": "pm", "%p": "PM", "%S": "05", "%y": "06", "%E4Y": "2006",
	"%Z": "MST", "%z": "-0700", "%Ez": "-07:00", "%E*S": "05.999999",
}

var elementSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(?:%E(?:\d\d?S|\*S|4Y|z)|%.|[^%]+|%)`)
})

func cutElement(format string) (element, rest string) {
	element = elementSyntax().FindString(format)
	return element, format[len(element):]
}

func isElementOf(element, letters string) bool {
	return element[0] == '%' && strings.Contains(letters, element[len(element)-1:])
}

// formatTime leaves the ignored elements, and unknown ones, as they are.
func formatTime(format string, t time.Time, ignored string) (Value, error) {
	if len(format) > maxPatternBytes {
		return fail("A time format cannot be longer than %d bytes", maxPatternBytes)
	}
	return value.Bytes(appendTime(nil, format, t, ignored)), nil
}

func appendTime(b []byte, format string, t time.Time, ignored string) []byte {
	for format != "" {
		var element string
		switch element, format = cutElement(format); {
		case element[0] != '%' || isElementOf(element, ignored):
			b = append(b, element...)
		case shorthands[element] != "":
			b = appendTime(b, shorthands[element], t, ignored)
		case layouts[element] != "":
			b = t.AppendFormat(b, layouts[element])
		default:
			b = append(b, computedElement(element, t)...)
		}
	}
	return b
}

func computedElement(element string, t time.Time) string {
	switch element {
	case "%%":
		return "%"
	case "%C":
		return fmt.Sprintf("%02d", t.Year()/100)
	case "%G":
		return strconv.Itoa(isoYear.extract(t))
	case "%g":
		return fmt.Sprintf("%02d", isoYear.extract(t)%100)
	case "%k":
		return fmt.Sprintf("%2d", t.Hour())
	case "%l":
		return fmt.Sprintf("%2s", t.Format("3"))
	case "%Q":
		return strconv.Itoa(quarter.extract(t))
	case "%s":
		return strconv.FormatInt(t.Unix(), 10)
	case "%U":
		return fmt.Sprintf("%02d", week.extract(t))
	case "%u":
		return strconv.Itoa((int(t.Weekday())+6)%7 + 1)
	case "%V":
		return fmt.Sprintf("%02d", isoWeek.extract(t))
	case "%W":
		return fmt.Sprintf("%02d", (week + 1).extract(t))
	case "%w":
		return strconv.Itoa(int(t.Weekday()))
	case "%Y":
		return strconv.Itoa(t.Year())
	}
	if element == "%E" || !strings.HasPrefix(element, "%E") {
		return element
	}
	digits := atoi(element[len("%E") : len(element)-1])
	return strings.TrimSuffix((t.Format("05.000000") + strings.Repeat("0", digits))[:len("05.")+digits], ".")
}

// timeScanner reads text by a format. Later elements override earlier ones.
type timeScanner struct {
	civil
	rest    string
	failed  bool
	yearDay int
	// halfDay marks an hour from 1 to 12, which afternoon then places.
	halfDay, afternoon bool
	unix               *time.Time
}

func scanTime(format, text string, zone *time.Location, refused string) (time.Time, bool) {
	s := timeScanner{civil: civil{year: 1970, month: 1, day: 1, zone: zone}, rest: strings.TrimSpace(text)}
	s.scan(format, refused)
	if s.halfDay {
		if s.hour %= 12; s.afternoon {
			s.hour += 12
		}
	}
	if s.yearDay > 0 {
		t := time.Date(s.year, 1, s.yearDay, 0, 0, 0, 0, time.UTC)
		s.month, s.day, s.failed = int(t.Month()), t.Day(), s.failed || t.Year() != s.year
	}
	ok := !s.failed && s.rest == "" && s.valid()
	if s.unix != nil {
		return *s.unix, ok
	}
	return s.time(), ok
}

func (s *timeScanner) scan(format, refused string) {
	for format != "" && !s.failed {
		var element string
		switch element, format = cutElement(format); {
		case element[0] != '%':
			s.literal(element)
		case isElementOf(element, refused):
			s.failed = true
		case shorthands[element] != "":
			s.scan(shorthands[element], refused)
		default:
			s.element(element)
		}
	}
}

// literal matches text, in which white space stands for any amount of it.
func (s *timeScanner) literal(text string) {
	const space = " \t\n\r\v\f"
	for i := 0; i < len(text) && !s.failed; i++ {
		if strings.IndexByte(space, text[i]) >= 0 {
			s.rest = strings.TrimLeft(s.rest, space)
		} else {
			s.failed = !s.skip(text[i : i+1])
		}
	}
}

func (s *timeScanner) skip(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

// span takes up to limit bytes from a set, and fails if there is none.
func (s *timeScanner) span(set string, limit int) string {
	head := s.rest[:min(limit, len(s.rest))]
	head = head[:len(head)-len(strings.TrimLeft(head, set))]
	s.rest, s.failed = s.rest[len(head):], s.failed || head == ""
	return head
}

const digitSet = "0123456789"

func (s *timeScanner) number(low, high int) int {
	s.skip(" ")
	n := atoi(s.span(digitSet, len(strconv.Itoa(high))))
	s.failed = s.failed || n < low || n > high
	return n
}

// name matches one of count names, whole or cut to three letters.
func (s *timeScanner) name(count int, nameOf func(int) string) int {
	for i := range count {
		full := nameOf(i)
		for _, name := range []string{full, full[:min(len(full), 3)]} {
			if len(s.rest) >= len(name) && strings.EqualFold(s.rest[:len(name)], name) {
				s.rest = s.rest[len(name):]
				return i
			}
		}
	}
	s.failed = true
	return 0
}

func (s *timeScanner) element(element string) {
	switch letter := element[len(element)-1]; letter {
	case '%':
		s.literal("%")
	case 'Y':
		s.year = s.number(1, 9999)
	case 'C':
		s.year = s.number(0, 99)*100 + s.year%100
	case 'y':
		s.year = 1969 + (s.number(0, 99)+31)%100
	case 'm':
		s.month = s.number(1, 12)
	case 'Q':
		s.month = s.number(1, 4)*3 - 2
	case 'B', 'b':
		s.month = 1 + s.name(12, func(i int) string { return time.Month(i + 1).String() })
	case 'A', 'a':
		s.name(7, func(i int) string { return time.Weekday(i).String() })
	case 'd', 'e':
		s.day = s.number(1, 31)
	case 'j':
		s.yearDay = s.number(1, 366)
	case 'H', 'k':
		s.hour, s.halfDay = s.number(0, 23), false
	case 'I', 'l':
		s.hour, s.halfDay = s.number(1, 12), true
	case 'p', 'P':
		s.afternoon = s.name(2, func(i int) string { return [...]string{"AM", "PM"}[i] }) == 1
	case 'M':
		s.minute = s.number(0, 59)
	case 'S':
		if s.second = s.number(0, 60); element != "%S" && s.skip(".") {
			s.micros = fractionMicros(s.span(digitSet, len(s.rest)))
		}
	case 's':
		seconds, err := strconv.ParseInt(s.span("-"+digitSet, 13), 10, 64)
		s.unix, s.failed = new(time.Unix(seconds, 0)), err != nil
	case 'z', 'Z':
		set := "Zz+-:" + digitSet
		if letter == 'Z' {
			set += "ABCDEFGHIJKLMNOPQRSTUVWXYabcdefghijklmnopqrstuvwxy/_"
		}
		if zone, err := parseZone(s.span(set, len(s.rest))); err == nil {
			s.zone = zone
		} else {
			s.failed = true
		}
	default:
		s.failed = true
	}
}
