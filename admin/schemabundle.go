package admin

import (
	"cmp"
	"context"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tepuidb/tepui/admin/schema"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
)

const maxSchemaBundles = 10

func (s tableAdmin) CreateSchemaBundle(ctx context.Context, req *adminpb.CreateSchemaBundleRequest) (*longrunningpb.Operation, error) {
	name, err := resource.SchemaBundleName.Child(req.Parent, req.SchemaBundleId)
	if err != nil {
		return nil, err
	}
	if err := schema.CheckBundle(req.SchemaBundle); err != nil {
		return nil, err
	}
	bundle := &adminpb.SchemaBundle{Name: name.Full, Etag: newEtag(), Type: req.SchemaBundle.Type}
	start := s.timestamp()
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		table, err := resource.FindTable(tx.Snapshot, name.Parent)
		if err != nil {
			return nil, err
		}
		key := resource.TableKey(table.ID, name.ID)
		if resource.SchemaBundles.Get(tx.Snapshot, key) != nil {
			return nil, resource.Exists(name.Full)
		}
		count := resource.SchemaBundles.Count(tx.Snapshot, resource.TableKey(table.ID, ""))
		if err := cmp.Or(resource.CheckRoom(count, maxSchemaBundles, "schema bundles", table.Name), resource.SchemaBundles.Put(tx, key, bundle)); err != nil {
			return nil, err
		}
		return s.finish(tx, bundle, &adminpb.CreateSchemaBundleMetadata{Name: name.Full, StartTime: start, EndTime: s.timestamp()})
	})
}

func (s tableAdmin) GetSchemaBundle(ctx context.Context, req *adminpb.GetSchemaBundleRequest) (*adminpb.SchemaBundle, error) {
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.SchemaBundle, error) {
		_, bundle, err := resource.FindSchemaBundle(snapshot, req.Name)
		return bundle, err
	})
}

func (s tableAdmin) ListSchemaBundles(ctx context.Context, req *adminpb.ListSchemaBundlesRequest) (*adminpb.ListSchemaBundlesResponse, error) {
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.ListSchemaBundlesResponse, error) {
		table, err := resource.FindTable(snapshot, req.Parent)
		if err != nil {
			return nil, err
		}
		bundles, next, err := page(listingOf(req), resource.SchemaBundles.List(snapshot, resource.TableKey(table.ID, "")), (*adminpb.SchemaBundle).GetName)
		return &adminpb.ListSchemaBundlesResponse{SchemaBundles: bundles, NextPageToken: next}, err
	})
}

func (s tableAdmin) UpdateSchemaBundle(ctx context.Context, req *adminpb.UpdateSchemaBundleRequest) (*longrunningpb.Operation, error) {
	paths, err := optionalMask(req.UpdateMask, req.SchemaBundle, "proto_schema", "avro_schema")
	if err != nil {
		return nil, err
	}
	start := s.timestamp()
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		table, present, err := resource.FindSchemaBundle(tx.Snapshot, req.SchemaBundle.GetName())
		if err != nil {
			return nil, err
		}
		bundle := patched(present, req.SchemaBundle, paths)
		bundle.Etag = newEtag()
		if err := cmp.Or(checkEtag(bundle.Name, req.SchemaBundle.Etag, present.Etag), schema.CheckBundleChange(present, bundle, req.IgnoreWarnings)); err != nil {
			return nil, err
		}
		if err := resource.SchemaBundles.Put(tx, resource.TableKey(table.ID, resource.ID(bundle.Name)), bundle); err != nil {
			return nil, err
		}
		return s.finish(tx, bundle, &adminpb.UpdateSchemaBundleMetadata{Name: bundle.Name, StartTime: start, EndTime: s.timestamp()})
	})
}

func (s tableAdmin) DeleteSchemaBundle(ctx context.Context, req *adminpb.DeleteSchemaBundleRequest) (*emptypb.Empty, error) {
	return s.remove(ctx, func(tx *catalog.Tx) error {
		table, bundle, err := resource.FindSchemaBundle(tx.Snapshot, req.Name)
		if err != nil {
			return err
		}
		resource.SchemaBundles.Delete(tx, resource.TableKey(table.ID, resource.ID(bundle.Name)))
		resource.TablePolicies.Delete(tx, resource.TableKey(table.ID, bundle.Name))
		return checkEtag(bundle.Name, req.Etag, bundle.Etag)
	})
}
