package dataapi_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/grpc/codes"

	"github.com/tepuidb/tepui/tablet/aggregate/hll"
)

func int64Bytes(n int64) string { return string(binary.BigEndian.AppendUint64(nil, uint64(n))) }

func TestInt64Aggregates(t *testing.T) {
	f := start(t)
	for _, n := range []int{5, -3, 9, 4} {
		f.put("k", add("sum", n), add("min", n), add("max", n))
	}
	f.equal("added", f.read(""), "k/max:q@0="+int64Bytes(9), "k/min:q@0="+int64Bytes(-3), "k/sum:q@0="+int64Bytes(15))

	f.put("k", deleteFamily("min"), add("min", 7), aggregate("add_to_cell", "min", ""), deleteFamily("max"),
		aggregate("merge_to_cell", "max", ""), aggregate("merge_to_cell", "max", `bytes_value: ""`),
		aggregate("merge_to_cell", "sum", fmt.Sprintf("bytes_value: %q", int64Bytes(100))))
	f.put("nothing", aggregate("merge_to_cell", "sum", ""))
	m := bigtable.NewMutation()
	m.MergeBytesToCell("sum", "q", 0, []byte(int64Bytes(1000)))
	m.AddIntToCell("sum", "q", 1000, 1)
	f.must(f.table.Apply(f.Context(), "k", m))
	f.equal("merged", f.read(""), "k/min:q@0="+int64Bytes(0), "k/sum:q@1="+int64Bytes(1), "k/sum:q@0="+int64Bytes(1115))
}

func TestUniqueCounts(t *testing.T) {
	f := start(t)
	other := hll.New()
	other.AddInt64(2)
	other.AddInt64(3)
	other.AddBytes([]byte("x"))
	f.put("k", add("uniq", 1), add("uniq", 2), add("uniq", 1))
	f.put("k", aggregate("add_to_cell", "uniq", `bytes_value: "x"`), aggregate("add_to_cell", "uniq", `string_value: "y"`))
	f.put("k", aggregate("merge_to_cell", "uniq", fmt.Sprintf("bytes_value: %+q", other.Marshal())))
	sketch, err := hll.Parse([]byte(strings.TrimPrefix(f.read("")[0], "k/uniq:q@0=")))
	if f.must(err); sketch.Estimate() != 5 {
		t.Errorf("estimated %d", sketch.Estimate())
	}
}

func TestIdempotencyTokens(t *testing.T) {
	f := start(t)
	once := func(key, token string, age time.Duration) string {
		return row(key, add("sum", 1)) + fmt.Sprintf("idempotency {token: %q start_time {seconds: %d}}", token, f.now().Add(-age).Unix())
	}
	for range 2 {
		f.must(f.mutate(once("j", "token-01", 0)))
		outcomes, err := f.mutateRows(entries(once("k", "token-01", 0), once("k", "token-01", 0), once("k", "token-02", time.Minute), once("k", "token-03", time.Hour)))
		f.must(err)
		for i, code := range []codes.Code{codes.OK, codes.OK, codes.OK, codes.FailedPrecondition} {
			f.refused(fmt.Sprint("entry ", i), outcomes[i], code, "")
		}
	}
	f.refused("short", f.mutate(once("k", "1234567", 0)), codes.InvalidArgument, "token")
	f.refused("old", f.mutate(once("k", "token-04", 16*time.Minute)), codes.FailedPrecondition, "start_time")
	f.equal("replayed", f.read(""), "j/sum:q@0="+int64Bytes(1), "k/sum:q@0="+int64Bytes(2))

	f.skew.Add(int64(16 * time.Minute))
	f.must(f.mutate(row("j", add("sum", 1)) + `idempotency {token: "token-01"}`))
	f.equal("after the window", f.read("rows_limit: 1"), "j/sum:q@0="+int64Bytes(2))
}

func TestCollectedCellsVanishOnce(t *testing.T) {
	f := start(t)
	f.ok(f.tables.ModifyColumnFamilies(f.Context(), parse[adminpb.ModifyColumnFamiliesRequest](`name: %q
		modifications {id: "a" update {gc_rule {max_num_versions: 1}}}
		modifications {id: "b" update {gc_rule {intersection {rules {max_num_versions: 1} rules {max_age {seconds: 3600}}}}}}`, table)))
	f.put("k", set("a:q", 1, ""), set("a:q", 2, ""), set("b:q", 1, ""), set("b:q", 2, ""))
	f.skew.Add(int64(time.Minute))
	f.equal("collected", f.read(""), "k/a:q@2=", "k/b:q@2=")
	f.put("k", set("a:q", 2, "again"))
	f.equal("rewritten", f.read(""), "k/a:q@2=again", "k/b:q@2=")
}
