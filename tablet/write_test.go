package tablet

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cache"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/commitlog"
	"github.com/tepuidb/tepui/storage/store/memstore"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/metadata"
)

func TestAWriteInTheTickThatEndedARuleIsNotUnderIt(t *testing.T) {
	s := memstore.New()
	file, err := s.CreateLog(t.Context(), "log")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Unix(1e9, 0)
	schema := &catalog.Table{ID: 9, Unit: cell.Millis}
	family := schema.AddFamily("a")
	family.SetRule(&catalog.Rule{MaxAge: time.Hour}, now.Add(-time.Minute), 0)
	family.SetRule(nil, now, 0)
	host := &Host{Files: NewFiles(s, cache.New(1<<20), new(Counters), 1), Now: func() time.Time { return now }}
	tablet := Open(host, commitlog.New(t.Context(), file, new(atomic.Int64)), &metadata.Descriptor{Table: schema.ID})
	t.Cleanup(tablet.Close)
	c := counters{t, tablet, schema}
	c.write([]api.Mutation{{Op: api.SetCell, Family: family.ID, Timestamp: 1, Value: make([]byte, 8)}})
	now = now.Add(time.Hour)
	if got := c.write(nil); len(got) != 1 {
		t.Errorf("a cell written after the rule was removed is hidden: %v", got)
	}
}
