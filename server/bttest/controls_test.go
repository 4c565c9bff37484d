package bttest_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/iam/apiv1/iampb"
	"google.golang.org/grpc/codes"

	"github.com/tepuidb/tepui/server/bttest"
)

const day = 24 * time.Hour

func (b *bench) tables() []string {
	b.t.Helper()
	ids, err := b.admin.Tables(b.t.Context())
	b.must(err)
	return ids
}

func TestCollectIgnoresTheDelay(t *testing.T) {
	ctx, b := t.Context(), start(t, bttest.Options{GCDelay: 30 * day})
	table := b.create("latest", bigtable.MaxVersionsPolicy(1))
	b.must(table.Apply(ctx, "a", set(1000, "old")))
	for at := range bigtable.Timestamp(2) {
		b.must(table.Apply(ctx, "a", set(2000+1000*at, "new")))
		expect(t, b.keys(table), "a", "a")
		b.must(b.Collect(ctx))
		expect(t, b.keys(table), "a")
	}
	b.must(b.admin.SetGCPolicy(ctx, "latest", "f", bigtable.NoGcPolicy()))
	expect(t, b.keys(table), "a")
}

func TestAdvanceMovesTimestampsAndBackupExpiry(t *testing.T) {
	ctx, b := t.Context(), start(t, bttest.Options{})
	b.must(b.admin.CreateBackup(ctx, "t", "local-c1", "nightly", time.Now().Add(day)))
	later := time.Now().Add(2 * day).Truncate(time.Millisecond)
	if b.must(b.Advance(ctx, 2*day)); b.Now().Before(later) {
		t.Errorf("the clock says %v", b.Now())
	}
	_, err := b.admin.BackupInfo(ctx, "local-c1", "nightly")
	expectCode(t, err, codes.NotFound)
	b.must(b.table.Apply(ctx, "a", set(bigtable.ServerTime, "v")))
	row, err := b.table.ReadRow(ctx, "a")
	if b.must(err); row["f"][0].Timestamp.Time().Before(later) {
		t.Errorf("the cell is stamped %v", row["f"][0].Timestamp.Time())
	}
	if b.Advance(ctx, -time.Second) == nil || b.Advance(ctx, 200*365*day) == nil {
		t.Error("the clock went back, or past its limit")
	}
}

func TestResetStartsAfresh(t *testing.T) {
	path := filepath.Join(t.TempDir(), "seed.yaml")
	err := os.WriteFile(path, []byte(`{project: demo, instance: local, tables: {
		seeded: {families: {f: {gc: {max_age: 7d}}}, rows: [{key: a, cells: {f: {q: v}}}]}}}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	ctx, b := t.Context(), start(t, bttest.Options{SeedFiles: []string{path}})
	seeded := b.client.Open("seeded")
	b.must(b.admin.UpdateTableWithDeletionProtection(ctx, "t", bigtable.Protected))
	b.must(b.Advance(ctx, 8*day))
	b.must(seeded.Apply(ctx, "future", set(bigtable.ServerTime, "v")))
	expect(t, b.keys(seeded), "future")
	b.must(b.AddFault(bttest.Fault{Kind: bttest.Error, Code: codes.Internal}))

	b.must(b.Reset(ctx))
	expect(t, b.tables(), "seeded")
	b.must(seeded.Apply(ctx, "b", set(bigtable.Now(), "v")))
	b.must(b.Collect(ctx))
	expect(t, b.keys(seeded), "a", "b")
	// Collection works by sequence, so this fails if one is left in the future.
	b.must(b.Advance(ctx, 7*day+time.Minute))
	expect(t, b.keys(seeded))
}

func TestRestoreReturnsToRowsAndClock(t *testing.T) {
	ctx, b := t.Context(), start(t, bttest.Options{})
	aging := b.create("aging", bigtable.MaxAgePolicy(7*day))
	b.must(aging.Apply(ctx, "a", set(bigtable.ServerTime, "v")))
	keys := b.fill(5)
	b.must(b.Advance(ctx, 6*day))
	b.must(b.Save(ctx, "base"))
	for range 3 {
		b.must(b.Advance(ctx, 2*day))
		expect(t, b.keys(aging))
		b.must(b.table.Apply(ctx, "extra", set(1000, "v")))
		b.must(b.admin.DropRowRange(ctx, "t", "r"))
		b.must(b.admin.DeleteTable(ctx, "aging"))
		b.create("newer", bigtable.NoGcPolicy())

		b.must(b.Restore(ctx, "base"))
		expect(t, b.tables(), "aging", "t")
		expect(t, b.keys(b.table), keys...)
		expect(t, b.keys(aging), "a")
	}
	b.must(b.table.Apply(ctx, "z", set(1000, "v")))
	b.must(b.Save(ctx, "base"))
	b.must(b.Reset(ctx))
	expect(t, b.tables())
	b.must(b.Restore(ctx, "base"))
	b.must(b.Forget(ctx, "base"))
	if b.Restore(ctx, "base") == nil {
		t.Error("restored a forgotten state")
	}
	expect(t, b.keys(b.table), append(keys, "z")...)
}

func TestRestoreBringsBackResources(t *testing.T) {
	ctx, b := t.Context(), start(t, bttest.Options{})
	keys, tableName := b.fill(3), instanceName+"/tables/t"
	tables, instances := adminpb.NewBigtableTableAdminClient(b.conn), adminpb.NewBigtableInstanceAdminClient(b.conn)
	subset := &bigtable.SubsetViewConf{}
	subset.AddRowPrefix([]byte(keys[0]))
	subset.AddFamilySubsetQualifierPrefix("f", nil)
	b.must(b.admin.CreateAuthorizedView(ctx, &bigtable.AuthorizedViewConf{TableID: "t", AuthorizedViewID: "first", AuthorizedView: subset}))
	b.must(b.admin.CreateBackup(ctx, "t", "local-c1", "nightly", time.Now().Add(day)))
	b.must(b.admin.UpdateTableWithChangeStream(ctx, "t", day))
	_, err := tables.SetIamPolicy(ctx, &iampb.SetIamPolicyRequest{Resource: tableName, Policy: &iampb.Policy{
		Bindings: []*iampb.Binding{{Role: "roles/bigtable.reader", Members: []string{"user:ada@example.com"}}},
	}})
	b.must(err)
	_, err = instances.CreateMaterializedView(ctx, &adminpb.CreateMaterializedViewRequest{
		Parent: instanceName, MaterializedViewId: "counts",
		MaterializedView: &adminpb.MaterializedView{Query: "SELECT _key, COUNT(*) AS n FROM t GROUP BY _key"},
	})
	b.must(err)
	counted := b.keys(b.client.OpenMaterializedView("counts"))
	b.must(b.Save(ctx, "all"))

	b.must(b.Reset(ctx))
	_, err = instances.GetInstance(ctx, &adminpb.GetInstanceRequest{Name: instanceName})
	expectCode(t, err, codes.NotFound)
	_, err = b.admin.BackupInfo(ctx, "local-c1", "nightly")
	expectCode(t, err, codes.NotFound)

	for range 2 {
		b.must(b.Restore(ctx, "all"))
		expect(t, b.keys(b.client.OpenAuthorizedView("t", "first")), keys[0])
		if expect(t, b.keys(b.client.OpenMaterializedView("counts")), counted...); len(counted) == 0 {
			t.Error("the view has no rows")
		}
		b.must(b.admin.RestoreTable(ctx, "copy", "local-c1", "nightly"))
		expect(t, b.keys(b.client.Open("copy")), keys...)
		policy, err := tables.GetIamPolicy(ctx, &iampb.GetIamPolicyRequest{Resource: tableName})
		if b.must(err); len(policy.Bindings) != 1 {
			t.Errorf("the table's policy is %v", policy)
		}
	}
}
