package dataapi_test

import (
	"fmt"
	"testing"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/grpc/codes"
)

const (
	viewName = table + "/authorizedViews/v"
	viaView  = `authorized_view_name: "` + viewName + `" `
	denied   = "Cannot mutate from " + viewName + " because the mutation contains cells outside the Authorized View."
)

func startWithView(t *testing.T) *fixture {
	f := start(t, "apple", "food", "fool", "good")
	f.ok(f.tables.CreateAuthorizedView(f.Context(), parse[adminpb.CreateAuthorizedViewRequest](`parent: %q authorized_view_id: "v"
		authorized_view {subset_view {row_prefixes: "foo"
			family_subsets {key: "a" value {qualifiers: "q" qualifier_prefixes: "p"}}
			family_subsets {key: "sum" value {qualifier_prefixes: ""}}}}`, table)))
	return f
}

func TestReadsThroughAnAuthorizedView(t *testing.T) {
	f := startWithView(t)
	for _, key := range []string{"fon", "foo", "fools", "fop"} {
		f.put(key, set("a:hidden", 1, ""), set("a:p1", 1, ""), set("a:q", 1, ""), set("a:q2", 1, ""), set("b:q", 1, ""))
	}
	f.put("food", set("b:q", 1, ""))
	f.equal("all", f.read(viaView), "foo/a:p1@1=", "foo/a:q@1=", "fools/a:p1@1=", "fools/a:q@1=")
	f.equal("first cell", f.read(viaView+"filter {cells_per_row_limit_filter: 1}"), "foo/a:p1@1=", "fools/a:p1@1=")
	f.equal("sink", f.read(viaView+"rows_limit: 1 reversed: true filter {sink: true}"), "fools/a:p1@1=", "fools/a:q@1=")
	f.equal("outside", f.read(viaView+`rows {row_keys: ["fon", "food"]}`))
	f.equal("samples", f.samples(viaView), "food", "fool", "fop")

	f.ok(f.tables.UpdateAuthorizedView(f.Context(), parse[adminpb.UpdateAuthorizedViewRequest](
		`authorized_view {name: %q subset_view {}} update_mask {paths: "subset_view"}`, viewName)))
	f.equal("an empty view", f.read(viaView))
	f.equal("its samples", f.samples(viaView), "")
}

func TestWritesThroughAnAuthorizedView(t *testing.T) {
	f := startWithView(t)
	good := set("a:q", 1, "v")
	for _, outside := range [][2]string{
		{"fop", good}, {"foo", set("a:q2", 1, "")}, {"foo", set("b:q", 1, "")}, {"foo", set("none:q", 1, "")},
		{"foo", add("min", 1)}, {"foo", deleteRow}, {"foo", deleteFamily("a")},
	} {
		key, bad := outside[0], outside[1]
		f.refused(bad, f.mutate(viaView+row(key, good, bad)), codes.PermissionDenied, denied)
		_, err := f.checkAndMutate(viaView + fmt.Sprintf("row_key: %q true_mutations %s false_mutations %s", key, bad, good))
		f.refused(bad, err, codes.PermissionDenied, denied)
		outcomes, err := f.mutateRows(viaView + entries(row(key, good, bad), row("food", deleteFamily("sum"), add("sum", 1), deleteRange(0, 0))))
		f.must(err)
		f.refused(bad, outcomes[0], codes.PermissionDenied, denied)
		f.must(outcomes[1])
	}
	_, err := f.modify(viaView + `row_key: "foo" rules {family_name: "a" column_qualifier: "x" append_value: "x"}`)
	f.refused("append", err, codes.PermissionDenied, denied)
	f.equal("afterwards", f.read(""), "food/sum:q@0="+int64Bytes(1))

	f.put("foo", set("b:secret", 1, "s"))
	conditional := viaView + `row_key: "foo" false_mutations ` + good
	for _, predicate := range []string{`family_name_regex_filter: "b"`, `column_range_filter {family_name: "b"}`} {
		_, err = f.checkAndMutate(conditional + "predicate_filter {" + predicate + "}")
		f.refused(predicate, err, codes.PermissionDenied, denied)
	}
	if matched, err := f.checkAndMutate(conditional + `predicate_filter {value_regex_filter: "s"}`); err != nil || matched {
		t.Errorf("a predicate on a hidden cell gave %v, %v", matched, err)
	}
	f.ok(f.modify(viaView + `row_key: "foo" rules {family_name: "a" column_qualifier: "p" append_value: "x"}`))

	f.ok(f.tables.ModifyColumnFamilies(f.Context(), parse[adminpb.ModifyColumnFamiliesRequest](`name: %q modifications {id: "sum" drop: true}`, table)))
	_, err = f.checkAndMutate(conditional + `predicate_filter {column_qualifier_regex_filter: "secret"}`)
	f.refused("a qualifier that no family admits", err, codes.PermissionDenied, denied)
}

func (f *fixture) createProfile(id, policy string) string {
	f.ok(f.instances.CreateAppProfile(f.Context(), parse[adminpb.CreateAppProfileRequest](
		`parent: %q app_profile_id: %q app_profile {%s} ignore_warnings: true`, instance, id, policy)))
	return fmt.Sprintf("app_profile_id: %q ", id)
}

func TestAppProfiles(t *testing.T) {
	f := start(t)
	const single = `single_cluster_routing {cluster_id: "dev-c1"}`
	for profile, want := range map[string][2]codes.Code{
		`app_profile_id: "default" `:                                 {codes.OK, codes.OK},
		`app_profile_id: "none" `:                                    {codes.NotFound, codes.NotFound},
		f.createProfile("multi", "multi_cluster_routing_use_any {}"): {codes.OK, codes.FailedPrecondition},
		f.createProfile("plain", single):                             {codes.OK, codes.FailedPrecondition},
		f.createProfile("boost", single+"data_boost_isolation_read_only {compute_billing_owner: HOST_PAYS}"): {codes.FailedPrecondition, codes.FailedPrecondition},
	} {
		f.refused(profile, f.mutate(profile+row("k", deleteRow)), want[0], "")
		_, err := f.mutateRows(profile + entries(row("k", deleteRow)))
		f.refused(profile, err, want[0], "")
		_, err = f.checkAndMutate(profile + `row_key: "k" true_mutations ` + deleteRow)
		f.refused(profile, err, want[1], "")
		_, err = f.modify(profile + `row_key: "k" rules {family_name: "a" append_value: "x"}`)
		f.refused(profile, err, want[1], "")
	}
	f.must(f.readError(`app_profile_id: "boost"`))

	_, err := f.checkAndMutate(`app_profile_id: "multi" row_key: "k" true_mutations ` + deleteRow)
	f.refused("wording", err, codes.FailedPrecondition, "Single-row transactions are not allowed by this app profile")
	f.ok(f.instances.DeleteAppProfile(f.Context(), &adminpb.DeleteAppProfileRequest{Name: instance + "/appProfiles/multi", IgnoreWarnings: true}))
	f.refused("deleted", f.readError(`app_profile_id: "multi"`), codes.NotFound, "appProfiles/multi")
}

func TestReadsOfAMaterializedView(t *testing.T) {
	f := start(t)
	f.put("j", set("a:g", 1, "one"))
	f.put("k", set("a:g", 1, "one"))
	f.ok(f.instances.CreateMaterializedView(f.Context(), parse[adminpb.CreateMaterializedViewRequest](
		`parent: %q materialized_view_id: "v" materialized_view {query: "SELECT a['g'] AS _key, COUNT(*) AS n FROM t GROUP BY 1"}`, instance)))
	name := instance + "/materializedViews/v"
	via := fmt.Sprintf("materialized_view_name: %q ", name)
	f.equal("rows", f.read(via), "one/default:@0=", "one/default:n@0="+int64Bytes(2))
	f.equal("filtered", f.read(via+`filter {column_qualifier_regex_filter: "n"}`), "one/default:n@0="+int64Bytes(2))
	f.equal("samples", f.samples(via), "")
	f.refused("a write", f.mutate(fmt.Sprintf("table_name: %q ", name)+row("k", deleteRow)), codes.InvalidArgument, "When parsing")
}
