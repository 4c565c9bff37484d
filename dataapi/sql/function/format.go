package function

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

func addFormat(l library) {
	l.special("FORMAT", "string, any* -> string", func(s *Site) Impl {
		return func(a []Value) (Value, error) { return format(a[0], a[1:], s.Params[1:]) }
	}).Traits = TakesNull
}

var formatSpecifier = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^%([-+ #0']*)(\d+|\*)?(?:\.(\d+|\*))?([%diouxXfFeEgGstT])`)
})

func format(pattern Value, args []Value, types []*value.Type) (Value, error) {
	if pattern.IsNull() {
		return okNull()
	}
	var out []byte
	used := 0
	for rest := pattern.Text(); rest != ""; {
		if rest[0] != '%' {
			out, rest = append(out, rest[0]), rest[1:]
			continue
		}
		spec := formatSpecifier().FindStringSubmatch(rest)
		if spec == nil {
			return fail("Invalid format specifier in FORMAT: %.10q", rest)
		}
		rest = rest[len(spec[0]):]
		flags, sizes, verb := spec[1], spec[2:4], spec[4][0]
		if verb == '%' {
			out = append(out, '%')
			continue
		}
		if used+strings.Count(spec[0], "*") >= len(args) {
			return fail("Too few arguments to FORMAT for pattern %q", pattern.Text())
		}
		for i := range sizes {
			if sizes[i] == "*" {
				if args[used].IsNull() {
					return okNull()
				}
				if types[used].Kind != value.KindInt64 {
					return fail("Invalid type for a width or precision in FORMAT: %s", types[used])
				}
				sizes[i] = strconv.FormatInt(args[used].Int(), 10)
				used++
			}
			if n, _ := strconv.Atoi(sizes[i]); n >= maxWidth || n <= -maxWidth { // too many digits give the extreme
				return tooLong("a FORMAT field", maxWidth)
			}
		}
		if args[used].IsNull() && verb != 't' && verb != 'T' {
			return okNull()
		}
		field, ok := formatField(flags, sizes[0], sizes[1], verb, types[used], args[used])
		if used++; !ok {
			return fail("Invalid type for argument %d to FORMAT: %%%c cannot format %s", used+1, verb, types[used-1])
		}
		if out = append(out, field...); len(out) > maxText {
			return tooLong("FORMAT", maxText)
		}
	}
	if used < len(args) {
		return fail("Too many arguments to FORMAT for pattern %q", pattern.Text())
	}
	return value.Bytes(out), nil
}

// maxWidth is the most that package fmt pads to.
const maxWidth = 1_000_000

func formatField(flags, width, precision string, verb byte, t *value.Type, v Value) (string, bool) {
	grouped := strings.Contains(flags, "'")
	flags = strings.ReplaceAll(flags, "'", "")
	if strings.HasPrefix(precision, "-") {
		precision = ""
	}
	var operand any
	switch verb {
	case 't', 'T':
		operand, verb = string(appendSQL(nil, t, v, verb == 'T')), 's'
	case 's':
		if operand = v.Text(); t.Kind != value.KindString {
			return "", false
		}
	case 'd', 'i', 'u', 'o', 'x', 'X':
		if operand = v.Int(); t.Kind != value.KindInt64 {
			return "", false
		}
		if verb == 'i' || verb == 'u' {
			verb = 'd'
		}
	default:
		if !t.Is(value.KindFloat32, value.KindFloat64) {
			return "", false
		}
		operand, precision = v.Float(), cmp.Or(precision, "6")
		if !finite(v.Float()) {
			if operand = floatText(v.Float(), 64); verb < 'a' {
				operand = strings.ToUpper(floatText(v.Float(), 64))
			}
			flags, precision, verb = strings.ReplaceAll(flags, "0", ""), "", 's'
		}
	}
	if precision != "" {
		precision = "." + precision
	}
	if grouped && strings.IndexByte("dfFgG", verb) >= 0 {
		operand = groupDigits(fmt.Sprintf("%"+flags+precision+string(verb), operand))
		flags, precision, verb = strings.ReplaceAll(flags, "0", ""), "", 's'
	}
	return fmt.Sprintf("%"+flags+width+precision+string(verb), operand), true
}

// groupDigits puts commas into the first run of digits.
func groupDigits(number string) string {
	start := max(strings.IndexFunc(number, unicode.IsDigit), 0) // %.0d gives 0 no digits
	end := start + strings.IndexFunc(number[start:]+".", func(r rune) bool { return !unicode.IsDigit(r) })
	out := []byte(number[:start])
	for i := start; i < end; i++ {
		if i > start && (end-i)%3 == 0 {
			out = append(out, ',')
		}
		out = append(out, number[i])
	}
	return string(out) + number[end:]
}

// floatText has the digits that a float of so many bits surely holds, or all
// that it needs if those do not read back as it.
func floatText(f float64, bits int) string {
	if !finite(f) {
		return strings.TrimPrefix(strings.ToLower(strconv.FormatFloat(f, 'g', -1, bits)), "+")
	}
	sure, enough := 15, 17
	if bits == 32 {
		sure, enough = 6, 9
	}
	for digits := sure; ; digits++ {
		text := strconv.FormatFloat(f, 'g', digits, bits)
		if back, _ := strconv.ParseFloat(text, bits); back == f || digits == enough {
			return text
		}
	}
}

// appendSQL spells a value for people, or as a literal.
func appendSQL(b []byte, t *value.Type, v Value, literal bool) []byte {
	switch {
	case v.IsNull():
		return append(b, "NULL"...)
	case t.Kind == value.KindMap:
		b = append(b, '{')
		separator := ""
		for key, elem := range v.Entries() {
			b = appendSQL(append(b, separator...), t.Key, key, literal)
			b, separator = appendSQL(append(b, ": "...), t.Elem, elem, literal), ", "
		}
		return append(b, '}')
	case t.Is(value.KindArray, value.KindStruct):
		opening, closing := "[", "]"
		if t.Kind == value.KindStruct {
			if opening, closing = "(", ")"; literal && len(t.Fields) < 2 {
				opening = "STRUCT("
			}
		}
		b = append(b, opening...)
		for i, member := range v.List() {
			if i > 0 {
				b = append(b, ", "...)
			}
			b = appendSQL(b, t.Member(i), member, literal)
		}
		return append(b, closing...)
	case t.Is(value.KindBytes, value.KindProto):
		if literal {
			return append(appendEscaped(append(b, `b"`...), v.Bytes()), '"')
		}
		return appendEscaped(b, v.Bytes())
	}
	text := scalarText(t, v)
	switch floating := t.Is(value.KindFloat32, value.KindFloat64); {
	case floating && finite(v.Float()) && v.Float() == math.Trunc(v.Float()) && !strings.Contains(text, "e"):
		return append(append(b, text...), ".0"...)
	case !literal:
	case floating && !finite(v.Float()):
		return fmt.Appendf(b, "CAST(%q AS %s)", text, t)
	case t.Is(value.KindDate, value.KindTimestamp):
		return fmt.Appendf(b, "%s %q", t, text)
	case t.Is(value.KindString, value.KindEnum):
		return strconv.AppendQuote(b, text)
	}
	return append(b, text...)
}

func appendEscaped(b, data []byte) []byte {
	for _, c := range data {
		switch {
		case c == '\\' || c == '"':
			b = append(b, '\\', c)
		case c < ' ' || c > '~':
			b = fmt.Appendf(b, `\x%02x`, c)
		default:
			b = append(b, c)
		}
	}
	return b
}

// Spell writes a value as a literal.
func Spell(t *value.Type, v Value) string { return string(appendSQL(nil, t, v, true)) }
