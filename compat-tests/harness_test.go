package compat

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tepuidb/tepui/internal/proctest"
)

const (
	project  = "test-project"
	instance = "test-instance"
	cluster  = "test-cluster"
)

var modes = []string{"emulator", "serve", "cluster"}

// inEachMode runs a subtest for each way to start Tepui.
func inEachMode(t *testing.T, test func(t *testing.T, mode string)) {
	for _, mode := range modes {
		t.Run(mode, func(t *testing.T) { test(t, mode) })
	}
}

// startTepui returns the address of a new, empty server, which must still be
// running at the end of the test and then stop cleanly.
func startTepui(t *testing.T, mode string) string {
	args := []string{mode, "--address", "127.0.0.1:0"}
	if mode != "emulator" {
		args = append(args, "--data-dir", t.TempDir())
	}
	server := proctest.Run(t, args...)
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Errorf("stop the server: %v", err)
		}
	})
	return server.Addr()
}

// connect gives a Google client a connection, so that it looks for no other.
func connect(t *testing.T, address string, options ...grpc.DialOption) option.ClientOption {
	conn, err := grpc.NewClient("passthrough:///"+address, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() }) // fails only if a client has closed it
	return option.WithGRPCConn(conn)
}

// sandbox runs Google's programs where they find the server and nothing else: no
// credentials, no gcloud, no settings of the user's, no metadata server and no
// cloud host.
type sandbox struct {
	ctx context.Context
	env []string
}

func newSandbox(t *testing.T, address string) sandbox {
	// Whatever is not for loopback ends up here.
	tripwire := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the client reached for %s %s", r.Method, r.RequestURI)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(tripwire.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	empty := t.TempDir()
	return sandbox{ctx, []string{
		"BIGTABLE_EMULATOR_HOST=" + address,
		// Told of a credentials file, cbt does not run gcloud. Told of an emulator,
		// the client does not open the file.
		"GOOGLE_APPLICATION_CREDENTIALS=" + filepath.Join(empty, "absent.json"),
		"GOOGLE_CLOUD_DISABLE_DIRECT_PATH=true",
		"CBT_ENABLE_DIRECTPATH=false",
		"GCE_METADATA_HOST=" + strings.TrimPrefix(tripwire.URL, "http://"),
		"HTTP_PROXY=" + tripwire.URL,
		"HTTPS_PROXY=" + tripwire.URL,
		"HOME=" + empty,
		"PATH=" + empty,
		"TZ=UTC",
	}}
}

func (s sandbox) command(path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, path, args...)
	cmd.Env = s.env
	return cmd
}
