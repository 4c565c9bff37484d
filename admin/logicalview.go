package admin

import (
	"cmp"
	"context"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
)

const maxLogicalViews = 1000

// checkQuery is what can be told of a view's query without analysing it.
func checkQuery(query string) error {
	switch {
	case query == "":
		return missing("query")
	case len(query) > maxRecordBytes:
		return badField("query", "must be at most %d bytes", maxRecordBytes)
	}
	return nil
}

func (s *Service) checkLogicalQuery(snapshot *catalog.Snapshot, view *adminpb.LogicalView) error {
	if err := checkQuery(view.Query); err != nil {
		return err
	}
	return s.views.CheckLogicalView(snapshot, view.Name, view.Query)
}

func (s instanceAdmin) CreateLogicalView(ctx context.Context, req *adminpb.CreateLogicalViewRequest) (*longrunningpb.Operation, error) {
	name, err := resource.LogicalViewName.Child(req.Parent, req.LogicalViewId)
	if err != nil {
		return nil, err
	}
	view := &adminpb.LogicalView{
		Name: name.Full, Etag: newEtag(), Query: req.LogicalView.GetQuery(), DeletionProtection: req.LogicalView.GetDeletionProtection(),
	}
	start := s.timestamp()
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		count := resource.LogicalViews.Count(tx.Snapshot, name.Instance+"/")
		if err := cmp.Or(resource.CheckIDFree(tx.Snapshot, name.Instance, name.ID), s.checkLogicalQuery(tx.Snapshot, view),
			resource.CheckRoom(count, maxLogicalViews, "logical views", name.Instance),
			resource.EnsureInstance(tx, name.Instance, s.now()), resource.LogicalViews.Put(tx, name.Full, view)); err != nil {
			return nil, err
		}
		return s.finish(tx, view, &adminpb.CreateLogicalViewMetadata{OriginalRequest: req, StartTime: start, EndTime: s.timestamp()})
	})
}

func findLogicalView(s *catalog.Snapshot, name string) (*adminpb.LogicalView, error) {
	return findRecord(s, resource.LogicalViewName, resource.LogicalViews, name)
}

func (s instanceAdmin) GetLogicalView(ctx context.Context, req *adminpb.GetLogicalViewRequest) (*adminpb.LogicalView, error) {
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.LogicalView, error) {
		return findLogicalView(snapshot, req.Name)
	})
}

func (s instanceAdmin) ListLogicalViews(ctx context.Context, req *adminpb.ListLogicalViewsRequest) (*adminpb.ListLogicalViewsResponse, error) {
	if _, err := resource.InstanceName.Parse(req.Parent); err != nil {
		return nil, err
	}
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.ListLogicalViewsResponse, error) {
		views, next, err := page(listingOf(req), resource.LogicalViews.List(snapshot, req.Parent+"/"), (*adminpb.LogicalView).GetName)
		return &adminpb.ListLogicalViewsResponse{LogicalViews: views, NextPageToken: next}, err
	})
}

func (s instanceAdmin) UpdateLogicalView(ctx context.Context, req *adminpb.UpdateLogicalViewRequest) (*longrunningpb.Operation, error) {
	paths, err := optionalMask(req.UpdateMask, req.LogicalView, "query", "deletion_protection")
	if err != nil {
		return nil, err
	}
	start := s.timestamp()
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		present, err := findLogicalView(tx.Snapshot, req.LogicalView.GetName())
		if err != nil {
			return nil, err
		}
		view := patched(present, req.LogicalView, paths)
		view.Etag = newEtag()
		err = checkEtag(view.Name, req.LogicalView.Etag, present.Etag)
		// A view whose table is gone must still be able to shed its protection.
		if view.Query != present.Query {
			err = cmp.Or(err, s.checkLogicalQuery(tx.Snapshot, view))
		}
		if err := cmp.Or(err, resource.LogicalViews.Put(tx, view.Name, view)); err != nil {
			return nil, err
		}
		return s.finish(tx, view, &adminpb.UpdateLogicalViewMetadata{OriginalRequest: req, StartTime: start, EndTime: s.timestamp()})
	})
}

func (s instanceAdmin) DeleteLogicalView(ctx context.Context, req *adminpb.DeleteLogicalViewRequest) (*emptypb.Empty, error) {
	return s.remove(ctx, func(tx *catalog.Tx) error {
		view, err := findLogicalView(tx.Snapshot, req.Name)
		if err != nil {
			return err
		}
		return cmp.Or(checkEtag(view.Name, req.Etag, view.Etag), dropLogicalView(tx, view))
	})
}

func dropLogicalView(tx *catalog.Tx, view *adminpb.LogicalView) error {
	if view.DeletionProtection {
		return resource.Refused("Logical View %s has deletion protection enabled.", view.Name)
	}
	resource.LogicalViews.Delete(tx, view.Name)
	resource.InstancePolicies.Delete(tx, view.Name)
	return nil
}
