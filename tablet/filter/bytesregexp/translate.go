package bytesregexp

import (
	"bytes"
	"regexp"
	"strings"
)

// translate rewrites a pattern for binaryregexp, which reads patterns as UTF-8
// and lacks \C and (?<name>). Quoted text is spelled out, since a \Q without
// its \E would swallow whatever is put after the pattern.
func translate(pattern []byte) string {
	var out strings.Builder
	inClass := false
	for rest := pattern; len(rest) > 0; {
		starts := func(s string) bool { return bytes.HasPrefix(rest, []byte(s)) }
		n := 1
		switch {
		case !inClass && starts(`\C`):
			out.WriteString(`(?s:.)`)
			rest = rest[2:]
			continue
		case !inClass && starts(`(?<`):
			out.WriteString(`(?P<`)
			rest = rest[3:]
			continue
		case !inClass && starts(`\Q`):
			var quoted []byte
			quoted, rest, _ = bytes.Cut(rest[2:], []byte(`\E`))
			// The empty quote keeps a digit from joining an escape before it.
			out.WriteString(`\Q\E` + regexp.QuoteMeta(latin1(quoted)))
			continue
		case rest[0] == '\\':
			n = min(2, len(rest))
		case !inClass && rest[0] == '[':
			inClass = true
			if starts(`[^`) {
				n++
			}
			if len(rest) > n && rest[n] == ']' {
				n++
			}
		case inClass && starts(`[:`):
			if end := bytes.Index(rest[2:min(len(rest), len("[:^xdigit:]"))], []byte(`:]`)); end >= 0 {
				n = end + 4
			}
		case rest[0] == ']':
			inClass = false
		}
		for _, b := range rest[:n] {
			out.WriteRune(rune(b))
		}
		rest = rest[n:]
	}
	return out.String()
}

func latin1(b []byte) string {
	runes := make([]rune, len(b))
	for i, c := range b {
		runes[i] = rune(c)
	}
	return string(runes)
}
