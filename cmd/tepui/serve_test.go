//go:build unix

package main_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/tepuidb/tepui/internal/proctest"
	"github.com/tepuidb/tepui/server/ledgertest"
)

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	c := cli{t: t}
	for _, command := range []string{"emulator", "serve", "cluster", "status", "table", "node", "health", "check", "version"} {
		wantText(t, c.ok("--help"), "\n  "+command+" ")
		wantText(t, c.ok(command, "--help"), "Usage: tepui "+command)
	}
	wantText(t, c.ok("help", "table", "group"), "--block-size", "1KiB to 8MiB")
	wantText(t, c.ok("version"), "tepui ", runtime.GOOS+"/"+runtime.GOARCH)
	c.refuses("unknown command", "sevre")
	c.refuses("want a size", "serve", "--memory", "lots")
	c.refuses("--nodes must be", "cluster", "--nodes", "0")
	c.refuses("KEY is missing", "table", "split", "t")
}

func TestUnusablePortsAndDirectories(t *testing.T) {
	t.Parallel()
	c, dir := cli{t: t}, t.TempDir()
	p := proctest.Run(t, serveArgs(dir)...)
	// Permissions would not stop root.
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, nil, 0o600))
	c.refuses("address already in use", "emulator", "--address", p.Addr())
	for _, command := range []string{"serve", "cluster"} {
		c.refuses("address already in use", command, "--address", p.Addr())
		c.refuses("in use by another process", command, "--address", anyPort, "--data-dir", dir)
		c.refuses("cannot use the data directory", command, "--address", anyPort, "--data-dir", filepath.Join(file, "data"))
	}
	c.refuses("in use by another process", "check", "--data-dir", dir)
	check(t, p.Stop())
	c.refuses(`made by "tepui serve"`, "cluster", "--address", anyPort, "--data-dir", dir)
	check(t, os.RemoveAll(filepath.Join(dir, "coord")))
	c.refuses("has lost", serveArgs(dir)...)
}

func TestSignalsStopCleanly(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		for _, args := range [][]string{{"emulator", "--address", anyPort}, serveArgs(t.TempDir())} {
			p := proctest.Run(t, args...)
			check(t, p.Signal(signal))
			if err := p.Wait(); err != nil {
				t.Errorf("%s after %v: %v", args[0], signal, err)
			}
		}
	}
}

func TestHealthAndReflection(t *testing.T) {
	t.Parallel()
	p := proctest.Run(t, "emulator", "--address", anyPort)
	conn := ledgertest.Connect(t, p.Addr())
	health, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	if health.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("health is %v, %v", health, err)
	}
	stream, err := reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	check(t, err)
	check(t, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}))
	services, err := stream.Recv()
	check(t, err)
	wantText(t, services.String(), `"google.bigtable.v2.Bigtable"`, "BigtableTableAdmin", "google.longrunning.Operations")
	wantText(t, cli{t, p.Addr()}.ok("health"), "ok")

	silent := cli{t, occupy(t, anyPort).Addr().String()}
	silent.refuses("no answer from", "health", "--timeout", "50ms")
	silent.refuses("is unavailable", "status")
	silent.ok("status", "--address", p.Addr())
}

func TestEmulatorTakesGooglesFlagsAndTouchesNoFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd := exec.Command(binaryPath(t), "emulator", "-host", "127.0.0.1", "-port", "0")
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir}
	p, err := proctest.Start(t.Context(), cmd)
	check(t, err)
	defer p.Kill()
	wantText(t, p.Stdout(), "Cloud Bigtable emulator running on 127.0.0.1:")
	ledger := ledgertest.Create(t, p.Addr(), "dev", 2)
	ledger.Write(p.Addr(), 20)
	cli{t, p.Addr()}.ok("table", "compact", "t")
	check(t, ledger.Audit(p.Addr()))
	p.Kill() // so that it cannot tidy up
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("the emulator left %v, %v", entries, err)
	}

	socket := filepath.Join(dir, "s")
	if p := proctest.Run(t, "emulator", "-port", "0", "-address", socket); p.Addr() != socket {
		t.Errorf("it listens on %s", p.Addr())
	}
	c := cli{t, "unix://" + socket}
	wantText(t, c.ok("health")+c.ok("status"), "ok", "serving")
}

func TestKillLosesNoAcknowledgedRow(t *testing.T) {
	t.Parallel()
	// Tablets this small flush and split all the time.
	args := serveArgs(t.TempDir(), "--split-size", "16KiB")
	p := proctest.Run(t, args...)
	ledger := ledgertest.Create(t, p.Addr(), "dev", 2)
	for range 3 {
		stop := ledger.StartWriters(p.Addr())
		ledger.AwaitRows(200)
		p.Kill()
		_ = stop() // the writes under way have failed
		p = proctest.Run(t, args...)
		check(t, ledger.Audit(p.Addr()))
	}
}

func TestCheckNamesEachDamagedFile(t *testing.T) {
	t.Parallel()
	c, dir := cli{t: t}, t.TempDir()
	c.refuses("not a Tepui data directory", "check", "--data-dir", dir)
	p := proctest.Run(t, serveArgs(dir)...)
	ledger := ledgertest.Create(t, p.Addr(), "dev", 1)
	ledger.Write(p.Addr(), 30)
	running := cli{t, p.Addr()}
	running.ok("table", "group", "t", "default", "--compression", "none")
	running.ok("table", "flush", "t")
	sstable := running.table("t").Tablets[0].Files[0].Name
	ledger.Write(p.Addr(), 10)
	p.Kill()

	contents := func() (all string) {
		check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			data, _ := os.ReadFile(path)
			all += path + string(data)
			return err
		}))
		return all
	}
	before := contents()
	wantText(t, c.ok("check", "--data-dir", dir), "no damage found")
	if contents() != before {
		t.Error("the check changed the directory")
	}

	// Each text lies within a checksum: a row's key, or a schema.
	var damaged []string
	for pattern, text := range map[string]string{"store/files/" + sstable: "b0000001", "store/commitlogs/*-data/*.seg": "f0000031", "coord/*": "/catalog/names/"} {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		for _, path := range paths {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
				check(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(data), text, "#"+text[1:])), 0o600))
				damaged = append(damaged, filepath.Base(path))
			}
		}
	}
	stdout, stderr, code := c.run("check", "--data-dir", dir)
	if len(damaged) != 3 || code != 1 {
		t.Errorf("with damage in %v it exited with %d", damaged, code)
	}
	wantText(t, stdout+stderr, append(damaged, "damaged files: 3")...)
}
