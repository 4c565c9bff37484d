package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
)

const (
	// A pass is due when the cluster's clock has moved by maintenanceInterval.
	// That clock can jump, so it is looked at more often.
	maintenanceInterval = time.Minute
	clockCheckInterval  = 250 * time.Millisecond
	// firstBackupDelay runs from when an automated backup policy is enabled.
	firstBackupDelay = time.Hour
)

// Maintain takes automated backups and drops dead records until ctx ends. One
// node at a time should run it.
func (s *Service) Maintain(ctx context.Context) {
	ticker := time.NewTicker(clockCheckInterval)
	defer ticker.Stop()
	var last time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := s.now()
		if now.Sub(last).Abs() < maintenanceInterval {
			continue
		}
		last = now
		if err := errors.Join(s.catalog.Update(ctx, s.sweep), s.takeDueBackups(ctx)); err != nil && ctx.Err() == nil {
			s.log.Warn("admin maintenance failed, and will be tried again", zap.Error(err))
		}
	}
}

// sweep drops the records that reads already treat as absent.
func (s *Service) sweep(tx *catalog.Tx) error {
	for b := range resource.Backups.List(tx.Snapshot, "") {
		if b.AsOf(s.now()) == nil {
			resource.DropBackup(tx, b)
		}
	}
	s.trimOperations(tx, 0)
	resource.AuthorizedViews.DeleteOrphans(tx)
	resource.SchemaBundles.DeleteOrphans(tx)
	resource.TablePolicies.DeleteOrphans(tx)
	return nil
}

func (s *Service) takeDueBackups(ctx context.Context) error {
	snapshot, err := s.catalog.Snapshot(ctx)
	if err != nil {
		return err
	}
	for table := range snapshot.Tables("") {
		if due := resource.Settings(table).NextBackup; !due.IsZero() && !s.now().Before(due) {
			err = errors.Join(err, s.takeAutomatedBackups(ctx, siteOf(snapshot, instanceOf(table.Name)), table))
		}
	}
	return err
}

// takeAutomatedBackups names its backups for the time they were due, so a pass
// that was cut short is finished by the next, not repeated.
func (s *Service) takeAutomatedBackups(ctx context.Context, site site, table *catalog.Table) error {
	settings := resource.Settings(table)
	policy, due, began := activePolicy(settings), settings.NextBackup, s.now()
	for _, cluster := range site.clusters {
		if len(policy.Locations) > 0 && !namesZone(policy, cluster) {
			continue
		}
		now := s.now()
		b := &adminpb.Backup{
			Name:       resource.BackupName.Join(cluster.Name, fmt.Sprintf("auto-%d-%s", table.ID, due.UTC().Format("20060102-150405"))),
			ExpireTime: timestamppb.New(now.Add(policy.RetentionPeriod.AsDuration())),
			BackupType: adminpb.Backup_STANDARD,
		}
		if hot := policy.KeepHotDuration.AsDuration(); hot > 0 && cluster.DefaultStorageType != adminpb.StorageType_HDD {
			b.BackupType, b.HotToStandardTime = adminpb.Backup_HOT, timestamppb.New(now.Add(hot))
		}
		err := s.backUp(ctx, table, b, now, func(*catalog.Tx) error { return nil })
		if err != nil && status.Code(err) != codes.AlreadyExists {
			return fmt.Errorf("back up %s: %w", table.Name, err)
		}
	}
	return s.catalog.Update(ctx, func(tx *catalog.Tx) error {
		present := tx.Table(table.Name)
		if present == nil || !resource.Settings(present).NextBackup.Equal(due) {
			return nil // the policy was replaced meanwhile
		}
		present, settings := present.Clone(), resource.Settings(present).Clone()
		settings.NextBackup = due.Add(began.Sub(due).Truncate(day) + day)
		if err := resource.SetSettings(tx.Snapshot, present, settings); err != nil {
			return err
		}
		return tx.PutTable(present)
	})
}
