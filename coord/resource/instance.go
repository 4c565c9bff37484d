package resource

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tepuidb/tepui/coord/catalog"
)

// DefaultProfile is the id of the app profile of a request that names none.
const DefaultProfile = "default"

// Instance is the record of an instance.
type Instance struct {
	*adminpb.Instance `json:"-"`
	// Implicit marks an instance that appeared on first use. Its user never
	// chose its clusters, so any cluster id will do for a backup or a profile.
	Implicit bool `json:",omitempty"`
}

// The kinds that describe an instance.
var (
	Instances   = Records("instances", func(i *Instance) **adminpb.Instance { return &i.Instance })
	Clusters    = Messages[adminpb.Cluster]("clusters")
	AppProfiles = Messages[adminpb.AppProfile]("appProfiles")
	// MemoryLayers are keyed by the names of their clusters.
	MemoryLayers = Messages[adminpb.MemoryLayer]("memoryLayers")
)

// ImplicitInstance describes an instance that has no record, and its cluster.
func ImplicitInstance(name string) (*Instance, *adminpb.Cluster) {
	project, _, _ := strings.Cut(strings.TrimPrefix(name, "projects/"), "/")
	instance := &adminpb.Instance{
		Name:        name,
		DisplayName: ID(name),
		State:       adminpb.Instance_READY,
		Type:        adminpb.Instance_PRODUCTION,
		Edition:     adminpb.Instance_ENTERPRISE,
	}
	return &Instance{Instance: instance, Implicit: true}, &adminpb.Cluster{
		Name:               ClusterName.Join(name, ID(name)+"-c1"),
		Location:           "projects/" + project + "/locations/local-a",
		State:              adminpb.Cluster_READY,
		ServeNodes:         1,
		DefaultStorageType: adminpb.StorageType_SSD,
	}
}

// EnsureInstance makes an instance appear, unless it has a record. Call it in
// the transaction that creates something inside.
func EnsureInstance(tx *catalog.Tx, name string, now time.Time) error {
	if Instances.Get(tx.Snapshot, name) != nil {
		return nil
	}
	instance, cluster := ImplicitInstance(name)
	instance.CreateTime = timestamppb.New(now)
	return AddInstance(tx, instance, cluster)
}

// AddInstance stores a new instance, its clusters and its default app profile.
func AddInstance(tx *catalog.Tx, instance *Instance, clusters ...*adminpb.Cluster) error {
	profile := defaultProfile(instance.Name, clusters...)
	err := errors.Join(Instances.Put(tx, instance.Name, instance), AppProfiles.Put(tx, profile.Name, profile))
	for _, cluster := range clusters {
		err = errors.Join(err, Clusters.Put(tx, cluster.Name, cluster))
	}
	return err
}

func defaultProfile(instance string, clusters ...*adminpb.Cluster) *adminpb.AppProfile {
	profile := &adminpb.AppProfile{
		Name:        AppProfileName.Join(instance, DefaultProfile),
		Description: "Used by requests that name no app profile.",
		RoutingPolicy: &adminpb.AppProfile_MultiClusterRoutingUseAny_{
			MultiClusterRoutingUseAny: &adminpb.AppProfile_MultiClusterRoutingUseAny{},
		},
		Isolation: &adminpb.AppProfile_StandardIsolation_{
			StandardIsolation: &adminpb.AppProfile_StandardIsolation{Priority: adminpb.AppProfile_PRIORITY_HIGH},
		},
	}
	if len(clusters) == 1 {
		profile.RoutingPolicy = &adminpb.AppProfile_SingleClusterRouting_{
			SingleClusterRouting: &adminpb.AppProfile_SingleClusterRouting{ClusterId: ID(clusters[0].Name), AllowTransactionalWrites: true},
		}
	}
	return profile
}

// FindAppProfile resolves the app_profile_id of a request to an instance, given
// by its full name. An instance with no record has just the default profile.
func FindAppProfile(s *catalog.Snapshot, instance, id string) (*adminpb.AppProfile, error) {
	id = cmp.Or(id, DefaultProfile)
	if profile := AppProfiles.Get(s, AppProfileName.Join(instance, id)); profile != nil {
		return profile, nil
	}
	if id == DefaultProfile {
		_, cluster := ImplicitInstance(instance)
		return defaultProfile(instance, cluster), nil
	}
	if err := AppProfileName.CheckID(id); err != nil {
		return nil, err
	}
	return nil, NotFound(AppProfileName.Join(instance, id))
}

// RemoveInstance deletes an instance and all that it holds but its SQL views.
func RemoveInstance(tx *catalog.Tx, name string, now time.Time) error {
	inside, err := name+"/", CheckNoBackups(tx.Snapshot, name, now)
	// Deleted tables go too: there is no instance left to bring them back to.
	for table := range tx.AllTables() {
		if !strings.HasPrefix(table.Name, inside) {
			continue
		}
		if table.State == catalog.Live {
			err = cmp.Or(err, checkUnprotected(tx.Snapshot, table))
		}
		tx.DropTable(table.ID)
	}
	Clusters.DeleteAll(tx, inside)
	MemoryLayers.DeleteAll(tx, inside)
	AppProfiles.DeleteAll(tx, inside)
	InstancePolicies.Delete(tx, name)
	Counters.Delete(tx, tableCountKey(name))
	Instances.Delete(tx, name)
	return err
}
