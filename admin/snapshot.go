package admin

import (
	"context"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

func noSnapshots(rpc string) error {
	return status.Error(codes.Unimplemented, rpc+" is not implemented: snapshots are a private alpha of Cloud Bigtable. Use backups.")
}

func (tableAdmin) SnapshotTable(context.Context, *adminpb.SnapshotTableRequest) (*longrunningpb.Operation, error) {
	return nil, noSnapshots("SnapshotTable")
}

func (tableAdmin) CreateTableFromSnapshot(context.Context, *adminpb.CreateTableFromSnapshotRequest) (*longrunningpb.Operation, error) {
	return nil, noSnapshots("CreateTableFromSnapshot")
}

func (tableAdmin) GetSnapshot(context.Context, *adminpb.GetSnapshotRequest) (*adminpb.Snapshot, error) {
	return nil, noSnapshots("GetSnapshot")
}

func (tableAdmin) ListSnapshots(context.Context, *adminpb.ListSnapshotsRequest) (*adminpb.ListSnapshotsResponse, error) {
	return nil, noSnapshots("ListSnapshots")
}

func (tableAdmin) DeleteSnapshot(context.Context, *adminpb.DeleteSnapshotRequest) (*emptypb.Empty, error) {
	return nil, noSnapshots("DeleteSnapshot")
}
