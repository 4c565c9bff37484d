package bttest_test

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/server/bttest"
)

func expectCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestClientRetriesAnError(t *testing.T) {
	b := start(t, bttest.Options{})
	b.must(b.AddFault(bttest.Fault{Kind: bttest.Error, Method: "MutateRow", Count: 2}))
	b.must(b.AddFault(bttest.Fault{Kind: bttest.Error, Method: "ReadRows", Code: codes.Aborted, Count: 1}))
	b.must(b.table.Apply(t.Context(), "a", set(1000, "v")))
	expect(t, b.keys(b.table), "a")
	expect(t, b.FaultHits(), 2, 1)
}

func TestRulesChooseByMethodTableAndPrefix(t *testing.T) {
	ctx, b := t.Context(), start(t, bttest.Options{})
	other := b.create("other", bigtable.NoGcPolicy())
	b.must(b.AddFault(bttest.Fault{Kind: bttest.Error, Table: "t", RowPrefix: "m", Code: codes.PermissionDenied}))
	b.must(b.AddFault(bttest.Fault{Kind: bttest.Error, Method: "deletetable", Table: instanceName + "/tables/other", Code: codes.Internal}))
	expectCode(t, b.table.Apply(ctx, "m1", set(1000, "v")), codes.PermissionDenied)
	b.must(b.table.Apply(ctx, "n1", set(1000, "v")))
	b.must(other.Apply(ctx, "m1", set(1000, "v")))
	expectCode(t, b.admin.DeleteTable(ctx, "other"), codes.Internal)
	for _, c := range []struct {
		rows bigtable.RowSet
		want codes.Code
	}{
		{bigtable.RowList{"a", "m"}, codes.PermissionDenied},
		{bigtable.RowList{"a", "n"}, codes.OK},
		{bigtable.NewRange("a", "m"), codes.OK},
		{bigtable.NewClosedRange("a", "m"), codes.PermissionDenied},
		{bigtable.InfiniteRange("m\xff"), codes.PermissionDenied},
		{bigtable.InfiniteRange("n"), codes.OK},
	} {
		expectCode(t, b.table.ReadRows(ctx, c.rows, func(bigtable.Row) bool { return true }), c.want)
	}
	b.ClearFaults()
	expect(t, b.keys(b.table), "n1")
}

func TestDelay(t *testing.T) {
	b := start(t, bttest.Options{})
	b.must(b.AddFault(bttest.Fault{Kind: bttest.Delay, Delay: time.Hour, RowPrefix: "stuck"}))
	b.must(b.AddFault(bttest.Fault{Kind: bttest.Delay, Delay: time.Millisecond, RowPrefix: "slow"}))
	b.must(b.AddFault(bttest.Fault{Kind: bttest.Error, Delay: time.Millisecond, Code: codes.DeadlineExceeded, Count: 1}))
	b.must(b.table.Apply(t.Context(), "retried", set(1000, "v")))
	b.must(b.table.Apply(t.Context(), "slow", set(1000, "v")))
	expect(t, b.FaultHits(), 0, 1, 1)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := b.table.Apply(ctx, "stuck", set(1000, "v")); err == nil {
		t.Fatal("a call held for an hour met its deadline")
	}
	b.ClearFaults()
	expect(t, b.keys(b.table), "retried", "slow")
}

func TestClientResumesACutStream(t *testing.T) {
	b := start(t, bttest.Options{})
	keys := b.fill(20)
	b.must(b.AddFault(bttest.Fault{Kind: bttest.Cut, Rows: 5}))
	expect(t, b.keys(b.table), keys...)
	expect(t, b.FaultHits(), 3)

	b.ClearFaults()
	b.must(b.AddFault(bttest.Fault{Kind: bttest.Cut, Rows: 3, Code: codes.DataLoss}))
	var got []string
	expectCode(t, b.table.ReadRows(t.Context(), bigtable.InfiniteRange(""), func(row bigtable.Row) bool {
		got = append(got, row.Key())
		return true
	}), codes.DataLoss)
	expect(t, got, keys[:3]...)

	b.must(b.AddFault(bttest.Fault{Kind: bttest.Cut, Method: "SampleRowKeys", Code: codes.DataLoss}))
	_, err := b.table.SampleRowKeys(t.Context())
	expectCode(t, err, codes.DataLoss)
}

func TestClientRetriesFailedEntries(t *testing.T) {
	b := start(t, bttest.Options{})
	b.must(b.AddFault(bttest.Fault{Kind: bttest.Entries, RowPrefix: "r00001", Count: 2}))
	keys := b.fill(30)
	expect(t, b.keys(b.table), keys...)
	expect(t, b.FaultHits(), 2)
}

func TestShareOfEntriesIsSeeded(t *testing.T) {
	applied := func(seed uint64) (applied []string) {
		b := start(t, bttest.Options{})
		b.must(b.AddFault(bttest.Fault{Kind: bttest.Entries, Share: 0.3, Seed: seed, Code: codes.InvalidArgument}))
		keys, mutations := numbered(200)
		errs, err := b.table.ApplyBulk(t.Context(), keys, mutations)
		b.must(err)
		for i, err := range errs {
			if err == nil {
				applied = append(applied, keys[i])
			}
		}
		expect(t, b.keys(b.table), applied...)
		return applied
	}
	first := applied(1)
	expect(t, applied(1), first...)
	if len(first) < 110 || len(first) > 170 || slices.Equal(first, applied(2)) {
		t.Errorf("%d of 200 entries were applied, or another seed chose the same", len(first))
	}
}

func TestShareOfCalls(t *testing.T) {
	b := start(t, bttest.Options{})
	b.must(b.AddFault(bttest.Fault{Kind: bttest.Error, Method: "PingAndWarm", Share: 0.25}))
	failed := 0
	for range 200 {
		if _, err := bigtablepb.NewBigtableClient(b.conn).PingAndWarm(t.Context(), &bigtablepb.PingAndWarmRequest{Name: instanceName}); err != nil {
			failed++
		}
	}
	if expect(t, b.FaultHits(), failed); failed < 25 || failed > 75 {
		t.Errorf("%d of 200 calls failed", failed)
	}
}

func TestLostReply(t *testing.T) {
	b := start(t, bttest.Options{})
	b.must(b.AddFault(bttest.Fault{Kind: bttest.LostReply, Count: 2}))
	increment := bigtable.NewReadModifyWrite()
	increment.Increment("f", "n", 1)
	_, err := b.table.ApplyReadModifyWrite(t.Context(), "counter", increment)
	expectCode(t, err, codes.Unavailable)
	keys := b.fill(3) // which the client may retry, unlike an increment
	expect(t, b.FaultHits(), 2)
	expect(t, b.keys(b.table), append([]string{"counter"}, keys...)...)
	row, err := b.table.ApplyReadModifyWrite(t.Context(), "counter", increment)
	if b.must(err); binary.BigEndian.Uint64(row["f"][0].Value) != 2 {
		t.Errorf("the counter is %x", row["f"][0].Value)
	}
}

func TestBadRules(t *testing.T) {
	s := bttest.Start(t, bttest.Options{})
	for want, rule := range map[string]bttest.Fault{
		"not one of":       {},
		"not a method":     {Kind: bttest.Error, Method: "ReadRow"},
		"no stream":        {Kind: bttest.Cut, Method: "MutateRow"},
		"only MutateRows":  {Kind: bttest.Entries, Method: "ReadRows"},
		"names no rows":    {Kind: bttest.Error, Method: "CreateTable", RowPrefix: "a"},
		"names no table":   {Kind: bttest.Error, Method: "ExecuteQuery", Table: "t"},
		"needs a delay":    {Kind: bttest.Delay},
		"between 0 and 1":  {Kind: bttest.Error, Share: math.NaN()},
		"negative":         {Kind: bttest.Error, Count: -1},
		"takes rows":       {Kind: bttest.Error, Rows: 1},
		"status code":      {Kind: bttest.Error, Code: 99},
		"name of the form": {Kind: bttest.Error, Table: "a/b"},
	} {
		if err := s.AddFault(rule); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", rule, err, want)
		}
	}
}
