//go:build linux

package faulttest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tepuidb/tepui/internal/proctest"
)

// patch replaces the one occurrence of some text in a source file.
type patch struct{ file, old, new string }

// Neither function is inlined, so few packages have to be compiled again.
var (
	endlessLeases = patch{"coord/keeper.go", "sent.Add(answer.Lease-answer.Lease/clockMarginDivisor)", "sent.Add(time.Hour)"}
	ignoredSeals  = patch{"storage/store/dirstore/logdir.go", "exists(d.fs, d.sealMark)", `exists(d.fs, d.sealMark+"-never")`}
)

func buildPatched(t *testing.T, name string, patches []patch) string {
	root, err := filepath.Abs("../..")
	must(t, err)
	dir, replaced := t.TempDir(), map[string]string{}
	for _, p := range patches {
		path := filepath.Join(root, p.file)
		source, err := os.ReadFile(path)
		if must(t, err); strings.Count(string(source), p.old) != 1 {
			t.Fatalf("the patch no longer applies: %s must have %q once", p.file, p.old)
		}
		replaced[path] = filepath.Join(dir, filepath.Base(path))
		must(t, os.WriteFile(replaced[path], []byte(strings.Replace(string(source), p.old, p.new, 1)), 0o600))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replaced})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	program, err := proctest.Build(root, "unsafe-"+name, "build", "-ldflags=-s", "-overlay", filepath.Join(dir, "overlay.json"), "./cmd/tepui")
	must(t, err)
	return program
}

// Without leases a cut-off node serves stale reads. Without seals as well it
// acknowledges writes that are lost, which shows even if nobody reads from it.
func TestTheCheckCatchesABuildWithoutFencing(t *testing.T) {
	t.Parallel()
	for name, build := range map[string]struct {
		patches []patch
		verbs   []verb
	}{
		"leases": {[]patch{endlessLeases}, allVerbs},
		"seals":  {[]patch{endlessLeases, ignoredSeals}, []verb{set, add}},
	} {
		t.Run(name, func(t *testing.T) {
			c, d := startClusterOf(t, buildPatched(t, name, build.patches)), newDice(0)
			c.createTable(nil)
			r := newRecorder(c)
			longPartition := fault{"long partition", lasting(isolateNode, func(c *cluster, _ dice, victim *node) {
				c.awaitExpiry(victim)
				time.Sleep(1500 * time.Millisecond)
			})}
			const tries = 30
			for i := range tries {
				clients := newCrew(t, d)
				startClients(clients, r, build.verbs)
				c.inflict(d, longPartition, roles[i%len(roles)])
				clients.stop()
				if illegal := r.check(newTally()); len(illegal) > 0 {
					t.Logf("caught in %d rows after %d partitions", len(illegal), i+1)
					return
				}
			}
			t.Errorf("not caught in %d partitions", tries)
		})
	}
}
