package resource

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
)

const (
	testInstance = "projects/p/instances/dev"
	testTable    = testInstance + "/tables/t"
	day          = 24 * time.Hour
)

// newCatalog returns a function that changes a real catalog and shows the result.
func newCatalog(t testing.TB) func(func(*catalog.Tx) error) *catalog.Snapshot {
	member, err := coord.StartMember(coord.MemberConfig{ID: "a", Address: "a", Bootstrap: []coord.Peer{{ID: "a", Address: "a"}}})
	if err != nil {
		t.Fatal(err)
	}
	client := coord.NewClient(coord.ClientConfig{Local: member})
	t.Cleanup(func() {
		client.Close()
		if err := member.Close(); err != nil {
			t.Error(err)
		}
	})
	c := catalog.New(client)
	return func(change func(*catalog.Tx) error) *catalog.Snapshot {
		t.Helper()
		if err := c.Update(t.Context(), change); err != nil {
			t.Fatal(err)
		}
		s, err := c.Snapshot(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
}

func putTable(id cell.TableID, name string) func(*catalog.Tx) error {
	return func(tx *catalog.Tx) error { return tx.PutTable(&catalog.Table{ID: id, Name: name}) }
}

func ensureInstance(tx *catalog.Tx) error { return EnsureInstance(tx, testInstance, time.Now()) }

func TestInstanceWithNoRecordHasTheDefaultProfile(t *testing.T) {
	update := newCatalog(t)
	for _, s := range []*catalog.Snapshot{update(putTable(20, testTable)), update(ensureInstance)} {
		profile, err := FindAppProfile(s, testInstance, "")
		if routing := profile.GetSingleClusterRouting(); err != nil || routing.GetClusterId() != "dev-c1" || !routing.AllowTransactionalWrites {
			t.Errorf("the default profile is %v, %v", profile, err)
		}
		if _, err := FindAppProfile(s, testInstance, "other"); status.Code(err) != codes.NotFound {
			t.Errorf("an unknown profile gives %v", err)
		}
	}
}

func TestEachVersionIsDecodedOnce(t *testing.T) {
	update, notes := newCatalog(t), Messages[adminpb.LogicalView]("notes")
	put := func(query string) func(*catalog.Tx) error {
		return func(tx *catalog.Tx) error { return notes.Put(tx, "key", &adminpb.LogicalView{Query: query}) }
	}
	first := notes.Get(update(put("first")), "key")
	if again := notes.Get(update(ensureInstance), "key"); again != first {
		t.Error("an unchanged record was decoded again")
	}
	if second := notes.Get(update(put("second")), "key"); second.Query != "second" {
		t.Errorf("a changed record reads as %v", second)
	}
}

func TestTableRecordsFollowTheID(t *testing.T) {
	update := newCatalog(t)
	const name = testTable + "/authorizedViews/v"
	for id, table := range map[cell.TableID]string{0x21: testTable, 0x210: testTable + "2"} {
		update(putTable(id, table))
		update(func(tx *catalog.Tx) error {
			return AuthorizedViews.Put(tx, TableKey(id, "v"), &adminpb.AuthorizedView{})
		})
	}
	if table, _, err := FindAuthorizedView(update(ensureInstance), name); err != nil || table.ID != 0x21 {
		t.Fatalf("got %v, %v", table, err)
	}
	update(func(tx *catalog.Tx) error { tx.DropTable(0x21); return nil })
	if _, _, err := FindAuthorizedView(update(putTable(0x22, testTable)), name); status.Code(err) != codes.NotFound {
		t.Errorf("a table's namesake has its view: %v", err)
	}
	s := update(func(tx *catalog.Tx) error { AuthorizedViews.DeleteOrphans(tx); return nil })
	if AuthorizedViews.Count(s, "") != 1 || AuthorizedViews.Get(s, TableKey(0x210, "v")) == nil {
		t.Errorf("after the sweep there are %v", slices.Collect(s.Resources("authorizedViews")))
	}
}

func TestFeedLastsAsLongAsAnyReaderNeeds(t *testing.T) {
	update := newCatalog(t)
	update(putTable(20, testTable))
	view := func(id string) *MaterializedView {
		return &MaterializedView{MaterializedView: &adminpb.MaterializedView{Name: MaterializedViewName.Join(testInstance, id)}, Source: 20}
	}
	stream := func(config *adminpb.ChangeStreamConfig) func(*catalog.Tx) error {
		return func(tx *catalog.Tx) error {
			table := tx.Table(testTable).Clone()
			settings := Settings(table).Clone()
			settings.ChangeStreamConfig = config
			if err := SetSettings(tx.Snapshot, table, settings); err != nil {
				return err
			}
			return tx.PutTable(table)
		}
	}
	for i, step := range []struct {
		change func(*catalog.Tx) error
		want   time.Duration
	}{
		{func(tx *catalog.Tx) error { return AddMaterializedView(tx, view("a")) }, day},
		{stream(&adminpb.ChangeStreamConfig{RetentionPeriod: durationpb.New(2 * day)}), 2 * day},
		{func(tx *catalog.Tx) error { return AddMaterializedView(tx, view("b")) }, 2 * day},
		{stream(nil), day},
		{func(tx *catalog.Tx) error { return RemoveMaterializedView(tx, view("a")) }, day},
		{func(tx *catalog.Tx) error { return RemoveMaterializedView(tx, view("b")) }, 0},
	} {
		if got := update(step.change).Table(testTable).FeedRetention; got != step.want {
			t.Errorf("step %d leaves a feed of %v, want %v", i, got, step.want)
		}
	}
}

// BenchmarkResolve is the lookups of one data request, among 1,000 tables.
func BenchmarkResolve(b *testing.B) {
	update := newCatalog(b)
	for id := range cell.TableID(1000) {
		update(putTable(100+id, TableName.Join(testInstance, strconv.Itoa(int(id)))))
	}
	update(putTable(20, testTable))
	s := update(ensureInstance)
	for b.Loop() {
		if _, err := FindTable(s, testTable); err != nil {
			b.Fatal(err)
		}
		if _, err := FindAppProfile(s, testInstance, ""); err != nil {
			b.Fatal(err)
		}
	}
}
