package admin

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/tablet/api"
)

// loadPeriod is the span that a tablet's present load is reported for. No
// history is kept, so a window that ends before it is empty.
const loadPeriod = time.Minute

func (s instanceAdmin) ListHotTablets(ctx context.Context, req *adminpb.ListHotTabletsRequest) (*adminpb.ListHotTabletsResponse, error) {
	snapshot, err := s.catalog.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	site, _, err := findStandIn(snapshot, req.Parent)
	if err != nil {
		return nil, err
	}
	now := s.now()
	current, err := checkWindow(req, now)
	if err != nil || !current {
		return &adminpb.ListHotTabletsResponse{}, err
	}
	var hot []*adminpb.HotTablet
	for table := range snapshot.Tables(resource.TableName.Join(site.Name, "")) {
		tablets, err := s.data.Tablets(ctx, api.Table{ID: table.ID, Version: table.Version})
		if err != nil && api.KindOf(err) != api.NoTable { // it may just have been deleted
			return nil, err
		}
		for _, tablet := range tablets {
			if percent := float32(100 * min(tablet.Load, 1)); percent > 0 {
				hot = append(hot, &adminpb.HotTablet{
					Name:                fmt.Sprintf("%s/hotTablets/%d-%016x", req.Parent, table.ID, xxhash.Sum64(tablet.Range.Start)),
					TableName:           table.Name,
					StartTime:           timestamppb.New(now.Add(-loadPeriod)),
					EndTime:             timestamppb.New(now),
					StartKey:            keyText(tablet.Range.Start),
					EndKey:              keyText(tablet.Range.End),
					NodeCpuUsagePercent: percent,
				})
			}
		}
	}
	picked, next, err := pageUnsorted(listingOf(req), hot, func(t *adminpb.HotTablet) string {
		// The bits of positive floats sort as the floats do.
		return fmt.Sprintf("%08x%s", ^math.Float32bits(t.NodeCpuUsagePercent), t.Name)
	})
	return &adminpb.ListHotTabletsResponse{HotTablets: picked, NextPageToken: next}, err
}

// checkWindow reports whether the requested window meets the present load period.
func checkWindow(req *adminpb.ListHotTabletsRequest, now time.Time) (current bool, err error) {
	end := now
	if req.EndTime != nil {
		end = req.EndTime.AsTime()
	}
	start := end.Add(-day)
	if req.StartTime != nil {
		start = req.StartTime.AsTime()
	}
	if !start.Before(end) || end.Sub(start) > 2*day || now.Sub(start) > 14*day || start.After(now) {
		return false, invalid("start_time must be within the last 14 days and before end_time, by at most 48 hours.")
	}
	return now.Sub(end) < loadPeriod, nil
}

// keyText escapes a row key, since the API's field must be UTF-8.
func keyText(key []byte) string {
	quoted := strconv.Quote(string(key))
	return quoted[1 : len(quoted)-1]
}
