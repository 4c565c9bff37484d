package filter

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tepuidb/tepui/hbase/pb"
)

// The flags of java.util.regex.Pattern that change what matches.
const (
	flagIgnoreCase       = 0x02
	flagComments         = 0x04
	flagMultiline        = 0x08
	flagLiteral          = 0x10
	flagDotAll           = 0x20
	flagCanonicalEqual   = 0x80
	flagUnicodeClasses   = 0x100
	unsupportedJavaFlags = flagComments | flagCanonicalEqual | flagUnicodeClasses
)

const (
	maxPatternBytes = 256 << 10
	// maxPatternSteps limits all the patterns of a filter together, with their
	// repetitions written out. Their memory, and their time for each byte, follow it.
	maxPatternSteps = 256 << 10
)

// javaSyntax finds what Java writes differently from RE2. Quotations and other
// escapes are matched only so that they are passed over whole.
var javaSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\u[[:xdigit:]]{4}|\\[pP]\{\w+\}|\\.`)
})

var javaEscapes = map[string]string{
	`\e`: `\x1b`, `\Z`: `\n?\z`, `\R`: `(?:\r\n|[\n-\r\x{85}\x{2028}\x{2029}])`,
}

var posixClasses = map[string]bool{
	"Lower": true, "Upper": true, "ASCII": true, "Alpha": true, "Digit": true, "Alnum": true, "Punct": true,
	"Graph": true, "Print": true, "Blank": true, "Cntrl": true, "XDigit": true, "Space": true,
}

// translate rewrites a Java pattern for RE2, which then refuses what it lacks.
func translate(pattern string) (string, error) {
	var out strings.Builder
	inClass, at := false, 0
	plain := func(text string) error {
		for i := range len(text) {
			if inClass && (text[i] == '[' || strings.HasPrefix(text[i:], "&&")) {
				return invalid("Tepui does not support nested character classes in a regular expression")
			}
			inClass = text[i] == '[' || inClass && text[i] != ']'
		}
		out.WriteString(text)
		return nil
	}
	for _, span := range javaSyntax().FindAllStringIndex(pattern, -1) {
		if err := plain(pattern[at:span[0]]); err != nil {
			return "", err
		}
		out.WriteString(translateEscape(pattern[span[0]:span[1]], inClass))
		at = span[1]
	}
	err := plain(pattern[at:])
	return out.String(), err
}

func translateEscape(escape string, inClass bool) string {
	kind, rest := escape[1], escape[2:]
	name := strings.Trim(rest, "{}")
	switch {
	case javaEscapes[escape] != "":
		return javaEscapes[escape]
	case kind == 'u' && rest != "":
		return `\x{` + rest + `}`
	case kind != 'p' && kind != 'P' || rest == "":
		return escape
	case !posixClasses[name]:
		return escape[:2] + "{" + strings.TrimPrefix(name, "Is") + "}"
	case kind == 'P':
		name = "^" + name
	}
	class := "[:" + strings.ToLower(name) + ":]"
	if inClass {
		return class
	}
	return "[" + class + "]"
}

// JavaPattern compiles a pattern of java.util.regex.
func JavaPattern(pattern string) (*regexp.Regexp, error) { return new(compiler).pattern(pattern, 0) }

// steps is about the size of a pattern's program. The parser bounds its depth and size.
func steps(re *syntax.Regexp) int {
	total := 0
	for _, sub := range re.Sub {
		total += steps(sub)
	}
	if re.Op == syntax.OpRepeat {
		total *= max(re.Min, re.Max, 1)
	}
	if re.Op == syntax.OpLiteral {
		return len(re.Rune)
	}
	return total + 1
}

func (c *compiler) pattern(pattern string, flags int32) (*regexp.Regexp, error) {
	if flags&unsupportedJavaFlags != 0 {
		return nil, invalid("Tepui does not support the regular expression flags COMMENTS, CANON_EQ and UNICODE_CHARACTER_CLASS")
	}
	if len(pattern) > maxPatternBytes {
		return nil, invalid("a regular expression may have at most %d bytes", maxPatternBytes)
	}
	if flags&flagLiteral != 0 {
		pattern = regexp.QuoteMeta(pattern)
	}
	pattern, err := translate(pattern)
	if err != nil {
		return nil, err
	}
	for flag, prefix := range map[int32]string{flagIgnoreCase: "(?i)", flagMultiline: "(?m)", flagDotAll: "(?s)"} {
		if flags&flag != 0 {
			pattern = prefix + pattern
		}
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, invalid("%.200v (Tepui does not support lookaround, backreferences or possessive quantifiers)", err)
	}
	if c.patternSteps += steps(parsed); c.patternSteps > maxPatternSteps {
		return nil, invalid("the regular expressions are too large: the limit is %d characters, with repetitions written out", maxPatternSteps)
	}
	return regexp.Compile(pattern)
}

// regexString matches if the pattern is found anywhere in the text.
func (c *compiler) regexString(m *pb.RegexStringComparator) (comparator, error) {
	re, err := c.pattern(m.GetPattern(), m.GetPatternFlags())
	if err != nil {
		return nil, err
	}
	switch strings.ToUpper(m.GetCharset()) {
	case "", "UTF-8", "US-ASCII":
		return matching(re.Match), nil
	case "ISO-8859-1":
		return matching(func(stored []byte) bool { return re.Match(fromLatin1(stored)) }), nil
	}
	return nil, invalid("Tepui does not support the charset %.100q in a RegexStringComparator; use UTF-8 or ISO-8859-1", m.GetCharset())
}

func fromLatin1(latin1 []byte) []byte {
	text := make([]byte, 0, 2*len(latin1))
	for _, b := range latin1 {
		text = utf8.AppendRune(text, rune(b))
	}
	return text
}
