package admin

import (
	"cmp"
	"context"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
)

const maxMaterializedViews = 50

// CreateMaterializedView stores its operation after the fill, in a transaction
// of its own, because clients read the view as soon as that is done.
func (s instanceAdmin) CreateMaterializedView(ctx context.Context, req *adminpb.CreateMaterializedViewRequest) (*longrunningpb.Operation, error) {
	name, err := resource.MaterializedViewName.Child(req.Parent, req.MaterializedViewId)
	if err := cmp.Or(err, checkQuery(req.MaterializedView.GetQuery())); err != nil {
		return nil, err
	}
	view := &adminpb.MaterializedView{
		Name: name.Full, Etag: newEtag(), Query: req.MaterializedView.Query, DeletionProtection: req.MaterializedView.DeletionProtection,
	}
	start := s.timestamp()
	err = s.views.CreateMaterializedView(ctx, name.Full, view, func(tx *catalog.Tx) error {
		if resource.CheckIDFree(tx.Snapshot, name.Instance, name.ID) != nil {
			return status.Error(codes.AlreadyExists, "Materialized View ID already exists.")
		}
		_, err := resource.CountTables(tx.Snapshot, name.Instance)
		count := resource.MaterializedViews.Count(tx.Snapshot, name.Instance+"/")
		return cmp.Or(err, resource.CheckRoom(count, maxMaterializedViews, "materialized views", name.Instance))
	})
	if err != nil {
		return nil, err
	}
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		return s.finish(tx, view, &adminpb.CreateMaterializedViewMetadata{OriginalRequest: req, StartTime: start, EndTime: s.timestamp()})
	})
}

func (s instanceAdmin) GetMaterializedView(ctx context.Context, req *adminpb.GetMaterializedViewRequest) (*adminpb.MaterializedView, error) {
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.MaterializedView, error) {
		view, err := resource.FindMaterializedView(snapshot, req.Name)
		if err != nil {
			return nil, err
		}
		return view.MaterializedView, nil
	})
}

func (s instanceAdmin) ListMaterializedViews(ctx context.Context, req *adminpb.ListMaterializedViewsRequest) (*adminpb.ListMaterializedViewsResponse, error) {
	if _, err := resource.InstanceName.Parse(req.Parent); err != nil {
		return nil, err
	}
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.ListMaterializedViewsResponse, error) {
		all := mapped(resource.MaterializedViews.List(snapshot, req.Parent+"/"),
			func(view *resource.MaterializedView) *adminpb.MaterializedView { return view.MaterializedView })
		views, next, err := page(listingOf(req), all, (*adminpb.MaterializedView).GetName)
		return &adminpb.ListMaterializedViewsResponse{MaterializedViews: views, NextPageToken: next}, err
	})
}

func (s instanceAdmin) UpdateMaterializedView(ctx context.Context, req *adminpb.UpdateMaterializedViewRequest) (*longrunningpb.Operation, error) {
	// Clients may list the query in the mask, which passes if it is unchanged.
	paths, err := optionalMask(req.UpdateMask, req.MaterializedView, "query", "deletion_protection")
	if err != nil {
		return nil, err
	}
	start := s.timestamp()
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		present, err := resource.FindMaterializedView(tx.Snapshot, req.MaterializedView.GetName())
		if err != nil {
			return nil, err
		}
		view := *present
		view.MaterializedView = patched(present.MaterializedView, req.MaterializedView, paths)
		view.Etag = newEtag()
		if view.Query != present.Query {
			return nil, invalid("Immutable fields 'query,name' cannot be updated.")
		}
		if err := cmp.Or(checkEtag(view.Name, req.MaterializedView.Etag, present.Etag), resource.MaterializedViews.Put(tx, view.Name, &view)); err != nil {
			return nil, err
		}
		return s.finish(tx, view.MaterializedView, &adminpb.UpdateMaterializedViewMetadata{OriginalRequest: req, StartTime: start, EndTime: s.timestamp()})
	})
}

func (s instanceAdmin) DeleteMaterializedView(ctx context.Context, req *adminpb.DeleteMaterializedViewRequest) (*emptypb.Empty, error) {
	return s.remove(ctx, func(tx *catalog.Tx) error {
		view, err := resource.FindMaterializedView(tx.Snapshot, req.Name)
		if err != nil {
			return err
		}
		return cmp.Or(checkEtag(view.Name, req.Etag, view.Etag), s.dropMaterializedView(tx, view))
	})
}

func (s *Service) dropMaterializedView(tx *catalog.Tx, view *resource.MaterializedView) error {
	if view.DeletionProtection {
		return resource.Refused("Materialized View %s has deletion protection enabled.", view.Name)
	}
	resource.InstancePolicies.Delete(tx, view.Name)
	return s.views.DropMaterializedView(tx, view.Name)
}
