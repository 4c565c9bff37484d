package function

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// units is what positions in text count: the characters of a STRING if true,
// else the bytes of BYTES.
type units bool

const characters units = true

func (s *Site) units() units { return s.Params[0].Kind == value.KindString }

func (u units) count(s string) int64 {
	if u {
		return int64(utf8.RuneCountInString(s))
	}
	return int64(len(s))
}

// offset is where the n-th unit starts, counting from 0, or else the length.
func (u units) offset(s string, n int64) int {
	if !u || n >= int64(len(s)) {
		return int(min(n, int64(len(s))))
	}
	for i := range s {
		if n--; n < 0 {
			return i
		}
	}
	return len(s)
}

func (u units) split(s string) []rune {
	if u {
		return []rune(s)
	}
	list := make([]rune, len(s))
	for i := range list {
		list[i] = rune(s[i])
	}
	return list
}

func (u units) join(list []rune) (Value, error) {
	if u {
		return okText(string(list))
	}
	out := make([]byte, len(list))
	for i, r := range list {
		out[i] = byte(r)
	}
	return value.Bytes(out), nil
}

// textual adds a function that needs to know its units.
func (l library) textual(names, signatures string, impl func(u units, s string, a []Value) (Value, error)) *definition {
	return l.special(names, signatures, func(site *Site) Impl {
		u := site.units()
		return func(a []Value) (Value, error) { return impl(u, a[0].Text(), a) }
	})
}

func addText(l library) {
	l.textual("LENGTH", "S -> int", func(u units, s string, _ []Value) (Value, error) { return okInt(u.count(s)) })
	l.scalar("CHAR_LENGTH, CHARACTER_LENGTH", "string -> int", func(a []Value) (Value, error) { return okInt(characters.count(a[0].Text())) })
	l.scalar("BYTE_LENGTH, OCTET_LENGTH", "S -> int", func(a []Value) (Value, error) { return okInt(len(a[0].Text())) })
	l.scalar("STARTS_WITH", "S, S -> bool", func(a []Value) (Value, error) { return okBool(strings.HasPrefix(a[0].Text(), a[1].Text())) })
	l.scalar("ENDS_WITH", "S, S -> bool", func(a []Value) (Value, error) { return okBool(strings.HasSuffix(a[0].Text(), a[1].Text())) })
	l.scalar("CONCAT, ||", "S, S* -> S", func(a []Value) (Value, error) { return joinText("CONCAT", a, "") })
	l.textual("SUBSTR, SUBSTRING", "S, int, int? -> S", substring).Traits = Borrows
	l.textual("LEFT", "S, int -> S", side(func(u units, s string, n int64) string { return s[:u.offset(s, n)] })).Traits = Borrows
	l.textual("RIGHT", "S, int -> S", side(func(u units, s string, n int64) string { return s[u.offset(s, max(u.count(s)-n, 0)):] })).Traits = Borrows
	l.textual("STRPOS", "S, S -> int", instr)
	l.textual("INSTR", "S, S, int?, int? -> int", instr)
	l.textual("LPAD", "S, int, S? -> S", pad("LPAD"))
	l.textual("RPAD", "S, int, S? -> S", pad("RPAD"))
	const trimming = "string, string? -> string; bytes, bytes -> bytes"
	l.textual("TRIM", trimming, trim(true, true)).Traits = Borrows
	l.textual("LTRIM", trimming, trim(true, false)).Traits = Borrows
	l.textual("RTRIM", trimming, trim(false, true)).Traits = Borrows
	l.textual("UPPER", "S -> S", recase(unicode.ToUpper, cases.Upper))
	l.textual("LOWER", "S -> S", recase(unicode.ToLower, cases.Lower))
	l.textual("SPLIT", "string, string? -> [string]; bytes, bytes -> [bytes]", split)
	l.textual("TRANSLATE", "S, S, S -> S", translate)
	l.textual("REVERSE", "S -> S", func(u units, s string, _ []Value) (Value, error) {
		list := u.split(s)
		slices.Reverse(list)
		return u.join(list)
	})
	l.scalar("REPEAT", "S, int -> S", repeat)
	l.scalar("REPLACE", "S, S, S -> S", replace)
	l.scalar("INITCAP", "string, string? -> string", initcap)
	l.scalar("SOUNDEX", "string -> string", soundex)
	l.scalar("NORMALIZE", "string, part? -> string", func(a []Value) (Value, error) {
		return okText(normalForm(a).String(a[0].Text()))
	}).parts = normalForms
	l.scalar("NORMALIZE_AND_CASEFOLD", "string, part? -> string", func(a []Value) (Value, error) {
		form := normalForm(a)
		return okText(form.String(cases.Fold().String(form.String(a[0].Text()))))
	}).parts = normalForms
}

func normalForm(a []Value) norm.Form {
	return [...]norm.Form{norm.NFC, norm.NFD, norm.NFKC, norm.NFKD}[Part(optional(a, 1, nfc.Value()).Int())-nfc]
}

func joinText(name string, pieces []Value, separator string) (Value, error) {
	size := 0
	for _, piece := range pieces {
		size += len(piece.Text()) + len(separator)
	}
	if size > maxText {
		return tooLong(name, maxText)
	}
	out := make([]byte, 0, size)
	for i, piece := range pieces {
		if i > 0 {
			out = append(out, separator...)
		}
		out = append(out, piece.Text()...)
	}
	return value.Bytes(out), nil
}

func substring(u units, s string, a []Value) (Value, error) {
	position, length := a[1].Int(), optional(a, 2, value.Int(math.MaxInt64)).Int()
	if length < 0 {
		return fail("Third argument in SUBSTR() cannot be negative")
	}
	if position < 0 {
		position += u.count(s) + 1
	}
	s = s[u.offset(s, max(position, 1)-1):]
	return okText(s[:u.offset(s, length)])
}

func side(take func(u units, s string, n int64) string) func(units, string, []Value) (Value, error) {
	return func(u units, s string, a []Value) (Value, error) {
		if a[1].Int() < 0 {
			return fail("Second argument in LEFT() or RIGHT() cannot be negative")
		}
		return okText(take(u, s, a[1].Int()))
	}
}

// instr counts overlapping occurrences, backwards if the position is negative.
func instr(u units, s string, a []Value) (Value, error) {
	sought, position, occurrence := a[1].Text(), optional(a, 2, value.Int(1)).Int(), optional(a, 3, value.Int(1)).Int()
	if position == 0 || occurrence < 1 {
		return fail("INSTR needs a position other than 0 and a positive occurrence")
	}
	skip := position - 1
	if position < 0 {
		skip = u.count(s) + position
	}
	if skip < 0 || skip > u.count(s) {
		return okInt(0)
	}
	// Where matches overlap, the gap between the last two tends to repeat. Checking
	// just that many more bytes keeps a long run of them from taking quadratic time.
	at, gap, step := -1, 0, cmp.Compare(position, 0)
	for from := u.offset(s, skip); from >= 0 && from <= len(s); from = at + step {
		last, overlap := at, 0 < gap && gap < len(sought)
		switch {
		case overlap && step > 0 && strings.HasPrefix(s[at+len(sought):], sought[len(sought)-gap:]),
			overlap && step < 0 && strings.HasSuffix(s[:at], sought[:gap]):
			at += step * gap
		case step < 0:
			at = strings.LastIndex(s[:min(from+len(sought), len(s))], sought)
		default:
			if at = strings.Index(s[from:], sought); at >= 0 {
				at += from
			}
		}
		if at < 0 {
			break
		}
		if occurrence--; occurrence == 0 {
			return okInt(u.count(s[:at]) + 1)
		}
		if last >= 0 {
			gap = step * (at - last)
		}
	}
	return okInt(0)
}

func pad(name string) func(units, string, []Value) (Value, error) {
	return func(u units, s string, a []Value) (Value, error) {
		length, pattern := a[1].Int(), optional(a, 2, value.Text(" ")).Text()
		switch {
		case length < 0:
			return fail("Second argument (output size) for %s cannot be negative", name)
		case length > maxPadding:
			return tooLong(name, maxPadding)
		case pattern == "":
			return fail("Third argument (pattern) for %s cannot be empty", name)
		case length <= u.count(s):
			return okText(s[:u.offset(s, length)])
		}
		missing, period := length-u.count(s), u.count(pattern)
		padding := strings.Repeat(pattern, int(missing/period)) + pattern[:u.offset(pattern, missing%period)]
		if name == "LPAD" {
			return okText(padding + s)
		}
		return okText(s + padding)
	}
}

func trim(left, right bool) func(units, string, []Value) (Value, error) {
	return func(u units, s string, a []Value) (Value, error) {
		unwanted := unicode.IsSpace
		if len(a) > 1 {
			set := u.split(a[1].Text())
			slices.Sort(set)
			unwanted = func(r rune) bool { _, found := slices.BinarySearch(set, r); return found }
		}
		if u == characters && left {
			s = strings.TrimLeftFunc(s, unwanted)
		}
		if u == characters && right {
			s = strings.TrimRightFunc(s, unwanted)
		}
		for u != characters && left && s != "" && unwanted(rune(s[0])) {
			s = s[1:]
		}
		for u != characters && right && s != "" && unwanted(rune(s[len(s)-1])) {
			s = s[:len(s)-1]
		}
		return okText(s)
	}
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

func recase(simple func(rune) rune, full func(language.Tag, ...cases.Option) cases.Caser) func(units, string, []Value) (Value, error) {
	return func(u units, s string, a []Value) (Value, error) {
		if bool(u) && !isASCII(s) {
			return okText(full(language.Und).String(s))
		}
		return mapBytes(a[0].Bytes(), func(i int) byte {
			if s[i] >= utf8.RuneSelf {
				return s[i]
			}
			return byte(simple(rune(s[i])))
		})
	}
}

func split(u units, s string, a []Value) (Value, error) {
	delimiter := optional(a, 1, value.Text(",")).Text()
	if len(s) > maxElements && strings.Count(s, delimiter) >= maxElements {
		return tooMany("SPLIT")
	}
	var pieces []Value
	if delimiter != "" || s == "" {
		pieces = make([]Value, 0, strings.Count(s, delimiter)+1)
		for more := true; more; {
			var piece string
			piece, s, more = strings.Cut(s, delimiter)
			pieces, more = append(pieces, value.Text(piece)), more && delimiter != ""
		}
	}
	for s != "" {
		size := u.offset(s, 1)
		pieces, s = append(pieces, value.Text(s[:size])), s[size:]
	}
	return okList(pieces)
}

func translate(u units, s string, a []Value) (Value, error) {
	const dropped = -1
	targets, table := u.split(a[2].Text()), map[rune]rune{}
	for i, r := range u.split(a[1].Text()) {
		if _, repeated := table[r]; repeated {
			return fail("Duplicate character %q in TRANSLATE source characters", r)
		}
		if table[r] = dropped; i < len(targets) {
			table[r] = targets[i]
		}
	}
	var out []rune
	for _, r := range u.split(s) {
		if target, listed := table[r]; !listed {
			out = append(out, r)
		} else if target != dropped {
			out = append(out, target)
		}
	}
	return u.join(out)
}

func repeat(a []Value) (Value, error) {
	s, times := a[0].Text(), a[1].Int()
	switch {
	case times < 0:
		return fail("Second argument (repeat count) for REPEAT cannot be negative")
	case s != "" && times > int64(maxPadding/len(s)):
		return tooLong("REPEAT", maxPadding)
	}
	return okText(strings.Repeat(s, int(times)))
}

func replace(a []Value) (Value, error) {
	s, from, to := a[0].Text(), a[1].Text(), a[2].Text()
	switch {
	case from == "":
		return a[0], nil
	case len(s)+strings.Count(s, from)*(len(to)-len(from)) > maxText:
		return tooLong("REPLACE", maxText)
	}
	return okText(strings.ReplaceAll(s, from, to))
}

func initcap(a []Value) (Value, error) {
	delimiters := []rune(optional(a, 1, value.Text(" \t\n\v\f\r[](){}/|\\<>!?@\"^#$&~_,.:;*%+-")).Text())
	slices.Sort(delimiters)
	wordStart := true
	return okText(strings.Map(func(r rune) rune {
		starts := wordStart
		_, wordStart = slices.BinarySearch(delimiters, r)
		switch {
		case wordStart:
			return r
		case starts:
			return unicode.ToUpper(r)
		}
		return unicode.ToLower(r)
	}, a[0].Text()))
}

func soundex(a []Value) (Value, error) {
	// H and W, marked -, do not part equal codes as vowels do.
	const codes, length = "0123012-02245501262301-202", 4
	var out []byte
	var last byte
	for _, b := range a[0].Bytes() {
		letter := (b | 0x20) - 'a'
		if letter >= 26 || len(out) == length {
			continue
		}
		switch code := codes[letter]; {
		case len(out) == 0:
			out, last = append(out, b), code
		case code != '-' && code != last:
			if last = code; code != '0' {
				out = append(out, code)
			}
		}
	}
	if len(out) == 0 {
		return okText("")
	}
	return value.Bytes(append(out, "000"...)[:length]), nil
}
