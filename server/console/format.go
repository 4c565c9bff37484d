package console

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tepuidb/tepui/coord/catalog"
)

// shownBytes is how much of a value a page shows.
const shownBytes = 400

// asText keeps what is printable, and writes every other byte as \xNN, in the
// form that control.ParseKey reads. Nothing invisible, such as a change of
// direction, can then disguise a key.
func asText(b []byte) string {
	var text strings.Builder
	for len(b) > 0 {
		r, n := utf8.DecodeRune(b)
		switch {
		case r == '\\':
			text.WriteString(`\\`)
		case r != utf8.RuneError && unicode.IsPrint(r):
			text.WriteRune(r)
		default:
			for _, raw := range b[:n] {
				fmt.Fprintf(&text, `\x%02x`, raw)
			}
		}
		b = b[n:]
	}
	return text.String()
}

// formatValue shows a value as "text", "hex" or, if it has 8 bytes, "int".
func formatValue(value []byte, format string) string {
	if format == "int" && len(value) == 8 {
		return strconv.FormatInt(int64(binary.BigEndian.Uint64(value)), 10)
	}
	show := asText
	if format == "hex" {
		show = hex.EncodeToString
	}
	if len(value) > shownBytes {
		return fmt.Sprintf("%s… (%d bytes)", show(value[:shownBytes]), len(value))
	}
	return show(value)
}

func formatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= day && d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d >= time.Second:
		return d.Round(10 * time.Millisecond).String()
	}
	return d.Round(10 * time.Microsecond).String()
}

func formatRule(rule *catalog.Rule) string {
	join := func(rules []catalog.Rule, word string) string {
		parts := make([]string, len(rules))
		for i := range rules {
			if parts[i] = formatRule(&rules[i]); len(rules[i].Union)+len(rules[i].Intersection) > 1 {
				parts[i] = "(" + parts[i] + ")"
			}
		}
		return strings.Join(parts, word)
	}
	switch {
	case rule == nil:
		return "never"
	case rule.MaxVersions > 0:
		return fmt.Sprintf("versions > %d", rule.MaxVersions)
	case rule.MaxAge > 0:
		return "age > " + formatDuration(rule.MaxAge)
	}
	return join(rule.Union, " or ") + join(rule.Intersection, " and ")
}
