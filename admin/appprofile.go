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

const maxAppProfiles = 2000

var profileFields = mask{
	"description", "single_cluster_routing", "multi_cluster_routing_use_any",
	"priority", "standard_isolation", "data_boost_isolation_read_only",
}

func (s instanceAdmin) CreateAppProfile(ctx context.Context, req *adminpb.CreateAppProfileRequest) (*adminpb.AppProfile, error) {
	name, err := resource.AppProfileName.Child(req.Parent, req.AppProfileId)
	if err != nil {
		return nil, err
	}
	profile := patched(&adminpb.AppProfile{Name: name.Full}, req.AppProfile, profileFields)
	if err := completeProfile(profile); err != nil {
		return nil, err
	}
	return write(ctx, s.Service, func(tx *catalog.Tx) (*adminpb.AppProfile, error) {
		if _, err := resource.FindAppProfile(tx.Snapshot, name.Instance, name.ID); err == nil {
			return nil, resource.Exists(name.Full)
		}
		return profile, cmp.Or(
			checkRouting(tx.Snapshot, name.Instance, profile, req.IgnoreWarnings),
			resource.CheckRoom(resource.AppProfiles.Count(tx.Snapshot, name.Instance+"/"), maxAppProfiles, "app profiles", name.Instance),
			resource.EnsureInstance(tx, name.Instance, s.now()),
			resource.AppProfiles.Put(tx, name.Full, profile))
	})
}

// completeProfile checks a profile by itself and gives it an isolation.
func completeProfile(profile *adminpb.AppProfile) error {
	if profile.RoutingPolicy == nil {
		return missing("routing_policy")
	}
	if err := checkSize("app_profile", profile); err != nil {
		return err
	}
	if boost := profile.GetDataBoostIsolationReadOnly(); boost != nil {
		if single := profile.GetSingleClusterRouting(); single == nil || single.AllowTransactionalWrites {
			return invalid("Data Boost needs single-cluster routing without transactional writes.")
		}
		return checkEnum("compute_billing_owner", boost.GetComputeBillingOwner())
	}
	standard := cmp.Or(profile.GetStandardIsolation(), &adminpb.AppProfile_StandardIsolation{})
	standard.Priority = cmp.Or(standard.Priority, profile.GetPriority(), adminpb.AppProfile_PRIORITY_HIGH) //nolint:staticcheck // old clients still send it
	profile.Isolation = &adminpb.AppProfile_StandardIsolation_{StandardIsolation: standard}
	return checkEnum("priority", standard.Priority)
}

// routedClusters is the ids of the clusters that a profile names.
func routedClusters(profile *adminpb.AppProfile) []string {
	if single := profile.GetSingleClusterRouting(); single != nil {
		return []string{single.ClusterId}
	}
	return profile.GetMultiClusterRoutingUseAny().GetClusterIds()
}

func checkRouting(s *catalog.Snapshot, instance string, profile *adminpb.AppProfile, ignoreWarnings bool) error {
	site := siteOf(s, instance)
	for _, id := range routedClusters(profile) {
		if _, err := resource.ClusterName.Parse(resource.ClusterName.Join(instance, id)); err != nil {
			return err
		}
		if site.standIn(id) == nil {
			return resource.NotFound(resource.ClusterName.Join(instance, id))
		}
	}
	single := profile.GetSingleClusterRouting()
	if ignoreWarnings || !single.GetAllowTransactionalWrites() {
		return nil
	}
	for other := range resource.AppProfiles.List(s, instance+"/") {
		theirs := other.GetSingleClusterRouting()
		if other.Name != profile.Name && theirs.GetAllowTransactionalWrites() && site.standIn(theirs.ClusterId) != site.standIn(single.ClusterId) {
			return resource.Refused("App profile %s sends transactional writes to cluster %s, and it is unsafe to send them to the same row "+
				"in several clusters. Set ignore_warnings to proceed.", other.Name, theirs.ClusterId)
		}
	}
	return nil
}

func findProfile(s *catalog.Snapshot, name string) (*adminpb.AppProfile, error) {
	return findRecord(s, resource.AppProfileName, resource.AppProfiles, name)
}

func (s instanceAdmin) GetAppProfile(ctx context.Context, req *adminpb.GetAppProfileRequest) (*adminpb.AppProfile, error) {
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.AppProfile, error) {
		return findProfile(snapshot, req.Name)
	})
}

func (s instanceAdmin) ListAppProfiles(ctx context.Context, req *adminpb.ListAppProfilesRequest) (*adminpb.ListAppProfilesResponse, error) {
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.ListAppProfilesResponse, error) {
		prefix, err := instancePrefix(snapshot, resource.AppProfileName, req.Parent)
		if err != nil {
			return nil, err
		}
		profiles, next, err := page(listingOf(req), resource.AppProfiles.List(snapshot, prefix), (*adminpb.AppProfile).GetName)
		return &adminpb.ListAppProfilesResponse{AppProfiles: profiles, NextPageToken: next}, err
	})
}

func (s instanceAdmin) UpdateAppProfile(ctx context.Context, req *adminpb.UpdateAppProfileRequest) (*longrunningpb.Operation, error) {
	paths, err := requiredMask(req.UpdateMask, req.AppProfile, profileFields...)
	if err != nil {
		return nil, err
	}
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		present, err := findProfile(tx.Snapshot, req.AppProfile.GetName())
		if err != nil {
			return nil, err
		}
		profile := patched(present, req.AppProfile, paths)
		// A warning that was accepted once does not hold up a new description.
		quiet := req.IgnoreWarnings || !paths.touches("single_cluster_routing")
		if err := cmp.Or(checkEtag(profile.Name, req.AppProfile.Etag, present.Etag), completeProfile(profile),
			checkRouting(tx.Snapshot, instanceOf(profile.Name), profile, quiet), resource.AppProfiles.Put(tx, profile.Name, profile)); err != nil {
			return nil, err
		}
		return s.finish(tx, profile, &adminpb.UpdateAppProfileMetadata{})
	})
}

func (s instanceAdmin) DeleteAppProfile(ctx context.Context, req *adminpb.DeleteAppProfileRequest) (*emptypb.Empty, error) {
	return s.remove(ctx, func(tx *catalog.Tx) error {
		_, err := findProfile(tx.Snapshot, req.Name)
		switch {
		case err != nil:
			return err
		case resource.ID(req.Name) == resource.DefaultProfile:
			return resource.Refused("The default app profile cannot be deleted.")
		case !req.IgnoreWarnings:
			return resource.Refused("Deleting an app profile will cause all requests using it to fail. Set ignore_warnings to proceed.")
		}
		resource.AppProfiles.Delete(tx, req.Name)
		return nil
	})
}
