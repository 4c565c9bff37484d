package syntax

import (
	"strings"

	"github.com/cloudspannerecosystem/memefish/token"
	"google.golang.org/grpc/codes"
)

// role is what a bracket encloses.
type role uint8

const (
	plain      role = iota
	extraction      // the arguments of EXTRACT, whose FROM names no table
	tableCall       // the arguments of a table function
	typeList        // the members of ARRAY, STRUCT or MAP
	window          // an OVER clause
)

// bracket is one open level of nesting.
type bracket struct {
	role role
	// before and after are written around the closing token.
	before, after string
	// pipe is the marker of the pipe operator being read at this level.
	pipe string
	// intervals counts the INTERVALs at this level that await their date part.
	intervals int
}

// rewriter turns tokens into text that memefish reads.
type rewriter struct {
	*Statement
	tokens []token.Token
	at     int // the token being rewritten
	open   []bracket
	// prefixes is the length of the present run of unary operators.
	prefixes int
	// tableAt is the index of the token that names a table, callAt that of
	// the parenthesis that would follow the name.
	tableAt, callAt int
	out             strings.Builder
	lineStart       int
	err             error
}

func rewrite(s *Statement, tokens []token.Token) (string, error) {
	r := &rewriter{Statement: s, tokens: tokens, open: make([]bracket, 1), tableAt: -1, callAt: -1}
	if last := len(tokens) - 2; last > 0 && tokens[last].Kind == ";" {
		r.tokens = append(tokens[:last], tokens[last+1])
	}
	r.checkStart()
	for ; r.at < len(r.tokens) && r.err == nil; r.at++ {
		r.step()
		if len(r.open)+r.prefixes > maxDepth {
			r.fail(codes.InvalidArgument, "The query nests more than %d levels deep", maxDepth)
		}
	}
	return r.out.String(), r.err
}

// peek is the token so many places on; there are end tokens on both sides.
func (r *rewriter) peek(offset int) *token.Token {
	if r.at+offset < 0 {
		return &r.tokens[len(r.tokens)-1]
	}
	return &r.tokens[min(r.at+offset, len(r.tokens)-1)]
}

// word is a token as a keyword, reserved or not, or else its kind.
func (r *rewriter) word(offset int) string {
	if t := r.peek(offset); t.Kind == token.TokenIdent {
		return strings.ToUpper(t.Raw)
	}
	return string(r.peek(offset).Kind)
}

func (r *rewriter) top() *bracket { return &r.open[len(r.open)-1] }

func (r *rewriter) fail(code codes.Code, format string, args ...any) {
	if r.err == nil {
		r.err = r.errorAt(r.peek(0).Pos, code, format, args...)
	}
}

func (r *rewriter) unimplemented(feature string) {
	r.fail(codes.Unimplemented, "%s is not implemented", feature)
}

// write adds text on behalf of the present token. Lines are kept short because
// memefish copies the line of every error that it recovers from.
func (r *rewriter) write(text string) {
	if text == "" {
		return
	}
	const lineBytes = 200
	if r.out.Len()-r.lineStart > lineBytes {
		r.out.WriteByte('\n')
		r.lineStart = r.out.Len()
	} else {
		r.out.WriteByte(' ')
	}
	r.origins = append(r.origins, origin{token.Pos(r.out.Len()), r.peek(0).Pos})
	r.out.WriteString(text)
}

func (r *rewriter) copy() { r.write(r.peek(0).Raw) }

func quote(name string) string { return "`" + name + "`" }

// bare reports whether a token is a name without quotes, which is safe to quote.
func bare(t *token.Token) bool { return t.Kind == token.TokenIdent && t.Raw == t.AsString }

func (r *rewriter) checkStart() {
	switch word := r.word(0); word {
	case "INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "CREATE", "ALTER", "DROP", "RENAME", "GRANT", "REVOKE":
		r.fail(codes.InvalidArgument, "Statement not supported: %s; only SELECT queries are", word)
	}
}

func (r *rewriter) step() {
	t := r.peek(0)
	if t.Kind == "NOT" || t.Kind == "-" || t.Kind == "+" || t.Kind == "~" {
		r.prefixes++
	} else {
		r.prefixes = 0
	}
	r.refuse()
	switch t.Kind {
	case token.TokenIdent:
		r.identifier()
	case "(":
		r.parenthesis()
	case "[", "{", "CASE":
		r.copy()
		r.open = append(r.open, bracket{})
	case ")", "]", "}", "END":
		r.close()
	case "<":
		if previous := r.peek(-1).Kind; previous == "ARRAY" || previous == "STRUCT" {
			r.open = append(r.open, bracket{role: typeList})
		}
		r.copy()
	case ">", ">>":
		for range t.Raw {
			if r.top().role == typeList {
				r.open = r.open[:len(r.open)-1]
			}
		}
		r.copy()
	case "FROM":
		if r.peek(-1).Kind == "(" {
			r.write("SELECT " + quote(From))
		}
		if r.top().role != extraction && r.peek(-1).Kind != "DISTINCT" {
			r.tableAt = r.at + 1
		}
		r.copy()
	case "LEFT", "RIGHT":
		if r.peek(1).Kind == "(" {
			r.write(quote(t.Raw))
		} else {
			r.copy()
		}
	case "INTERVAL":
		r.top().intervals++
		r.prefixes = r.top().intervals
		r.write(quote(Interval) + "(")
	case "OVER":
		r.over()
	case "PARTITION", "ROWS", "RANGE":
		r.windowClause()
	case "|>":
		r.pipe()
	case "GROUP":
		r.group()
	case token.TokenEOF:
		r.endPipe()
		r.write(" ") // gives the end a position
	default:
		r.copy()
	}
}

// refuse names the valid GoogleSQL that memefish would call a syntax error.
func (r *rewriter) refuse() {
	switch kind := r.peek(0).Kind; kind {
	case "WINDOW", "ROLLUP", "CUBE", "GROUPING", "COLLATE", "TABLESAMPLE":
		r.unimplemented(string(kind))
	case "NULLS", "BY", "LIKE":
		switch pair := string(kind) + " " + r.word(1); pair {
		case "NULLS FIRST", "NULLS LAST", "LIKE ANY", "LIKE SOME", "LIKE ALL":
			r.unimplemented(pair)
		case "BY ALL":
			r.unimplemented("GROUP BY ALL")
		}
	case token.TokenIdent:
		previous, next := r.peek(-1).Kind, r.peek(1).Kind
		switch word := r.word(0); {
		case strings.HasPrefix(r.peek(0).AsString, markerPrefix):
			r.fail(codes.InvalidArgument, "A name cannot start with %s", markerPrefix)
		case word == "FORMAT" && next == token.TokenString && r.peek(-2).Kind == "AS":
			r.unimplemented("CAST with FORMAT")
		case word == "QUALIFY" && next == token.TokenIdent && previous != "AS" && previous != "SELECT" && previous != ",":
			r.unimplemented(word)
		}
	}
}

func (r *rewriter) identifier() {
	previous, next := r.peek(-1).Kind, r.peek(1).Kind
	switch word := r.word(0); {
	case r.at == r.tableAt:
		r.tableName()
	case r.top().intervals > 0 && previous != "INTERVAL" && (next == ")" || next == ","):
		r.top().intervals--
		r.write(", " + r.peek(0).Raw + ")")
	case word == "MAP" && next == "<" && (previous == "AS" || r.top().role == typeList):
		r.write("STRUCT<" + quote(Map))
		r.open = append(r.open, bracket{role: typeList})
		r.at++
	case word == "WEEK" && r.top().role == extraction && previous == "(" && next == "(" && bare(r.peek(2)) && r.peek(3).Kind == ")":
		r.write(quote("WEEK_" + r.peek(2).Raw))
		r.at += 3
	case word == "SEQUENCE":
		r.write(quote(r.peek(0).Raw)) // a keyword to memefish, among arguments
	default:
		r.copy()
	}
}

// tableName quotes a name that has dashes, unless a part starts with a digit.
func (r *rewriter) tableName() {
	first, length := r.peek(0), 0
	for bare(first) && r.peek(length+1).Kind == "-" {
		dash, part := r.peek(length+1), r.peek(length+2)
		if dash.Pos != r.peek(length).End || part.Pos != dash.End || !bare(part) && !token.IsKeyword(part.Raw) {
			break
		}
		length += 2
	}
	if length == 0 {
		r.copy()
	} else {
		r.write(quote(r.text[first.Pos:r.peek(length).End]))
	}
	r.at += length
	r.callAt = r.at + 1
}

func (r *rewriter) parenthesis() {
	r.copy()
	var opened bracket
	switch {
	case r.peek(-1).Kind == "EXTRACT":
		opened.role = extraction
	case r.at == r.callAt:
		opened.role = tableCall
		// UNPACK's argument may be a bare query, or TABLE and a table.
		switch r.word(1) {
		case "SELECT", "FROM":
			r.write("(")
			opened.before = ")"
		case "TABLE":
			r.at++
			r.write("(SELECT * FROM")
			r.tableAt, opened.before = r.at+1, ")"
		}
	}
	r.open = append(r.open, opened)
}

func (r *rewriter) close() {
	r.endPipe()
	closed := *r.top()
	if len(r.open) > 1 {
		r.open = r.open[:len(r.open)-1]
	}
	r.write(closed.before)
	r.copy()
	position := r.origins[len(r.origins)-1].rewritten
	r.write(closed.after)
	if closed.role != tableCall {
		return
	}
	if r.peek(1).Kind == "AS" && r.peek(2).Kind == token.TokenIdent {
		r.at++
	}
	if r.peek(1).Kind == token.TokenIdent {
		r.at++
		r.refuse()
		r.aliases[position] = r.peek(0).AsString
	}
}
