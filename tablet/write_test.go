package tablet

import (
	"testing"
	"time"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

func TestAWriteInTheTickThatEndedARuleIsNotUnderIt(t *testing.T) {
	now := time.Unix(1e9, 0)
	schema := &catalog.Table{ID: 9, Unit: cell.Millis}
	family := schema.AddFamily("a")
	family.SetRule(&catalog.Rule{MaxAge: time.Hour}, now.Add(-time.Minute), 0)
	family.SetRule(nil, now, 0)
	c := openCounters(t, schema, func() time.Time { return now })
	c.write([]api.Mutation{{Op: api.SetCell, Family: family.ID, Timestamp: 1, Value: make([]byte, 8)}})
	now = now.Add(time.Hour)
	if got := c.write(nil); len(got) != 1 {
		t.Errorf("a cell written after the rule was removed is hidden: %v", got)
	}
}
