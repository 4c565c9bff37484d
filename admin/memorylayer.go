package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
)

const memoryLayerSuffix = "/memoryLayer"

func memoryLayerOf(s *catalog.Snapshot, cluster *adminpb.Cluster) *adminpb.MemoryLayer {
	return cmp.Or(resource.MemoryLayers.Get(s, cluster.Name),
		&adminpb.MemoryLayer{Name: cluster.Name + memoryLayerSuffix, Etag: "initial", State: adminpb.MemoryLayer_DISABLED})
}

func clusterOfLayer(layer *adminpb.MemoryLayer) string {
	return strings.TrimSuffix(layer.Name, memoryLayerSuffix)
}

func findMemoryLayer(s *catalog.Snapshot, name string) (*adminpb.MemoryLayer, error) {
	clusterName, ok := strings.CutSuffix(name, memoryLayerSuffix)
	if !ok {
		return nil, invalid("When parsing '%.400s' : Expected a name of the form projects/*/instances/*/clusters/*/memoryLayer", name)
	}
	cluster, err := findCluster(s, clusterName)
	if err != nil {
		return nil, err
	}
	return memoryLayerOf(s, cluster), nil
}

func (s instanceAdmin) GetMemoryLayer(ctx context.Context, req *adminpb.GetMemoryLayerRequest) (*adminpb.MemoryLayer, error) {
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.MemoryLayer, error) {
		return findMemoryLayer(snapshot, req.Name)
	})
}

func (s instanceAdmin) ListMemoryLayers(ctx context.Context, req *adminpb.ListMemoryLayersRequest) (*adminpb.ListMemoryLayersResponse, error) {
	parent, err := resource.ClusterName.Parse(req.Parent)
	if err != nil {
		return nil, err
	}
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.ListMemoryLayersResponse, error) {
		site, err := findSite(snapshot, parent.Instance)
		if err != nil {
			return nil, err
		}
		clusters := site.clusters
		if parent.ID != "-" {
			if clusters = []*adminpb.Cluster{site.cluster(parent.ID)}; clusters[0] == nil {
				return nil, resource.NotFound(parent.Full)
			}
		}
		all := mapped(slices.Values(clusters), func(c *adminpb.Cluster) *adminpb.MemoryLayer { return memoryLayerOf(snapshot, c) })
		layers, next, err := page(listingOf(req), all, clusterOfLayer)
		return &adminpb.ListMemoryLayersResponse{MemoryLayers: layers, NextPageToken: next}, err
	})
}

func (s instanceAdmin) UpdateMemoryLayer(ctx context.Context, req *adminpb.UpdateMemoryLayerRequest) (*longrunningpb.Operation, error) {
	// There is one field to update, so a mask can only be right or wrong.
	if _, err := optionalMask(req.UpdateMask, req.MemoryLayer, "memory_config"); err != nil {
		return nil, err
	}
	start := s.timestamp()
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		present, err := findMemoryLayer(tx.Snapshot, req.MemoryLayer.GetName())
		if err != nil {
			return nil, err
		}
		layer := &adminpb.MemoryLayer{Name: present.Name, Etag: newEtag(), State: adminpb.MemoryLayer_DISABLED}
		if req.MemoryLayer.MemoryConfig != nil {
			layer.MemoryConfig, layer.State = &adminpb.MemoryLayer_MemoryConfig{}, adminpb.MemoryLayer_READY
		}
		if err := cmp.Or(checkEtag(layer.Name, req.MemoryLayer.Etag, present.Etag), resource.MemoryLayers.Put(tx, clusterOfLayer(layer), layer)); err != nil {
			return nil, err
		}
		return s.finish(tx, layer, &adminpb.UpdateMemoryLayerMetadata{OriginalRequest: req, RequestTime: start, FinishTime: s.timestamp()})
	})
}
