package backupquery

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
)

// maxFilterBytes also bounds the parser's recursion.
const maxFilterBytes = 4096

// Predicate reports whether a backup passes a filter.
type Predicate func(*adminpb.Backup) bool

// A token is a quoted string, an operator, a word, or any other character. A
// word that starts with a digit may hold colons, as a bare timestamp does.
var tokenPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"[^"]*"|'[^']*'|[<>!]=|\d[^\s()]*|[^\s()<>=!:"']+|\S`)
})

// Filter compiles a filter. As in Google's other list filters, OR binds more
// tightly than AND:
//
//	all  = any { ["AND"] any }
//	any  = term { "OR" term }
//	term = "NOT" term | "(" all ")" | field operator value
func Filter(filter string) (Predicate, error) {
	if len(filter) > maxFilterBytes {
		return nil, invalid("filter", fmt.Errorf("must be at most %d bytes", maxFilterBytes))
	}
	p := parser{tokenPattern().FindAllString(filter, -1)}
	if len(p.tokens) == 0 {
		return func(*adminpb.Backup) bool { return true }, nil
	}
	predicate, err := p.all()
	if err == nil && len(p.tokens) > 0 {
		err = errors.New("unmatched ')'")
	}
	if err != nil {
		return nil, invalid("filter", err)
	}
	return predicate, nil
}

type parser struct{ tokens []string }

// next is empty at the end.
func (p *parser) next() (token string) {
	if len(p.tokens) > 0 {
		token, p.tokens = p.tokens[0], p.tokens[1:]
	}
	return token
}

func (p *parser) accept(token string) bool {
	return len(p.tokens) > 0 && strings.EqualFold(p.tokens[0], token) && p.next() != ""
}

func (p *parser) all() (Predicate, error) {
	left, err := p.any()
	if err != nil || len(p.tokens) == 0 || p.tokens[0] == ")" {
		return left, err
	}
	p.accept("AND")
	right, err := p.all()
	return func(b *adminpb.Backup) bool { return left(b) && right(b) }, err
}

func (p *parser) any() (Predicate, error) {
	left, err := p.term()
	if err != nil || !p.accept("OR") {
		return left, err
	}
	right, err := p.any()
	return func(b *adminpb.Backup) bool { return left(b) || right(b) }, err
}

func (p *parser) term() (Predicate, error) {
	if p.accept("NOT") {
		inner, err := p.term()
		return func(b *adminpb.Backup) bool { return !inner(b) }, err
	}
	if !p.accept("(") {
		return p.comparison()
	}
	inner, err := p.all()
	if err == nil && !p.accept(")") {
		err = errors.New("unmatched '('")
	}
	return inner, err
}

// outcomes is the results of strings.Compare that satisfy each operator.
var outcomes = map[string][]int{"<": {-1}, "<=": {-1, 0}, "=": {0}, ":": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}

func (p *parser) comparison() (Predicate, error) {
	name, operator, literal := p.next(), p.next(), p.next()
	f, err := findField(name)
	if err != nil {
		return nil, err
	}
	wanted, ok := outcomes[operator]
	if !ok {
		return nil, fmt.Errorf("expected a comparison after '%s', but found '%s'", name, operator)
	}
	if n := len(literal); n >= 2 && (literal[0] == '"' || literal[0] == '\'') {
		literal = literal[1 : n-1]
	} else if n == 0 || strings.ContainsAny(literal[:1], `()<>=!:"'`) {
		return nil, fmt.Errorf("expected a value after '%s %s'", name, operator)
	}
	key, err := f.parse(literal)
	if err != nil {
		return nil, fmt.Errorf("'%s' is not a value of %s", literal, name)
	}
	if operator == ":" && f.text {
		return func(b *adminpb.Backup) bool { return strings.Contains(f.key(b), key) }, nil
	}
	return func(b *adminpb.Backup) bool { return slices.Contains(wanted, strings.Compare(f.key(b), key)) }, nil
}
