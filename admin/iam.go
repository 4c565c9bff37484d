package admin

import (
	"cmp"
	"context"
	"strings"

	"cloud.google.com/go/iam/apiv1/iampb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
)

// emptyPolicyEtag is what Google's IAM gives a policy that was never set.
const emptyPolicyEtag = "\x00\x20\x01"

const conditionsVersion = 3

// iam serves the IAM calls for the resources of one admin service.
type iam struct {
	*Service
	policies *resource.Kind[iampb.Policy]
	// key finds where the policy of an existing resource is kept.
	key func(s *catalog.Snapshot, name string) (string, error)
}

func (s tableAdmin) iam() iam    { return iam{s.Service, resource.TablePolicies, s.tablePolicyKey} }
func (s instanceAdmin) iam() iam { return iam{s.Service, resource.InstancePolicies, instancePolicyKey} }

func (s *Service) tablePolicyKey(snapshot *catalog.Snapshot, name string) (key string, err error) {
	var table *catalog.Table
	switch resource.CollectionOf(name) {
	case "backups":
		var b *resource.Backup
		if b, err = s.findBackup(snapshot, name); err == nil {
			table, err = resource.FrozenTable(snapshot, b)
		}
	case "authorizedViews":
		table, _, err = resource.FindAuthorizedView(snapshot, name)
	case "schemaBundles":
		table, _, err = resource.FindSchemaBundle(snapshot, name)
	default:
		table, err = resource.FindTable(snapshot, name)
	}
	if err != nil {
		return "", err
	}
	return resource.TableKey(table.ID, name), nil
}

func instancePolicyKey(s *catalog.Snapshot, name string) (key string, err error) {
	switch resource.CollectionOf(name) {
	case "logicalViews":
		_, err = findLogicalView(s, name)
	case "materializedViews":
		_, err = resource.FindMaterializedView(s, name)
	default:
		_, err = findSite(s, name)
	}
	return name, err
}

func (i iam) find(s *catalog.Snapshot, name string) (key string, policy *iampb.Policy, err error) {
	if key, err = i.key(s, name); err != nil {
		return "", nil, err
	}
	return key, cmp.Or(i.policies.Get(s, key), &iampb.Policy{Etag: []byte(emptyPolicyEtag)}), nil
}

func (i iam) get(ctx context.Context, req *iampb.GetIamPolicyRequest) (*iampb.Policy, error) {
	return read(ctx, i.Service, func(s *catalog.Snapshot) (*iampb.Policy, error) {
		_, policy, err := i.find(s, req.Resource)
		return policy, cmp.Or(checkPolicyVersion(req.Options.GetRequestedPolicyVersion()), err)
	})
}

func (i iam) set(ctx context.Context, req *iampb.SetIamPolicyRequest) (*iampb.Policy, error) {
	paths := mask{"version", "bindings", "audit_configs", "etag"}
	err := checkPolicy(req.Policy)
	if err == nil && len(req.UpdateMask.GetPaths()) > 0 {
		paths, err = requiredMask(req.UpdateMask, req.Policy, paths...)
	}
	if err == nil {
		err = i.checkEnforceable(req.Policy)
	}
	if err != nil {
		return nil, err
	}
	return write(ctx, i.Service, func(tx *catalog.Tx) (*iampb.Policy, error) {
		key, present, err := i.find(tx.Snapshot, req.Resource)
		if err != nil {
			return nil, err
		}
		if err := checkEtag(req.Resource, string(req.Policy.Etag), string(present.Etag)); err != nil {
			return nil, err
		}
		policy := patched(present, req.Policy, paths)
		if paths.touches("bindings") {
			policy.Version = req.Policy.Version // it says how to read them
		}
		policy.Version, policy.Etag = max(policy.Version, 1), []byte(newEtag())
		return policy, i.policies.Put(tx, key, policy)
	})
}

// checkEnforceable refuses a policy that would seem to grant more than it does.
func (s *Service) checkEnforceable(policy *iampb.Policy) error {
	if s.access == nil {
		return nil
	}
	for _, binding := range policy.Bindings {
		if err := access.CheckBinding(binding); err != nil {
			return badField("bindings", "%v", err)
		}
	}
	return nil
}

// EditPolicy changes the policy of any resource, the server and projects included.
func (s *Service) EditPolicy(ctx context.Context, name string, edit func(*iampb.Policy) error) error {
	i := tableAdmin{Service: s}.iam()
	_, notInstance := resource.InstanceName.Parse(name)
	switch collection := resource.CollectionOf(name); {
	case access.AboveInstances(name) || notInstance == nil:
		i = iam{s, resource.InstancePolicies, func(*catalog.Snapshot, string) (string, error) { return name, nil }}
	case collection == "instances" || collection == "logicalViews" || collection == "materializedViews":
		i = instanceAdmin{Service: s}.iam()
	case collection == "":
		return invalid("The resource '%.200s' must be '%s' or a full name, such as projects/p/instances/i.", name, access.Server)
	}
	return s.catalog.Update(ctx, func(tx *catalog.Tx) error {
		key, present, err := i.find(tx.Snapshot, name)
		if err != nil {
			return err
		}
		// The policy goes when the instance does, so the instance must have a record.
		if notInstance == nil {
			err = resource.EnsureInstance(tx, name, s.now())
		}
		policy := proto.CloneOf(present)
		policy.Version, policy.Etag = max(policy.Version, 1), []byte(newEtag())
		return cmp.Or(err, edit(policy), checkSize("policy", policy), i.policies.Put(tx, key, policy))
	})
}

func checkPolicyVersion(version int32) error {
	if version != 0 && version != 1 && version != conditionsVersion {
		return invalid("A policy's version must be 0, 1 or 3, but got %d.", version)
	}
	return nil
}

func checkPolicy(policy *iampb.Policy) error {
	if policy == nil {
		return missing("policy")
	}
	for _, binding := range policy.Bindings {
		if resource.CollectionOf(binding.Role) != "roles" || resource.ID(binding.Role) == "" {
			return badField("bindings", "'%.200s' is not the name of a role, such as roles/bigtable.reader", binding.Role)
		}
		if binding.Condition != nil && policy.Version != conditionsVersion {
			return badField("bindings", "a condition needs policy version 3")
		}
		for _, member := range binding.Members {
			if kind, id, _ := strings.Cut(member, ":"); (kind == "" || id == "") && member != "allUsers" && member != "allAuthenticatedUsers" {
				return badField("bindings", "'%.200s' is not a member, such as user:name@example.com", member)
			}
		}
	}
	return cmp.Or(checkPolicyVersion(policy.Version), checkSize("policy", policy))
}

// test follows IAM, in which nobody holds permissions on a resource that does
// not exist.
func (i iam) test(ctx context.Context, req *iampb.TestIamPermissionsRequest) (*iampb.TestIamPermissionsResponse, error) {
	for _, permission := range req.Permissions {
		if permission == "" || strings.Contains(permission, "*") {
			return nil, badField("permissions", "'%.200s' is not the name of one permission", permission)
		}
	}
	return read(ctx, i.Service, func(s *catalog.Snapshot) (*iampb.TestIamPermissionsResponse, error) {
		_, err := i.key(s, req.Resource)
		if status.Code(err) == codes.NotFound {
			return &iampb.TestIamPermissionsResponse{}, nil
		}
		return &iampb.TestIamPermissionsResponse{Permissions: i.access.Held(ctx, s, req.Permissions, req.Resource)}, err
	})
}

func (s tableAdmin) GetIamPolicy(ctx context.Context, req *iampb.GetIamPolicyRequest) (*iampb.Policy, error) {
	return s.iam().get(ctx, req)
}

func (s tableAdmin) SetIamPolicy(ctx context.Context, req *iampb.SetIamPolicyRequest) (*iampb.Policy, error) {
	return s.iam().set(ctx, req)
}

func (s tableAdmin) TestIamPermissions(ctx context.Context, req *iampb.TestIamPermissionsRequest) (*iampb.TestIamPermissionsResponse, error) {
	return s.iam().test(ctx, req)
}

func (s instanceAdmin) GetIamPolicy(ctx context.Context, req *iampb.GetIamPolicyRequest) (*iampb.Policy, error) {
	return s.iam().get(ctx, req)
}

func (s instanceAdmin) SetIamPolicy(ctx context.Context, req *iampb.SetIamPolicyRequest) (*iampb.Policy, error) {
	return s.iam().set(ctx, req)
}

func (s instanceAdmin) TestIamPermissions(ctx context.Context, req *iampb.TestIamPermissionsRequest) (*iampb.TestIamPermissionsResponse, error) {
	return s.iam().test(ctx, req)
}
