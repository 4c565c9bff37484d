package compat

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/bigtable"
	"golang.org/x/sync/errgroup"

	"github.com/tepuidb/tepui/internal/proctest"
)

const (
	clientPackage = "cloud.google.com/go/bigtable"
	testPrefix    = "TestIntegration_"
)

// passing are the client's integration tests that must pass.
var passing = []string{
	"Admin",
	"AdminBackup",
	"AdminCopyBackup",
	"AdminCreateInstance",
	"AdminEncryptionInfo",
	"AdminLogicalView",
	"AdminMaterializedView",
	"AdminSchemaBundle",
	"AdminUpdateInstanceAndSyncClusters",
	"Aggregates",
	"AuthorizedView",
	"AuthorizedViewIAM",
	"AutomatedBackups",
	"Autoscaling",
	"BackupIAM",
	"CreateTableWithRowKeySchema",
	"DataMaterializedView",
	"EnableChangeStream",
	"Execute",
	"FullReadStats",
	"Granularity",
	"HighlyConcurrentReadsAndWrites",
	"InstanceAdminClient_Clusters_WithFailedLocations",
	"InstanceAdminClient_CreateAppProfile",
	"InstanceAdminClient_UpdateAppProfile",
	"InstanceUpdate",
	"NewClientWithEmulatorHost",
	"NodeScalingFactor",
	"NoopMetricsProvider",
	"Pinger",
	"Presidents",
	"SampleRowKeys",
	"TableDeletionProtection",
	"TableIam",
	"UpdateFamilyValueType",
	"UpdateRowKeySchemaInTable",
}

// emulatorOnly uses a customer-managed key, which a durable node refuses.
const emulatorOnly = "AdminEncryptionInfo"

// impossible are the tests that no local server can pass.
var impossible = []string{
	"DirectPathFallback",       // needs Google's network
	"ExportBuiltInMetrics",     // needs Cloud Monitoring
	"LargeReadsWritesAndScans", // meets the client's own 4 MiB limit; see TestLargeRows
}

// TestGoClient runs the Go client's integration tests as they run against the
// real service, each with a server of its own.
func TestGoClient(t *testing.T) {
	suite, err := proctest.Build("", "bigtable.test", "test", "-c", "-vet=off", clientPackage)
	if err != nil {
		t.Fatal(err)
	}
	// The tests read files from their package's directory.
	source, err := exec.Command("go", "list", "-f", "{{.Dir}}", clientPackage).Output()
	if err != nil {
		t.Fatal(err)
	}
	run := func(t *testing.T, address string, args ...string) string {
		cmd := newSandbox(t, address).command(suite, append(args,
			"-it.use-prod", "-it.project", project, "-it.instance", instance, "-it.cluster", cluster)...)
		cmd.Dir = string(bytes.TrimSpace(source))
		cmd.Env = append(cmd.Env, "GCLOUD_TESTS_BIGTABLE_KEYRING=projects/"+project+"/locations/us-central1/keyRings/ring")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return string(out)
	}

	t.Run("listed", func(t *testing.T) {
		var got []string
		for line := range strings.Lines(run(t, startTepui(t, "emulator"), "-test.list", testPrefix)) {
			// The session tests talk only to a fake server of their own.
			if name, ok := strings.CutPrefix(line, testPrefix); ok && !strings.HasPrefix(name, "SessionVRpc_") {
				got = append(got, strings.TrimSpace(name))
			}
		}
		for _, name := range got {
			if !slices.Contains(passing, name) && !slices.Contains(impossible, name) {
				t.Errorf("the client has a test, %s, that is not accounted for", name)
			}
		}
		if want := len(passing) + len(impossible); len(got) != want {
			t.Errorf("the client has %d integration tests, want %d", len(got), want)
		}
	})

	inEachMode(t, func(t *testing.T, mode string) {
		// The tests spend most of their time waiting, so run more than there are cores.
		var group errgroup.Group
		group.SetLimit(4)
		for _, name := range passing {
			if name == emulatorOnly && mode != "emulator" {
				continue
			}
			group.Go(func() error {
				t.Run(name, func(t *testing.T) {
					address := startTepui(t, mode)
					createInstance(t, address)
					out := run(t, address, "-test.v", "-test.run", "^"+testPrefix+name+"$")
					if !strings.Contains(out, "\n--- PASS: "+testPrefix+name+" (") || strings.Contains(out, "--- SKIP") {
						t.Errorf("the test did not run in full:\n%s", out)
					}
				})
				return nil
			})
		}
		_ = group.Wait() // failures are reported to t
	})
}

// createInstance does what the suite asks of whoever runs it against the service.
func createInstance(t *testing.T, address string) {
	admin, err := bigtable.NewInstanceAdminClient(t.Context(), project, connect(t, address))
	if err != nil {
		t.Fatal(err)
	}
	err = admin.CreateInstance(t.Context(), &bigtable.InstanceConf{
		InstanceId: instance, DisplayName: instance, ClusterId: cluster, Zone: "us-central1-b", NumNodes: 1, StorageType: bigtable.SSD,
	})
	if err != nil {
		t.Fatal(err)
	}
}
