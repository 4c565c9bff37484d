package admin_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
)

func TestAuthorizedViews(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "")
	f.put(f.table("t"), "a", "b")
	const name = "$T/authorizedViews/v"
	const view = `name: "` + name + `" `
	subset := func(row string) string {
		return `subset_view { row_prefixes: "` + row + `" family_subsets { key: "f" value { qualifier_prefixes: "" } } } `
	}
	create := func(fields string) string {
		return `parent: "$T" authorized_view_id: "v" authorized_view { ` + fields + ` }`
	}
	wantVisible := func(key string, want bool) {
		t.Helper()
		row, err := f.dataClient("dev", "").OpenAuthorizedView("t", "v").ReadRow(f.ctx, key)
		if err != nil || (len(row) > 0) != want {
			t.Errorf("row %s reads as %v, %v", key, row, err)
		}
	}
	f.invalid("subset_view", "CreateAuthorizedView", create(""))
	f.invalid("10 qualifier prefixes", "CreateAuthorizedView",
		create(`subset_view { family_subsets { key: "f" value { `+strings.Repeat(`qualifier_prefixes: "q" `, 11)+` } } }`))
	f.refuse(codes.NotFound, "columnFamilies/g", "CreateAuthorizedView", create(`subset_view { family_subsets { key: "g" } }`))
	f.want("CreateAuthorizedView", create(subset("a")), view+subset("a"))
	f.refuse(codes.AlreadyExists, name, "CreateAuthorizedView", create(subset("a")))
	wantVisible("b", false)

	stale := ` etag: "` + f.etag("GetAuthorizedView", name) + `"`
	f.want("UpdateAuthorizedView", `authorized_view { `+view+`deletion_protection: true`+stale+` }`, view+subset("a")+`deletion_protection: true`)
	f.refuse(codes.Aborted, "etag", "UpdateAuthorizedView", `authorized_view { `+view+subset("b")+stale+` }`)
	f.want("GetAuthorizedView", view, view+subset("a")+`deletion_protection: true`)
	f.want("GetAuthorizedView", view+`view: BASIC`, view+`deletion_protection: true`)
	f.want("ListAuthorizedViews", `parent: "$T"`, `authorized_views { `+view+`}`)
	f.want("ListAuthorizedViews", `parent: "$T" view: FULL`, `authorized_views { `+view+subset("a")+`deletion_protection: true }`)
	f.refuse(codes.FailedPrecondition, name, "DeleteAuthorizedView", view)
	f.refuse(codes.FailedPrecondition, name, "DeleteTable", `name: "$T"`)

	f.want("UpdateAuthorizedView", `authorized_view { `+view+subset("b")+` } update_mask { paths: "*" }`, view+subset("b"))
	wantVisible("b", true)
	f.refuse(codes.Aborted, "etag", "DeleteAuthorizedView", view+stale)
	f.call("DeleteAuthorizedView", view+`etag: "`+f.etag("GetAuthorizedView", name)+`"`)
	f.refuse(codes.NotFound, name, "GetAuthorizedView", view)
}

// avroRecord is a bundle's schema, with one field of some type.
func avroRecord(fieldType string) string {
	return `avro_schema { json_schemas: '{"type": "record", "name": "R", "fields": [{"name": "a", "type": "` + fieldType + `"}]}' } `
}

func TestSchemaBundles(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "")
	const name = "$T/schemaBundles/b0"
	const bundle = `name: "` + name + `" `
	// A FileDescriptorSet of one file, named "a", that holds message M.
	const descriptors = `proto_schema { proto_descriptors: "\x0a\x08\x0a\x01a\x22\x03\x0a\x01M" } `
	create := func(i int, schema string) string {
		return fmt.Sprintf(`parent: "$T" schema_bundle_id: "b%d" schema_bundle { %s }`, i, schema)
	}
	f.invalid("FileDescriptorSet", "CreateSchemaBundle", create(0, `proto_schema { proto_descriptors: "junk" }`))
	f.invalid("must be set", "CreateSchemaBundle", create(0, ""))
	f.want("CreateSchemaBundle", create(0, avroRecord("int")), bundle+avroRecord("int"))
	f.refuse(codes.AlreadyExists, name, "CreateSchemaBundle", create(0, descriptors))
	for i := 1; i < 10; i++ {
		f.call("CreateSchemaBundle", create(i, descriptors))
	}
	f.refuse(codes.ResourceExhausted, "10 schema bundles", "CreateSchemaBundle", create(10, descriptors))
	f.want("GetSchemaBundle", `name: "$T/schemaBundles/b1"`, `name: "$T/schemaBundles/b1" `+descriptors)
	f.wantPages("ListSchemaBundles", `parent: "$T" page_size: 6`, "b0 b1 b2 b3 b4 b5 | b6 b7 b8 b9")

	stale := ` etag: "` + f.etag("GetSchemaBundle", name) + `"`
	update := `schema_bundle { ` + bundle + avroRecord("string") + stale + ` }`
	f.invalid("cannot change", "UpdateSchemaBundle", `schema_bundle { `+bundle+descriptors+` } ignore_warnings: true`)
	f.refuse(codes.FailedPrecondition, "field R.a was changed", "UpdateSchemaBundle", update)
	f.want("UpdateSchemaBundle", update+` ignore_warnings: true`, bundle+avroRecord("string"))
	f.refuse(codes.Aborted, "etag", "UpdateSchemaBundle", update)
	f.refuse(codes.Aborted, "etag", "DeleteSchemaBundle", bundle+stale)
	f.call("DeleteSchemaBundle", bundle)
	f.refuse(codes.NotFound, name, "GetSchemaBundle", bundle)
}

func TestLogicalViews(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "")
	const name = "$I/logicalViews/v"
	const view, query = `name: "` + name + `" `, `query: "SELECT  _key FROM t" `
	create := func(id, fields string) string {
		return `parent: "$I" logical_view_id: "` + id + `" logical_view { ` + fields + ` }`
	}
	f.invalid("query", "CreateLogicalView", create("v", ""))
	f.invalid("nowhere", "CreateLogicalView", create("v", `query: "SELECT _key FROM nowhere"`))
	f.refuse(codes.AlreadyExists, "$T", "CreateLogicalView", create("t", `query: "SELECT 1 AS one"`))
	f.want("CreateLogicalView", create("v", query+`deletion_protection: true`), view+query+`deletion_protection: true`)
	f.call("CreateLogicalView", create("w", `query: "SELECT _key FROM v"`))
	f.refuse(codes.AlreadyExists, name, "CreateTable", `parent: "$I" table_id: "v"`)
	f.wantPages("ListLogicalViews", `parent: "$I" page_size: 1`, "v | w")

	stale := ` etag: "` + f.etag("GetLogicalView", name) + `"`
	f.invalid("", "UpdateLogicalView", `logical_view { `+view+`query: "SELECT _key FROM w" }`)
	f.refuse(codes.FailedPrecondition, "deletion protection", "DeleteLogicalView", view)
	f.refuse(codes.FailedPrecondition, "deletion protection", "DeleteInstance", `name: "$I"`)
	f.call("DeleteTable", `name: "$T"`)
	unprotect := `logical_view { ` + view + stale + ` } update_mask { paths: "deletion_protection" }`
	f.want("UpdateLogicalView", unprotect, view+query)
	f.refuse(codes.Aborted, "etag", "UpdateLogicalView", unprotect)
	f.refuse(codes.Aborted, "etag", "DeleteLogicalView", view+stale)
	f.call("DeleteLogicalView", view)
	f.refuse(codes.NotFound, name, "GetLogicalView", view)
}

const countQuery = `query: "SELECT _key, COUNT(f['q']) AS n FROM t GROUP BY _key" `

func createMaterialized(id, fields string) string {
	return `parent: "$I" materialized_view_id: "` + id + `" materialized_view { ` + fields + ` }`
}

func TestMaterializedViews(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", `column_families { key: "unread" }`)
	f.put(f.table("t"), "a")
	const name = "$I/materializedViews/v"
	const view = `name: "` + name + `" `
	f.want("CreateMaterializedView", createMaterialized("v", countQuery+`deletion_protection: true`), view+countQuery+`deletion_protection: true`)
	if row, err := f.dataClient("dev", "").OpenMaterializedView("v").ReadRow(f.ctx, "a"); err != nil || len(row) == 0 {
		t.Errorf("a view that was just created reads as %v, %v", row, err)
	}
	f.invalid("GROUP BY or ORDER BY", "CreateMaterializedView", createMaterialized("v", `query: "SELECT _key FROM t"`))
	f.refuse(codes.AlreadyExists, "Materialized View ID already exists.", "CreateMaterializedView", createMaterialized("v", countQuery))
	f.wantPages("ListMaterializedViews", `parent: "$I"`, "v")
	f.wantPages("ListTables", `parent: "$I"`, "t")

	const referenced = "because the resource is referenced by another resource. The existing references are: {" + name + "}"
	f.refuse(codes.FailedPrecondition, "Unable to delete resource $T "+referenced, "DeleteTable", `name: "$T"`)
	f.refuse(codes.FailedPrecondition, referenced, "ModifyColumnFamilies", modify(`id: "f" drop: true`))
	f.call("ModifyColumnFamilies", modify(`id: "unread" drop: true`))
	f.refuse(codes.FailedPrecondition, "Materialized View "+name+" has deletion protection enabled.", "DeleteMaterializedView", view)

	// The view keeps the feed that it shares with a change stream.
	f.call("UpdateTable", updateTable("change_stream_config", `change_stream_config { retention_period { seconds: 86400 } }`))
	f.call("UpdateTable", updateTable("change_stream_config", ""))
	f.put(f.table("t"), "b")
	reader := f.dataClient("dev", "").OpenMaterializedView("v")
	f.eventually("the view to follow a write", func() bool {
		row, err := reader.ReadRow(f.ctx, "b")
		f.must(err)
		return len(row) > 0
	})

	stale := ` etag: "` + f.etag("GetMaterializedView", name) + `"`
	const both = ` update_mask { paths: ["query", "deletion_protection"] }`
	f.invalid("Immutable fields 'query,name' cannot be updated.", "UpdateMaterializedView", `materialized_view { `+view+`query: "SELECT 1" }`+both)
	f.want("UpdateMaterializedView", `materialized_view { `+view+countQuery+stale+` }`+both, view+countQuery)
	f.refuse(codes.Aborted, "etag", "DeleteMaterializedView", view+stale)
	f.call("DeleteMaterializedView", view)
	f.refuse(codes.NotFound, "Failed to read: "+name, "GetMaterializedView", view)
	f.call("DeleteTable", `name: "$T"`)
}

func TestViewsGoWithTheirInstance(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "")
	for i := range 5 {
		f.call("CreateMaterializedView", createMaterialized(fmt.Sprint("v", i), countQuery))
	}
	f.refuse(codes.ResourceExhausted, "5", "CreateMaterializedView", createMaterialized("v5", countQuery))
	f.call("CreateLogicalView", `parent: "$I" logical_view_id: "l" logical_view { query: "SELECT _key FROM t" }`)
	f.call("DeleteInstance", `name: "$I"`)
	f.wantPages("ListMaterializedViews", `parent: "$I"`, "")
	f.wantPages("ListLogicalViews", `parent: "$I"`, "")
	f.refuse(codes.NotFound, "", "GetTable", `name: "$T"`)
}
