package admin_test

import (
	"fmt"
	"testing"

	"cloud.google.com/go/iam/apiv1/iampb"
	"google.golang.org/grpc/codes"
)

const readers = `bindings { role: "roles/bigtable.reader" members: ["user:a@example.com", "allUsers"] } `

func TestEachResourceHasItsOwnPolicy(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "")
	const onTables, onInstances = "BigtableTableAdmin.", "BigtableInstanceAdmin."
	for _, r := range []struct{ service, kind, name, create string }{
		{onTables, "Table", "$I/tables/u", `parent: "$I" table_id: "u"`},
		{onTables, "Backup", "$C/backups/b", `parent: "$C" backup_id: "b" backup { source_table: "$T" expire_time ` + f.in(day) + ` }`},
		{onTables, "AuthorizedView", "$T/authorizedViews/v", `parent: "$T" authorized_view_id: "v" authorized_view { subset_view {} }`},
		{onTables, "SchemaBundle", "$T/schemaBundles/v", `parent: "$T" schema_bundle_id: "v" schema_bundle { ` + avroRecord("int") + ` }`},
		{onInstances, "Instance", "$M", `parent: "$P" instance_id: "made-up" instance { display_name: "Made" }
			clusters { key: "cluster-a" value { location: "$Z/a" } }`},
		{onInstances, "LogicalView", "$I/logicalViews/l", `parent: "$I" logical_view_id: "l" logical_view { query: "SELECT _key FROM t" }`},
		{onInstances, "MaterializedView", "$I/materializedViews/m", createMaterialized("m", countQuery)},
	} {
		resource := `resource: "` + r.name + `" `
		const permissions = `permissions: ["bigtable.tables.get", "bigtable.backups.get"]`
		f.refuse(codes.NotFound, r.name, r.service+"SetIamPolicy", resource+`policy {}`)
		f.want(r.service+"TestIamPermissions", resource+permissions, "")

		f.call("Create"+r.kind, r.create)
		f.want(r.service+"TestIamPermissions", resource+permissions, permissions)
		f.call(r.service+"SetIamPolicy", resource+`policy { `+readers+`}`)
		f.want(r.service+"GetIamPolicy", resource, `version: 1 `+readers)
		f.want("GetIamPolicy", `resource: "$T"`, "")

		f.call("Delete"+r.kind, `name: "`+r.name+`"`)
		f.call("Create"+r.kind, r.create)
		f.want(r.service+"GetIamPolicy", resource, "")
	}
}

func TestSetPolicy(t *testing.T) {
	f := start(t)
	f.createTable("$I", "t", "")
	set := func(policy string) string { return `resource: "$T" policy { ` + policy + ` }` }
	const conditional = `bindings { role: "projects/p/roles/mine" members: "group:g@example.com" condition { expression: "true" } } `
	const audited = `audit_configs { service: "allServices" } `
	etag := fmt.Sprintf(`etag: %q `, f.call("GetIamPolicy", `resource: "$T"`).(*iampb.Policy).Etag)
	f.want("SetIamPolicy", set(etag+`version: 3 `+conditional+audited), `version: 3 `+conditional+audited)
	f.refuse(codes.Aborted, "etag", "SetIamPolicy", set(etag+readers))
	f.want("SetIamPolicy", set(readers)+` update_mask { paths: "bindings" }`, `version: 1 `+readers+audited)
	f.want("SetIamPolicy", set(""), `version: 1`)

	f.invalid("version 3", "SetIamPolicy", set(conditional))
	f.invalid("version", "SetIamPolicy", set(`version: 2`))
	f.invalid("role", "SetIamPolicy", set(`bindings { role: "reader" members: "allUsers" }`))
	f.invalid("member", "SetIamPolicy", set(`bindings { role: "roles/viewer" members: "a@example.com" }`))
	f.invalid("permission", "TestIamPermissions", `resource: "$T" permissions: "bigtable.*"`)
	f.invalid("When parsing", "GetIamPolicy", `resource: "$I"`)
}
