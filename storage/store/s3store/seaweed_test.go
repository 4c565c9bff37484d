//go:build s3

package s3store_test

import (
	"strings"
	"testing"

	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/storage/store/s3store/s3test"
	"github.com/tepuidb/tepui/storage/store/storetest"
)

func TestContractOnSeaweedFS(t *testing.T) {
	url := s3test.Start(t)
	storetest.Contract(t, func(t *testing.T) store.Store {
		return open(t, strings.Replace(url, "?", "/"+t.Name()+"?", 1))
	})
}

func BenchmarkAppendOnSeaweedFS(b *testing.B) {
	log, batch := storetest.NewLog(b, open(b, s3test.Start(b)), "log"), storetest.Noise(1, 32<<10)
	for b.Loop() {
		_, err := log.Append(b.Context(), batch)
		check(b, err)
	}
}
