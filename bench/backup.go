package main

import (
	"context"
	"fmt"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// runBackup backs up a table straight after loading it, deletes the table, and
// restores the backup.
func runBackup(ctx context.Context, cfg config, m mode, r *report) error {
	const cluster = instance + "/clusters/bench-cluster"
	s, err := startServer(ctx, m, cfg)
	if err != nil {
		return err
	}
	defer s.close()
	progress("loading %s", dataSize(cfg.rows))
	source, err := s.loadedTable(ctx, kilobyteRow, cfg.rows, scattered)
	if err != nil {
		return err
	}
	out := r.figures("Backup of %s: %s", dataSize(cfg.rows), m)

	elapsed, err := timed(func() error {
		op, err := s.admin.CreateBackup(ctx, &adminpb.CreateBackupRequest{
			Parent:   cluster,
			BackupId: "backup",
			Backup:   &adminpb.Backup{SourceTable: source.name(), ExpireTime: timestamppb.New(time.Now().Add(24 * time.Hour))},
		})
		if err != nil {
			return err
		}
		return s.await(ctx, op)
	})
	if err != nil {
		return fmt.Errorf("back up: %w", err)
	}
	out.atMost("Back up, s", elapsed.Seconds(), 2)
	if err := source.delete(ctx); err != nil {
		return err
	}

	restored := table{s.client, "restored", source.shape}
	elapsed, err = timed(func() error {
		op, err := s.admin.RestoreTable(ctx, &adminpb.RestoreTableRequest{
			Parent:  instance,
			TableId: restored.id,
			Source:  &adminpb.RestoreTableRequest_Backup{Backup: cluster + "/backups/backup"},
		})
		if err != nil {
			return err
		}
		if err := s.await(ctx, op); err != nil {
			return err
		}
		return restored.get(ctx, scattered(cfg.rows-1))
	})
	if err != nil {
		return fmt.Errorf("restore: %w", err)
	}
	out.atMost("Restore and read a row, s", elapsed.Seconds(), 2)
	return restored.scan(ctx, sortedRows(cfg.rows, scattered))
}
