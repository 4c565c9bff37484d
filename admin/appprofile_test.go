package admin_test

import (
	"testing"

	"cloud.google.com/go/bigtable"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	profileP     = `name: "$M/appProfiles/p" `
	anyCluster   = `multi_cluster_routing_use_any {} `
	highPriority = `standard_isolation { priority: PRIORITY_HIGH } `
)

func transactional(cluster string) string {
	return `single_cluster_routing { cluster_id: "` + cluster + `" allow_transactional_writes: true } `
}

func createProfile(id, fields string) string {
	return `parent: "$M" app_profile_id: "` + id + `" app_profile { ` + fields + ` }`
}

func TestCreateAppProfile(t *testing.T) {
	f := start(t)
	f.createInstance("", "")
	f.addCluster()
	const boost = `data_boost_isolation_read_only { compute_billing_owner: HOST_PAYS }`
	f.invalid("routing_policy", "CreateAppProfile", createProfile("p", ""))
	f.invalid("Data Boost", "CreateAppProfile", createProfile("p", anyCluster+boost))
	f.invalid("Data Boost", "CreateAppProfile", createProfile("p", transactional("cluster-a")+boost))
	f.refuse(codes.NotFound, "cluster-c", "CreateAppProfile", createProfile("p", `multi_cluster_routing_use_any { cluster_ids: "cluster-c" }`))
	f.refuse(codes.AlreadyExists, "default", "CreateAppProfile", createProfile("default", anyCluster))
	f.refuse(codes.FailedPrecondition, "ignore_warnings", "CreateAppProfile", createProfile("p", transactional("cluster-b")))

	f.want("CreateAppProfile", createProfile("p", transactional("cluster-b"))+` ignore_warnings: true`, profileP+transactional("cluster-b")+highPriority)
	f.want("CreateAppProfile", createProfile("q", anyCluster+`priority: PRIORITY_LOW`),
		`name: "$M/appProfiles/q" `+anyCluster+`standard_isolation { priority: PRIORITY_LOW }`)
	f.call("CreateAppProfile", createProfile("r", `single_cluster_routing { cluster_id: "cluster-a" } `+boost))

	// An instance that appears on first use has whatever cluster an application names.
	f.call("CreateAppProfile", `parent: "$I" app_profile_id: "s" app_profile { `+transactional("prod-east")+` }`)
	f.wantPages("ListAppProfiles", `parent: "$P/instances/-" page_size: 4`, "default s default p | q r")
}

func TestAppProfileChangesTakeEffect(t *testing.T) {
	f := start(t)
	f.createInstance("", "")
	f.createTable("$M", "t", "")
	wantIncrement := func(want codes.Code) {
		t.Helper()
		increment := bigtable.NewReadModifyWrite()
		increment.Increment("f", "n", 1)
		if _, err := f.dataClient("made-up", "p").Open("t").ApplyReadModifyWrite(f.ctx, "row", increment); status.Code(err) != want {
			t.Errorf("an increment gives %v, want %v", err, want)
		}
	}
	update := func(fields, path string) string {
		return `app_profile { ` + profileP + fields + ` } update_mask { paths: "` + path + `" }`
	}
	wantIncrement(codes.NotFound)
	f.call("CreateAppProfile", createProfile("p", anyCluster+`description: "mine"`))
	wantIncrement(codes.FailedPrecondition)
	f.want("UpdateAppProfile", update(transactional("cluster-a"), "single_cluster_routing"), profileP+transactional("cluster-a")+highPriority+`description: "mine"`)
	wantIncrement(codes.OK)

	f.invalid("A non-empty 'update_mask' must be specified", "UpdateAppProfile", `app_profile { `+profileP+` }`)
	f.invalid("routing_policy", "UpdateAppProfile", update("", "single_cluster_routing"))
	f.refuse(codes.Aborted, "etag", "UpdateAppProfile", update(`etag: "stale"`, "description"))
	f.want("UpdateAppProfile", update(anyCluster, "description"), profileP+transactional("cluster-a")+highPriority)

	f.refuse(codes.FailedPrecondition, "Deleting an app profile will cause all requests using it to fail.", "DeleteAppProfile", profileP)
	f.refuse(codes.FailedPrecondition, "default", "DeleteAppProfile", `name: "$M/appProfiles/default" ignore_warnings: true`)
	f.call("DeleteAppProfile", profileP+`ignore_warnings: true`)
	wantIncrement(codes.NotFound)
}
