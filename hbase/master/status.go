package master

import (
	"context"
	"slices"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/hbase/ipc"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/region"
	"github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/tablet/api"
)

// version is the release of HBase whose behaviour this is.
const version = "2.6.4"

func (m *Master) clusterStatus(call *ipc.Call, req *pb.GetClusterStatusRequest) (*pb.GetClusterStatusResponse, error) {
	view, err := m.catalog.View(call.Context)
	if err != nil {
		return nil, err
	}
	wants := func(option pb.Option) bool { return len(req.Options) == 0 || slices.Contains(req.Options, option) }
	status := new(pb.ClusterStatus)
	if wants(pb.Option_HBASE_VERSION) {
		status.HbaseVersion = &pb.HBaseVersionFileContent{Version: new(version)}
	}
	if wants(pb.Option_CLUSTER_ID) {
		status.ClusterId = &pb.ClusterId{ClusterId: &m.clusterID}
	}
	if wants(pb.Option_MASTER) {
		status.Master = call.Server
	}
	if wants(pb.Option_SERVERS_NAME) {
		status.ServersName = []*pb.ServerName{call.Server}
	}
	if wants(pb.Option_BALANCER_ON) {
		if status.BalancerOn, err = m.balancing(call); err != nil {
			return nil, err
		}
	}
	if wants(pb.Option_LIVE_SERVERS) {
		loads, err := m.loads(call.Context, sampled(caller{view, call.Context}))
		if err != nil {
			return nil, err
		}
		status.LiveServers = []*pb.LiveServerInfo{{Server: call.Server, ServerLoad: &pb.ServerLoad{RegionLoads: loads}}}
	}
	if wants(pb.Option_TABLE_TO_REGIONS_COUNT) {
		status.TableRegionStatesCount, err = m.regionCounts(call.Context, sampled(caller{view, call.Context}))
	}
	return &pb.GetClusterStatusResponse{ClusterStatus: status}, err
}

// sampled lists the tables whose regions the caller may see.
func sampled(c caller) []*schema.Table { return c.Permitted(c.ctx, access.SampleRowKeys, c.All()) }

func (m *Master) regionCounts(ctx context.Context, tables []*schema.Table) (counts []*pb.TableRegionStatesCount, err error) {
	regions, err := m.regions.Regions(ctx, 0, tables...)
	for i := range regions {
		total, none := new(uint32(len(regions[i]))), new(uint32(0))
		count := &pb.RegionStatesCount{OpenRegions: total, ClosedRegions: none, SplitRegions: none, RegionsInTransition: none, TotalRegions: total}
		if tables[i].Stored.Disabled {
			count.OpenRegions, count.ClosedRegions = none, total
		}
		counts = append(counts, &pb.TableRegionStatesCount{TableName: tables[i].Name.Message(), RegionStatesCount: count})
	}
	return counts, err
}

// online lists the regions of those tables that are enabled.
func (m *Master) online(ctx context.Context, tables []*schema.Table) ([]*schema.Table, [][]*region.Region, error) {
	tables = slices.DeleteFunc(slices.Clone(tables), func(t *schema.Table) bool { return t.Stored.Disabled })
	regions, err := m.regions.Regions(ctx, 0, tables...)
	return tables, regions, err
}

func (m *Master) loads(ctx context.Context, tables []*schema.Table) (loads []*pb.RegionLoad, err error) {
	tables, regions, err := m.online(ctx, tables)
	if err != nil {
		return nil, err
	}
	for i, table := range tables {
		var tablets []api.TabletStats
		if !table.System() {
			if tablets, err = m.tables.Client.Tablets(ctx, table.Ref()); err != nil && api.KindOf(err) != api.NoTable {
				return nil, err
			}
		}
		for _, r := range regions[i] {
			var bytes int64
			for ; len(tablets) > 0 && !r.Rows.EndsBefore(tablets[0].Range.Start); tablets = tablets[1:] {
				bytes += tablets[0].Bytes
			}
			// Rounding down would have MapReduce take a small region for an empty one.
			size := new(uint32((bytes + 1<<20 - 1) >> 20))
			loads = append(loads, &pb.RegionLoad{
				RegionSpecifier: r.Specifier(), Stores: new(uint32(len(table.Families))), StorefileSize_MB: size, RegionSize_MB: size,
			})
		}
	}
	return loads, nil
}

func (m *Master) regionLoad(c caller, req *pb.GetRegionLoadRequest) (*pb.GetRegionLoadResponse, error) {
	name := schema.NameOf(req.TableName)
	loads, err := m.loads(c.ctx, slices.DeleteFunc(sampled(c), func(t *schema.Table) bool { return req.TableName != nil && t.Name != name }))
	return &pb.GetRegionLoadResponse{RegionLoads: loads}, err
}

func (m *Master) onlineRegions(c caller, _ *pb.EmptyMsg) (*pb.GetOnlineRegionResponse, error) {
	_, regions, err := m.online(c.ctx, sampled(c))
	response := new(pb.GetOnlineRegionResponse)
	for _, r := range slices.Concat(regions...) {
		response.RegionInfo = append(response.RegionInfo, r.Info())
	}
	return response, err
}

func serverInfo(call *ipc.Call, _ *pb.EmptyMsg) (*pb.GetServerInfoResponse, error) {
	return &pb.GetServerInfoResponse{ServerInfo: &pb.ServerInfo{ServerName: call.Server}}, nil
}
