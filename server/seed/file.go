package seed

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 8 << 20
	// maxAliasedBytes bounds what the aliases of a file stand for. Each node
	// counts for nodeBytes more than its text.
	maxAliasedBytes = 32 << 20
	nodeBytes       = 32
)

// readDocuments parses a file as JSON if its name says so, and else as YAML.
func readDocuments(path string) ([]*yaml.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s: a seed file may have at most %d MiB; load more with tepui import", path, maxFileBytes>>20)
	}
	at := place{file: path}
	for line := range bytes.Lines(text) {
		if at.line++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, at.errorf("the file is not UTF-8 text")
		}
	}
	if strings.EqualFold(filepath.Ext(path), ".json") {
		return parseJSON(path, text)
	}
	return parseYAML(path, text)
}

var yamlPlace = regexp.MustCompile(`^yaml:(?: line (\d+:))?`)

func parseYAML(path string, text []byte) (documents []*yaml.Node, err error) {
	aliases := &aliasMeter{sizes: map[*yaml.Node]int{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, errors.New(path + ":" + yamlPlace.ReplaceAllString(err.Error(), "$1"))
		}
		if aliases.measure(&document); aliases.excess != nil {
			return nil, place{path, aliases.excess.Line}.errorf("the file's aliases expand to more than %d MiB, or without end", maxAliasedBytes>>20)
		}
		documents = append(documents, document.Content...)
	}
}

// aliasMeter adds up what aliases stand for, without expanding them.
type aliasMeter struct {
	// sizes are those of the anchored nodes that have ended.
	sizes map[*yaml.Node]int
	total int
	// excess is the alias that passed the limit.
	excess *yaml.Node
}

func (m *aliasMeter) measure(n *yaml.Node) int {
	if n.Kind == yaml.AliasNode {
		size, ended := m.sizes[n.Alias]
		if m.total += size; !ended || m.total > maxAliasedBytes {
			m.excess = n
		}
		return size
	}
	size := nodeBytes + len(n.Value)
	for i := 0; i < len(n.Content) && m.excess == nil; i++ {
		size += m.measure(n.Content[i])
	}
	if n.Anchor != "" {
		m.sizes[n] = size
	}
	return size
}

// jsonParser builds YAML's nodes. The YAML parser would refuse some valid JSON,
// such as an emoji written as two \u escapes.
type jsonParser struct {
	*jsontext.Decoder
	place
	text []byte
	// counted is how much of text line accounts for.
	counted int64
}

func parseJSON(path string, text []byte) (documents []*yaml.Node, err error) {
	// Duplicates are left to the check that both forms share.
	p := &jsonParser{Decoder: jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true)), place: place{path, 1}, text: text}
	for {
		document, err := p.value()
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			p.moveTo(syntax.ByteOffset)
			return nil, p.errorf("not valid JSON: %w", syntax.Err)
		} else if err != nil {
			return documents, nil // reading from memory fails only at the end
		}
		documents = append(documents, document)
	}
}

func (p *jsonParser) moveTo(offset int64) {
	offset = min(max(offset, p.counted), int64(len(p.text)))
	p.line += bytes.Count(p.text[p.counted:offset], []byte("\n"))
	p.counted = offset
}

// value returns nil at the end of a list or an object.
func (p *jsonParser) value() (*yaml.Node, error) {
	token, err := p.ReadToken()
	if err != nil {
		return nil, err
	}
	p.moveTo(p.InputOffset())
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: token.String(), Line: p.line}
	switch token.Kind() {
	case ']', '}':
		return nil, nil
	case 'n':
		n.Tag = "!!null"
	case '[':
		n.Kind, n.Tag = yaml.SequenceNode, "!!seq"
	case '{':
		n.Kind, n.Tag = yaml.MappingNode, "!!map"
	}
	for n.Kind != yaml.ScalarNode {
		child, err := p.value()
		if child == nil {
			return n, err
		}
		if n.Content = append(n.Content, child); err != nil {
			return nil, err
		}
	}
	return n, nil
}
