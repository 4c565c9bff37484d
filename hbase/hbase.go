// Package hbase serves HBase's wire protocol over the cluster's tables. One port
// plays every part: ZooKeeper, the master and the only region server.
package hbase

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tepuidb/tepui/hbase/ipc"
	"github.com/tepuidb/tepui/hbase/master"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/region"
	"github.com/tepuidb/tepui/hbase/regionserver"
	"github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/hbase/zookeeper"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/tables"
)

const (
	// greetingTimeout is how long a new connection has to say what it is.
	greetingTimeout = time.Minute
	readBufferBytes = 32 << 10
	acceptBackoff   = 100 * time.Millisecond
)

// Config is what a server works with. All but Host and Port are required.
type Config struct {
	Tables    *tables.Service
	Data      api.Data
	Placement schema.Placement
	ClusterID string
	// Host and Port are the address that clients are told to dial. Each defaults
	// to that of the server's end of the client's own connection.
	Host string
	Port uint16
	// MemoryBytes bounds the requests in flight, and apart from them the scanners.
	MemoryBytes int64
	Log         *zap.Logger
}

type server struct {
	Config
	ipc       *ipc.Server
	startCode uint64
}

// Serve answers the listener's connections until ctx ends. It then closes them
// and the listener, and returns once their calls have.
func Serve(ctx context.Context, listener net.Listener, config Config) {
	regions := &region.Directory{Catalog: &schema.Catalog{Catalog: config.Tables.Catalog, Placement: config.Placement}, Tables: config.Tables}
	data, admin := regionserver.New(regions, config.Data, config.Tables.Now, config.MemoryBytes), master.New(regions, config.ClusterID)
	s := &server{Config: config, startCode: uint64(time.Now().UnixMilli())}
	s.ipc = ipc.NewServer(map[string]ipc.Service{
		"ClientService":     data.Service(),
		"MasterService":     admin.Service(),
		"AdminService":      admin.AdminService(),
		"ClientMetaService": registry(config.ClusterID),
	}, config.ClusterID, config.MemoryBytes, config.Log)

	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { data.ExpireScanners(ctx) })
	workers.Go(func() {
		<-ctx.Done()
		listener.Close()
	})
	for ctx.Err() == nil {
		if conn, err := listener.Accept(); err == nil {
			workers.Go(func() { s.serve(ctx, conn) })
		} else if ctx.Err() == nil {
			config.Log.Warn("cannot accept an HBase connection", zap.Error(err))
			time.Sleep(acceptBackoff)
		}
	}
}

func (s *server) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	in := bufio.NewReaderSize(conn, readBufferBytes)
	deadlineErr := conn.SetDeadline(time.Now().Add(greetingTimeout))
	first, err := in.Peek(1)
	if errors.Join(deadlineErr, err) != nil {
		return
	}
	// A ZooKeeper session opens with a small size, and HBase's RPC with letters.
	if first[0] != 0 {
		s.ipc.Serve(ctx, conn, in, s.nameFor(conn))
	} else if err := zookeeper.Serve(conn, in, znodes(s.ClusterID, s.nameFor(conn))); err != nil {
		s.Log.Debug("a ZooKeeper session ended", zap.Stringer("client", conn.RemoteAddr()), zap.Error(err))
	}
}

func (s *server) nameFor(conn net.Conn) *pb.ServerName {
	name := &pb.ServerName{HostName: &s.Host, Port: new(uint32(s.Port)), StartCode: &s.startCode}
	if local, ok := conn.LocalAddr().(*net.TCPAddr); ok {
		if s.Host == "" {
			name.HostName = new(local.IP.String())
		}
		if s.Port == 0 {
			name.Port = new(uint32(local.Port))
		}
	}
	return name
}
