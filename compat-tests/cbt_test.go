package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tepuidb/tepui/internal/proctest"
)

// TestCBT runs each script in testdata with a real cbt and a new server.
//
// A script is a series of commands. "$ cbt ARGS" must succeed, and print the
// lines that follow it. "! cbt ARGS" must fail, and its error must contain the
// line that follows it. Arguments with spaces go in single quotes. In expected
// text "..." stands for any part of a line. Blank lines, rules made of dashes and
// the amount of space between words do not count, and "#" starts a comment line.
func TestCBT(t *testing.T) {
	cbt, err := proctest.Build("cbt", "cbt", "build", "cloud.google.com/go/bigtable/cmd/cbt")
	if err != nil {
		t.Fatal(err)
	}
	scripts, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(scripts) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	inEachMode(t, func(t *testing.T, mode string) {
		for _, script := range scripts {
			t.Run(filepath.Base(script), func(t *testing.T) {
				t.Parallel()
				runScript(t, newSandbox(t, startTepui(t, mode)), cbt, script)
			})
		}
	})
}

var argument = regexp.MustCompile(`'[^']*'|\S+`)

func runScript(t *testing.T, box sandbox, cbt, script string) {
	for _, step := range readScript(t, script) {
		args := []string{"-project", project, "-instance", instance}
		for _, arg := range argument.FindAllString(step.command, -1) {
			args = append(args, strings.Trim(arg, "'"))
		}
		var stdout, stderr strings.Builder
		cmd := box.command(cbt, args...)
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		err := cmd.Run()

		want := strings.ReplaceAll(regexp.QuoteMeta(normalize(step.want)), `\.\.\.`, ".*")
		got := stderr.String()
		if !step.fails {
			want, got = "^"+want+"$", stdout.String()
		}
		if (err != nil) != step.fails || !regexp.MustCompile(want).MatchString(normalize(got)) {
			t.Fatalf("%s:%d: cbt %s\nerror: %v\nstdout:\n%sstderr:\n%swant:\n%s", script, step.line, step.command, err, &stdout, &stderr, step.want)
		}
	}
}

type step struct {
	line          int
	command, want string
	fails         bool
}

func readScript(t *testing.T, path string) (steps []step) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range strings.Split(string(text), "\n") {
		switch {
		case strings.HasPrefix(line, "$ cbt "), strings.HasPrefix(line, "! cbt "):
			steps = append(steps, step{line: i + 1, command: line[len("$ cbt "):], fails: line[0] == '!'})
		case line == "" || line[0] == '#':
		case len(steps) == 0:
			t.Fatalf("%s:%d: output comes before any command", path, i+1)
		default:
			steps[len(steps)-1].want += line + "\n"
		}
	}
	return steps
}

func normalize(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		if strings.Trim(line, "- \t\n") != "" {
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
	}
	return strings.Join(lines, "\n")
}
