package raftstore

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/tepuidb/tepui/internal/fuzztest"
)

// FuzzFile writes its input over a good file. Bolt's pages have no checksums to stop it.
func FuzzFile(f *testing.F) {
	dir, path, good := filled(f, asIs)
	for page := range len(good) / os.Getpagesize() {
		at := page * os.Getpagesize()
		f.Add(uint32(at), good[at:at+64])
	}
	// An entry's time, made to claim a length of 2 GiB.
	f.Add(uint32(bytes.LastIndex(good, []byte("AppendedAt"))+len("AppendedAt")), []byte("\xc6\x80\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		fuzztest.LimitAllocation(t, len(patch), 16<<20)
		content := append([]byte(nil), good...)
		copy(content[at%uint32(len(good)):], patch)
		check(t, os.WriteFile(path, content, 0o600))
		if err := Verify(dir); err != nil && !strings.Contains(err.Error(), path) {
			t.Errorf("%v does not name the file", err)
		}
	})
}
