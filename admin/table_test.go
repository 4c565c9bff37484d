package admin_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/grpc/codes"
)

func TestCreateAndGetTable(t *testing.T) {
	f := start(t)
	const (
		schema      = `name: "$T" granularity: MILLIS column_families { key: "f" value { gc_rule { max_num_versions: 2 } } }`
		encryption  = `encryption_info { encryption_type: GOOGLE_DEFAULT_ENCRYPTION }`
		createTable = `parent: "$I" table_id: "t" table { column_families { key: "f" value { gc_rule { max_num_versions: 2 } } } }`
	)
	f.want("CreateTable", createTable+` initial_splits: [{key: "m"}, {key: "c"}, {key: "m"}]`, schema)
	f.refuse(codes.AlreadyExists, "$T", "CreateTable", createTable)
	f.want("GetTable", `name: "$T"`, schema)
	f.want("GetTable", `name: "$T" view: NAME_ONLY`, `name: "$T"`)
	f.want("GetTable", `name: "$T" view: REPLICATION_VIEW`, `name: "$T" cluster_states { key: "dev-c1" value { replication_state: READY } }`)
	f.want("GetTable", `name: "$T" view: ENCRYPTION_VIEW`, `name: "$T" cluster_states { key: "dev-c1" value { `+encryption+` } }`)
	f.want("GetTable", `name: "$T" view: FULL`, schema+` cluster_states { key: "dev-c1" value { replication_state: READY `+encryption+` } }`)
	f.refuse(codes.NotFound, "Not found: $I/tables/u", "GetTable", `name: "$I/tables/u"`)

	keys, err := f.table("t").SampleRowKeys(f.ctx)
	if keys = slices.DeleteFunc(keys, func(key string) bool { return key == "" }); err != nil || !slices.Equal(keys, []string{"c", "m"}) {
		t.Errorf("the table's tablets end at %q, %v", keys, err)
	}
}

func TestRefusedTableLeavesNothing(t *testing.T) {
	f := start(t)
	f.invalid("Invalid id for collection tables : Should match", "CreateTable", `parent: "$I" table_id: "a b"`)
	f.invalid("Length should be between [1,50]", "CreateTable", `parent: "$I" table_id: "`+strings.Repeat("t", 51)+`"`)
	for request, phrase := range map[string]string{
		`initial_splits {}`:                                        "non-empty",
		`table { granularity: 9 }`:                                 "granularity",
		`table { column_families { key: "a:b" } }`:                 "collection columnFamilies",
		`table { change_stream_config {} }`:                        "retention_period",
		`table { automated_backup_policy {} }`:                     "retention_period",
		`table { row_key_schema {} }`:                              "Missing encoding for STRUCT",
		`table { tiered_storage_config { infrequent_access {} } }`: "30 days",
	} {
		f.invalid(phrase, "CreateTable", `parent: "$I" table_id: "t" `+request)
	}
	f.wantPages("ListTables", `parent: "$I"`, "")
	f.refuse(codes.NotFound, "Failed to read: $I", "GetInstance", `name: "$I"`)
}

func TestMicrosNeedsEnterprisePlus(t *testing.T) {
	f := start(t)
	f.want("CreateTable", `parent: "$I" table_id: "t" table { granularity: MICROS }`, `name: "$T" granularity: MICROS`)
	f.createInstance("", "")
	const edition = `instance { name: "$M" edition: %s } update_mask { paths: "edition" }`
	f.refuse(codes.FailedPrecondition, "Enterprise Plus", "CreateTable", `parent: "$M" table_id: "t" table { granularity: MICROS }`)
	f.call("PartialUpdateInstance", fmt.Sprintf(edition, "ENTERPRISE_PLUS"))
	f.createTable("$M", "t", "granularity: MICROS")
	f.refuse(codes.FailedPrecondition, "$M/tables/t", "PartialUpdateInstance", fmt.Sprintf(edition, "ENTERPRISE"))
	f.call("DeleteTable", `name: "$M/tables/t"`)
	f.call("PartialUpdateInstance", fmt.Sprintf(edition, "ENTERPRISE"))
}

func TestListTables(t *testing.T) {
	f := start(t)
	for _, id := range []string{"c", "a", "e", "b", "d"} {
		f.createTable("$I", id, "")
	}
	f.createTable("$I2", "elsewhere", "")
	f.wantPages("ListTables", `parent: "$I"`, "a b c d e")
	f.wantPages("ListTables", `parent: "$I" page_size: 2`, "a b | c d | e")
	f.want("ListTables", `parent: "$I2" view: REPLICATION_VIEW`,
		`tables { name: "$I2/tables/elsewhere" cluster_states { key: "dev2-c1" value { replication_state: READY } } }`)

	_, next := f.ids("ListTables", `parent: "$I" page_size: 2`)
	token := ` page_token: "` + next + `"`
	f.call("DeleteTable", `name: "$I/tables/a"`)
	if got, _ := f.ids("ListTables", `parent: "$I"`+token); got != "c d" {
		t.Errorf("the second page, with no size and after a deletion, is %q", got)
	}
	f.invalid("page_size", "ListTables", `parent: "$I" page_size: 3`+token)
	f.invalid("page_size", "ListTables", `parent: "$I" page_size: -1`)
	f.invalid("page_token", "ListTables", `parent: "$I2"`+token)
	f.invalid("page_token", "ListTables", `parent: "$I" page_token: "junk"`)
}

func TestDeleteAndUndelete(t *testing.T) {
	f := start(t)
	f.refuse(codes.NotFound, "Failed to read: $T", "DeleteTable", `name: "$T"`)
	f.refuse(codes.NotFound, "$T", "UndeleteTable", `name: "$T"`)
	f.createTable("$I", "t", "deletion_protection: true change_stream_config { retention_period { seconds: 86400 } }")
	f.put(f.table("t"), "a", "b")
	f.call("CreateAuthorizedView", `parent: "$T" authorized_view_id: "v" authorized_view { subset_view {} }`)
	f.call("SetIamPolicy", `resource: "$T" policy { bindings { role: "roles/viewer" members: "allUsers" } }`)

	f.refuse(codes.FailedPrecondition, "deletion protection field is set to true", "DeleteTable", `name: "$T"`)
	f.call("UpdateTable", updateTable("deletion_protection", ""))
	f.refuse(codes.FailedPrecondition, "change stream", "DeleteTable", `name: "$T"`)
	f.call("UpdateTable", updateTable("change_stream_config", ""))
	f.call("DeleteTable", `name: "$T"`)
	f.refuse(codes.NotFound, "", "GetTable", `name: "$T"`)
	f.refuse(codes.NotFound, "", "GetAuthorizedView", `name: "$T/authorizedViews/v"`)

	f.want("UndeleteTable", `name: "$T"`, `name: "$T" granularity: MILLIS deletion_protection: true column_families { key: "f" value {} }`)
	f.wantRows(f.table("t"), "a b")
	f.wantPages("ListAuthorizedViews", `parent: "$T"`, "v")
	f.want("GetIamPolicy", `resource: "$T"`, "")

	// A namesake inherits nothing, and stands in the way of the old table.
	f.call("UpdateTable", updateTable("deletion_protection", ""))
	f.call("DeleteTable", `name: "$T"`)
	f.createTable("$I", "t", "")
	f.wantRows(f.table("t"), "")
	f.wantPages("ListAuthorizedViews", `parent: "$T"`, "")
	f.refuse(codes.AlreadyExists, "", "UndeleteTable", `name: "$T"`)

	f.call("DeleteTable", `name: "$T"`)
	f.advance(8 * day)
	f.refuse(codes.NotFound, "$T", "UndeleteTable", `name: "$T"`)
}

func TestDropRowRange(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "deletion_protection: true")
	table := f.table("t")
	f.put(table, "a", "ab", "b", "c")
	f.invalid("row_key_prefix", "DropRowRange", `name: "$T" row_key_prefix: ""`)
	f.invalid("must be set", "DropRowRange", `name: "$T"`)
	f.call("DropRowRange", `name: "$T" delete_all_data_from_table: false`)
	f.call("DropRowRange", `name: "$T" row_key_prefix: "x"`)
	f.wantRows(table, "a ab b c")

	short, cancel := context.WithTimeout(f.ctx, time.Minute)
	defer cancel()
	f.must(f.adminClient().DropRowRange(short, "t", "a"))
	f.wantRows(table, "b c")
	f.must(f.adminClient().DropAllRows(f.ctx, "t"))
	f.put(table, "a")
	f.wantRows(table, "a")
}

func TestConsistencyTokens(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "")
	f.createTable("$I", "u", "")
	f.must(f.adminClient().WaitForReplication(f.ctx, "t"))
	token := f.call("GenerateConsistencyToken", `name: "$T"`).(*adminpb.GenerateConsistencyTokenResponse).ConsistencyToken
	token = ` consistency_token: "` + token + `"`
	f.want("CheckConsistency", `name: "$T" data_boost_read_local_writes {}`+token, `consistent: true`)
	f.invalid("consistency_token", "CheckConsistency", `name: "$I/tables/u"`+token)
	f.invalid("consistency_token", "CheckConsistency", `name: "$T" consistency_token: "made-up"`)
	f.advance(91 * day)
	f.invalid("expired", "CheckConsistency", `name: "$T"`+token)
}
