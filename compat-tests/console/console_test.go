// Package console_test opens the console in headless Chromium.
package console_test

import (
	"html"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/tepuidb/tepui/internal/proctest"
	"github.com/tepuidb/tepui/server/console/consoletest"
)

// render returns a page as the browser has understood it.
func render(t *testing.T, url string) string {
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + t.TempDir(), "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium will not start as root otherwise
	}
	dom, err := exec.CommandContext(t.Context(), "chromium", append(args, url)...).Output()
	if err != nil {
		t.Fatalf("chromium, which must be on PATH: %v", err)
	}
	return string(dom)
}

func TestStoredBytesStayTextInABrowser(t *testing.T) {
	node := proctest.Run(t, "emulator", "--address", "127.0.0.1:0")
	consoletest.Fill(t, node.Addr())
	// Attributes may hold any text, so they are left out of the search for elements.
	attributes := regexp.MustCompile(`="[^"]*"`)
	for path, texts := range consoletest.Pages {
		dom := render(t, "http://"+node.Addr()+path)
		if elements := attributes.ReplaceAllString(dom, ""); strings.Contains(elements, "<script") || strings.Contains(elements, "<img") || !strings.Contains(dom, "Tepui</title>") {
			t.Errorf("%s: stored text became markup:\n%s", path, dom)
		}
		for _, text := range texts {
			if !strings.Contains(html.UnescapeString(dom), text) {
				t.Errorf("%s lacks %q:\n%s", path, text, dom)
			}
		}
	}
}
