package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const module = "github.com/tepuidb/tepui"

const program = module + "/cmd/tepui"

// build returns the files of the target's archive.
func (t target) build(version string) ([]file, error) {
	dir, err := os.MkdirTemp("", "tepui-release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	name := "tepui"
	if t.os == "windows" {
		name += ".exe"
	}
	path := filepath.Join(dir, name)
	root, err := t.goCommand("list", "-m", "-f", "{{.Dir}}", module)
	if err != nil {
		return nil, err
	}
	// As cmd/tepui/default.pgo, the profile would have every test run compile all packages twice.
	guide := filepath.Join(root, "release", "cpu.pgo")
	// Without a VCS stamp, a checkout and a copy of its files build alike.
	if _, err := t.goCommand("build", "-pgo="+guide, "-trimpath", "-buildvcs=false", "-ldflags=-s -w -X main.releaseVersion="+version, "-o", path, program); err != nil {
		return nil, err
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	own, others, err := t.licences()
	if err != nil {
		return nil, err
	}
	return []file{{"LICENSE", 0o644, own}, {"THIRD_PARTY_LICENSES", 0o644, others}, {name, 0o755, binary}}, nil
}

func (t target) goCommand(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	// These override whatever the builder's own settings would change in the output.
	cmd.Env = append(os.Environ(), "GOOS="+t.os, "GOARCH="+t.arch, "CGO_ENABLED=0",
		"GOFLAGS=-mod=readonly", "GOWORK=off", "GOAMD64=v1", "GOARM64=v8.0", "GOFIPS140=off")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}

// licences returns Tepui's licence, and those of the modules that are linked into it.
func (t target) licences() (own, others []byte, err error) {
	list, err := t.goCommand("list", "-deps", "-f", "{{with .Module}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}", program)
	if err != nil {
		return nil, nil, err
	}
	lines := strings.Split(list, "\n")
	slices.Sort(lines)
	others = []byte("Tepui is linked with Go's runtime and standard library, whose licence is at https://go.dev/LICENSE,\n" +
		"and with these Go modules. \"go mod download PATH@VERSION\" fetches the source of each.\n")
	for _, line := range slices.Compact(lines) {
		name, dir, inModule := strings.Cut(line, "\t")
		if !inModule {
			continue
		}
		text, err := readLicence(dir)
		if err != nil {
			return nil, nil, err
		}
		if strings.TrimSpace(name) == module {
			own = text
		} else {
			others = fmt.Appendf(others, "\n==== %s\n\n%s", name, text)
		}
	}
	return own, others, nil
}

var licenceFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-_].*|\.txt|\.md)?$`)

// readLicence joins the licence and notice files at the top of a module.
func readLicence(dir string) (text []byte, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() || !licenceFile.MatchString(entry.Name()) {
			continue
		}
		part, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		if text != nil {
			text = append(text, '\n')
		}
		// Git on Windows may have changed the line endings.
		text = append(text, strings.ReplaceAll(string(part), "\r\n", "\n")...)
	}
	if text == nil {
		return nil, fmt.Errorf("%s has no licence file", dir)
	}
	return text, nil
}
