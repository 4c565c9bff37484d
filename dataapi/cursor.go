package dataapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"sort"

	"github.com/tepuidb/tepui/storage/cell"
)

// position is a place in a feed, which is ordered by sequence and then row.
type position struct {
	Sequence cell.Sequence `json:"s"`
	// Row is empty for the place after all the changes of Sequence.
	Row []byte `json:"r,omitempty"`
}

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.Sequence, other.Sequence), cell.CompareEnds(p.Row, other.Row))
}

// progress says that a range's changes have been delivered up to a position.
type progress struct {
	cell.Range
	position
}

// cursor is the progress of ranges that tile a partition. It has several after
// a merge, until the stream has passed them all.
type cursor []progress

func (c cursor) bounds() cell.Range { return cell.Range{Start: c[0].Start, End: c[len(c)-1].End} }

// tiles reports whether the ranges follow one another with no gap.
func (c cursor) tiles() bool {
	for i, part := range c {
		if part.Empty() || i > 0 && (len(part.Start) == 0 || !bytes.Equal(part.Start, c[i-1].End)) {
			return false
		}
	}
	return len(c) > 0
}

// after is the sequence after which every undelivered change lies.
func (c cursor) after() cell.Sequence {
	least := slices.MinFunc(c, func(a, b progress) int { return a.compare(b.position) })
	if len(least.Row) > 0 {
		return least.Sequence - 1
	}
	return least.Sequence
}

func (c cursor) delivered(sequence cell.Sequence, row []byte) bool {
	i := sort.Search(len(c)-1, func(i int) bool { return !c[i].EndsBefore(row) })
	return c[i].compare(position{sequence, row}) >= 0
}

// advance moves every range up to p, in place, and joins those that then agree.
func (c cursor) advance(p position) cursor {
	joined := c[:0]
	for _, part := range c {
		if part.compare(p) < 0 {
			part.position = p
		}
		if last := len(joined) - 1; last >= 0 && joined[last].compare(part.position) == 0 {
			joined[last].End = part.End
		} else {
			joined = append(joined, part)
		}
	}
	return joined
}

// clip is a new cursor for the part of c within bounds.
func (c cursor) clip(bounds cell.Range) (clipped cursor) {
	for _, part := range c {
		if part.Range = part.Intersect(bounds); !part.Empty() {
			clipped = append(clipped, part)
		}
	}
	return clipped
}

// streamID tells a table's stream from that of a namesake, and from one that was
// disabled and so has a gap.
type streamID struct {
	Table cell.TableID  `json:"t"`
	Since cell.Sequence `json:"e"`
}

// token is the contents of a continuation token.
type token struct {
	streamID
	Cursor cursor `json:"c"`
	// Watermark dates the token, since a quiet range's position stands still.
	// It never says where to resume.
	Watermark cell.Sequence `json:"w"`
}

func (t token) String() string {
	encoded, _ := json.Marshal(t) // it holds only numbers and bytes
	return base64.RawURLEncoding.EncodeToString(encoded)
}

func parseToken(text string) (t token, ok bool) {
	encoded, err := base64.RawURLEncoding.DecodeString(text)
	ok = err == nil && json.Unmarshal(encoded, &t) == nil && t.Cursor.tiles()
	return t, ok
}
