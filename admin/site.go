package admin

import (
	"slices"
	"strings"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
)

const maxTables = 1000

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

func encryptionOf(cluster *adminpb.Cluster) *adminpb.EncryptionInfo {
	if keyOf(cluster) == "" {
		return &adminpb.EncryptionInfo{EncryptionType: adminpb.EncryptionInfo_GOOGLE_DEFAULT_ENCRYPTION}
	}
	return &adminpb.EncryptionInfo{
		EncryptionType:   adminpb.EncryptionInfo_CUSTOMER_MANAGED_ENCRYPTION,
		EncryptionStatus: &statuspb.Status{},
		KmsKeyVersion:    keyOf(cluster) + "/cryptoKeyVersions/1",
	}
}

// childPrefix is the prefix of the names in a collection under parent, whose
// last id may be the wildcard "-". Those of other collections may match it too.
func childPrefix(children *resource.Collection, parent resource.Name) string {
	if parent.ID == "-" {
		return strings.TrimSuffix(parent.Full, "-")
	}
	return children.Join(parent.Full, "")
}

// checkIDFree refuses an id that a table or view of the instance has, since SQL
// names them all alike.
func checkIDFree(s *catalog.Snapshot, instance, id string) error {
	if name := resource.TableName.Join(instance, id); s.Table(name) != nil {
		return exists(name)
	}
	if name := resource.LogicalViewName.Join(instance, id); resource.LogicalViews.Get(s, name) != nil {
		return exists(name)
	}
	if name := resource.MaterializedViewName.Join(instance, id); resource.MaterializedViews.Get(s, name) != nil {
		return exists(name)
	}
	return nil
}

// tableCountKey is the counter that spares CreateTable a scan of the instance.
func tableCountKey(instance string) string { return "tables/" + instance }

// countTables fails if the instance has no room for one more table or
// materialized view, and otherwise returns how many tables it has.
func countTables(s *catalog.Snapshot, instance string) (int, error) {
	views := resource.MaterializedViews.Count(s, resource.MaterializedViewName.Join(instance, ""))
	count := int(counters.Get(s, tableCountKey(instance)).GetValue())
	if count+views >= maxTables {
		// Other front ends may delete tables too, so count before refusing.
		count = 0
		for range s.Tables(resource.TableName.Join(instance, "")) {
			count++
		}
	}
	return count, checkRoom(count+views, maxTables, "tables and materialized views", instance)
}

// admitTable makes room in an instance for a table that becomes Live.
func (s *Service) admitTable(tx *catalog.Tx, name resource.Name) error {
	if err := checkIDFree(tx.Snapshot, name.Instance, name.ID); err != nil {
		return err
	}
	count, err := countTables(tx.Snapshot, name.Instance)
	if err != nil {
		return err
	}
	if err := resource.EnsureInstance(tx, name.Instance, s.now()); err != nil {
		return err
	}
	return counters.Put(tx, tableCountKey(name.Instance), wrapperspb.UInt64(uint64(count+1)))
}

func releaseTable(tx *catalog.Tx, instance string) error {
	count := counters.Get(tx.Snapshot, tableCountKey(instance)).GetValue()
	return counters.Put(tx, tableCountKey(instance), wrapperspb.UInt64(max(count, 1)-1))
}
