package admin

import (
	"slices"
	"strings"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
)

// site is an instance with its clusters, which decide what it may hold.
type site struct {
	*resource.Instance
	clusters []*adminpb.Cluster
}

// siteOf describes an instance as it is, or as it would appear on first use.
func siteOf(s *catalog.Snapshot, instance string) site {
	if record := resource.Instances.Get(s, instance); record != nil {
		return site{record, slices.Collect(resource.Clusters.List(s, resource.ClusterName.Join(instance, "")))}
	}
	record, cluster := resource.ImplicitInstance(instance)
	return site{record, []*adminpb.Cluster{cluster}}
}

// findSite resolves the name of an instance that must exist.
func findSite(s *catalog.Snapshot, instance string) (site, error) {
	if _, err := resource.InstanceName.Parse(instance); err != nil {
		return site{}, err
	}
	if resource.Instances.Get(s, instance) == nil {
		return site{}, resource.FailedToRead(instance)
	}
	return siteOf(s, instance), nil
}

// cluster finds a cluster by id, or returns nil.
func (s site) cluster(id string) *adminpb.Cluster {
	for _, cluster := range s.clusters {
		if resource.ID(cluster.Name) == id {
			return cluster
		}
	}
	return nil
}

// standIn is the cluster that an id means: in an instance that appeared on
// first use, an unknown id means the first. It is nil if there is none.
func (s site) standIn(id string) *adminpb.Cluster {
	cluster := s.cluster(id)
	if cluster == nil && s.Implicit {
		return s.clusters[0]
	}
	return cluster
}

// findStandIn is standIn for the full name of a cluster.
func findStandIn(s *catalog.Snapshot, name string) (site, *adminpb.Cluster, error) {
	n, err := resource.ClusterName.Parse(name)
	if err != nil {
		return site{}, nil, err
	}
	site := siteOf(s, n.Instance)
	cluster := site.standIn(n.ID)
	if cluster == nil {
		return site, nil, resource.NotFound(name)
	}
	return site, cluster, nil
}

func (s site) isPlus() bool { return s.Edition == adminpb.Instance_ENTERPRISE_PLUS }

func (s site) hasHDD() bool {
	return slices.ContainsFunc(s.clusters, func(c *adminpb.Cluster) bool { return c.DefaultStorageType == adminpb.StorageType_HDD })
}

func keyOf(cluster *adminpb.Cluster) string { return cluster.GetEncryptionConfig().GetKmsKeyName() }

// childPrefix is the prefix of the names in a collection under parent, whose
// last id may be the wildcard "-". Those of other collections may match it too.
func childPrefix(children *resource.Collection, parent resource.Name) string {
	if parent.ID == "-" {
		return strings.TrimSuffix(parent.Full, "-")
	}
	return children.Join(parent.Full, "")
}

// instancePrefix is childPrefix for an instance that exists, or the wildcard.
func instancePrefix(s *catalog.Snapshot, children *resource.Collection, instance string) (string, error) {
	name, err := resource.InstanceName.Parse(instance)
	if err == nil && name.ID != "-" {
		_, err = findSite(s, instance)
	}
	return childPrefix(children, name), err
}

// instanceOf is the instance that a valid name lies in.
func instanceOf(name string) string { return strings.Join(strings.SplitN(name, "/", 5)[:4], "/") }
