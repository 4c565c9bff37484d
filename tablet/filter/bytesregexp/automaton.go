package bytesregexp

import (
	"bytes"
	"encoding/binary"
	"slices"

	"rsc.io/binaryregexp/syntax"
)

// A pattern whose automaton would pass these limits is left to binaryregexp,
// which is some thirty times slower per byte but needs no table.
const (
	maxTransitions = 1 << 14
	maxBuildSteps  = 1 << 20
)

// automaton is a deterministic matcher of whole subjects. A state is known by
// the offset of its row in next, and the first row is the start.
type automaton struct {
	class  [256]uint8 // bytes that the pattern cannot tell apart share a class
	width  int        // the number of classes
	next   []uint16
	states []state
}

// skipping marks a transition to a state that at most one byte leaves.
const skipping = 1 << 15

type state struct {
	accepts bool
	// exit is the one byte that leaves a skipping state, if leavable.
	leavable bool
	exit     byte
}

func (a *automaton) match(subject []byte) bool {
	var at uint16
	next := a.next
	for i := 0; i < len(subject); i++ {
		if at = next[at+uint16(a.class[subject[i]])]; at < skipping {
			continue
		}
		at -= skipping
		s := a.states[int(at)/a.width]
		if !s.leavable {
			return s.accepts
		}
		skip := bytes.IndexByte(subject[i+1:], s.exit)
		if skip < 0 {
			return s.accepts
		}
		i += skip
	}
	return a.states[int(at)/a.width].accepts
}

// builder makes an automaton by the subset construction.
type builder struct {
	program *syntax.Prog
	sets    []byteSet // what each instruction consumes
	visited []int     // the closure that last reached each instruction
	closure int
	steps   int
}

// determinize returns nil for a pattern past the limits, or one that asks about
// lines or words.
func determinize(tree *syntax.Regexp) *automaton {
	program, _ := syntax.Compile(tree.Simplify()) // it has no way to fail
	b := builder{program: program, sets: make([]byteSet, len(program.Inst)), visited: make([]int, len(program.Inst))}
	for pc, inst := range program.Inst {
		switch inst.Op {
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			b.sets[pc] = setOf(inst.Rune, syntax.Flags(inst.Arg))
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^(syntax.EmptyBeginText|syntax.EmptyEndText) != 0 {
				return nil
			}
		default:
		}
	}
	a := new(automaton)
	members := b.classify(a)

	// A subset is the instructions that the bytes so far lead to.
	subsets, rows := [][]uint32{{uint32(program.Start)}}, map[string]uint16{}
	var subset []uint32
	var key []byte
	for i := 0; i < len(subsets); i++ {
		var position syntax.EmptyOp
		if i == 0 {
			position = syntax.EmptyBeginText
		}
		_, accepts := b.follow(subsets[i], position|syntax.EmptyEndText)
		a.states = append(a.states, state{accepts: accepts})
		waiting, _ := b.follow(subsets[i], position)
		for _, class := range members {
			subset, key = subset[:0], key[:0]
			for _, pc := range waiting {
				if b.sets[pc].has(class[0]) {
					subset = append(subset, program.Inst[pc].Out)
				}
			}
			slices.Sort(subset)
			subset = slices.Compact(subset)
			for _, pc := range subset {
				key = binary.AppendUvarint(key, uint64(pc))
			}
			row, known := rows[string(key)]
			if !known {
				row = uint16(len(subsets) * a.width)
				rows[string(key)], subsets = row, append(subsets, slices.Clone(subset))
			}
			a.next = append(a.next, row)
			if b.steps += len(waiting); b.steps > maxBuildSteps || len(subsets)*a.width > maxTransitions {
				return nil
			}
		}
	}
	a.markSkipping(members)
	return a
}

// classify sorts the bytes into classes, and returns the members of each.
func (b *builder) classify(a *automaton) [][]byte {
	var edges byteSet // the bytes that some set treats unlike the byte before
	for _, set := range b.sets {
		var carry uint64
		for i, w := range set {
			edges[i], carry = edges[i]|(w^(w<<1|carry)), w>>63
		}
	}
	var members [][]byte
	for c := range 256 {
		if c == 0 || edges.has(byte(c)) {
			members = append(members, nil)
		}
		last := len(members) - 1
		a.class[c], members[last] = uint8(last), append(members[last], byte(c))
	}
	a.width = len(members)
	return members
}

// follow takes every step that consumes no byte, and returns the instructions
// that wait for one, and whether the pattern can end here.
func (b *builder) follow(from []uint32, position syntax.EmptyOp) (waiting []uint32, accepts bool) {
	b.closure++
	for stack := slices.Clone(from); len(stack) > 0; b.steps++ {
		pc := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; b.visited[pc] == b.closure {
			continue
		}
		b.visited[pc] = b.closure
		switch inst := &b.program.Inst[pc]; inst.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			stack = append(stack, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			stack = append(stack, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^position == 0 {
				stack = append(stack, inst.Out)
			}
		case syntax.InstMatch:
			accepts = true
		default:
			waiting = append(waiting, pc)
		}
	}
	return waiting, accepts
}

func (a *automaton) markSkipping(members [][]byte) {
	skips := make([]bool, len(a.states))
	for i := range a.states {
		exits := 0
		for class, to := range a.next[i*a.width:][:a.width] {
			if int(to) != i*a.width {
				exits += len(members[class])
				a.states[i].leavable, a.states[i].exit = true, members[class][0]
			}
		}
		skips[i] = exits <= 1
	}
	for i, to := range a.next {
		if skips[int(to)/a.width] {
			a.next[i] |= skipping
		}
	}
}
