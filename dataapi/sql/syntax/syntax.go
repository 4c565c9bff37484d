// Package syntax parses Bigtable's dialect of GoogleSQL.
//
// The parser is memefish, which reads Spanner's dialect. What only Bigtable's
// has is first rewritten, token by token, into forms that memefish reads, with
// marker names that a user cannot write. Positions in errors are mapped back to
// the user's text.
package syntax

import (
	"errors"
	"fmt"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/cloudspannerecosystem/memefish"
	"github.com/cloudspannerecosystem/memefish/ast"
	"github.com/cloudspannerecosystem/memefish/token"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// The limits on a statement. memefish's time grows faster than nesting depth.
const (
	maxBytes  = 1 << 20
	maxTokens = 100_000
	maxDepth  = 100
)

// The markers, each with what it stands for.
const (
	markerPrefix = "$$"

	Interval  = "$$interval"  // INTERVAL n DAY: $$interval(n, DAY)
	Map       = "$$map"       // MAP<K, V>: STRUCT<$$map K, V>
	From      = "$$from"      // (FROM t ...): (SELECT $$from FROM t ...)
	Over      = "$$over"      // f() OVER (PARTITION BY a ORDER BY b): f()[$$over(0, a ORDER BY b)]
	Frame     = "$$frame"     // ROWS 2 PRECEDING, after Over: [$$frame('ROWS', 'PRECEDING', 2, 'CURRENT', NULL)]
	Extend    = "$$extend"    // |> EXTEND a: |> SELECT $$extend, a
	Drop      = "$$drop"      // |> DROP a: |> SELECT $$drop, a
	Rename    = "$$rename"    // |> RENAME a AS b: |> SELECT $$rename, a AS b
	Distinct  = "$$distinct"  // |> DISTINCT: |> SELECT $$distinct
	Aggregate = "$$aggregate" // |> AGGREGATE a GROUP BY b: |> SELECT $$aggregate, a, $$group, b
	Group     = "$$group"
	Order     = "$$order" // |> ORDER BY a: |> SELECT $$order(0 ORDER BY a)
)

// Marker is the marker that a node consists of or calls, or else empty.
func Marker(node ast.Node) string {
	switch n := node.(type) {
	case *ast.ExprSelectItem:
		return Marker(n.Expr)
	case *ast.ExprArg:
		return Marker(n.Expr)
	case *ast.CallExpr:
		return Marker(n.Func.Idents[0])
	case *ast.Ident:
		if n != nil && strings.HasPrefix(n.Name, markerPrefix) {
			return n.Name
		}
	}
	return ""
}

// Statement is a parsed query.
type Statement struct {
	Query *ast.QueryStatement

	text string
	// origins maps each piece of the rewritten text, in order, to the user's.
	origins []origin
	// aliases holds the alias after a table function, which memefish cannot
	// read, by the position of the function's closing parenthesis.
	aliases map[token.Pos]string
}

type origin struct{ rewritten, original token.Pos }

// Parse reads one query. Its errors are gRPC statuses.
func Parse(text string) (*Statement, error) {
	if len(text) > maxBytes {
		return nil, status.Errorf(codes.InvalidArgument, "The query is %d bytes long; the limit is %d", len(text), maxBytes)
	}
	s := &Statement{text: text, aliases: map[token.Pos]string{}}
	tokens, err := s.lex()
	if err != nil {
		return nil, err
	}
	rewritten, err := rewrite(s, tokens)
	if err != nil {
		return nil, err
	}
	if s.Query, err = memefish.ParseQuery("", rewritten); err != nil {
		if list, ok := errors.AsType[memefish.MultiError](err); ok {
			err = list[0]
		}
		return nil, s.syntaxError(err, s.original)
	}
	return s, nil
}

// lex splits the text into tokens, of which the last is the end.
func (s *Statement) lex() ([]token.Token, error) {
	lexer := memefish.Lexer{File: &token.File{Buffer: s.text}}
	var tokens []token.Token
	for lexer.Token.Kind != token.TokenEOF {
		if err := lexer.NextToken(); err != nil {
			return nil, s.syntaxError(err, func(at token.Pos) token.Pos { return at })
		}
		if tokens = append(tokens, lexer.Token); len(tokens) > maxTokens {
			return nil, s.errorAt(lexer.Token.Pos, codes.InvalidArgument, "The query has more than %d tokens", maxTokens)
		}
	}
	return tokens, nil
}

func (s *Statement) syntaxError(err error, locate func(token.Pos) token.Pos) error {
	if e, ok := errors.AsType[*memefish.Error](err); ok {
		return s.errorAt(locate(e.Position.Pos), codes.InvalidArgument, "Syntax error: %s", e.Message)
	}
	return status.Errorf(codes.InvalidArgument, "Syntax error: %v", err)
}

// Alias is the name given to the result of a table function, or else empty.
func (s *Statement) Alias(call *ast.TVFCallExpr) string { return s.aliases[call.Rparen] }

// Errorf makes a status that gives the line and column of a node.
func (s *Statement) Errorf(at ast.Node, code codes.Code, format string, args ...any) error {
	return s.errorAt(s.original(at.Pos()), code, format, args...)
}

func (s *Statement) original(at token.Pos) token.Pos {
	after := sort.Search(len(s.origins), func(i int) bool { return s.origins[i].rewritten > at })
	return s.origins[max(after-1, 0)].original
}

func (s *Statement) errorAt(at token.Pos, code codes.Code, format string, args ...any) error {
	before := s.text[:min(max(int(at), 0), len(s.text))]
	line := 1 + strings.Count(before, "\n")
	column := 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	return status.Errorf(code, "%s [at %d:%d]", strings.ToValidUTF8(fmt.Sprintf(format, args...), "\uFFFD"), line, column)
}
