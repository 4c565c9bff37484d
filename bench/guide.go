package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/pprof/profile"

	"github.com/tepuidb/tepui/internal/proctest"
)

// guidedBinary is tepui optimised, as releases are, by the profile in release.
var guidedBinary = sync.OnceValues(func() (string, error) {
	root, err := proctest.ModuleRoot()
	if err != nil {
		return "", err
	}
	return proctest.Build(root, "tepui-guided", "build", "-pgo=release/cpu.pgo", "./cmd/tepui")
})

// writeGuide merges the profiles in a directory into one for the compiler, which
// says nothing of where they were taken.
func writeGuide(path, dir string) error {
	names, _ := filepath.Glob(filepath.Join(dir, "*.prof")) // Merge refuses an empty list
	var profiles []*profile.Profile
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		p, err := profile.ParseData(data)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		// The compiler looks only at each sample's innermost call.
		for _, s := range p.Sample {
			s.Location = s.Location[:min(len(s.Location), 2)]
		}
		profiles = append(profiles, p)
	}
	merged, err := profile.Merge(profiles)
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	for _, m := range merged.Mapping {
		m.File = ""
	}
	for _, f := range merged.Function {
		f.Filename = filepath.Base(f.Filename)
	}
	var out bytes.Buffer
	if err := merged.Write(&out); err != nil {
		return err
	}
	return os.WriteFile(path, out.Bytes(), 0o644)
}
