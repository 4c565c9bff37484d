package proctest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

const module = "github.com/tepuidb/tepui"

// Binary returns the path of the tepui program: $TEPUI_BINARY if that is set,
// and otherwise ./cmd/tepui, built once per process.
func Binary() (string, error) { return binary() }

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("TEPUI_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	root, err := ModuleRoot()
	if err != nil {
		return "", err
	}
	return Build(root, "tepui", "build", "./cmd/tepui")
})

// Build runs a compiling go command ("build" or "test", then its arguments) in
// dir, and returns the path of the program that it makes. The path depends on
// name alone, so there is nothing to clean up and an unchanged program is not
// linked again.
func Build(dir, name, command string, args ...string) (string, error) {
	root, err := ModuleRoot()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "internal", "proctest", "bin", name)
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	// The tests of several packages run at once and want the same program.
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	_, err = goCommand(dir, append([]string{command, "-o", path}, args...)...)
	return path, err
}

// ModuleRoot is the directory of the checkout.
var ModuleRoot = sync.OnceValues(func() (string, error) {
	return goCommand("", "list", "-m", "-f", "{{.Dir}}", module)
})

func goCommand(dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
