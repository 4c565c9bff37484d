package admin

import (
	"context"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tepuidb/tepui/storage/cell"
)

// serviceDropDeadline is the shortest deadline that Cloud Bigtable accepts for DropRowRange.
const serviceDropDeadline = 2 * time.Minute

func (s tableAdmin) DropRowRange(ctx context.Context, req *adminpb.DropRowRangeRequest) (*emptypb.Empty, error) {
	prefix := req.GetRowKeyPrefix()
	switch req.Target.(type) {
	case nil:
		return nil, invalid("One of row_key_prefix and delete_all_data_from_table must be set.")
	case *adminpb.DropRowRangeRequest_RowKeyPrefix:
		if len(prefix) == 0 || len(prefix) > cell.MaxKeyBytes {
			return nil, badField("row_key_prefix", "must be non-empty and at most %d bytes", cell.MaxKeyBytes)
		}
	}
	table, err := s.findTable(ctx, req.Name)
	if err != nil {
		return nil, err
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < serviceDropDeadline {
		s.shortDeadlineWarning.Do(func() {
			s.log.Warn("Cloud Bigtable would refuse this DropRowRange with FAILED_PRECONDITION: it needs a deadline of at least 2m")
		})
	}
	if len(prefix) == 0 && !req.GetDeleteAllDataFromTable() {
		return &emptypb.Empty{}, nil
	}
	return &emptypb.Empty{}, s.tables.DropRows(ctx, table, cell.Prefix(prefix))
}
