package bttest_test

import (
	"os"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/tepuidb/tepui/server/bttest"
)

func TestCloseLeaksNothing(t *testing.T) {
	descriptors := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(entries)
	}
	running, before := goleak.IgnoreCurrent(), descriptors()
	for _, options := range []bttest.Options{{}, {GRPC: []grpc.ServerOption{grpc.MaxConcurrentStreams(8)}}} {
		t.Run("", func(t *testing.T) {
			b := start(t, options)
			b.fill(10)
			b.must(b.Save(t.Context(), "s"))
			b.must(b.Restore(t.Context(), "s"))
		})
	}
	goleak.VerifyNone(t, running)
	if after := descriptors(); after > before {
		t.Errorf("%d descriptors were open before, and %d after", before, after)
	}
}
