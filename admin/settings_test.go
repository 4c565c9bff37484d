package admin_test

import (
	"testing"

	"google.golang.org/grpc/codes"
)

const plainTable = `name: "$T" granularity: MILLIS column_families { key: "f" value {} } `

func TestUpdateTableKeepsToItsMask(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "deletion_protection: true")
	const stream = `change_stream_config { retention_period { seconds: 172800 } }`
	const tiering = `tiered_storage_config { infrequent_access { include_if_older_than { seconds: 2592000 } } }`
	f.want("UpdateTable", updateTable("change_stream_config.retention_period", stream+tiering), plainTable+`deletion_protection: true `+stream)
	f.want("UpdateTable", updateTable("tiered_storage_config", tiering), plainTable+`deletion_protection: true `+stream+tiering)
	f.want("UpdateTable", updateTable("change_stream_config", ""), plainTable+`deletion_protection: true `+tiering)

	f.invalid("A non-empty 'update_mask' must be specified", "UpdateTable", `table { name: "$T" }`)
	for _, path := range []string{"*", "granularity", "colour", "deletion_protection.x"} {
		f.invalid("update_mask", "UpdateTable", updateTable(path, ""))
	}
	f.refuse(codes.Unimplemented, "column_families", "UpdateTable", updateTable("column_families", ""))
	for _, seconds := range []string{"86399", "604801"} {
		f.invalid("retention_period", "UpdateTable", updateTable("change_stream_config", `change_stream_config { retention_period { seconds: `+seconds+` } }`))
	}
	f.want("GetTable", `name: "$T"`, plainTable+`deletion_protection: true `+tiering)
}

func TestAutomatedBackupPolicy(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "")
	const retention = `retention_period { seconds: 259200 } `
	const complete = `{ ` + retention + `frequency { seconds: 86400 } } `
	update := func(path, policy string) string {
		return updateTable("automated_backup_policy"+path, `automated_backup_policy { `+policy+` }`)
	}
	f.want("UpdateTable", update("", retention), plainTable+`automated_backup_policy `+complete+`effective_automated_backup_policy `+complete)
	f.invalid("retention_period", "UpdateTable", update(".retention_period", `retention_period { seconds: 86400 }`))
	f.invalid("frequency", "UpdateTable", update(".frequency", `frequency { seconds: 3600 }`))
	f.invalid("keep_hot_duration", "UpdateTable", update(".keep_hot_duration", `keep_hot_duration { seconds: 345600 }`))
	f.refuse(codes.FailedPrecondition, "Enterprise Plus", "UpdateTable", update(".locations", `locations: "$Z/local-a"`))
	f.want("UpdateTable", update(".disabled", "disabled: true"),
		plainTable+`automated_backup_policy { `+retention+`frequency { seconds: 86400 } disabled: true }`)
	f.want("UpdateTable", updateTable("automated_backup_policy", ""), plainTable)
}

func TestSettingsThatNeedSSD(t *testing.T) {
	f := start(t)
	f.createInstance("", "default_storage_type: HDD")
	f.refuse(codes.FailedPrecondition, "SSD", "CreateTable", `parent: "$M" table_id: "t" table { tiered_storage_config {} }`)
	f.invalid("SSD", "CreateTable", `parent: "$M" table_id: "t"
		table { automated_backup_policy { retention_period { seconds: 259200 } keep_hot_duration { seconds: 86400 } } }`)
	f.createTable("$M", "t", "")
	f.invalid("SSD", "CreateBackup", `parent: "$M/clusters/cluster-a" backup_id: "b"
		backup { source_table: "$M/tables/t" backup_type: HOT expire_time `+f.in(day)+` }`)
}

func TestRowKeySchema(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "deletion_protection: true")
	const ordered = `encoding { ordered_code_bytes {} }`
	field := func(name, kind string) string { return `fields { field_name: "` + name + `" type { ` + kind + ` } } ` }
	text := func(name string) string { return field(name, `string_type { encoding { utf8_bytes {} } }`) }
	set := func(schema string) string { return updateTable("row_key_schema", `row_key_schema { `+schema+` }`) }
	for schema, phrase := range map[string]string{
		text("a"): "Missing encoding for STRUCT",
		text("a") + text("b") + `encoding { singleton {} }`: "exactly one field",
		text("a") + `encoding { delimited_bytes {} }`:       "delimiter",
		text("") + ordered:                    "is empty",
		text("_key") + ordered:                "is reserved",
		text("f") + ordered:                   "column family",
		text("a") + text("a") + ordered:       "twice",
		field("a", `array_type {}`) + ordered: "scalar",
		field("a", `int64_type {}`) + ordered: "Missing encoding",
	} {
		f.invalid(phrase, "UpdateTable", set(schema))
	}

	clearSchema := updateTable("row_key_schema", "")
	f.call("UpdateTable", clearSchema)
	f.call("UpdateTable", set(text("a")+ordered))
	f.want("UpdateTable", set(text("a")+ordered), plainTable+`deletion_protection: true row_key_schema { `+text("a")+ordered+` }`)
	f.invalid("Row key schema in-place modification is not allowed.", "UpdateTable", set(text("b")+ordered)+` ignore_warnings: true`)
	f.invalid("column family", "ModifyColumnFamilies", `name: "$T" modifications { id: "a" create {} }`)
	f.invalid("Row key schema cannot be cleared without setting ignore_warnings to true.", "UpdateTable", clearSchema)
	f.want("UpdateTable", clearSchema+` ignore_warnings: true`, plainTable+`deletion_protection: true`)
	f.call("UpdateTable", set(`encoding { delimited_bytes { delimiter: "#" } }`))
}
