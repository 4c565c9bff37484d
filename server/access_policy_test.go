package server_test

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"cloud.google.com/go/iam/apiv1/iampb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/genproto/googleapis/type/expr"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/server/grants"
)

func TestARoleHoldsOnItsResourceAndBelow(t *testing.T) {
	s := startSecured(t)
	ctx := t.Context()
	for scope, readable := range map[string]string{
		"server": "t other v mv lv", theProject: "t other v mv lv", theInstance: "t other v mv lv",
		theTable: "t v", theView: "v", theSummary: "mv", theLogical: "lv", theBackup: "",
		theInstance + "-2": "", theProject + "2": "",
	} {
		c := s.member("at-"+scope, "reader", scope)
		for _, target := range []string{theTable, otherTable, theView, theSummary, theLogical} {
			id, want := resource.ID(target), codes.PermissionDenied
			if slices.Contains(strings.Fields(readable), id) {
				want = codes.OK
			}
			if target != theLogical {
				s.want(want, "a reader of "+scope+" reads "+id, errOf(c.read(ctx, target)))
			}
			if target != theView {
				s.want(want, "a reader of "+scope+" queries "+id, errOf(c.query(ctx, "SELECT * FROM (SELECT * FROM "+id+")")))
			}
		}
		s.want(codes.PermissionDenied, "a reader of "+scope+" writes", c.write(ctx, theTable, "open", "x"))
	}
}

func TestListingEveryInstanceNeedsARoleOnTheProject(t *testing.T) {
	s := startSecured(t)
	const every = theProject + "/instances/-"
	for scope, want := range map[string]codes.Code{theProject: codes.OK, theInstance: codes.PermissionDenied, every: codes.PermissionDenied} {
		c := s.member("at-"+scope, "admin", scope)
		s.want(want, "an admin of "+scope+" lists clusters", errOf(c.instances.ListClusters(t.Context(), &adminpb.ListClustersRequest{Parent: every})))
		s.want(want, "an admin of "+scope+" lists app profiles", errOf(c.instances.ListAppProfiles(t.Context(), &adminpb.ListAppProfilesRequest{Parent: every})))
	}
}

func TestAnAuthorizedViewGivesOneFamily(t *testing.T) {
	s := startSecured(t)
	ctx, c := t.Context(), s.member("ada", "admin", theView, "admin", theLogical)
	if text, err := c.read(ctx, theView); err != nil || !strings.Contains(text, openValue) || strings.Contains(text, secretValue) {
		t.Errorf("the view shows %s, %v", text, err)
	}
	s.must(c.write(ctx, theView, "open", "new"))
	s.want(codes.PermissionDenied, "write outside the view", c.write(ctx, theView, "secret", "new"))
	s.want(codes.PermissionDenied, "write to the table", c.write(ctx, theTable, "open", "new"))
	s.want(codes.InvalidArgument, "name the table beside the view",
		errOf(textOf(c.data.ReadRows(ctx, &pb.ReadRowsRequest{TableName: theTable, AuthorizedViewName: theView}))))
	s.want(codes.PermissionDenied, "widen the view",
		errOf(c.tables.UpdateAuthorizedView(ctx, &adminpb.UpdateAuthorizedViewRequest{AuthorizedView: viewOfFamily("secret")})))
	s.want(codes.PermissionDenied, "widen the logical view", errOf(c.instances.UpdateLogicalView(ctx,
		&adminpb.UpdateLogicalViewRequest{LogicalView: &adminpb.LogicalView{Name: theLogical, Query: "SELECT secret FROM t"}})))
}

// resumeToken is the first that a query sends.
func (s *secured) resumeToken(c *caller, prepared []byte) (token []byte) {
	stream, err := c.data.ExecuteQuery(s.Context(), &pb.ExecuteQueryRequest{InstanceName: theInstance, PreparedQuery: prepared})
	s.must(err)
	for token == nil {
		response, err := stream.Recv()
		s.must(err)
		token = response.GetResults().GetResumeToken()
	}
	return token
}

func TestAPreparedQueryCarriesNoRight(t *testing.T) {
	s := startSecured(t)
	ctx, c := t.Context(), s.member("ada", "reader", theLogical)
	roots, err := s.root.prepare(ctx, "SELECT * FROM t")
	s.must(err)
	s.want(codes.PermissionDenied, "another's query", errOf(c.execute(ctx, roots)))
	s.member("another") // any change of the catalog makes the node plan again
	s.want(codes.PermissionDenied, "another's query, planned again", errOf(c.execute(ctx, roots)))

	own, err := c.prepare(ctx, "SELECT * FROM lv")
	s.must(err)
	token := s.resumeToken(c, own)
	resume := func() error {
		return errOf(textOf(c.data.ExecuteQuery(ctx, &pb.ExecuteQueryRequest{InstanceName: theInstance, PreparedQuery: own, ResumeToken: token})))
	}
	s.must(resume())
	token[12]++
	s.want(codes.InvalidArgument, "an altered resume token", resume())
	altered := bytes.Clone(own)
	altered[len(altered)/2]++
	s.want(codes.InvalidArgument, "an altered query", errOf(c.execute(ctx, altered)))

	refusals := map[string]bool{}
	for _, id := range []string{"t", "mv", "nothing"} {
		_, err := c.prepare(ctx, "SELECT absent FROM "+id)
		s.want(codes.PermissionDenied, id, err)
		refusals[strings.Replace(err.Error(), " "+id+" ", " ", 1)] = true
	}
	if len(refusals) != 1 {
		t.Errorf("the refusals tell what exists: %v", refusals)
	}
	s.ok(grants.Withdraw.Call(ctx, s.root.conn, &grants.Binding{Member: "ada", Role: "reader", Resource: theLogical}))
	s.want(codes.PermissionDenied, "its own query, once the role is gone", errOf(c.execute(ctx, own)))
}

func TestTheTokensOfAQueryShowNothingThatItsViewHides(t *testing.T) {
	s := startSecured(t)
	ctx := t.Context()
	// Each row fills a batch, so that a token follows it.
	for _, key := range []string{"hidden-key-1", "hidden-key-2"} {
		s.must(s.root.set(ctx, theTable, []byte(key), &pb.Mutation_SetCell{FamilyName: "open", ColumnQualifier: []byte("c"), Value: make([]byte, 1<<20)}))
	}
	s.ok(s.root.instances.CreateLogicalView(ctx, &adminpb.CreateLogicalViewRequest{
		Parent: theInstance, LogicalViewId: "keyless", LogicalView: &adminpb.LogicalView{Query: "SELECT open['c'] AS c FROM t"},
	}))
	c := s.member("ada", "reader", theInstance+"/logicalViews/keyless")
	prepared, err := c.prepare(ctx, "SELECT * FROM keyless")
	if s.must(err); bytes.Contains(prepared, []byte("secret")) {
		t.Errorf("the prepared query names a hidden family: %q", prepared)
	}
	token := s.resumeToken(c, prepared)
	if bytes.Contains(token, []byte("hidden-key")) {
		t.Errorf("the resume token holds a hidden key: %q", token)
	}
	for query, want := range map[string]string{"SELECT * FROM keyless": openValue, "SELECT c FROM keyless": "issued for this query"} {
		again, err := c.prepare(ctx, query)
		s.must(err)
		text, err := textOf(c.data.ExecuteQuery(ctx, &pb.ExecuteQueryRequest{InstanceName: theInstance, PreparedQuery: again, ResumeToken: token}))
		if !strings.Contains(text+status.Convert(err).Message(), want) {
			t.Errorf("resuming %q gives %.100s, %v", query, text, err)
		}
	}
}

func TestStatisticsCountOnlyWhatAViewAdmits(t *testing.T) {
	s := startSecured(t)
	ctx := t.Context()
	s.must(s.root.set(ctx, theTable, []byte("r"), &pb.Mutation_SetCell{FamilyName: "open", ColumnQualifier: []byte("hidden")}))
	view := viewOfFamily("open")
	view.GetSubsetView().FamilySubsets["open"] = &adminpb.AuthorizedView_FamilySubsets{Qualifiers: [][]byte{[]byte("z")}}
	s.ok(s.root.tables.UpdateAuthorizedView(ctx, &adminpb.UpdateAuthorizedViewRequest{AuthorizedView: view}))
	c := s.member("ada", "reader", theView)
	for _, filter := range []*pb.RowFilter{
		nil,
		{Filter: &pb.RowFilter_Sink{Sink: true}},
		{Filter: &pb.RowFilter_FamilyNameRegexFilter{FamilyNameRegexFilter: "secret"}},
		{Filter: &pb.RowFilter_ColumnQualifierRegexFilter{ColumnQualifierRegexFilter: []byte("hid.*")}},
	} {
		text, err := textOf(c.data.ReadRows(ctx, &pb.ReadRowsRequest{
			AuthorizedViewName: theView, Filter: filter, RequestStatsView: pb.ReadRowsRequest_REQUEST_STATS_FULL,
		}))
		if err != nil || !strings.Contains(text, "read_iteration_stats") || strings.Contains(text, "_count") {
			t.Errorf("with the filter %v, the view tells %s, %v", filter, text, err)
		}
	}
}

func TestACopyNeedsRightsAtBothEnds(t *testing.T) {
	s := startSecured(t)
	const elsewhere = "projects/q/instances/mine"
	ctx := t.Context()
	operations := func(c *caller) longrunningpb.OperationsClient { return longrunningpb.NewOperationsClient(c.conn) }
	source, target := s.member("source", "editor", theBackup), s.member("target", "editor", elsewhere)
	for c, want := range map[*caller]codes.Code{
		source: codes.PermissionDenied, target: codes.PermissionDenied, s.member("both", "editor", theBackup, "editor", elsewhere): codes.OK,
	} {
		s.want(want, "copy", errOf(c.tables.CopyBackup(ctx, &adminpb.CopyBackupRequest{
			Parent: elsewhere + "/clusters/mine-c1", BackupId: "copy", SourceBackup: theBackup, ExpireTime: tomorrow(),
		})))
		op, err := c.tables.RestoreTable(ctx, &adminpb.RestoreTableRequest{Parent: elsewhere, TableId: "t", Source: &adminpb.RestoreTableRequest_Backup{Backup: theBackup}})
		if s.want(want, "restore", err); err == nil {
			s.ok(operations(target).GetOperation(ctx, &longrunningpb.GetOperationRequest{Name: op.Name}))
			s.want(codes.PermissionDenied, "another's operation", errOf(operations(source).GetOperation(ctx, &longrunningpb.GetOperationRequest{Name: op.Name})))
		}
	}
	list, err := operations(target).ListOperations(ctx, &longrunningpb.ListOperationsRequest{Name: "operations/" + elsewhere})
	if err != nil || len(list.Operations) == 0 || strings.Contains(list.String(), "operations/"+theProject) {
		t.Errorf("the target's operations are %v, %v", list, err)
	}
	s.want(codes.PermissionDenied, "all operations", errOf(operations(target).ListOperations(ctx, &longrunningpb.ListOperationsRequest{})))
}

func TestOnlyWhatCanBeEnforcedGrants(t *testing.T) {
	s := startSecured(t)
	ctx, c := t.Context(), s.member("ada@example.com")
	const reader, ada = "roles/bigtable.reader", "user:ada@example.com"
	set := func(name string, b *iampb.Binding) error {
		return errOf(s.root.tables.SetIamPolicy(ctx, &iampb.SetIamPolicyRequest{Resource: name, Policy: &iampb.Policy{Version: 3, Bindings: []*iampb.Binding{b}}}))
	}
	unenforceable := []*iampb.Binding{
		{Role: reader, Members: []string{ada}, Condition: &expr.Expr{Expression: "true"}},
		{Role: "projects/p/roles/custom", Members: []string{ada}},
	}
	for _, member := range []string{"allUsers", "allAuthenticatedUsers", "domain:example.com", "group:ada@example.com", "deleted:" + ada} {
		unenforceable = append(unenforceable, &iampb.Binding{Role: reader, Members: []string{member}})
	}
	for _, b := range unenforceable {
		s.want(codes.InvalidArgument, b.String(), set(theTable, b))
	}
	// A node without authentication would have stored them.
	s.must(s.node.Catalog().Update(ctx, func(tx *catalog.Tx) error {
		return resource.InstancePolicies.Put(tx, theInstance, &iampb.Policy{Bindings: unenforceable})
	}))
	s.want(codes.PermissionDenied, "read", errOf(c.read(ctx, theTable)))

	s.must(set(otherTable, &iampb.Binding{Role: reader, Members: []string{ada}}))
	s.ok(c.read(ctx, otherTable))
	asked := []string{"bigtable.tables.readRows", "bigtable.tables.mutateRows", "storage.objects.get"}
	for name, want := range map[string][]string{otherTable: asked[:1], theTable: nil, theTable + "-absent": nil} {
		got, err := c.tables.TestIamPermissions(ctx, &iampb.TestIamPermissionsRequest{Resource: name, Permissions: asked})
		if err != nil || !slices.Equal(got.Permissions, want) {
			t.Errorf("on %s it holds %v, %v", name, got, err)
		}
	}
	s.ok(s.root.tables.UpdateTable(ctx, &adminpb.UpdateTableRequest{
		Table: &adminpb.Table{Name: otherTable}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"change_stream_config"}},
	}))
	s.ok(s.root.tables.DeleteTable(ctx, &adminpb.DeleteTableRequest{Name: otherTable}))
	s.ok(s.root.tables.CreateTable(ctx, &adminpb.CreateTableRequest{Parent: theInstance, TableId: "other", Table: &adminpb.Table{}}))
	s.want(codes.PermissionDenied, "read a namesake", errOf(c.read(ctx, otherTable)))
}

func TestAStreamEndsWithItsRight(t *testing.T) {
	s := startSecured(t)
	ctx := t.Context()
	follow := func(c *caller) func() (string, error) {
		stream, err := c.data.ReadChangeStream(ctx, &pb.ReadChangeStreamRequest{
			TableName: theTable, Partition: &pb.StreamPartition{RowRange: &pb.RowRange{}}, HeartbeatDuration: durationpb.New(10_000_000),
		})
		s.must(err)
		s.ok(stream.Recv())
		return func() (string, error) { return textOf(stream, nil) }
	}
	withdrawn, revoked := s.member("withdrawn", "reader", theTable), s.member("revoked", "reader", theTable)
	ends := map[codes.Code]func() (string, error){codes.PermissionDenied: follow(withdrawn), codes.Unauthenticated: follow(revoked)}
	s.ok(grants.Withdraw.Call(ctx, s.root.conn, &grants.Binding{Member: "withdrawn", Role: "reader", Resource: theTable}))
	s.ok(grants.RevokeToken.Call(ctx, s.root.conn, &grants.Credential{Text: revoked.Set.Token}))
	s.must(s.root.write(ctx, theTable, "secret", "written later"))
	for code, rest := range ends {
		text, err := rest()
		if s.want(code, "the stream", err); strings.Contains(text, "written later") {
			t.Errorf("the stream went on: %s", text)
		}
	}
}

func TestAScanEndsWhenItsViewChanges(t *testing.T) {
	s := startSecured(t)
	ctx := t.Context()
	// More than any window of flow control, so that the scan is still under way.
	for i := range 48 {
		s.must(s.root.set(ctx, otherTable, []byte{byte(i)}, &pb.Mutation_SetCell{FamilyName: "open", Value: make([]byte, 512<<10)}))
	}
	view := viewOfFamily("secret")
	view.Name = otherTable + "/authorizedViews/v"
	s.ok(s.root.tables.CreateAuthorizedView(ctx, &adminpb.CreateAuthorizedViewRequest{Parent: otherTable, AuthorizedViewId: "v", AuthorizedView: viewOfFamily("open")}))
	stream, err := s.member("ada", "reader", view.Name).data.ReadRows(ctx, &pb.ReadRowsRequest{AuthorizedViewName: view.Name})
	s.must(err)
	s.ok(stream.Recv())
	s.ok(s.root.tables.UpdateAuthorizedView(ctx, &adminpb.UpdateAuthorizedViewRequest{AuthorizedView: view}))
	for err == nil {
		_, err = stream.Recv()
	}
	s.want(codes.Unavailable, "the scan", err)
}

func TestTheConsoleShowsOnlyWhatItsUserMaySee(t *testing.T) {
	s := startSecured(t)
	c := s.member("ada", "reader", otherTable)
	if _, body := s.fetch(c, http.MethodGet, "http://localhost/"); !strings.Contains(body, ">other<") || strings.Contains(body, ">t<") {
		t.Errorf("the front page is %s", body)
	}
	for id, want := range map[string]int{"other": http.StatusOK, "t": http.StatusForbidden} {
		query := url.Values{"instance": {theInstance}, "query": {"SELECT * FROM " + id}}
		if got, body := s.fetch(c, http.MethodGet, "http://localhost/sql?"+query.Encode()); got != want || strings.Contains(body, secretValue) {
			t.Errorf("a query of %s answers %d: %s", id, got, body)
		}
	}
}
