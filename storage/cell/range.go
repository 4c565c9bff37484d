package cell

import (
	"bytes"
	"slices"
	"sort"
)

// Range is the keys from Start up to, but not including, End. An empty End is
// unbounded, so the zero Range holds every key.
type Range struct {
	Start []byte `json:",omitempty"`
	End   []byte `json:",omitempty"`
}

// Successor is the first key after key.
func Successor(key []byte) []byte {
	return append(append(make([]byte, 0, len(key)+1), key...), 0)
}

// Only is the range that holds key and nothing else.
func Only(key []byte) Range {
	end := Successor(key)
	return Range{end[:len(key):len(key)], end}
}

// Prefix is the range of the keys that start with prefix.
func Prefix(prefix []byte) Range {
	end := slices.Clone(prefix)
	for len(end) > 0 && end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	if len(end) > 0 {
		end[len(end)-1]++
	}
	return Range{prefix, end}
}

// Single reports whether r holds exactly one key, its Start.
func (r Range) Single() bool {
	n := len(r.Start)
	return len(r.End) == n+1 && r.End[n] == 0 && bytes.Equal(r.End[:n], r.Start)
}

// Empty reports whether r holds no key.
func (r Range) Empty() bool { return r.EndsBefore(r.Start) }

// EndsBefore reports whether key lies past the end of r.
func (r Range) EndsBefore(key []byte) bool {
	return len(r.End) > 0 && bytes.Compare(key, r.End) >= 0
}

// Contains reports whether key lies in r.
func (r Range) Contains(key []byte) bool {
	return bytes.Compare(key, r.Start) >= 0 && !r.EndsBefore(key)
}

// Covers reports whether every key of other lies in r.
func (r Range) Covers(other Range) bool {
	return bytes.Compare(r.Start, other.Start) <= 0 && CompareEnds(r.End, other.End) >= 0
}

// Equal reports whether the two ranges have the same bounds.
func (r Range) Equal(other Range) bool {
	return bytes.Equal(r.Start, other.Start) && bytes.Equal(r.End, other.End)
}

// Overlaps reports whether some key lies in both ranges.
func (r Range) Overlaps(other Range) bool { return !r.Intersect(other).Empty() }

// Intersect is the keys that lie in both ranges. It may be Empty.
func (r Range) Intersect(other Range) Range {
	if bytes.Compare(other.Start, r.Start) > 0 {
		r.Start = other.Start
	}
	if CompareEnds(other.End, r.End) < 0 {
		r.End = other.End
	}
	return r
}

// CompareEnds orders the ends of two ranges, the unbounded one last.
func CompareEnds(a, b []byte) int {
	if len(a) == 0 || len(b) == 0 {
		return min(len(b), 1) - min(len(a), 1)
	}
	return bytes.Compare(a, b)
}

// Union turns ranges, in place, into a set: sorted, disjoint and none empty.
func Union(ranges []Range) []Range {
	slices.SortFunc(ranges, func(a, b Range) int { return bytes.Compare(a.Start, b.Start) })
	set := ranges[:0]
	for _, r := range ranges {
		last := len(set) - 1
		switch {
		case r.Empty():
		case last < 0 || set[last].EndsBefore(r.Start):
			set = append(set, r)
		case CompareEnds(r.End, set[last].End) > 0:
			set[last].End = r.End
		}
	}
	return set
}

// Overlapping is the part of a set whose ranges meet bounds. It shares the
// set's memory, so its first and last ranges may reach past bounds.
func Overlapping(set []Range, bounds Range) []Range {
	if bounds.Empty() {
		return nil
	}
	set = set[sort.Search(len(set), func(i int) bool { return !set[i].EndsBefore(bounds.Start) }):]
	return set[:sort.Search(len(set), func(i int) bool { return bounds.EndsBefore(set[i].Start) })]
}

// Clip is a new set of the keys that lie both in set and in bounds.
func Clip(set []Range, bounds Range) []Range {
	set = slices.Clone(Overlapping(set, bounds))
	if last := len(set) - 1; last >= 0 {
		set[0] = set[0].Intersect(bounds)
		set[last] = set[last].Intersect(bounds)
	}
	return set
}

// Intersection is a new set of the keys that lie in both sets.
func Intersection(a, b []Range) []Range {
	var both []Range
	for _, bounds := range b {
		both = append(both, Clip(a, bounds)...)
	}
	return both
}

// InSet reports whether key lies in a set.
func InSet(set []Range, key []byte) bool {
	for len(set) > 1 {
		if half := len(set) / 2; bytes.Compare(key, set[half].Start) < 0 {
			set = set[:half]
		} else {
			set = set[half:]
		}
	}
	return len(set) == 1 && set[0].Contains(key)
}
