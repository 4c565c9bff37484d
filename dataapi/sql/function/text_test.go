package function

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

func TestInstrFindsEveryOverlappingMatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SampledFrom([]string{"a", "b", "aaaa", "abab", "aabaab"})
		s := strings.Join(rapid.SliceOfN(pieces, 1, 12).Draw(t, "pieces"), "")
		start := rapid.IntRange(0, len(s)-1).Draw(t, "start")
		for end := start + 1; end <= len(s); end++ {
			expect := func(position, occurrence, want int) {
				got, err := instr(characters, s, []Value{{}, value.Text(s[start:end]), value.Int(int64(position)), value.Int(int64(occurrence))})
				if err != nil || got.Int() != int64(want) {
					t.Fatalf("INSTR(%q, %q, %d, %d) = %d, %v; want %d", s, s[start:end], position, occurrence, got.Int(), err, want)
				}
			}
			var matches []int
			for i := range s {
				if strings.HasPrefix(s[i:], s[start:end]) {
					matches = append(matches, i+1)
				}
			}
			for i, at := range matches {
				expect(1, i+1, at)
				expect(-1, len(matches)-i, at)
			}
			expect(1, len(matches)+1, 0)
			expect(-1, len(matches)+1, 0)
		}
	})
}
