package resource

import (
	"cmp"
	"iter"
	"strings"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
)

// Backup is the record of a backup, whose rows are in a Frozen table.
type Backup struct {
	*adminpb.Backup `json:"-"`
	Table           cell.TableID
	// Created differs from StartTime in a copy, which keeps its source's times.
	Created time.Time
}

// Backups holds every backup, expired or not.
var Backups = Records("backups", func(b *Backup) **adminpb.Backup { return &b.Backup })

// AsOf is the backup as it stands at a time, or nil if it is gone by then.
func (b *Backup) AsOf(now time.Time) *Backup {
	if b == nil || !now.Before(b.ExpireTime.AsTime()) {
		return nil
	}
	if b.HotToStandardTime == nil || now.Before(b.HotToStandardTime.AsTime()) {
		return b
	}
	cooled := &Backup{proto.CloneOf(b.Backup), b.Table, b.Created}
	cooled.BackupType, cooled.HotToStandardTime = adminpb.Backup_STANDARD, nil
	return cooled
}

// BackupsUnder yields the unexpired backups whose names start with prefix.
func BackupsUnder(s *catalog.Snapshot, prefix string, now time.Time) iter.Seq[*Backup] {
	return func(yield func(*Backup) bool) {
		for b := range Backups.List(s, prefix) {
			if b = b.AsOf(now); b != nil && !yield(b) {
				return
			}
		}
	}
}

// CheckNoBackups refuses to delete an instance or cluster that holds a backup.
func CheckNoBackups(s *catalog.Snapshot, holder string, now time.Time) error {
	for b := range BackupsUnder(s, holder+"/", now) {
		return Refused("Unable to delete %s because it holds backups, such as %s.", holder, b.Name)
	}
	return nil
}

// Freeze is the table to clone source into, for the backup b.
func Freeze(source *catalog.Table, b *adminpb.Backup) *catalog.Table {
	frozen := source.Clone()
	frozen.Name, frozen.State, frozen.Expires, frozen.FeedRetention = b.Name, catalog.Frozen, b.ExpireTime.AsTime(), 0
	frozen.Disabled = false
	return frozen
}

// AddBackup completes and stores a backup, in the transaction that publishes its
// frozen table. That gets what a restored table inherits.
func AddBackup(tx *catalog.Tx, b *Backup, cluster *adminpb.Cluster, source, frozen *catalog.Table, now time.Time, gcDelay time.Duration) error {
	// The files may hold cells of any of the source's latest families.
	source = cmp.Or(tx.TableByID(source.ID), source)
	frozen.Families, frozen.LastFamily = source.Clone().Families, source.LastFamily
	for i := range frozen.Families {
		// The rules end now, not at the restore, or cells would age inside the backup.
		frozen.Families[i].SetRule(nil, now, gcDelay)
	}
	kept := &TableSettings{Table: &adminpb.Table{RowKeySchema: Settings(source).RowKeySchema}}
	b.Table, b.State, b.EncryptionInfo = frozen.ID, adminpb.Backup_READY, EncryptionOf(cluster)
	b.EncryptionInfo.EncryptionStatus = &statuspb.Status{Code: int32(codes.Unknown), Message: "Status of the associated key version is not tracked."}
	if b.SourceBackup == "" {
		b.EndTime = timestamppb.New(now.Truncate(time.Microsecond))
	}
	instance, _, _ := strings.Cut(b.Name, "/clusters/")
	return cmp.Or(SetSettings(tx.Snapshot, frozen, kept), EnsureInstance(tx, instance, now), Backups.Put(tx, b.Name, b))
}

// Thaw is the table to clone a backup into, under the full name of a table.
func Thaw(s *catalog.Snapshot, b *Backup, name string) (*catalog.Table, error) {
	table, err := FrozenTable(s, b)
	if err != nil {
		return nil, err
	}
	table.Name, table.State, table.Expires = name, catalog.Live, time.Time{}
	settings := Settings(table).Clone()
	settings.RestoreInfo = &adminpb.RestoreInfo{
		SourceType: adminpb.RestoreSourceType_BACKUP,
		SourceInfo: &adminpb.RestoreInfo_BackupInfo{BackupInfo: b.Info()},
	}
	return table, SetSettings(s, table, settings)
}

// Info is the summary that copies and restored tables carry.
func (b *Backup) Info() *adminpb.BackupInfo {
	return &adminpb.BackupInfo{Backup: b.Name, StartTime: b.StartTime, EndTime: b.EndTime, SourceTable: b.SourceTable, SourceBackup: b.SourceBackup}
}

// FrozenTable is a copy of a backup's table. A master whose clock runs ahead
// of this node's may have dropped it already.
func FrozenTable(s *catalog.Snapshot, b *Backup) (*catalog.Table, error) {
	if table := s.TableByID(b.Table); table != nil {
		return table.Clone(), nil
	}
	return nil, NotFound(b.Name)
}

// DropBackup deletes a backup and its data.
func DropBackup(tx *catalog.Tx, b *Backup) {
	Backups.Delete(tx, b.Name)
	TablePolicies.DeleteAll(tx, TableKey(b.Table, ""))
	tx.DropTable(b.Table)
}

// EncryptionOf describes how a cluster's data is said to be encrypted.
func EncryptionOf(cluster *adminpb.Cluster) *adminpb.EncryptionInfo {
	key := cluster.GetEncryptionConfig().GetKmsKeyName()
	if key == "" {
		return &adminpb.EncryptionInfo{EncryptionType: adminpb.EncryptionInfo_GOOGLE_DEFAULT_ENCRYPTION}
	}
	return &adminpb.EncryptionInfo{
		EncryptionType:   adminpb.EncryptionInfo_CUSTOMER_MANAGED_ENCRYPTION,
		EncryptionStatus: &statuspb.Status{},
		KmsKeyVersion:    key + "/cryptoKeyVersions/1",
	}
}
