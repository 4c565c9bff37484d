package gate

import (
	"context"
	"strings"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/coord/resource"
)

// rule is what a method asks of its caller. The zero rule refuses everyone.
type rule struct {
	nodesOnly bool
	// always is a check that needs no request.
	always check
	// byRequest lists what the request of a unary method needs.
	byRequest func(request proto.Message) []need
	// checksItself marks a handler that asks the checker, as it decodes its own request.
	checksItself bool
	// writes marks a stream that must not be cut between its work and its reply.
	writes bool
}

type check func(context.Context, *access.Checker) error

type need struct {
	permission access.Permission
	name       string
}

func onServer(permission access.Permission) check {
	return func(ctx context.Context, c *access.Checker) error { return c.Check(ctx, permission, access.Server) }
}

func anyRole(ctx context.Context, c *access.Checker) error { return c.CheckAnyRole(ctx) }

// ruleOf takes a method's path. A rule for a whole service ends in a slash.
func ruleOf(method string) rule {
	if r, ok := rules[method]; ok {
		return r
	}
	return rules[method[:strings.LastIndexByte(method, '/')+1]]
}

var rules = func() map[string]rule {
	all := map[string]rule{}
	for service, methods := range map[string]map[string]rule{
		"google.bigtable.v2.Bigtable":                    dataRules,
		"google.bigtable.admin.v2.BigtableTableAdmin":    tableRules,
		"google.bigtable.admin.v2.BigtableInstanceAdmin": instanceRules,
		"google.longrunning.Operations":                  operationRules,

		"grpc.health.v1.Health":                    {"": {always: anyRole}},
		"grpc.reflection.v1.ServerReflection":      {"": {always: anyRole}},
		"grpc.reflection.v1alpha.ServerReflection": {"": {always: anyRole}},

		"tepui.Control": {
			"Status": {always: onServer(access.GetCluster)},
			"Show":   {always: onServer(access.SampleRowKeys)},
			"":       {always: onServer(access.UpdateCluster)},
		},
		"tepui.Access":       {"": {always: onServer(access.Administer)}},
		"tepui.Fleet":        {"": {nodesOnly: true}},
		"tepui.coord.Member": {"": {nodesOnly: true}},
		"tepui.TabletServer": {"": {nodesOnly: true}},
	} {
		for method, r := range methods {
			all["/"+service+"/"+method] = r
		}
	}
	return all
}()

var dataRules = map[string]rule{
	"ReadRows":                              {checksItself: true},
	"SampleRowKeys":                         {checksItself: true},
	"MutateRow":                             {checksItself: true},
	"MutateRows":                            {checksItself: true, writes: true},
	"CheckAndMutateRow":                     {checksItself: true},
	"ReadModifyWriteRow":                    {checksItself: true},
	"GenerateInitialChangeStreamPartitions": {checksItself: true},
	"ReadChangeStream":                      {checksItself: true},
	"PrepareQuery":                          {checksItself: true},
	"ExecuteQuery":                          {checksItself: true},
	"PingAndWarm":                           {checksItself: true},
	"GetClientConfiguration":                {checksItself: true},
	// These answer only that they are not implemented.
	"OpenTable":            {always: anyRole},
	"OpenAuthorizedView":   {always: anyRole},
	"OpenMaterializedView": {always: anyRole},
}

var tableRules = withPolicyRules(map[string]rule{
	"CreateTable":              needs("tables.create", "parent"),
	"ListTables":               needs("tables.list", "parent"),
	"GetTable":                 needs("tables.get", "name"),
	"UpdateTable":              needs("tables.update", "table.name"),
	"DeleteTable":              needs("tables.delete", "name"),
	"UndeleteTable":            needs("tables.undelete", "name"),
	"ModifyColumnFamilies":     needs("tables.update", "name"),
	"DropRowRange":             needs("tables.mutateRows", "name"),
	"GenerateConsistencyToken": needs("tables.generateConsistencyToken", "name"),
	"CheckConsistency":         needs("tables.checkConsistency", "name"),

	"CreateAuthorizedView": needs("authorizedViews.create", "parent").and("tables.readRows", "parent").and("tables.mutateRows", "parent"),
	"ListAuthorizedViews":  needs("authorizedViews.list", "parent"),
	"GetAuthorizedView":    needs("authorizedViews.get", "name"),
	"UpdateAuthorizedView": {byRequest: updateAuthorizedView},
	"DeleteAuthorizedView": needs("authorizedViews.delete", "name"),

	"CreateSchemaBundle": needs("schemaBundles.create", "parent"),
	"ListSchemaBundles":  needs("schemaBundles.list", "parent"),
	"GetSchemaBundle":    needs("schemaBundles.get", "name"),
	"UpdateSchemaBundle": needs("schemaBundles.update", "schema_bundle.name"),
	"DeleteSchemaBundle": needs("schemaBundles.delete", "name"),

	"CreateBackup": needs("backups.create", "parent").and("tables.readRows", "backup.source_table"),
	"ListBackups":  needs("backups.list", "parent"),
	"GetBackup":    needs("backups.get", "name"),
	"UpdateBackup": needs("backups.update", "backup.name"),
	"DeleteBackup": needs("backups.delete", "name"),
	"CopyBackup":   needs("backups.create", "parent").and("backups.read", "source_backup"),
	"RestoreTable": needs("tables.create", "parent").and("backups.restore", "backup"),

	// Snapshots are not implemented, and are guarded as backups are.
	"SnapshotTable":           needs("backups.create", "name"),
	"CreateTableFromSnapshot": needs("tables.create", "parent").and("backups.restore", "source_snapshot"),
	"ListSnapshots":           needs("backups.list", "parent"),
	"GetSnapshot":             needs("backups.get", "name"),
	"DeleteSnapshot":          needs("backups.delete", "name"),
})

var instanceRules = withPolicyRules(map[string]rule{
	"CreateInstance":        needs("instances.create", "parent").and("clusters.create", "parent"),
	"ListInstances":         needs("instances.list", "parent"),
	"GetInstance":           needs("instances.get", "name"),
	"UpdateInstance":        needs("instances.update", "name"),
	"PartialUpdateInstance": needs("instances.update", "instance.name"),
	"DeleteInstance":        needs("instances.delete", "name"),

	"CreateCluster":        needs("clusters.create", "parent"),
	"ListClusters":         acrossInstances("clusters.list"),
	"GetCluster":           needs("clusters.get", "name"),
	"UpdateCluster":        needs("clusters.update", "name"),
	"PartialUpdateCluster": needs("clusters.update", "cluster.name"),
	"DeleteCluster":        needs("clusters.delete", "name"),
	"ListHotTablets":       needs("hotTablets.list", "parent"),

	"ListMemoryLayers":  needs("memoryLayers.list", "parent"),
	"GetMemoryLayer":    memoryLayer("memoryLayers.get", "name"),
	"UpdateMemoryLayer": memoryLayer("memoryLayers.update", "memory_layer.name"),

	"CreateAppProfile": needs("appProfiles.create", "parent"),
	"ListAppProfiles":  acrossInstances("appProfiles.list"),
	"GetAppProfile":    needs("appProfiles.get", "name"),
	"UpdateAppProfile": needs("appProfiles.update", "app_profile.name"),
	"DeleteAppProfile": needs("appProfiles.delete", "name"),

	// A view's query can name any table of its instance.
	"CreateLogicalView": needs("logicalViews.create", "parent").and("tables.readRows", "parent"),
	"ListLogicalViews":  needs("logicalViews.list", "parent"),
	"GetLogicalView":    needs("logicalViews.get", "name"),
	"UpdateLogicalView": {byRequest: updateLogicalView},
	"DeleteLogicalView": needs("logicalViews.delete", "name"),

	"CreateMaterializedView": needs("materializedViews.create", "parent").and("tables.readRows", "parent"),
	"ListMaterializedViews":  needs("materializedViews.list", "parent"),
	"GetMaterializedView":    needs("materializedViews.get", "name"),
	"UpdateMaterializedView": needs("materializedViews.update", "materialized_view.name"),
	"DeleteMaterializedView": needs("materializedViews.delete", "name"),
})

var operationRules = map[string]rule{
	"ListOperations":  operation("get"),
	"GetOperation":    operation("get"),
	"WaitOperation":   operation("get"),
	"CancelOperation": operation("update"),
	"DeleteOperation": operation("update"),
}

// needs asks for a permission on the resource that a field of the request names.
func needs(permission, path string) rule {
	return rule{byRequest: func(proto.Message) []need { return nil }}.and(permission, path)
}

func (r rule) and(permission, path string) rule {
	return rule{byRequest: func(request proto.Message) []need {
		return append(r.byRequest(request), need{access.Permission("bigtable." + permission), field(request, path)})
	}}
}

// field follows a dotted path to a string.
func field(request proto.Message, path string) string {
	value := protoreflect.ValueOfMessage(request.ProtoReflect())
	for name := range strings.SplitSeq(path, ".") {
		message := value.Message()
		value = message.Get(message.Descriptor().Fields().ByName(protoreflect.Name(name)))
	}
	return value.String()
}

// acrossInstances is for a listing in which the instance "-" stands for all of a
// project's. A role on an instance of that name must not be enough.
func acrossInstances(permission string) rule {
	return needsWithout("/instances/-", permission, "parent")
}

// memoryLayer is for the one resource whose name does not end in an id.
func memoryLayer(permission, path string) rule { return needsWithout("/memoryLayer", permission, path) }

// needsWithout is needs, on the name less a suffix.
func needsWithout(suffix, permission, path string) rule {
	return rule{byRequest: func(request proto.Message) []need {
		return []need{{access.Permission("bigtable." + permission), strings.TrimSuffix(field(request, path), suffix)}}
	}}
}

// Whoever can change a view can make it show anything in its source.
func updateAuthorizedView(request proto.Message) []need {
	name := request.(*adminpb.UpdateAuthorizedViewRequest).GetAuthorizedView().GetName()
	view, _ := resource.AuthorizedViewName.Parse(name) // a bad name has no table, and no rights on one
	return []need{{"bigtable.authorizedViews.update", name}, {access.ReadRows, view.Parent}, {access.MutateRows, view.Parent}}
}

func updateLogicalView(request proto.Message) []need {
	name := request.(*adminpb.UpdateLogicalViewRequest).GetLogicalView().GetName()
	view, _ := resource.LogicalViewName.Parse(name) // likewise
	return []need{{"bigtable.logicalViews.update", name}, {access.ReadRows, view.Instance}}
}

// withPolicyRules adds the IAM methods, which both admin services have.
func withPolicyRules(methods map[string]rule) map[string]rule {
	methods["GetIamPolicy"], methods["SetIamPolicy"] = policy("getIamPolicy"), policy("setIamPolicy")
	methods["TestIamPermissions"] = rule{always: anyRole}
	return methods
}

func policy(verb string) rule {
	return rule{byRequest: func(request proto.Message) []need {
		name := field(request, "resource")
		return []need{{access.On(name, verb), name}}
	}}
}

// operation goes by the resource in a name of the form operations/RESOURCE/operations/ID.
func operation(verb string) rule {
	return rule{byRequest: func(request proto.Message) []need {
		name := strings.Trim(strings.TrimPrefix(field(request, "name"), "operations"), "/")
		if parts := strings.Split(name, "/"); len(parts) > 2 && parts[len(parts)-2] == "operations" {
			name = strings.TrimSuffix(strings.Join(parts[:len(parts)-2], "/"), "/memoryLayer")
		}
		return []need{{access.On(name, verb), name}}
	}}
}
