package sql

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
)

// caller decides what one request may read.
type caller struct {
	ctx      context.Context
	checker  *access.Checker
	snapshot *catalog.Snapshot
	instance string
}

// begin takes the snapshot of a request.
func (s *Service) begin(ctx context.Context, instance string) (caller, error) {
	if _, err := resource.InstanceName.Parse(instance); err != nil {
		return caller{}, err
	}
	snapshot, err := s.catalog.Snapshot(ctx)
	return caller{ctx, s.access, snapshot, instance}, err
}

// names is the catalog as the caller may use it.
func (c caller) names() *instanceCatalog {
	return &instanceCatalog{snapshot: c.snapshot, instance: c.instance, caller: &c}
}

// mayRead checks an id that a query's own text names. What a logical view reads
// in turn needs no right of the caller's, which is what such a view is for.
func (c *caller) mayRead(id string) error {
	if c.checker == nil {
		return nil
	}
	name := c.nameOf(id)
	for _, permission := range [...]access.Permission{access.ExecuteQuery, access.On(name, "readRows")} {
		err := c.checker.CheckAt(c.ctx, c.snapshot, permission, name)
		if status.Code(err) == codes.PermissionDenied {
			// The checker's words would tell a view from a table, or from nothing.
			return status.Errorf(codes.PermissionDenied, "Access denied. Missing IAM permission: %s or readRows on %.200s in %s, for %s.",
				access.ExecuteQuery, id, c.instance, access.FromContext(c.ctx).Member)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// nameOf looks in the order of instanceCatalog.Relation. An unknown id is a table's.
func (c *caller) nameOf(id string) string {
	table := resource.TableName.Join(c.instance, id)
	if c.snapshot.Table(table) != nil {
		return table
	} else if view := resource.LogicalViewName.Join(c.instance, id); resource.LogicalViews.Get(c.snapshot, view) != nil {
		return view
	} else if view := resource.MaterializedViewName.Join(c.instance, id); resource.MaterializedViews.Get(c.snapshot, view) != nil {
		return view
	}
	return table
}

// mayRun checks a plan, which another caller may have made.
func (c *caller) mayRun(p *boundPlan, profile string) error {
	for _, id := range p.named {
		if err := c.mayRead(id); err != nil {
			return err
		}
	}
	if len(p.named) == 0 {
		if err := c.checker.CheckAt(c.ctx, c.snapshot, access.ExecuteQuery, c.instance); err != nil {
			return err
		}
	}
	_, err := resource.FindAppProfile(c.snapshot, c.instance, profile)
	return err
}
