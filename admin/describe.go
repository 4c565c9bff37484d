package admin

import (
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"

	"github.com/tepuidb/tepui/admin/schema"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/storage/cell"
)

// describe is a table as one of the API's views shows it.
func describe(site site, table *catalog.Table, view adminpb.Table_View) (description *adminpb.Table, err error) {
	description = &adminpb.Table{Name: table.Name}
	full := view == adminpb.Table_FULL
	if full || view == adminpb.Table_SCHEMA_VIEW {
		if description, err = describeSchema(table); err != nil {
			return nil, err
		}
	}
	if full {
		description.RestoreInfo = resource.Settings(table).RestoreInfo
	}
	replication, encryption := full || view == adminpb.Table_REPLICATION_VIEW, full || view == adminpb.Table_ENCRYPTION_VIEW
	if !replication && !encryption {
		return description, nil
	}
	description.ClusterStates = map[string]*adminpb.Table_ClusterState{}
	for _, cluster := range site.clusters {
		state := &adminpb.Table_ClusterState{}
		if replication {
			state.ReplicationState = adminpb.Table_ClusterState_READY
		}
		if encryption {
			state.EncryptionInfo = []*adminpb.EncryptionInfo{resource.EncryptionOf(cluster)}
		}
		description.ClusterStates[resource.ID(cluster.Name)] = state
	}
	return description, nil
}

func describeSchema(table *catalog.Table) (*adminpb.Table, error) {
	settings := resource.Settings(table)
	description := &adminpb.Table{
		Name:                           table.Name,
		ColumnFamilies:                 make(map[string]*adminpb.ColumnFamily, len(table.Families)),
		Granularity:                    adminpb.Table_MILLIS,
		DeletionProtection:             settings.DeletionProtection,
		ChangeStreamConfig:             settings.ChangeStreamConfig,
		AutomatedBackupConfig:          settings.AutomatedBackupConfig,
		EffectiveAutomatedBackupPolicy: activePolicy(settings),
		TieredStorageConfig:            settings.TieredStorageConfig,
		RowKeySchema:                   settings.RowKeySchema,
	}
	if table.Unit == cell.Micros {
		description.Granularity = adminpb.Table_MICROS
	}
	for i := range table.Families {
		family, err := describeFamily(&table.Families[i])
		if err != nil {
			return nil, err
		}
		description.ColumnFamilies[table.Families[i].Name] = family
	}
	return description, nil
}

func describeFamily(family *catalog.Family) (*adminpb.ColumnFamily, error) {
	valueType, err := schema.ValueType(family)
	return &adminpb.ColumnFamily{GcRule: schema.RuleProto(family.Rule()), ValueType: valueType}, err
}
