package hbase

import (
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/hbase/ipc"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/region"
	"github.com/tepuidb/tepui/hbase/zookeeper"
)

// znodePrefix is a marker, then the size and the name of a node's writer.
const znodePrefix = "\xff\x00\x00\x00\x05tepui" + region.Magic

// znodes is what a client finds in ZooKeeper.
func znodes(clusterID string, self *pb.ServerName) zookeeper.Nodes {
	return zookeeper.Nodes{
		"/":                         nil,
		"/hbase":                    nil,
		"/hbase/hbaseid":            region.Marshal(znodePrefix, &pb.ClusterId{ClusterId: &clusterID}),
		"/hbase/master":             region.Marshal(znodePrefix, &pb.Master{Master: self, RpcVersion: new(uint32(0))}),
		"/hbase/meta-region-server": region.Marshal(znodePrefix, &pb.MetaRegionServer{Server: self, RpcVersion: new(uint32(0))}),
	}
}

// registry is ClientMetaService, which tells the same to clients that do without ZooKeeper.
func registry(clusterID string) ipc.Service {
	naming := func(answer func(self *pb.ServerName) proto.Message) ipc.Method {
		return func(call *ipc.Call, _ []byte) (proto.Message, error) { return answer(call.Server), nil }
	}
	return ipc.Service{
		"GetClusterId":    ipc.Answer(&pb.GetClusterIdResponse{ClusterId: &clusterID}),
		"GetActiveMaster": naming(func(self *pb.ServerName) proto.Message { return &pb.GetActiveMasterResponse{ServerName: self} }),
		"GetMasters": naming(func(self *pb.ServerName) proto.Message {
			return &pb.GetMastersResponse{MasterServers: []*pb.GetMastersResponseEntry{{ServerName: self, IsActive: new(true)}}}
		}),
		"GetBootstrapNodes": naming(func(self *pb.ServerName) proto.Message {
			return &pb.GetBootstrapNodesResponse{ServerName: []*pb.ServerName{self}}
		}),
		"GetMetaRegionLocations": naming(func(self *pb.ServerName) proto.Message {
			location := &pb.RegionLocation{RegionInfo: region.Meta.Info(), ServerName: self, SeqNum: new(int64(-1))}
			return &pb.GetMetaRegionLocationsResponse{MetaLocations: []*pb.RegionLocation{location}}
		}),
	}
}
