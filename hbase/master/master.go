// Package master serves HBase's MasterService and AdminService: schemas,
// namespaces, snapshots, operations on regions and the cluster's status.
//
// HBase runs a change as a procedure that the client polls. Here the change is
// over before the reply, so every procedure is already finished.
package master

import (
	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/ipc"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/region"
	"github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/tablet/tables"
)

// Master answers for the whole cluster, on whichever node it runs.
type Master struct {
	catalog   *schema.Catalog
	tables    *tables.Service
	regions   *region.Directory
	coord     *coord.Client
	clusterID string
}

// New makes a Master.
func New(regions *region.Directory, client *coord.Client, clusterID string) *Master {
	return &Master{regions.Catalog, regions.Tables, regions, client, clusterID}
}

// Service is the methods of MasterService.
func (m *Master) Service() ipc.Service {
	s := ipc.Service{
		"IsMasterRunning":    ipc.Answer(&pb.IsMasterRunningResponse{IsMasterRunning: new(true)}),
		"getProcedureResult": ipc.Handle(procedureResult),

		"CreateTable":   ipc.Handle(m.createTable),
		"DeleteTable":   ipc.Handle(m.deleteTable),
		"EnableTable":   ipc.Handle(m.enableTable),
		"DisableTable":  ipc.Handle(m.disableTable),
		"truncateTable": ipc.Handle(m.truncateTable),
		"ModifyTable":   ipc.Handle(m.modifyTable),
		"AddColumn":     ipc.Handle(m.addColumn),
		"ModifyColumn":  ipc.Handle(m.modifyColumn),
		"DeleteColumn":  ipc.Handle(m.deleteColumn),

		"GetTableDescriptors":             viewing(m, tableDescriptors),
		"GetTableNames":                   viewing(m, tableNames),
		"GetTableState":                   viewing(m, tableState),
		"ListTableDescriptorsByState":     viewing(m, descriptorsByState),
		"ListTableNamesByState":           viewing(m, namesByState),
		"ListTableDescriptorsByNamespace": viewing(m, descriptorsByNamespace),
		"ListTableNamesByNamespace":       viewing(m, namesByNamespace),
		"GetSchemaAlterStatus":            viewing(m, m.alterStatus),

		"CreateNamespace":          ipc.Handle(m.createNamespace),
		"ModifyNamespace":          ipc.Handle(m.modifyNamespace),
		"DeleteNamespace":          ipc.Handle(m.deleteNamespace),
		"GetNamespaceDescriptor":   viewing(m, namespaceDescriptor),
		"ListNamespaceDescriptors": viewing(m, namespaceDescriptors),
		"ListNamespaces":           viewing(m, namespaceNames),

		"Snapshot":              ipc.Handle(m.snapshot),
		"IsSnapshotDone":        viewing(m, m.isSnapshotDone),
		"GetCompletedSnapshots": viewing(m, m.completedSnapshots),
		"DeleteSnapshot":        ipc.Handle(m.deleteSnapshot),
		"RestoreSnapshot":       ipc.Handle(m.restoreSnapshot),
		"IsRestoreSnapshotDone": ipc.Answer(&pb.IsRestoreSnapshotDoneResponse{Done: new(true)}),

		"SplitRegion":       ipc.Handle(m.splitRegion),
		"MergeTableRegions": ipc.Handle(m.mergeRegions),
		"TruncateRegion":    ipc.Handle(m.truncateRegion),
		"MoveRegion":        ipc.Handle(m.moveRegion),
		"AssignRegion":      viewing(m, m.assignRegion),
		"FlushTable":        ipc.Handle(m.flushTable),
		"ExecProcedure":     ipc.Handle(m.execProcedure),
		"IsProcedureDone":   ipc.Answer(&pb.IsProcedureDoneResponse{Done: new(true)}),

		"getLastMajorCompactionTimestamp":          viewing(m, m.tableCompactedAt),
		"getLastMajorCompactionTimestampForRegion": viewing(m, m.regionCompactedAt),

		"GetClusterStatus":   ipc.Handle(m.clusterStatus),
		"SetBalancerRunning": ipc.Handle(m.setBalancer),
		"IsBalancerEnabled":  ipc.Handle(m.isBalancerEnabled),
		"Balance":            ipc.Handle(m.balance),

		"IsSplitOrMergeEnabled":     ipc.Answer(&pb.IsSplitOrMergeEnabledResponse{Enabled: new(true)}),
		"IsNormalizerEnabled":       ipc.Answer(&pb.IsNormalizerEnabledResponse{Enabled: new(false)}),
		"IsCatalogJanitorEnabled":   ipc.Answer(&pb.IsCatalogJanitorEnabledResponse{Value: new(true)}),
		"IsCleanerChoreEnabled":     ipc.Answer(&pb.IsCleanerChoreEnabledResponse{Value: new(true)}),
		"IsMasterInMaintenanceMode": ipc.Answer(&pb.IsInMaintenanceModeResponse{InMaintenanceMode: new(false)}),
		"getSecurityCapabilities": ipc.Answer(&pb.SecurityCapabilitiesResponse{
			Capabilities: []pb.SecurityCapabilitiesResponse_Capability{pb.SecurityCapabilitiesResponse_SIMPLE_AUTHENTICATION},
		}),
	}
	// Each of these lists something of which there is never any.
	for _, name := range []string{"GetProcedures", "GetLocks", "ListDecommissionedRegionServers"} {
		s[name] = ipc.Answer(&pb.EmptyMsg{})
	}
	s.Refuse(exception.Unsupported("coprocessors, or the server groups built on them"), "ExecMasterService")
	s.Refuse(exception.Unsupported("HBase's ACLs"), "Grant", "Revoke", "GetUserPermissions", "HasUserPermissions")
	s.Refuse(exception.Unsupported("quotas"), "SetQuota", "GetSpaceQuotaRegionSizes", "GetQuotaStates", "SwitchRpcThrottle", "SwitchExceedThrottleQuota")
	s.Refuse(errNoReplication, "AddReplicationPeer", "RemoveReplicationPeer", "EnableReplicationPeer", "DisableReplicationPeer",
		"GetReplicationPeerConfig", "UpdateReplicationPeerConfig", "ListReplicationPeers", "IsReplicationPeerEnabled")
	return m.guarded(s)
}

// AdminService is the methods that HBase's region servers offer to operators.
func (m *Master) AdminService() ipc.Service {
	s := ipc.Service{
		"GetServerInfo":   ipc.Handle(serverInfo),
		"GetOnlineRegion": viewing(m, m.onlineRegions),
		"GetRegionInfo":   viewing(m, regionInfo),
		"GetRegionLoad":   viewing(m, m.regionLoad),
		"FlushRegion":     ipc.Handle(m.flushRegion),
		"CompactRegion":   ipc.Handle(m.compactRegion),
	}
	s.Refuse(errNoReplication, "ReplicateWALEntry", "Replay")
	return m.guarded(s)
}

var errNoReplication = exception.Unsupported("replication")

// viewing makes a method of a function of the present catalog.
func viewing[M any, Request ipc.Message[M], N any, Response ipc.Message[N]](m *Master, answer func(caller, Request) (Response, error)) ipc.Method {
	return ipc.Handle(func(call *ipc.Call, req Request) (Response, error) {
		view, err := m.catalog.View(call.Context)
		if err != nil {
			return nil, err
		}
		return answer(caller{view, call.Context}, req)
	})
}
