package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
)

const maxRegions = 8

func zoneOf(cluster *adminpb.Cluster) string { return resource.ID(cluster.Location) }

func regionOf(cluster *adminpb.Cluster) string {
	zone := zoneOf(cluster)
	if i := strings.LastIndexByte(zone, '-'); i > 0 {
		return zone[:i]
	}
	return zone
}

// newCluster checks and completes a cluster that is to join an instance.
func (s *Service) newCluster(site site, id string, given *adminpb.Cluster) (*adminpb.Cluster, error) {
	name, err := resource.ClusterName.Child(site.Name, id)
	if err != nil {
		return nil, err
	}
	if given == nil {
		return nil, missing("cluster")
	}
	if _, err := resource.LocationName.Parse(given.Location); err != nil {
		return nil, badField("location", "%s", status.Convert(err).Message())
	}
	cluster := proto.CloneOf(given)
	cluster.Name, cluster.State = name.Full, adminpb.Cluster_READY
	if len(site.clusters) > 0 {
		cluster.DefaultStorageType = cmp.Or(cluster.DefaultStorageType, site.clusters[0].DefaultStorageType)
	}
	cluster.DefaultStorageType = cmp.Or(cluster.DefaultStorageType, adminpb.StorageType_SSD)
	if err := cmp.Or(checkSize("cluster", cluster), checkOneSizing(cluster), checkEnum("node_scaling_factor", cluster.NodeScalingFactor),
		checkEnum("default_storage_type", cluster.DefaultStorageType), completeSizing(cluster)); err != nil {
		return nil, err
	}
	if keyOf(cluster) != "" && s.durable {
		return nil, resource.Refused("Customer-managed encryption keys are refused, because Tepui would not encrypt the stored data with them. " +
			"Only the in-memory emulator accepts one.")
	}
	if site.cluster(id) != nil {
		return nil, resource.Exists(name.Full)
	}
	return cluster, checkPlacement(site, cluster)
}

func checkPlacement(site site, cluster *adminpb.Cluster) error {
	otherRegions := map[string]bool{}
	for _, other := range site.clusters {
		if zoneOf(other) == zoneOf(cluster) {
			return status.Errorf(codes.ResourceExhausted, "An instance can have one cluster in a zone, and %s is in %s.", other.Name, zoneOf(other))
		}
		otherRegions[regionOf(other)] = true
	}
	delete(otherRegions, regionOf(cluster))
	return resource.CheckRoom(len(otherRegions), maxRegions, "regions", site.Name)
}

func autoscalingOf(cluster *adminpb.Cluster) *adminpb.Cluster_ClusterAutoscalingConfig {
	return cluster.GetClusterConfig().GetClusterAutoscalingConfig()
}

func checkOneSizing(cluster *adminpb.Cluster) error {
	if cluster.GetServeNodes() != 0 && autoscalingOf(cluster) != nil {
		return invalid("Only one of serve_nodes and cluster_config.cluster_autoscaling_config can be set.")
	}
	return nil
}

// nodeStep is the node scaling factor. An unset one means 1, and reads back unset.
func nodeStep(cluster *adminpb.Cluster) int32 {
	if cluster.NodeScalingFactor == adminpb.Cluster_NODE_SCALING_FACTOR_2X {
		return 2
	}
	return 1
}

// completeSizing checks a cluster's node counts and fills in their defaults. An
// autoscaled cluster starts at its minimum, and nothing here ever scales it.
func completeSizing(cluster *adminpb.Cluster) error {
	step := nodeStep(cluster)
	checkNodes := func(field string, nodes, least int32) error {
		if nodes < least || nodes%step != 0 {
			return badField(field, "must be at least %d and a multiple of the node scaling factor, %d, but got %d", least, step, nodes)
		}
		return nil
	}
	autoscaling := autoscalingOf(cluster)
	if autoscaling == nil {
		cluster.Config, cluster.ServeNodes = nil, cmp.Or(cluster.ServeNodes, step)
		return checkNodes("serve_nodes", cluster.ServeNodes, step)
	}
	limits, targets := autoscaling.AutoscalingLimits, autoscaling.AutoscalingTargets
	least := limits.GetMinServeNodes()
	cluster.ServeNodes = cmp.Or(cluster.ServeNodes, least)
	if err := cmp.Or(checkNodes("min_serve_nodes", least, step), checkNodes("max_serve_nodes", limits.GetMaxServeNodes(), least)); err != nil {
		return err
	}
	if percent := targets.GetCpuUtilizationPercent(); percent < 10 || percent > 80 {
		return badField("cpu_utilization_percent", "must be between 10 and 80, but got %d", percent)
	}
	leastGiB := int32(2560)
	if cluster.DefaultStorageType == adminpb.StorageType_HDD {
		leastGiB = 8192
	}
	targets.StorageUtilizationGibPerNode = cmp.Or(targets.StorageUtilizationGibPerNode, leastGiB)
	if gib := targets.StorageUtilizationGibPerNode; gib < leastGiB || gib > 2*leastGiB {
		return badField("storage_utilization_gib_per_node", "must be between %d and %d, but got %d", leastGiB, 2*leastGiB, gib)
	}
	return nil
}

func (s instanceAdmin) CreateCluster(ctx context.Context, req *adminpb.CreateClusterRequest) (*longrunningpb.Operation, error) {
	start := s.timestamp()
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		site, err := findSite(tx.Snapshot, req.Parent)
		if err != nil {
			return nil, err
		}
		cluster, err := s.newCluster(site, req.ClusterId, req.Cluster)
		if err != nil {
			return nil, err
		}
		if err := resource.Clusters.Put(tx, cluster.Name, cluster); err != nil {
			return nil, err
		}
		progress := map[string]*adminpb.CreateClusterMetadata_TableProgress{}
		for table := range tx.Tables(resource.TableName.Join(req.Parent, "")) {
			progress[table.Name] = &adminpb.CreateClusterMetadata_TableProgress{State: adminpb.CreateClusterMetadata_TableProgress_COMPLETED}
		}
		// Like the service's, the operation shows no count that autoscaling chose.
		created := proto.CloneOf(cluster)
		if autoscalingOf(created) != nil {
			created.ServeNodes = 0
		}
		return s.finish(tx, created, &adminpb.CreateClusterMetadata{OriginalRequest: req, RequestTime: start, FinishTime: s.timestamp(), Tables: progress})
	})
}

func findCluster(s *catalog.Snapshot, name string) (*adminpb.Cluster, error) {
	return findRecord(s, resource.ClusterName, resource.Clusters, name)
}

func (s instanceAdmin) GetCluster(ctx context.Context, req *adminpb.GetClusterRequest) (*adminpb.Cluster, error) {
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.Cluster, error) { return findCluster(snapshot, req.Name) })
}

func (s instanceAdmin) ListClusters(ctx context.Context, req *adminpb.ListClustersRequest) (*adminpb.ListClustersResponse, error) {
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.ListClustersResponse, error) {
		prefix, err := instancePrefix(snapshot, resource.ClusterName, req.Parent)
		if err != nil {
			return nil, err
		}
		return &adminpb.ListClustersResponse{Clusters: slices.Collect(resource.Clusters.List(snapshot, prefix))}, nil
	})
}

func (s instanceAdmin) UpdateCluster(ctx context.Context, req *adminpb.Cluster) (*longrunningpb.Operation, error) {
	start := s.timestamp()
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		cluster, err := resizeCluster(tx, req, mask{"serve_nodes"})
		if err != nil {
			return nil, err
		}
		if autoscalingOf(req) != nil && !proto.Equal(autoscalingOf(req), autoscalingOf(cluster)) {
			return nil, invalid("UpdateCluster cannot change autoscaling; use PartialUpdateCluster.")
		}
		// Callers send back the cluster that they read, or leave these unset.
		asked := patched(cluster, req, setFields(req, "location", "default_storage_type", "node_scaling_factor", "encryption_config"))
		sameStep := nodeStep(asked) == nodeStep(cluster)
		if asked.NodeScalingFactor = cluster.NodeScalingFactor; !sameStep || !proto.Equal(asked, cluster) {
			return nil, invalid("Immutable fields 'location,default_storage_type,node_scaling_factor,encryption_config' cannot be updated.")
		}
		return s.finish(tx, cluster, &adminpb.UpdateClusterMetadata{OriginalRequest: req, RequestTime: start, FinishTime: s.timestamp()})
	})
}

func (s instanceAdmin) PartialUpdateCluster(ctx context.Context, req *adminpb.PartialUpdateClusterRequest) (*longrunningpb.Operation, error) {
	paths, err := requiredMask(req.UpdateMask, req.Cluster, "serve_nodes", "cluster_config")
	if err == nil && paths.touches("serve_nodes") && paths.touches("cluster_config") {
		err = checkOneSizing(req.Cluster)
	}
	if err != nil {
		return nil, err
	}
	start := s.timestamp()
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		cluster, err := resizeCluster(tx, req.Cluster, paths)
		if err != nil {
			return nil, err
		}
		return s.finish(tx, cluster, &adminpb.PartialUpdateClusterMetadata{OriginalRequest: req, RequestTime: start, FinishTime: s.timestamp()})
	})
}

func resizeCluster(tx *catalog.Tx, update *adminpb.Cluster, paths mask) (*adminpb.Cluster, error) {
	present, err := findCluster(tx.Snapshot, update.GetName())
	if err := cmp.Or(checkSize("cluster", update), err); err != nil {
		return nil, err
	}
	cluster := patched(present, update, paths)
	if autoscalingOf(cluster) != nil {
		cluster.ServeNodes = present.ServeNodes
	} else if cluster.ServeNodes == 0 {
		return nil, invalid("One of serve_nodes and cluster_config.cluster_autoscaling_config must be set.")
	}
	if err := completeSizing(cluster); err != nil {
		return nil, err
	}
	return cluster, resource.Clusters.Put(tx, cluster.Name, cluster)
}

func (s instanceAdmin) DeleteCluster(ctx context.Context, req *adminpb.DeleteClusterRequest) (*emptypb.Empty, error) {
	name, err := resource.ClusterName.Parse(req.Name)
	if err != nil {
		return nil, err
	}
	return s.remove(ctx, func(tx *catalog.Tx) error {
		cluster, err := findCluster(tx.Snapshot, name.Full)
		if err != nil {
			return err
		}
		if len(siteOf(tx.Snapshot, name.Instance).clusters) == 1 {
			return resource.Refused("Unable to delete %s, the last cluster of its instance. Delete the instance instead.", name.Full)
		}
		for profile := range resource.AppProfiles.List(tx.Snapshot, name.Instance+"/") {
			if slices.Contains(routedClusters(profile), name.ID) {
				return resource.Refused("Unable to delete %s because app profile %s routes to it.", name.Full, profile.Name)
			}
		}
		for table := range tx.Tables(resource.TableName.Join(name.Instance, "")) {
			if namesZone(activePolicy(resource.Settings(table)), cluster) {
				return resource.Refused("Unable to delete %s because the automated backup policy of %s names its zone.", name.Full, table.Name)
			}
		}
		resource.Clusters.Delete(tx, name.Full)
		resource.MemoryLayers.Delete(tx, name.Full)
		return resource.CheckNoBackups(tx.Snapshot, name.Full, s.now())
	})
}
