package hbase

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tepuidb/tepui/internal/proctest"
)

var onReference = flag.Bool("reference", false, "run the clients' suites against a real HBase instead of Tepui")

var modes = []string{"emulator", "cluster"}

// patience turns a hang into a failure, so it allows for an overloaded machine.
const patience = 5 * time.Minute

// buildDir holds the compiled Java.
var buildDir string

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "tepui-hbase-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

// onEachServer runs a subtest with the quorum of each kind of new server.
func onEachServer(t *testing.T, test func(t *testing.T, quorum string)) {
	if *onReference {
		test(t, startReference(t))
		return
	}
	for _, mode := range modes {
		t.Run(mode, func(t *testing.T) {
			_, quorum := startTepui(t, mode)
			test(t, quorum)
		})
	}
}

// startTepui returns the Bigtable and HBase addresses of a new, empty server,
// which must still be running at the end of the test and then stop cleanly.
func startTepui(t *testing.T, mode string, flags ...string) (address, quorum string) {
	args := append([]string{mode, "--address", "127.0.0.1:0", "--hbase", "127.0.0.1:0"}, flags...)
	if mode != "emulator" {
		args = append(args, "--data-dir", t.TempDir())
	}
	server := proctest.Run(t, args...)
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Errorf("stop the server: %v", err)
		}
	})
	// The log comes through a pipe of its own, so it may trail the ready line.
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if match := hbaseLine.FindStringSubmatch(server.Log()); match != nil {
			return server.Addr(), match[1]
		}
	}
	t.Fatal("the server did not log its HBase address")
	return "", ""
}

var hbaseLine = regexp.MustCompile(`serving HBase clients.*?(127\.0\.0\.1:\d+)\D`)

// startReference returns the quorum of a new standalone HBase.
func startReference(t *testing.T) string {
	server, err := proctest.Start(t.Context(), java(t, "Reference", t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	return server.Addr()
}

// java makes a command whose arguments are options for the JVM, the name of a
// class, and that class's arguments.
func java(t *testing.T, args ...string) *exec.Cmd {
	options, err := compileJava()
	if err != nil {
		t.Fatal(err)
	}
	return command(t, "java", append(options, args...)...)
}

func command(t *testing.T, path string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, path, args...)
}

// output runs a command that must succeed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s\n%s", err, out, &stderr)
	}
	return string(out)
}

// compileJava builds ./java and returns the options with which a JVM runs it.
var compileJava = sync.OnceValues(func() ([]string, error) {
	jarList := filepath.Join(buildDir, "jars")
	if out, err := exec.Command("mvn", "--batch-mode", "--quiet", "dependency:build-classpath", "-Dmdep.outputFile="+jarList).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("mvn: %w\n%s", err, out)
	}
	jars, err := os.ReadFile(jarList)
	if err != nil {
		return nil, err
	}
	classPath := strings.Join([]string{buildDir, "java", string(jars)}, string(os.PathListSeparator))
	sources, err := filepath.Glob("java/*.java")
	if err != nil {
		return nil, err
	}
	if out, err := exec.Command("javac", append([]string{"-proc:none", "-d", buildDir, "-cp", classPath}, sources...)...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("javac: %w\n%s", err, out)
	}

	// HBase looks up the machine's own name. With this file the JVM asks no name server.
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	hosts := filepath.Join(buildDir, "hosts")
	options := []string{"-cp", classPath, "-Djdk.net.hosts.file=" + hosts, "@java/opens.txt", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}
	return slices.Clip(options), os.WriteFile(hosts, []byte("127.0.0.1 localhost "+host+"\n"), 0o644)
})
