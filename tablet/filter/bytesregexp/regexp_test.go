package bytesregexp

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tepuidb/tepui/storage/cell"
)

func TestMatch(t *testing.T) {
	for _, test := range []struct {
		pattern, subject string
		want             bool
	}{
		{"", "", true},
		{"", "a", false},
		{"a", "ab", false},
		{"a|ab", "ab", true},
		{"a.c", "a\nc", false},
		{`a\Cc`, "a\nc", true},
		{`\C*`, "\xff\x00\n", true},
		{`a\\C`, `a\C`, true},
		{"\xe9", "\xe9", true},
		{`\xe9`, "\xe9", true},
		{`\xe9`, "é", false},
		{"..", "é", true},
		{"[\x80-\xff]+", "é", true},
		{"\\\x01\\\x00\\ \\\n", "\x01\x00 \n", true},
		{`\Qa.\C`, `a.\C`, true},
		{`[]\\]\C`, "]\n", true},
		{`[[:alpha:]]\C`, "a\n", true},
		{`(?<name>a)b`, "ab", true},
		{`(?i)AB.*`, "abc", true},
		{`.*\bcat\b.*`, "a cat sat", true},
		{`.*a.{20}`, "ba" + strings.Repeat("b", 20), true}, // too many states for a table
	} {
		re, err := Compile([]byte(test.pattern))
		if err != nil {
			t.Errorf("%q: %v", test.pattern, err)
		} else if got := re.Match([]byte(test.subject)); got != test.want {
			t.Errorf("%q on %q: got %v", test.pattern, test.subject, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, pattern := range []string{"[", "a)(b", `[\C]`, `\`, "a**", "a{1001}", `(?<=a)b`, strings.Repeat("a{1000}", 60), strings.Repeat("a", 40_000)} {
		if _, err := Compile([]byte(pattern)); err == nil {
			t.Errorf("%.20q was accepted", pattern)
		}
	}
}

func TestKeys(t *testing.T) {
	only := func(key string) cell.Range { return cell.Only([]byte(key)) }
	for pattern, want := range map[string]Keys{
		"^abc$":          {[]cell.Range{only("abc")}, true},
		"name|age|nam":   {[]cell.Range{only("age"), only("nam"), only("name")}, true},
		`(a|c)x.*`:       {[]cell.Range{cell.Prefix([]byte("ax")), cell.Prefix([]byte("cx"))}, false},
		`.*a`:            {[]cell.Range{{}}, false},
		`a$b`:            {nil, true},
		"user\\#\\C*\\z": {[]cell.Range{cell.Prefix([]byte("user#"))}, false},
	} {
		re, err := Compile([]byte(pattern))
		if err != nil {
			t.Fatal(err)
		}
		if got := re.Keys(); got.Exact != want.Exact || !slices.EqualFunc(got.Ranges, want.Ranges, cell.Range.Equal) {
			t.Errorf("%q: got %q, %v", pattern, got.Ranges, got.Exact)
		}
	}
}

func drawPattern(t *rapid.T, depth int) string {
	var pattern string
	for range rapid.IntRange(0, 4).Draw(t, "parts") {
		if depth > 0 && rapid.IntRange(0, 3).Draw(t, "group") == 0 {
			pattern += "(" + drawPattern(t, depth-1) + rapid.SampledFrom([]string{"", "|"}).Draw(t, "or") + drawPattern(t, depth-1) + ")"
		} else {
			pattern += rapid.SampledFrom([]string{"a", "b", "ab", ".", "(?s:.)", "[ab]", "[^a]", "\xe9", "(?i:a)", "^", "$", `\b`, `\n`}).Draw(t, "atom")
		}
		pattern += rapid.SampledFrom([]string{"", "", "", "*", "+", "?", "{2}", "{0}", "{1,2}"}).Draw(t, "repeat")
	}
	return pattern
}

func TestAgreesWithTheStandardLibrary(t *testing.T) {
	subjects := []string{""}
	for i := 0; len(subjects[i]) < 4; i++ {
		for _, c := range []string{"a", "b", "A", "\n", "\xe9"} {
			subjects = append(subjects, subjects[i]+c)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		pattern := drawPattern(t, 2)
		re, err := Compile([]byte(pattern))
		if err != nil {
			t.Fatal(err)
		}
		oracle, keys := regexp.MustCompile(`\A(?:`+latin1([]byte(pattern))+`)\z`), re.Keys()
		for _, text := range subjects {
			subject := []byte(text)
			want := oracle.MatchString(latin1(subject))
			if got := re.Match(subject); got != want {
				t.Fatalf("%q on %q: got %v", pattern, subject, got)
			}
			inside := slices.ContainsFunc(keys.Ranges, func(r cell.Range) bool { return r.Contains(subject) })
			if want && !inside || keys.Exact && inside != want {
				t.Fatalf("%q has keys %q, exact %v, yet on %q it gives %v", pattern, keys.Ranges, keys.Exact, subject, want)
			}
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	values := make([][]byte, 256)
	for i := range values {
		for range 1000 {
			values[i] = append(values[i], byte('a'+random.IntN(26)))
		}
	}
	for _, pattern := range []string{"a.*", ".*needle.*", `\C*[xy]z`, ".*[0-9]+.*"} {
		re, err := Compile([]byte(pattern))
		if err != nil {
			b.Fatal(err)
		}
		b.Run(pattern, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				re.Match(values[i%len(values)])
			}
		})
	}
}

func TestContains(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		subject, needle := rapid.StringMatching(`[abc]{0,60}`).Draw(t, "subject"), rapid.StringMatching(`[abc]{1,5}`).Draw(t, "needle")
		if got := contains([]byte(subject), []byte(needle)); got != strings.Contains(subject, needle) {
			t.Fatalf("got %v", got)
		}
	})
}
