package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/storage/cell"
)

const (
	maxLabels     = 64
	maxLabelRunes = 63
	maxLabelBytes = 127
)

var instanceFields = mask{"display_name", "type", "edition", "labels"}

func (s instanceAdmin) CreateInstance(ctx context.Context, req *adminpb.CreateInstanceRequest) (*longrunningpb.Operation, error) {
	name, err := resource.InstanceName.Child(req.Parent, req.InstanceId)
	if err != nil {
		return nil, err
	}
	start := s.timestamp()
	blank := &adminpb.Instance{Name: name.Full, State: adminpb.Instance_READY, CreateTime: start}
	instance := patched(blank, req.Instance, instanceFields)
	if err := cmp.Or(checkSize("instance", req), completeInstance(instance)); err != nil {
		return nil, err
	}
	if len(req.Clusters) == 0 {
		return nil, badField("clusters", "at least one is required")
	}
	planned := site{Instance: &resource.Instance{Instance: instance}}
	for _, id := range slices.Sorted(maps.Keys(req.Clusters)) {
		cluster, err := s.newCluster(planned, id, req.Clusters[id])
		if err != nil {
			return nil, err
		}
		planned.clusters = append(planned.clusters, cluster)
	}
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		if resource.Instances.Get(tx.Snapshot, name.Full) != nil {
			return nil, resource.Exists(name.Full)
		}
		if err := resource.AddInstance(tx, planned.Instance, planned.clusters...); err != nil {
			return nil, err
		}
		return s.finish(tx, instance, &adminpb.CreateInstanceMetadata{OriginalRequest: req, RequestTime: start, FinishTime: s.timestamp()})
	})
}

// completeInstance checks an instance and fills in its defaults.
func completeInstance(instance *adminpb.Instance) error {
	instance.Type = cmp.Or(instance.Type, adminpb.Instance_PRODUCTION)
	instance.Edition = cmp.Or(instance.Edition, adminpb.Instance_ENTERPRISE)
	if instance.DisplayName == "" {
		return missing("display_name")
	}
	if len(instance.Labels) > maxLabels {
		return badField("labels", "at most %d are allowed, but got %d", maxLabels, len(instance.Labels))
	}
	for key, value := range instance.Labels {
		if first, _ := utf8.DecodeRuneInString(key); !unicode.In(first, unicode.Ll, unicode.Lo) || !isLabelText(key) || !isLabelText(value) {
			return badField("labels", "'%.80s'='%.80s' : keys and values hold up to %d lower-case letters, digits, '_' and '-', "+
				"and a key starts with a letter", key, value, maxLabelRunes)
		}
	}
	return cmp.Or(checkEnum("type", instance.Type), checkEnum("edition", instance.Edition))
}

func isLabelText(text string) bool {
	return len(text) <= maxLabelBytes && utf8.RuneCountInString(text) <= maxLabelRunes &&
		!strings.ContainsFunc(text, func(r rune) bool { return r != '_' && r != '-' && !unicode.In(r, unicode.Ll, unicode.Lo, unicode.N) })
}

func (s instanceAdmin) GetInstance(ctx context.Context, req *adminpb.GetInstanceRequest) (*adminpb.Instance, error) {
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.Instance, error) {
		site, err := findSite(snapshot, req.Name)
		if err != nil {
			return nil, err
		}
		return site.Instance.Instance, nil
	})
}

func (s instanceAdmin) ListInstances(ctx context.Context, req *adminpb.ListInstancesRequest) (*adminpb.ListInstancesResponse, error) {
	if _, err := resource.ProjectName.Parse(req.Parent); err != nil {
		return nil, err
	}
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.ListInstancesResponse, error) {
		response := &adminpb.ListInstancesResponse{}
		for instance := range resource.Instances.List(snapshot, resource.InstanceName.Join(req.Parent, "")) {
			if isListable(resource.ID(instance.Name)) {
				response.Instances = append(response.Instances, instance.Instance)
			}
		}
		return response, nil
	})
}

// isListable matches [a-z][-a-z0-9]*. An instance that appeared on first use
// can have another id, which would make the Go client reject the whole list.
func isListable(id string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	return strings.Contains(letters, id[:1]) && strings.Trim(id, letters+"0123456789-") == ""
}

func (s instanceAdmin) UpdateInstance(ctx context.Context, req *adminpb.Instance) (*adminpb.Instance, error) {
	paths := mask{"display_name"}
	if req.Type != adminpb.Instance_TYPE_UNSPECIFIED {
		paths = append(paths, "type")
	}
	return write(ctx, s.Service, func(tx *catalog.Tx) (*adminpb.Instance, error) { return s.changeInstance(tx, req, paths) })
}

func (s instanceAdmin) PartialUpdateInstance(ctx context.Context, req *adminpb.PartialUpdateInstanceRequest) (*longrunningpb.Operation, error) {
	paths, err := requiredMask(req.UpdateMask, req.Instance, instanceFields...)
	if err != nil {
		return nil, err
	}
	start := s.timestamp()
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		instance, err := s.changeInstance(tx, req.Instance, paths)
		if err != nil {
			return nil, err
		}
		return s.finish(tx, instance, &adminpb.UpdateInstanceMetadata{OriginalRequest: req, RequestTime: start, FinishTime: s.timestamp()})
	})
}

func (s *Service) changeInstance(tx *catalog.Tx, update *adminpb.Instance, paths mask) (*adminpb.Instance, error) {
	site, err := findSite(tx.Snapshot, update.GetName())
	if err := cmp.Or(checkSize("instance", update), err); err != nil {
		return nil, err
	}
	instance := patched(site.Instance.Instance, update, paths)
	if err := completeInstance(instance); err != nil {
		return nil, err
	}
	if site.isPlus() && instance.Edition != adminpb.Instance_ENTERPRISE_PLUS {
		if user := s.plusUser(tx.Snapshot, instance.Name); user != "" {
			return nil, resource.Refused("Unable to leave the Enterprise Plus edition while %s uses its features.", user)
		}
	}
	return instance, resource.Instances.Put(tx, instance.Name, &resource.Instance{Instance: instance, Implicit: site.Implicit})
}

// plusUser names a resource that needs the Enterprise Plus edition, if there is one.
func (s *Service) plusUser(snapshot *catalog.Snapshot, instance string) string {
	for table := range snapshot.Tables(resource.TableName.Join(instance, "")) {
		if table.Unit == cell.Micros || len(activePolicy(resource.Settings(table)).GetLocations()) > 0 {
			return table.Name
		}
	}
	for b := range s.backupsUnder(snapshot, instance+"/") {
		if b.SourceBackup == "" && b.ExpireTime.AsTime().Sub(b.EndTime.AsTime()) > maxBackupLifetime {
			return b.Name
		}
	}
	return ""
}

func (s instanceAdmin) DeleteInstance(ctx context.Context, req *adminpb.DeleteInstanceRequest) (*emptypb.Empty, error) {
	return s.remove(ctx, func(tx *catalog.Tx) error {
		if _, err := findSite(tx.Snapshot, req.Name); err != nil {
			return err
		}
		inside := req.Name + "/"
		var err error
		for view := range resource.LogicalViews.List(tx.Snapshot, inside) {
			err = cmp.Or(err, dropLogicalView(tx, view))
		}
		for view := range resource.MaterializedViews.List(tx.Snapshot, inside) {
			err = cmp.Or(err, s.dropMaterializedView(tx, view))
		}
		return cmp.Or(err, resource.RemoveInstance(tx, req.Name, s.now()))
	})
}
