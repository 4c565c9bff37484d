// Package s3test runs SeaweedFS as the S3 server of a test.
package s3test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/tepuidb/tepui/storage/store/s3store"
	"github.com/tepuidb/tepui/storage/store/storetest"
)

const (
	bucket       = "tepui"
	region       = "us-east-1"
	accessKey    = "tepui-test"
	startTimeout = 2 * time.Minute

	identities = `{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`
)

// Start runs the weed program from PATH, on loopback only, until the test ends.
// It returns the URL of an empty store, and puts the credentials in
// the environment. The test fails if there is no weed.
func Start(t testing.TB) (url string) {
	t.Helper()
	weed, err := exec.LookPath("weed")
	if err != nil {
		t.Fatalf("this test needs SeaweedFS 4.18: %v", err)
	}
	dir, secretKey := t.TempDir(), rand.Text()
	config := filepath.Join(dir, "s3.json")
	storetest.Check(t, os.WriteFile(config, fmt.Appendf(nil, identities, accessKey, secretKey), 0o600))
	log, err := os.Create(filepath.Join(dir, "weed.log"))
	storetest.Check(t, err)
	defer log.Close()

	args := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=32",
		"-s3", "-s3.config=" + config, "-s3.port.iceberg=0",
	}
	ports := freePorts(t, 8)
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
	}
	cmd := exec.Command(weed, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.Env = []string{"HOME=" + dir} // weed would adopt the caller's AWS credentials
	storetest.Check(t, cmd.Start())
	running, exited := context.WithCancel(context.Background())
	go func() {
		_ = cmd.Wait() // it only ever ends by failing or being killed
		exited()
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-running.Done()
		for _, port := range ports {
			// No flag moves all of weed's sockets out of /tmp.
			sockets, _ := filepath.Glob(fmt.Sprintf("/tmp/seaweedfs-*-%d.sock", port))
			for _, socket := range sockets {
				_ = os.Remove(socket)
			}
		}
	})

	t.Setenv("AWS_ACCESS_KEY_ID", accessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", secretKey)
	t.Setenv("AWS_SESSION_TOKEN", "")
	endpoint := fmt.Sprintf("127.0.0.1:%d", ports[0])
	if err := awaitBucket(running, endpoint); err != nil {
		output, _ := os.ReadFile(log.Name())
		t.Fatalf("SeaweedFS did not start: %v\n%s", err, output)
	}
	return storeURL(endpoint, "store")
}

func storeURL(endpoint, prefix string) string {
	return fmt.Sprintf("s3://%s/%s?endpoint=http://%s&region=%s", bucket, prefix, endpoint, region)
}

func freePorts(t testing.TB, n int) []int {
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		storetest.Check(t, err)
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}

// awaitBucket waits until a store can be opened. The server answers 500 for its
// first seconds, and then holds the first opening for ten or more.
func awaitBucket(ctx context.Context, endpoint string) error {
	transport, err := minio.DefaultTransport(false)
	if err != nil {
		return err
	}
	defer transport.CloseIdleConnections()
	client, err := minio.New(endpoint, &minio.Options{
		Creds: credentials.NewEnvAWS(), Region: region, Transport: transport, MaxRetries: 1,
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		_ = client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}) // an earlier round may have made it
		s, err := s3store.Open(ctx, storeURL(endpoint, "warm-up"))
		if err == nil {
			return s.Close()
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(100 * time.Millisecond):
		}
	}
}
