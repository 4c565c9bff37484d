package dataapi

import (
	"context"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/dataapi/wire"
)

const pingPermission access.Permission = "bigtable.instances.ping"

// What each operation needs, by the kind of its target. No role allows a
// write to a materialized view, since no request can ask for one.
var (
	tablePermissions = [...][]access.Permission{
		reading: {access.ReadRows}, sampling: {access.SampleRowKeys}, writing: {access.MutateRows}, transacting: {access.ReadRows, access.MutateRows},
	}
	authorizedViewPermissions = [...][]access.Permission{
		reading:     {"bigtable.authorizedViews.readRows"},
		sampling:    {"bigtable.authorizedViews.sampleRowKeys"},
		writing:     {"bigtable.authorizedViews.mutateRows"},
		transacting: {"bigtable.authorizedViews.readRows", "bigtable.authorizedViews.mutateRows"},
	}
	materializedViewPermissions = [...][]access.Permission{
		reading:     {"bigtable.materializedViews.readRows"},
		sampling:    {"bigtable.materializedViews.sampleRowKeys"},
		writing:     {"bigtable.materializedViews.mutateRows"},
		transacting: {"bigtable.materializedViews.mutateRows"},
	}
)

// authorize checks one of a request's names. One that has more is refused later.
func (s *service) authorize(ctx context.Context, snapshot *catalog.Snapshot, names *wire.Target, intent operation) error {
	name, permissions := names.Table, tablePermissions[intent]
	if len(names.AuthorizedView) > 0 {
		name, permissions = names.AuthorizedView, authorizedViewPermissions[intent]
	} else if len(names.MaterializedView) > 0 {
		name, permissions = names.MaterializedView, materializedViewPermissions[intent]
	}
	for _, permission := range permissions {
		if err := s.Access.CheckAt(ctx, snapshot, permission, string(name)); err != nil {
			return err
		}
	}
	return nil
}
