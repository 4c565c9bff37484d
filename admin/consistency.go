package admin

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"github.com/cespare/xxhash/v2"

	"github.com/tepuidb/tepui/coord/catalog"
)

const consistencyTokenLifetime = 90 * day

// consistencyToken is a time and a checksum that ties it to one table.
func consistencyToken(table *catalog.Table, unixSeconds int64) string {
	return fmt.Sprintf("%d-%016x", unixSeconds, xxhash.Sum64(fmt.Appendf(nil, "%d %d %s", unixSeconds, table.ID, table.Name)))
}

func (s tableAdmin) GenerateConsistencyToken(ctx context.Context, req *adminpb.GenerateConsistencyTokenRequest) (*adminpb.GenerateConsistencyTokenResponse, error) {
	table, err := s.findTable(ctx, req.Name)
	if err != nil {
		return nil, err
	}
	return &adminpb.GenerateConsistencyTokenResponse{ConsistencyToken: consistencyToken(table, s.now().Unix())}, nil
}

// CheckConsistency passes any valid token, as all clusters share one copy of the data.
func (s tableAdmin) CheckConsistency(ctx context.Context, req *adminpb.CheckConsistencyRequest) (*adminpb.CheckConsistencyResponse, error) {
	table, err := s.findTable(ctx, req.Name)
	if err != nil {
		return nil, err
	}
	digits, _, _ := strings.Cut(req.ConsistencyToken, "-")
	unixSeconds, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || req.ConsistencyToken != consistencyToken(table, unixSeconds) {
		return nil, badField("consistency_token", "was not generated for table %s", table.Name)
	}
	if s.now().Sub(time.Unix(unixSeconds, 0)) > consistencyTokenLifetime {
		return nil, badField("consistency_token", "has expired after 90 days")
	}
	return &adminpb.CheckConsistencyResponse{Consistent: true}, nil
}
