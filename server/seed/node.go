package seed

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"
)

const maxDepth = 64

// place is a line of a seed file.
type place struct {
	file string
	line int
}

func (p place) errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", p.file, p.line, fmt.Errorf(format, args...))
}

// reader walks the nodes of one file. After its first error it yields only zero
// values, so its users need to check just once.
type reader struct{ err error }

// node is a value in a file, or an absent one if Node is nil.
type node struct {
	*yaml.Node
	reader *reader
	place
	depth int
}

func (n node) failf(format string, args ...any) {
	if n.reader.err == nil {
		n.reader.err = n.errorf(format, args...)
	}
}

func (n node) child(raw *yaml.Node) node {
	c := node{reader: n.reader, place: place{n.file, raw.Line}, depth: n.depth + 1}
	if raw.Kind == yaml.AliasNode {
		raw = raw.Alias
	}
	switch {
	case c.depth > maxDepth:
		c.failf("values are nested more than %d deep", maxDepth)
	case raw.ShortTag() == "!!merge":
		c.failf("YAML's merge key << is not supported; use an alias for the whole value, or quote it")
	case raw.Style&yaml.TaggedStyle != 0 && raw.Tag != "!!str" && raw.Tag != "!!binary":
		c.failf("the YAML tag %s is not supported; quote the value if it is text", raw.Tag)
	}
	c.Node = raw
	return c
}

func (n node) absent() bool { return n.Node == nil || n.reader.err != nil }

// empty also holds for a key with nothing after it.
func (n node) empty() bool { return n.absent() || n.ShortTag() == "!!null" }

func (n node) is(kind yaml.Kind) bool { return !n.empty() && n.Kind == kind }

func (n node) expect(kind yaml.Kind, what string) bool {
	if !n.empty() && n.Kind != kind {
		n.failf("expected %s", what)
	}
	return n.is(kind)
}

// items yields the elements of a list.
func (n node) items(what string) iter.Seq[node] {
	return func(yield func(node) bool) {
		for i := 0; n.expect(yaml.SequenceNode, "a list of "+what) && i < len(n.Content); i++ {
			if !yield(n.child(n.Content[i])) {
				return
			}
		}
	}
}

// entries yields a mapping's keys, which must differ, with their values. A
// value is placed at its key's line.
func (n node) entries(what string) iter.Seq2[string, node] {
	return func(yield func(string, node) bool) {
		lines := map[string]int{}
		for i := 0; n.expect(yaml.MappingNode, "a mapping of "+what) && i < len(n.Content); i += 2 {
			key := n.child(n.Content[i])
			name := key.text()
			if line, ok := lines[name]; ok {
				key.failf("%.80q is also on line %d", name, line)
			}
			lines[name] = key.line
			value := n.child(n.Content[i+1])
			if value.line = key.line; !yield(name, value) {
				return
			}
		}
	}
}

// fields is a mapping with known keys.
type fields struct {
	node
	values map[string]node
}

func (n node) fields(known ...string) fields {
	f := fields{n, map[string]node{}}
	list := strings.Join(known, ", ")
	for key, value := range n.entries(list) {
		name := strings.ToLower(key)
		if !slices.Contains(known, name) {
			value.failf("unknown key %.80q; expected one of %s", key, list)
		} else if first, ok := f.values[name]; ok {
			value.failf("%q is also on line %d", name, first.line)
		}
		f.values[name] = value
	}
	return f
}

func (f fields) get(name string) node {
	if value, ok := f.values[name]; ok {
		return value
	}
	return node{reader: f.reader, place: f.place}
}

func (f fields) need(name string) node {
	if f.get(name).absent() {
		f.failf("%q is missing", name)
	}
	return f.get(name)
}

// oneOf finds which of some keys is given, if any is.
func (f fields) oneOf(names ...string) (found string, value node) {
	for _, name := range names {
		if _, ok := f.values[name]; ok && found != "" {
			f.values[name].failf("%q cannot be given with %q", name, found)
		} else if ok {
			found = name
		}
	}
	return found, f.get(found)
}

// text is a scalar as it was written: 007, 1.10 and no are not numbers or booleans.
func (n node) text() string {
	if !n.absent() && n.empty() {
		n.failf(`a value is missing; write "" for an empty one, or quote null and ~`)
	}
	if !n.expect(yaml.ScalarNode, "a single value") {
		return ""
	}
	if n.Tag == "!!binary" {
		return string(n.decode("base64", base64.StdEncoding.DecodeString))
	}
	return n.Value
}

func (n node) decode(form string, decode func(string) ([]byte, error)) []byte {
	if !n.expect(yaml.ScalarNode, "a single value") {
		return []byte(n.text())
	}
	data, err := decode(strings.Join(strings.Fields(n.Value), ""))
	if err != nil {
		n.failf("%.80q is not valid %s", n.Value, form)
	}
	return data
}

func (n node) hex() []byte    { return n.decode("hex", hex.DecodeString) }
func (n node) base64() []byte { return n.decode("base64", base64.StdEncoding.DecodeString) }

// keyword is one of some words, or empty if absent.
func (n node) keyword(words ...string) string {
	word := strings.ToLower(n.text())
	if !n.absent() && !slices.Contains(words, word) {
		n.failf("%.80q is not one of %s", n.Value, strings.Join(words, ", "))
	}
	return word
}

// integer takes only plain decimal, since YAML's versions disagree on 010.
func (n node) integer(bits int) int64 {
	text := n.text()
	v, err := strconv.ParseInt(text, 10, bits)
	if err != nil || strconv.FormatInt(v, 10) != text {
		n.failf("%.80q is not a %d-bit whole number in plain decimal, such as 7 or -20", text, bits)
	}
	return v
}

func (n node) duration() time.Duration {
	d, err := model.ParseDuration(n.text())
	if err != nil {
		n.failf("%.80q is not a duration such as 500ms, 1h30m or 7d", n.text())
	}
	return time.Duration(d)
}

func (n node) micros() int64 {
	text := strings.Replace(strings.ToUpper(n.text()), " ", "T", 1)
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t, err = time.Parse("2006-01-02T15:04:05Z0700", text)
	}
	if err != nil || t.Nanosecond()%1000 != 0 || t.Unix() < 0 {
		n.failf(`%.80q is not a time from 1970 on with a zone, such as 2026-01-02T15:04:05.123Z; a number goes under "timestamp_micros"`, n.text())
	}
	return t.UnixMicro()
}
