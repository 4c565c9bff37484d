package admin_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"google.golang.org/grpc/codes"
)

func modify(modifications ...string) string {
	return `name: "$T" modifications { ` + strings.Join(modifications, ` } modifications { `) + ` }`
}

func withFamily(id, family string) string {
	return plainTable + `column_families { key: "` + id + `" value { ` + family + ` } }`
}

func TestModifyColumnFamiliesIsAllOrNothing(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "")
	const create = `id: "g" create {}`
	f.refuse(codes.AlreadyExists, "columnFamilies/f", "ModifyColumnFamilies", modify(create, `id: "f" create {}`))
	f.refuse(codes.NotFound, "columnFamilies/h", "ModifyColumnFamilies", modify(create, `id: "h" update {}`))
	f.refuse(codes.NotFound, "columnFamilies/h", "ModifyColumnFamilies", modify(create, `id: "h" drop: true`))
	f.invalid("element #1", "ModifyColumnFamilies", modify(create, `id: "f" drop: false`))
	f.invalid("modifications", "ModifyColumnFamilies", `name: "$T"`)
	f.call("UpdateTable", updateTable("deletion_protection", "deletion_protection: true"))
	f.refuse(codes.FailedPrecondition, "deletion protection", "ModifyColumnFamilies", modify(create, `id: "f" drop: true`))
	f.want("UpdateTable", updateTable("deletion_protection", ""), plainTable)

	f.want("ModifyColumnFamilies", modify(create, `id: "g" update { gc_rule { max_num_versions: 1 } }`, `id: "h" create {}`, `id: "h" drop: true`),
		withFamily("g", `gc_rule { max_num_versions: 1 }`))
	f.put(f.table("t"), "a")
	f.call("ModifyColumnFamilies", modify(`id: "f" drop: true`, `id: "f" create {}`))
	f.wantRows(f.table("t"), "")
}

func TestGarbageCollectionRules(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", `column_families { key: "g" }`)
	update := func(rule string) string { return modify(`id: "g" update { gc_rule { ` + rule + ` } }`) }
	const versions = `rules { max_num_versions: 3 } `
	for _, rule := range []string{
		`max_age { seconds: 2000 nanos: 1000 }`,
		`intersection { ` + versions + `}`,
		`union { ` + versions + `rules { intersection { rules { max_age { seconds: 1 } } ` + versions + `} } }`,
	} {
		f.want("ModifyColumnFamilies", update(rule), withFamily("g", `gc_rule { `+rule+` }`))
	}
	for _, keepsAll := range []string{``, `union {}`, `intersection {}`, `intersection { rules {} ` + versions + `}`} {
		f.want("ModifyColumnFamilies", update(keepsAll), withFamily("g", ""))
	}
	f.invalid("max_num_versions", "ModifyColumnFamilies", update(`union { rules { max_num_versions: 0 } }`))
	f.invalid("max_age", "ModifyColumnFamilies", update(`max_age { nanos: 999999 }`))
	f.invalid("500 bytes", "ModifyColumnFamilies", update(`union { `+strings.Repeat(versions, 200)+`}`))

	f.must(f.adminClient().SetGCPolicy(f.ctx, "t", "f", bigtable.MaxAgePolicy(time.Hour)))
	f.put(f.table("t"), "old")
	f.advance(2 * time.Hour)
	f.put(f.table("t"), "new")
	f.wantRows(f.table("t"), "new")
}

func TestReplicatedAgeRuleCannotRelax(t *testing.T) {
	f := start(t)
	f.createInstance("", "")
	f.createTable("$M", "t", "")
	age := func(days int) string {
		return fmt.Sprintf(`name: "$M/tables/t" modifications { id: "f" update { gc_rule { max_age { seconds: %d } } } }`, days*86400)
	}
	f.call("ModifyColumnFamilies", age(1))
	f.call("ModifyColumnFamilies", age(3))
	f.addCluster()
	f.call("ModifyColumnFamilies", age(2))
	const phrase, force = "Cannot relax pure age-based GC for a replicated family (f).", ` ignore_warnings: true`
	f.refuse(codes.FailedPrecondition, phrase, "ModifyColumnFamilies", age(3))
	f.refuse(codes.FailedPrecondition, phrase, "ModifyColumnFamilies", age(93)+force)
	f.refuse(codes.FailedPrecondition, phrase, "ModifyColumnFamilies", `name: "$M/tables/t" modifications { id: "f" update {} }`+force)
	f.call("ModifyColumnFamilies", age(92)+force)

	withVersions := func(operator string) string {
		return `name: "$M/tables/t" modifications { id: "f" update { gc_rule { ` + operator +
			` { rules: [{ max_age { seconds: 60 } }, { max_num_versions: 1 }] } } } }`
	}
	f.call("ModifyColumnFamilies", withVersions("union"))
	f.refuse(codes.FailedPrecondition, phrase, "ModifyColumnFamilies", withVersions("intersection"))
}

func TestValueTypes(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "")
	const (
		int64Type = `{ int64_type { encoding { big_endian_bytes {} } } }`
		text      = `value_type { string_type { encoding { utf8_bytes {} } } }`
		sum       = `value_type { aggregate_type { input_type ` + int64Type + ` sum {} } }`
		rule      = `gc_rule { max_num_versions: 1 } `
		immutable = "Immutable fields 'value_type.aggregate_type,sql_type' cannot be updated."
	)
	retype := func(id, valueType string) string {
		return modify(`id: "` + id + `" update { ` + valueType + ` } update_mask { paths: "value_type" }`)
	}
	stored := withFamily("g", rule+strings.Replace(sum, "sum {}", "sum {} state_type "+int64Type, 1))
	f.want("ModifyColumnFamilies", modify(`id: "g" create { `+rule+sum+` }`), stored)
	f.want("ModifyColumnFamilies", retype("g", sum), stored)
	f.want("ModifyColumnFamilies", modify(`id: "g" update { `+rule+text+` }`), stored)
	f.invalid(immutable, "ModifyColumnFamilies", retype("g", text))
	f.invalid(immutable, "ModifyColumnFamilies", retype("g", strings.Replace(sum, "sum", "max", 1)))
	f.invalid(immutable, "ModifyColumnFamilies", retype("f", sum))

	f.want("ModifyColumnFamilies", modify(`id: "g" drop: true`, `id: "g" create { value_type {} }`), withFamily("g", ""))
	f.want("ModifyColumnFamilies", retype("g", text), withFamily("g", text))
	f.want("ModifyColumnFamilies",
		modify(`id: "g" drop: true`, `id: "g" create { value_type { aggregate_type { input_type { bytes_type {} } hllpp_unique_count {} } } }`),
		withFamily("g", `value_type { aggregate_type { input_type { bytes_type {} } hllpp_unique_count {}
			state_type { bytes_type { encoding { raw {} } } } } }`))
	for _, bad := range []string{`map_type {}`, `aggregate_type { input_type ` + int64Type + ` }`, `aggregate_type { input_type { bytes_type {} } min {} }`} {
		f.invalid("_type", "ModifyColumnFamilies", modify(`id: "h" create { value_type { `+bad+` } }`))
	}
}
