package function

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/tablet/api"
)

func addJSON(l library) {
	scalar := func(found string) (Value, error) {
		switch found[0] {
		case '{', '[', 'n':
			return okNull()
		case '"':
			return okText(unquoteJSON(found))
		}
		return okText(found)
	}
	query := func(found string) (Value, error) {
		if found == "null" {
			return okNull()
		}
		return value.Bytes(compactJSON(found)), nil
	}
	l.json("JSON_VALUE", "S, string? -> string", standardStep, scalar)
	l.json("JSON_EXTRACT_SCALAR", "S, string? -> string", legacyStep, scalar)
	l.json("JSON_QUERY", "S, string -> string", standardStep, query)
	l.json("JSON_EXTRACT", "S, string -> string", legacyStep, query)
	l.json("JSON_QUERY_ARRAY", "S, string? -> [string]", standardStep, func(found string) (Value, error) {
		if found[0] != '[' {
			return okNull()
		}
		var list []Value
		for _, element := range jsonMembers(found) {
			if list = append(list, value.Bytes(compactJSON(element))); len(list) > maxElements {
				return tooMany("JSON_QUERY_ARRAY")
			}
		}
		return okList(list)
	})
	l.special("TO_JSON_STRING", "any, bool? -> string", func(s *Site) Impl {
		return func(a []Value) (Value, error) {
			text, pretty := appendJSON(nil, s.Params[0], a[0]), optional(a, 1, value.Bool(false))
			if pretty.IsNull() {
				return okNull()
			}
			if pretty.True() {
				var indented bytes.Buffer
				_ = json.Indent(&indented, text, "", "  ") // appendJSON writes valid JSON
				text = indented.Bytes()
			}
			return value.Bytes(text), nil
		}
	}).Traits = TakesNull
}

// The steps of a path. Both dialects capture a plain name, a quoted one and an index.
var (
	standardStep = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:\.([^.\[\]"']+)|\."((?:[^"\\]|\\.)*)"|\[\s*(\d+)\s*\])`)
	})
	legacyStep = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:\.([^.\[\]"']+)|\['((?:[^'\\]|\\.)*)'\]|\[\s*(\d+)\s*\])`)
	})
	pathEscapes = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`) })
)

// jsonStep picks an array's element if index is not negative, else a member.
type jsonStep struct {
	name  string
	index int
}

func parseJSONPath(path string, step *regexp.Regexp) (steps []jsonStep, err error) {
	rest, ok := strings.CutPrefix(path, "$")
	for ok && rest != "" {
		m := step.FindStringSubmatch(rest)
		if ok = m != nil; !ok {
			break
		}
		s := jsonStep{name: m[1] + pathEscapes().Replace(m[2]), index: -1}
		if m[3] != "" {
			s.index = atoi(m[3])
		}
		steps, rest = append(steps, s), rest[len(m[0]):]
	}
	if !ok {
		return nil, api.Errorf(api.OutOfRange, "Invalid JSONPath: %q", path)
	}
	return steps, nil
}

// json adds a function of the JSON text that a path finds. It is NULL if the
// document is invalid or lacks the path.
func (l library) json(name, signatures string, step func() *regexp.Regexp, impl func(found string) (Value, error)) {
	l.special(name, signatures, func(s *Site) Impl {
		parsed := func([]Value) ([]jsonStep, error) { return nil, nil }
		if len(s.Params) > 1 {
			parsed = derive(s, 1, func(path string) ([]jsonStep, error) { return parseJSONPath(path, step()) })
		}
		return func(a []Value) (Value, error) {
			steps, err := parsed(a)
			if err != nil || !json.Valid(a[0].Bytes()) || !utf8.Valid(a[0].Bytes()) {
				return value.Null(), err
			}
			found := strings.TrimSpace(a[0].Text())
			for _, step := range steps {
				if found = step.follow(found); found == "" {
					return okNull()
				}
			}
			return impl(found)
		}
	})
}

func (s jsonStep) follow(text string) string {
	if s.index >= 0 && text[0] == '[' || s.index < 0 && text[0] == '{' {
		i := 0
		for name, member := range jsonMembers(text) {
			if i == s.index || s.index < 0 && unquoteJSON(name) == s.name {
				return member
			}
			i++
		}
	}
	return ""
}

// jsonMembers yields the quoted names, if any, and the values within a valid
// object or array, in order and with repeats, which encoding/json would lose.
func jsonMembers(text string) iter.Seq2[string, string] {
	return func(yield func(name, member string) bool) {
		name, start, depth := "", 1, 0
		for i := 0; i < len(text); i++ {
			switch c := text[i]; {
			case c == '"':
				i += jsonStringLength(text[i:]) - 1
			case c == '{' || c == '[':
				depth++
			case depth > 1 && (c == '}' || c == ']'):
				depth--
			case depth == 1 && c == ':':
				name, start = strings.TrimSpace(text[start:i]), i+1
			case depth == 1 && (c == ',' || c == '}' || c == ']'):
				if member := strings.TrimSpace(text[start:i]); member != "" && !yield(name, member) {
					return
				}
				start = i + 1
			}
		}
	}
}

func jsonStringLength(text string) int {
	i := 1
	for ; text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i + 1
}

func unquoteJSON(quoted string) (text string) {
	if !strings.Contains(quoted, `\`) {
		return quoted[1 : len(quoted)-1]
	}
	_ = json.Unmarshal([]byte(quoted), &text) // part of a valid document
	return text
}

// compactJSON drops white space and needless escapes from valid JSON.
func compactJSON(text string) []byte {
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if c := text[i]; c == '"' {
			size := jsonStringLength(text[i:])
			out = appendJSONString(out, unquoteJSON(text[i:i+size]))
			i += size - 1
		} else if c > ' ' {
			out = append(out, c)
		}
	}
	return out
}

func appendJSONString(b []byte, s string) []byte {
	b = append(b, '"')
	for i := range len(s) {
		if short := strings.IndexByte("\"\\\b\f\n\r\t", s[i]); short >= 0 {
			b = append(b, '\\', `"\bfnrt`[short])
		} else if s[i] < ' ' {
			b = fmt.Appendf(b, `\u%04x`, s[i])
		} else {
			b = append(b, s[i])
		}
	}
	return append(b, '"')
}

func appendJSON(b []byte, t *value.Type, v Value) []byte {
	// closing replaces the comma after the last member, if there was one.
	closing := func(bracket byte) []byte { return append(bytes.TrimSuffix(b, []byte{','}), bracket) }
	switch {
	case v.IsNull():
		return append(b, "null"...)
	case t.Kind == value.KindArray:
		b = append(b, '[')
		for _, member := range v.List() {
			b = append(appendJSON(b, t.Elem, member), ',')
		}
		return closing(']')
	case t.Kind == value.KindStruct:
		b = append(b, '{')
		for i, f := range t.Fields {
			b = append(appendJSON(append(appendJSONString(b, f.Name), ':'), f.Type, v.List()[i]), ',')
		}
		return closing('}')
	case t.Kind == value.KindMap:
		b = append(b, '{')
		for key, elem := range v.Entries() {
			b = append(appendJSON(append(appendJSONString(b, jsonText(t.Key, key)), ':'), t.Elem, elem), ',')
		}
		return closing('}')
	}
	const exactInJavaScript = 1 << 53
	if t.Kind == value.KindBool || t.Kind == value.KindInt64 && -exactInJavaScript <= v.Int() && v.Int() <= exactInJavaScript ||
		t.Is(value.KindFloat32, value.KindFloat64) && finite(v.Float()) {
		return append(b, scalarText(t, v)...)
	}
	return appendJSONString(b, jsonText(t, v))
}

// jsonText is a scalar as it appears within a JSON string.
func jsonText(t *value.Type, v Value) string {
	switch t.Kind {
	case value.KindBytes, value.KindProto:
		return base64.StdEncoding.EncodeToString(v.Bytes())
	case value.KindTimestamp:
		return v.Time().Format("2006-01-02T15:04:05") + fraction(v.Time()) + "Z"
	case value.KindFloat32, value.KindFloat64:
		return strings.Replace(strings.TrimPrefix(strconv.FormatFloat(v.Float(), 'g', -1, 64), "+"), "Inf", "Infinity", 1)
	}
	return scalarText(t, v)
}
