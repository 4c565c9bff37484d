package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/storage/cell"
)

const maxSplits = 10_000

func (s tableAdmin) CreateTable(ctx context.Context, req *adminpb.CreateTableRequest) (*adminpb.Table, error) {
	name, err := resource.TableName.Child(req.Parent, req.TableId)
	if err != nil {
		return nil, err
	}
	splits, err := splitKeys(req.InitialSplits)
	if err != nil {
		return nil, err
	}
	given := cmp.Or(req.Table, &adminpb.Table{})
	table, err := s.newTable(name.Full, given)
	if err != nil {
		return nil, err
	}
	table, err = s.tables.Create(ctx, table, splits, func(tx *catalog.Tx, table *catalog.Table) error {
		site := siteOf(tx.Snapshot, name.Instance)
		if err := checkUnit(site, table); err != nil {
			return err
		}
		if err := s.changeSettings(tx.Snapshot, site, table, &adminpb.UpdateTableRequest{Table: given}, settingsFields); err != nil {
			return err
		}
		return resource.AdmitTable(tx, name, s.now())
	})
	if err != nil {
		return nil, err
	}
	return describeSchema(table)
}

func splitKeys(splits []*adminpb.CreateTableRequest_Split) ([][]byte, error) {
	if len(splits) > maxSplits {
		return nil, badField("initial_splits", "at most %d are allowed, but got %d", maxSplits, len(splits))
	}
	keys := make([][]byte, len(splits))
	for i, split := range splits {
		if keys[i] = split.GetKey(); len(keys[i]) == 0 || len(keys[i]) > cell.MaxKeyBytes {
			return nil, badField("initial_splits", "Error in element #%d : Row keys must be non-empty and at most %d bytes", i, cell.MaxKeyBytes)
		}
	}
	return keys, nil
}

func (s *Service) newTable(name string, given *adminpb.Table) (*catalog.Table, error) {
	if err := checkEnum("granularity", given.Granularity); err != nil {
		return nil, err
	}
	table := &catalog.Table{Name: name, Unit: cell.Millis}
	if given.Granularity == adminpb.Table_MICROS {
		table.Unit = cell.Micros
	}
	for _, id := range slices.Sorted(maps.Keys(given.ColumnFamilies)) {
		if err := s.addFamily(table, id, given.ColumnFamilies[id]); err != nil {
			return nil, err
		}
	}
	return table, nil
}

// checkUnit is lenient where the user had no chance to choose an edition.
func checkUnit(site site, table *catalog.Table) error {
	if table.Unit == cell.Micros && !site.isPlus() && !site.Implicit {
		return resource.Refused("Tables of MICROS granularity need an instance of the Enterprise Plus edition.")
	}
	return nil
}

func (s *Service) findTable(ctx context.Context, name string) (*catalog.Table, error) {
	return read(ctx, s, func(snapshot *catalog.Snapshot) (*catalog.Table, error) { return resource.FindTable(snapshot, name) })
}

func (s tableAdmin) GetTable(ctx context.Context, req *adminpb.GetTableRequest) (*adminpb.Table, error) {
	if err := checkEnum("view", req.View); err != nil {
		return nil, err
	}
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.Table, error) {
		table, err := resource.FindTable(snapshot, req.Name)
		if err != nil {
			return nil, err
		}
		return describe(siteOf(snapshot, instanceOf(table.Name)), table, cmp.Or(req.View, adminpb.Table_SCHEMA_VIEW))
	})
}

func (s tableAdmin) ListTables(ctx context.Context, req *adminpb.ListTablesRequest) (*adminpb.ListTablesResponse, error) {
	if _, err := resource.InstanceName.Parse(req.Parent); err != nil {
		return nil, err
	}
	if err := checkEnum("view", req.View); err != nil {
		return nil, err
	}
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*adminpb.ListTablesResponse, error) {
		site := siteOf(snapshot, req.Parent)
		var describeErr error
		described := mapped(snapshot.Tables(resource.TableName.Join(req.Parent, "")), func(table *catalog.Table) *adminpb.Table {
			description, err := describe(site, table, cmp.Or(req.View, adminpb.Table_NAME_ONLY))
			describeErr = cmp.Or(describeErr, err)
			return description
		})
		tables, next, err := page(listingOf(req), described, (*adminpb.Table).GetName)
		return &adminpb.ListTablesResponse{Tables: tables, NextPageToken: next}, cmp.Or(err, describeErr)
	})
}

func (s tableAdmin) UpdateTable(ctx context.Context, req *adminpb.UpdateTableRequest) (*longrunningpb.Operation, error) {
	name, err := resource.TableName.Parse(req.Table.GetName())
	if err != nil {
		return nil, err
	}
	if mask(req.UpdateMask.GetPaths()).touches("column_families") {
		return nil, status.Error(codes.Unimplemented, "UpdateTable cannot change column_families; use ModifyColumnFamilies.")
	}
	paths, err := requiredMask(req.UpdateMask, req.Table, settingsFields...)
	if err != nil {
		return nil, err
	}
	start := s.timestamp()
	return write(ctx, s.Service, func(tx *catalog.Tx) (*longrunningpb.Operation, error) {
		table, err := resource.FindTable(tx.Snapshot, name.Full)
		if err != nil {
			return nil, err
		}
		table = table.Clone()
		if err := s.changeSettings(tx.Snapshot, siteOf(tx.Snapshot, name.Instance), table, req, paths); err != nil {
			return nil, err
		}
		description, err := putTable(tx, table)
		if err != nil {
			return nil, err
		}
		return s.finish(tx, description, &adminpb.UpdateTableMetadata{Name: name.Full, StartTime: start, EndTime: s.timestamp()})
	})
}

func putTable(tx *catalog.Tx, table *catalog.Table) (*adminpb.Table, error) {
	if err := tx.PutTable(table); err != nil {
		return nil, err
	}
	return describeSchema(table)
}

func (s tableAdmin) DeleteTable(ctx context.Context, req *adminpb.DeleteTableRequest) (*emptypb.Empty, error) {
	name, err := resource.TableName.Parse(req.Name)
	if err != nil {
		return nil, err
	}
	return s.remove(ctx, func(tx *catalog.Tx) error {
		table := tx.Table(name.Full)
		if table == nil {
			return resource.FailedToRead(name.Full)
		}
		if err := resource.ReleaseTable(tx, name.Instance, table); err != nil {
			return err
		}
		return s.tables.Delete(tx, table)
	})
}

func (s tableAdmin) UndeleteTable(ctx context.Context, req *adminpb.UndeleteTableRequest) (op *longrunningpb.Operation, err error) {
	name, err := resource.TableName.Parse(req.Name)
	if err != nil {
		return nil, err
	}
	start := s.timestamp()
	_, err = s.tables.Undelete(ctx, name.Full, func(tx *catalog.Tx, table *catalog.Table) error {
		if slices.ContainsFunc(siteOf(tx.Snapshot, name.Instance).clusters, func(c *adminpb.Cluster) bool { return keyOf(c) != "" }) {
			return resource.Refused("A table that was protected by a customer-managed key cannot be undeleted.")
		}
		settings := resource.Settings(table).Clone()
		settings.DeletionProtection = true
		if err := cmp.Or(resource.AdmitTable(tx, name, s.now()), resource.SetSettings(tx.Snapshot, table, settings)); err != nil {
			return err
		}
		description, err := describeSchema(table)
		if err == nil {
			op, err = s.finish(tx, description, &adminpb.UndeleteTableMetadata{Name: name.Full, StartTime: start, EndTime: s.timestamp()})
		}
		return err
	})
	return op, err
}
