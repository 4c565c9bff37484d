//go:build unix

package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tepuidb/tepui/internal/proctest"
)

const shopSeed = "../../server/seed/testdata/shop.yaml"

func TestSeedControlsExportAndImport(t *testing.T) {
	c := cli{t, proctest.Run(t, "emulator", "--address", anyPort, "--seed", shopSeed).Addr()}
	export := func(id string) string { return c.ok("export", id, "--project", "demo", "--instance", "local") }
	seeded, path := export("users"), filepath.Join(t.TempDir(), "users.jsonl")
	check(t, os.WriteFile(path, []byte(seeded), 0o600))
	c.ok("test", "save", "base")
	c.ok("test", "advance", "6d")
	c.ok("test", "fault", "cut", "--rows", "1", "--row-prefix", `\x00`, "--count", "1")
	if aged := export("users"); strings.Contains(aged, "first") || !strings.Contains(aged, "second") {
		t.Errorf("six days on, the table holds\n%s", aged)
	}
	wantText(t, c.ok("test", "status"), "advanced by 6d", `"base"`, "hits: 1")

	c.ok("test", "restore", "base")
	c.refuses("exists", "import", path)
	c.ok("import", path, "--merge")
	c.ok("import", path, "--table", "copy")
	if export("users") != seeded || export("copy") != strings.Replace(seeded, "tables/users", "tables/copy", 1) {
		t.Error("a restored or imported table differs from the seeded one")
	}
	c.ok("test", "reset")
	c.refuses("Not found", "export", "projects/demo/instances/local/tables/copy")
	c.refuses("--project and --instance", "export", "users")
	c.refuses("not a duration", "test", "advance", "7")
}

func TestControlsAreOffOnADurableNode(t *testing.T) {
	cli{t, proctest.Run(t, serveArgs(t.TempDir())...).Addr()}.refuses("--test-controls", "test", "reset")
	cli{t, proctest.Run(t, serveArgs(t.TempDir(), "--test-controls")...).Addr()}.ok("test", "reset")
}
