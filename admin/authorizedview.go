package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
)

const (
	maxAuthorizedViews   = 10_000
	maxQualifierPrefixes = 10
)

func (s tableAdmin) CreateAuthorizedView(ctx context.Context, req *adminpb.CreateAuthorizedViewRequest) (*longrunningpb.Operation, error) {
	name, err := resource.AuthorizedViewName.Child(req.Parent, req.AuthorizedViewId)
	if err != nil {
		return nil, err
	}
	if err := checkSubset(req.AuthorizedView); err != nil {
		return nil, err
	}
	view := proto.CloneOf(req.AuthorizedView)
	view.Name, view.Etag = name.Full, newEtag()
	start := s.timestamp()
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		table, err := resource.FindTable(tx.Snapshot, name.Parent)
		if err != nil {
			return nil, err
		}
		key := resource.TableKey(table.ID, name.ID)
		if resource.AuthorizedViews.Get(tx.Snapshot, key) != nil {
			return nil, resource.Exists(name.Full)
		}
		count := 0
		for sibling := range tx.Tables(resource.TableName.Join(name.Instance, "")) {
			count += resource.AuthorizedViews.Count(tx.Snapshot, resource.TableKey(sibling.ID, ""))
		}
		if err := cmp.Or(checkFamilies(view, table), resource.CheckRoom(count, maxAuthorizedViews, "authorized views", name.Instance),
			resource.AuthorizedViews.Put(tx, key, view)); err != nil {
			return nil, err
		}
		return s.finish(tx, view, &adminpb.CreateAuthorizedViewMetadata{OriginalRequest: req, RequestTime: start, FinishTime: s.timestamp()})
	})
}

func checkSubset(view *adminpb.AuthorizedView) error {
	if view.GetSubsetView() == nil {
		return missing("authorized_view.subset_view")
	}
	prefixes := 0
	for _, family := range view.GetSubsetView().FamilySubsets {
		prefixes += len(family.GetQualifierPrefixes())
	}
	if prefixes > maxQualifierPrefixes {
		return badField("family_subsets", "at most %d qualifier prefixes are allowed in all, but got %d", maxQualifierPrefixes, prefixes)
	}
	return checkSize("authorized_view", view)
}

func checkFamilies(view *adminpb.AuthorizedView, table *catalog.Table) error {
	for _, id := range slices.Sorted(maps.Keys(view.GetSubsetView().GetFamilySubsets())) {
		if table.Family(id) == nil {
			return cmp.Or(resource.FamilyName.CheckID(id), resource.NotFound(resource.FamilyName.Join(table.Name, id)))
		}
	}
	return nil
}

func describeAuthorizedView(view *adminpb.AuthorizedView, detail adminpb.AuthorizedView_ResponseView) *adminpb.AuthorizedView {
	switch detail {
	case adminpb.AuthorizedView_NAME_ONLY:
		return &adminpb.AuthorizedView{Name: view.Name}
	case adminpb.AuthorizedView_BASIC:
		return &adminpb.AuthorizedView{Name: view.Name, Etag: view.Etag, DeletionProtection: view.DeletionProtection}
	default:
		return view
	}
}

func (s tableAdmin) GetAuthorizedView(ctx context.Context, req *adminpb.GetAuthorizedViewRequest) (*adminpb.AuthorizedView, error) {
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.AuthorizedView, error) {
		_, view, err := resource.FindAuthorizedView(snapshot, req.Name)
		if err := cmp.Or(checkEnum("view", req.View), err); err != nil {
			return nil, err
		}
		// The proto says that the default is BASIC, but the Go client counts on FULL.
		return describeAuthorizedView(view, cmp.Or(req.View, adminpb.AuthorizedView_FULL)), nil
	})
}

func (s tableAdmin) ListAuthorizedViews(ctx context.Context, req *adminpb.ListAuthorizedViewsRequest) (*adminpb.ListAuthorizedViewsResponse, error) {
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.ListAuthorizedViewsResponse, error) {
		table, err := resource.FindTable(snapshot, req.Parent)
		if err := cmp.Or(checkEnum("view", req.View), err); err != nil {
			return nil, err
		}
		described := mapped(resource.AuthorizedViews.List(snapshot, resource.TableKey(table.ID, "")), func(view *adminpb.AuthorizedView) *adminpb.AuthorizedView {
			return describeAuthorizedView(view, cmp.Or(req.View, adminpb.AuthorizedView_NAME_ONLY))
		})
		views, next, err := page(listingOf(req), described, (*adminpb.AuthorizedView).GetName)
		return &adminpb.ListAuthorizedViewsResponse{AuthorizedViews: views, NextPageToken: next}, err
	})
}

func (s tableAdmin) UpdateAuthorizedView(ctx context.Context, req *adminpb.UpdateAuthorizedViewRequest) (*longrunningpb.Operation, error) {
	paths, err := optionalMask(req.UpdateMask, req.AuthorizedView, "subset_view", "deletion_protection")
	if err := cmp.Or(err, checkSize("authorized_view", req)); err != nil {
		return nil, err
	}
	start := s.timestamp()
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		table, present, err := resource.FindAuthorizedView(tx.Snapshot, req.AuthorizedView.GetName())
		if err != nil {
			return nil, err
		}
		view := patched(present, req.AuthorizedView, paths)
		view.Etag = newEtag()
		err = cmp.Or(checkEtag(view.Name, req.AuthorizedView.Etag, present.Etag), checkSubset(view))
		if paths.touches("subset_view") {
			err = cmp.Or(err, checkFamilies(view, table))
		}
		if err := cmp.Or(err, resource.AuthorizedViews.Put(tx, resource.TableKey(table.ID, resource.ID(view.Name)), view)); err != nil {
			return nil, err
		}
		return s.finish(tx, view, &adminpb.UpdateAuthorizedViewMetadata{OriginalRequest: req, RequestTime: start, FinishTime: s.timestamp()})
	})
}

func (s tableAdmin) DeleteAuthorizedView(ctx context.Context, req *adminpb.DeleteAuthorizedViewRequest) (*emptypb.Empty, error) {
	return s.remove(ctx, func(tx *catalog.Tx) error {
		table, view, err := resource.FindAuthorizedView(tx.Snapshot, req.Name)
		if err != nil {
			return err
		}
		if err := checkEtag(view.Name, req.Etag, view.Etag); err != nil {
			return err
		}
		if view.DeletionProtection {
			return resource.Protected("authorized view", view.Name)
		}
		resource.AuthorizedViews.Delete(tx, resource.TableKey(table.ID, resource.ID(view.Name)))
		resource.TablePolicies.Delete(tx, resource.TableKey(table.ID, view.Name))
		return nil
	})
}
