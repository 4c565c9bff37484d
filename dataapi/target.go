package dataapi

import (
	"context"
	"sync"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/dataapi/wire"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// target is what a request's names stand for in one snapshot of the catalog.
type target struct {
	name    string // as the request gave it
	table   *catalog.Table
	profile *adminpb.AppProfile
	// view is nil unless the request goes through an authorized view.
	view *view
	// err says why the request cannot go on. The service reports faults in the
	// request itself first, so they are looked for against a table with no family.
	err error
}

var noTable = &catalog.Table{Unit: cell.Micros}

func failedTarget(err error) *target { return &target{table: noTable, err: err} }

func (t *target) ref() api.Table { return api.Table{ID: t.table.ID, Version: t.table.Version} }

// operation is what a request does to its target.
type operation uint8

const (
	reading operation = iota
	sampling
	writing
	transacting
)

// resolve never returns nil; the caller checks the target's err.
func (s *service) resolve(ctx context.Context, names *wire.Target, intent operation) *target {
	snapshot, err := s.Catalog.Snapshot(ctx)
	if err == nil && s.Access != nil {
		err = s.authorize(ctx, snapshot, names, intent)
	}
	if err != nil {
		return failedTarget(err)
	}
	t := s.targets.get(snapshot, names)
	if t == nil {
		key := keyOf(names)
		if t, err = findTarget(snapshot, key); err != nil {
			return failedTarget(err)
		}
		s.targets.put(snapshot, key, t)
	}
	if err := t.permit(ctx, intent); err != nil {
		return failedTarget(err)
	}
	return t
}

func (t *target) permit(ctx context.Context, intent operation) error {
	switch {
	case t.table.Disabled:
		return api.Errorf(api.Precondition, "Table %s is disabled", t.table.Name)
	case intent >= writing && t.profile.GetDataBoostIsolationReadOnly() != nil:
		return api.Errorf(api.Precondition, "Writes are not allowed by this app profile: Data Boost is read-only")
	case intent == transacting && !t.profile.GetSingleClusterRouting().GetAllowTransactionalWrites():
		return api.Errorf(api.Precondition, "Single-row transactions are not allowed by this app profile")
	case t.table.Unit == cell.Micros && !features(ctx).GetMicrosecondTimestamp():
		return api.Errorf(api.Precondition,
			"Table %s has microsecond granularity, and this client does not send the microsecond_timestamp feature flag", t.table.Name)
	default:
		return nil
	}
}

type targetKey struct{ table, authorizedView, materializedView, profile string }

func keyOf(names *wire.Target) targetKey {
	return targetKey{string(names.Table), string(names.AuthorizedView), string(names.MaterializedView), string(names.AppProfile)}
}

func findTarget(snapshot *catalog.Snapshot, key targetKey) (t *target, err error) {
	t = &target{name: key.table + key.authorizedView + key.materializedView}
	var names *resource.Collection
	var find func(*catalog.Snapshot) error
	switch t.name {
	case "":
		return nil, invalid("The request must name a table or a view")
	case key.table:
		names, find = resource.TableName, t.findTable
	case key.authorizedView:
		names, find = resource.AuthorizedViewName, t.findAuthorizedView
	case key.materializedView:
		names, find = resource.MaterializedViewName, t.findMaterializedView
	default:
		return nil, invalid("The request must name only one of a table, an authorized view and a materialized view")
	}
	name, err := names.Parse(t.name)
	if err != nil {
		return nil, err
	}
	if err := find(snapshot); err != nil {
		for range snapshot.Tables(name.Instance + "/") {
			return nil, err
		}
		return nil, status.Errorf(codes.NotFound, "No tables found for instance %s. %s", name.Instance, status.Convert(err).Message())
	}
	t.profile, err = resource.FindAppProfile(snapshot, name.Instance, key.profile)
	return t, err
}

func (t *target) findTable(snapshot *catalog.Snapshot) (err error) {
	t.table, err = resource.FindTable(snapshot, t.name)
	return err
}

func (t *target) findAuthorizedView(snapshot *catalog.Snapshot) error {
	table, record, err := resource.FindAuthorizedView(snapshot, t.name)
	if err == nil {
		t.table, t.view = table, newView(t.name, table, record.GetSubsetView())
	}
	return err
}

func (t *target) findMaterializedView(snapshot *catalog.Snapshot) error {
	record, err := resource.FindMaterializedView(snapshot, t.name)
	if err != nil {
		return err
	}
	if t.table = snapshot.TableByID(record.Table); t.table == nil || !record.Filled {
		return api.Errorf(api.Precondition, "Materialized view %s is still being filled", t.name)
	}
	return nil
}

// targetCache holds the targets found in the latest snapshot.
type targetCache struct {
	mu       sync.RWMutex
	snapshot *catalog.Snapshot
	targets  map[targetKey]*target
}

func (c *targetCache) get(snapshot *catalog.Snapshot, names *wire.Target) *target {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.snapshot != snapshot {
		return nil
	}
	// Written out in the index, unlike keyOf, the conversions copy nothing.
	return c.targets[targetKey{string(names.Table), string(names.AuthorizedView), string(names.MaterializedView), string(names.AppProfile)}]
}

func (c *targetCache) put(snapshot *catalog.Snapshot, key targetKey, t *target) {
	const maxTargets = 1 << 15
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.snapshot != snapshot || len(c.targets) >= maxTargets {
		c.snapshot, c.targets = snapshot, map[targetKey]*target{}
	}
	c.targets[key] = t
}
