package bytesregexp

import (
	"slices"
	"unicode"

	"rsc.io/binaryregexp/syntax"

	"github.com/tepuidb/tepui/storage/cell"
)

type byteSet [4]uint64

func (s *byteSet) has(b byte) bool { return s[b>>6]>>(b&63)&1 != 0 }

// add takes the bytes among the characters from lo to hi.
func (s *byteSet) add(lo, hi rune) {
	for r := lo; r <= min(hi, 0xff); r++ {
		s[r>>6] |= 1 << (r & 63)
	}
}

// setOf is the bytes that match one character, or a list of ranges.
func setOf(runes []rune, flags syntax.Flags) (s byteSet) {
	if len(runes) == 1 {
		r := runes[0]
		s.add(r, r)
		for other := unicode.SimpleFold(r); flags&syntax.FoldCase != 0 && other != r; other = unicode.SimpleFold(other) {
			s.add(other, other)
		}
		return s
	}
	for pair := range slices.Chunk(runes, 2) {
		s.add(pair[0], pair[1])
	}
	return s
}

// sequence appends the parts that a tree matches one after another.
func sequence(parts []*syntax.Regexp, tree *syntax.Regexp) []*syntax.Regexp {
	switch tree.Op {
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range tree.Sub {
			parts = sequence(parts, sub)
		}
		return parts
	case syntax.OpEmptyMatch:
		return parts
	default:
		return append(parts, tree)
	}
}

// bytesOf is the only string that a literal part matches, or nil.
func bytesOf(part *syntax.Regexp) []byte {
	if part.Op != syntax.OpLiteral || part.Flags&syntax.FoldCase != 0 || slices.Max(part.Rune) > 0xff {
		return nil
	}
	b := make([]byte, len(part.Rune))
	for i, r := range part.Rune {
		b[i] = byte(r)
	}
	return b
}

func literalOf(parts []*syntax.Regexp) []byte {
	literal := []byte{}
	for i, part := range parts {
		if i == 0 && part.Op == syntax.OpBeginText || i == len(parts)-1 && part.Op == syntax.OpEndText {
			continue
		}
		b := bytesOf(part)
		if b == nil {
			return nil
		}
		literal = append(literal, b...)
	}
	return literal
}

// needleOf is the longest literal between two repetitions. One nearer either
// end is found sooner without a search.
func needleOf(parts []*syntax.Regexp) []byte {
	var needle, candidate []byte
	floating := false
	for _, part := range parts {
		switch b := bytesOf(part); {
		case part.Op == syntax.OpStar, part.Op == syntax.OpPlus, part.Op == syntax.OpRepeat && part.Min != part.Max:
			needle, floating = candidate, true
		case floating && len(b) > len(candidate):
			candidate = b
		}
	}
	return needle
}

// tailOf is what the last bytes of a match can be, last first.
func tailOf(parts []*syntax.Regexp) []byteSet {
	const enough = 8
	var tail []byteSet
	for _, part := range slices.Backward(parts) {
		times := 1
		if part.Op == syntax.OpRepeat && part.Min == part.Max {
			times, part = part.Min, part.Sub[0]
		}
		switch {
		case part.Op == syntax.OpEndText:
		case part.Op == syntax.OpCharClass:
			tail = append(tail, slices.Repeat([]byteSet{setOf(part.Rune, 0)}, min(times, enough))...)
		case part.Op == syntax.OpLiteral && times == 1:
			for i := len(part.Rune) - 1; i >= 0 && len(tail) < enough; i-- {
				tail = append(tail, setOf(part.Rune[i:i+1], part.Flags))
			}
		default:
			return tail
		}
		if len(tail) >= enough {
			break
		}
	}
	return tail
}

// Keys is a bound on the strings that a pattern matches.
type Keys struct {
	// Ranges is a set, as cell.Union makes, and must not be changed.
	Ranges []cell.Range
	// Exact reports that every string in Ranges matches.
	Exact bool
}

// start is how some matches begin, or if complete, all there is to one.
type start struct {
	text     string
	complete bool
}

// These bound the work of listing starts, and the seeks that come of them.
const (
	maxStarts     = 512
	maxStartBytes = 256
	maxClassBytes = 16
)

func keysOf(tree *syntax.Regexp, match func([]byte) bool) Keys {
	keys := Keys{Exact: true}
	for _, s := range startsOf(tree) {
		if text := []byte(s.text); !s.complete {
			keys.Ranges, keys.Exact = append(keys.Ranges, cell.Prefix(text)), false
		} else if match(text) {
			keys.Ranges = append(keys.Ranges, cell.Only(text))
		}
	}
	keys.Ranges = cell.Union(keys.Ranges)
	return keys
}

// startsOf lists how a tree's matches can begin, ignoring its assertions.
func startsOf(tree *syntax.Regexp) []start {
	anything, nothing := []start{{}}, start{complete: true}
	var starts []start
	switch tree.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginText, syntax.OpEndText:
		return []start{nothing}
	case syntax.OpLiteral:
		b := bytesOf(tree)
		return []start{{string(b), b != nil}}
	case syntax.OpCharClass:
		set := setOf(tree.Rune, 0)
		for b := range 256 {
			if set.has(byte(b)) {
				starts = append(starts, start{string([]byte{byte(b)}), true})
			}
			if len(starts) > maxClassBytes {
				return anything
			}
		}
	case syntax.OpQuest:
		return append(startsOf(tree.Sub[0]), nothing)
	case syntax.OpAlternate:
		for _, sub := range tree.Sub {
			if starts = append(starts, startsOf(sub)...); len(starts) > maxStarts {
				return anything
			}
		}
	case syntax.OpConcat, syntax.OpCapture:
		starts = []start{nothing}
		for _, sub := range tree.Sub {
			if !slices.ContainsFunc(starts, func(s start) bool { return s.complete }) {
				break
			}
			starts = extend(starts, startsOf(sub))
		}
	default:
		return anything
	}
	return starts
}

func extend(starts, next []start) []start {
	var longer []start
	for _, s := range starts {
		if !s.complete || len(starts)*len(next) > maxStarts || len(s.text) > maxStartBytes {
			longer = append(longer, start{text: s.text})
			continue
		}
		for _, n := range next {
			longer = append(longer, start{s.text + n.text, n.complete})
		}
	}
	return longer
}
