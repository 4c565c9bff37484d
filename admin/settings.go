package admin

import (
	"cmp"
	"slices"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tepuidb/tepui/admin/schema"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
)

// settingsFields are the fields of a Table that UpdateTable can change.
var settingsFields = mask{"deletion_protection", "change_stream_config", "automated_backup_policy", "tiered_storage_config", "row_key_schema"}

// changeSettings applies the given paths of a request to a table that the
// caller may change. It checks only what they touch.
func (s *Service) changeSettings(snapshot *catalog.Snapshot, site site, table *catalog.Table, req *adminpb.UpdateTableRequest, paths mask) error {
	before := resource.Settings(table)
	after := *before
	after.Table = patched(before.Table, req.Table, paths)
	err := checkSize("table", after.Table)
	if paths.touches("row_key_schema") {
		err = cmp.Or(err, schema.CheckRowKey(after.RowKeySchema, table),
			schema.CheckRowKeyChange(before.RowKeySchema, after.RowKeySchema, req.IgnoreWarnings))
	}
	if paths.touches("change_stream_config") {
		err = cmp.Or(err, s.completeChangeStream(&after))
	}
	if paths.touches("automated_backup_policy") {
		err = cmp.Or(err, s.completeBackupPolicy(site, &after))
	}
	if paths.touches("tiered_storage_config") {
		err = cmp.Or(err, checkTiering(site, after.TieredStorageConfig))
	}
	if err != nil {
		return err
	}
	return resource.SetSettings(snapshot, table, &after)
}

func (s *Service) completeChangeStream(settings *resource.TableSettings) error {
	config := settings.ChangeStreamConfig
	if config == nil {
		settings.ChangeStreamSince = time.Time{}
		return nil
	}
	if err := checkDuration("change_stream_config.retention_period", config.RetentionPeriod, day, 7*day); err != nil {
		return err
	}
	config.RetentionPeriod = durationpb.New(config.RetentionPeriod.AsDuration().Truncate(time.Microsecond))
	if settings.ChangeStreamSince.IsZero() {
		settings.ChangeStreamSince = s.now()
	}
	return nil
}

// activePolicy is nil unless the table has automated backups.
func activePolicy(settings *resource.TableSettings) *adminpb.Table_AutomatedBackupPolicy {
	if policy := settings.GetAutomatedBackupPolicy(); !policy.GetDisabled() {
		return policy
	}
	return nil
}

func (s *Service) completeBackupPolicy(site site, settings *resource.TableSettings) error {
	policy := activePolicy(settings)
	if policy == nil {
		settings.NextBackup = time.Time{}
		return nil
	}
	if settings.NextBackup.IsZero() {
		settings.NextBackup = s.now().Add(firstBackupDelay)
	}
	if err := checkDuration("automated_backup_policy.retention_period", policy.RetentionPeriod, 3*day, 90*day); err != nil {
		return err
	}
	// The Go client sends a zero duration for one that it leaves unset.
	if cmp.Or(policy.Frequency.AsDuration(), day) != day {
		return badField("automated_backup_policy.frequency", "must be 24 hours")
	}
	policy.Frequency = durationpb.New(day)
	if policy.KeepHotDuration.AsDuration() != 0 {
		most := min(10*day, policy.RetentionPeriod.AsDuration())
		if err := checkDuration("automated_backup_policy.keep_hot_duration", policy.KeepHotDuration, day, most); err != nil {
			return err
		}
		if site.hasHDD() {
			return badField("automated_backup_policy.keep_hot_duration", "hot backups need an instance with SSD storage")
		}
	}
	if len(policy.Locations) > 0 && !site.isPlus() {
		return resource.Refused("The locations of an automated backup policy need an instance of the Enterprise Plus edition.")
	}
	for _, location := range policy.Locations {
		if !slices.ContainsFunc(site.clusters, func(c *adminpb.Cluster) bool { return zoneOf(c) == resource.ID(location) }) {
			return badField("automated_backup_policy.locations", "the instance has no cluster in '%.400s'", location)
		}
	}
	return nil
}

// namesZone reports whether a backup policy lists a cluster's zone.
func namesZone(policy *adminpb.Table_AutomatedBackupPolicy, cluster *adminpb.Cluster) bool {
	return slices.ContainsFunc(policy.GetLocations(), func(location string) bool { return resource.ID(location) == zoneOf(cluster) })
}

func checkTiering(site site, config *adminpb.TieredStorageConfig) error {
	if config == nil {
		return nil
	}
	if rule := config.InfrequentAccess; rule != nil && (!rule.GetIncludeIfOlderThan().IsValid() || rule.GetIncludeIfOlderThan().AsDuration() < 30*day) {
		return badField("tiered_storage_config.infrequent_access", "include_if_older_than must be at least 30 days")
	}
	if site.hasHDD() {
		return resource.Refused("Tiered storage needs an instance with SSD storage.")
	}
	return nil
}
