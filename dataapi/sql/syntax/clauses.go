package syntax

import (
	"fmt"

	"github.com/cloudspannerecosystem/memefish/token"
	"google.golang.org/grpc/codes"
)

// pipe rewrites the pipe operators that memefish lacks as marked SELECTs.
func (r *rewriter) pipe() {
	r.endPipe()
	r.copy()
	var marker string
	suffix := ","
	switch word := r.word(1); word {
	case "EXTEND":
		marker = Extend
	case "DROP":
		marker = Drop
	case "RENAME":
		marker = Rename
	case "AGGREGATE":
		if marker = Aggregate; r.word(2) == "GROUP" {
			suffix = ""
		}
	case "DISTINCT":
		marker, suffix = Distinct, ""
	case "ORDER":
		marker, suffix = Order, "(0 ORDER"
	case "JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "CALL", "PIVOT", "UNPIVOT":
		r.unimplemented("The pipe operator " + word)
		return
	default:
		return
	}
	r.at++
	r.write("SELECT " + quote(marker) + suffix)
	r.top().pipe = marker
}

func (r *rewriter) endPipe() {
	if r.top().pipe == Order {
		r.write(")")
	}
	r.top().pipe = ""
}

func (r *rewriter) group() {
	switch {
	case r.top().pipe != Aggregate:
		r.copy()
	case r.word(1) != "BY":
		r.unimplemented("GROUP AND ORDER BY")
	default:
		if r.word(-1) != "," {
			r.write(",")
		}
		r.write(quote(Group) + ",")
		r.at++
	}
}

func (r *rewriter) over() {
	if r.word(1) != "(" || r.peek(2).Kind == token.TokenIdent {
		r.unimplemented("A named window")
	}
	r.write("[" + quote(Over) + "(0")
	r.open = append(r.open, bracket{role: window, after: "]"})
	r.at++
}

// windowClause rewrites PARTITION BY, or a frame.
func (r *rewriter) windowClause() {
	unit := r.word(0)
	switch {
	case r.top().role != window, unit == "PARTITION" && r.word(1) != "BY":
		r.copy()
	case unit == "PARTITION":
		r.write(",")
		r.at++
	default:
		between := r.word(1) == "BETWEEN"
		if between {
			r.at++
		}
		start, end := r.frameBound(), "'CURRENT', NULL"
		if between {
			if r.at++; r.word(0) != "AND" {
				r.fail(codes.InvalidArgument, "Syntax error: expected AND in a window frame")
			}
			end = r.frameBound()
		}
		if r.word(1) != ")" {
			r.fail(codes.InvalidArgument, "Syntax error: expected ) after a window frame")
		}
		r.write(fmt.Sprintf(")][%s('%s', %s, %s", quote(Frame), unit, start, end))
	}
}

// frameBound reads the next two tokens as a direction and a distance, which is
// NULL if there is none.
func (r *rewriter) frameBound() string {
	r.at += 2
	distance, direction := r.peek(-1), r.word(0)
	switch {
	case distance.Kind == "CURRENT" && direction == "ROW":
		return "'CURRENT', NULL"
	case direction != "PRECEDING" && direction != "FOLLOWING":
	case distance.Kind == "UNBOUNDED":
		return "'" + direction + "', NULL"
	case distance.Kind == token.TokenInt || distance.Kind == token.TokenParam:
		return "'" + direction + "', " + distance.Raw
	}
	r.fail(codes.InvalidArgument, "Syntax error: expected a window frame boundary")
	return ""
}
