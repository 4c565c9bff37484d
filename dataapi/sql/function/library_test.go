package function

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The scripts themselves are run by package sql.
func TestScriptsCallEveryFunction(t *testing.T) {
	paths, _ := filepath.Glob("../testdata/*.txt")
	var scripts strings.Builder
	for _, path := range paths {
		script, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		scripts.Write(script)
	}
	called := map[string]bool{}
	for _, call := range regexp.MustCompile(`([A-Z][A-Z0-9_.]*)\(`).FindAllStringSubmatch(scripts.String(), -1) {
		called[call[1]] = true
	}
	operator := regexp.MustCompile(`^([^A-Z]|IS |NOT$|IN$|LIKE$|BETWEEN$)`)
	for name := range builtins() {
		if !called[name] && !operator.MatchString(name) {
			t.Errorf("no script calls %s", name)
		}
	}
}
