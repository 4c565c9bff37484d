package server

import (
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/tepuidb/tepui/admin"
	"github.com/tepuidb/tepui/dataapi"
	"github.com/tepuidb/tepui/dataapi/sql"
	"github.com/tepuidb/tepui/hbase/program"
	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/server/gate"
	"github.com/tepuidb/tepui/server/grants"
	"github.com/tepuidb/tepui/tablet/filter"
	"github.com/tepuidb/tepui/tablet/metadata"
	"github.com/tepuidb/tepui/tablet/remote"
)

const (
	// streamWorkers spares most requests a new goroutine and its growing stack.
	streamWorkers = 64
	// drainTimeout is how long requests under way may take once the node stops.
	// Change streams and peers' watches never end by themselves.
	drainTimeout = 300 * time.Millisecond
)

var programs = remote.Programs{
	filter.Kind:          filter.Decode,
	sql.ProgramKind:      sql.DecodeProgram,
	metadata.ProgramKind: metadata.DecodeProgram,
	// Another node may have the HBase port, even if this one does not.
	program.ReadKind:   program.DecodeRead,
	program.UpdateKind: program.DecodeUpdate,
}

// serve starts the front ends.
func (n *Node) serve() {
	c := &n.config
	n.startLimiter()
	guard := gate.New(n.access)
	n.grpc = grpc.NewServer(slices.Concat([]grpc.ServerOption{
		grpc.ForceServerCodecV2(rpc.Codec{}),
		grpc.NumStreamWorkers(streamWorkers),
		grpc.WaitForHandlers(true),
	}, n.limitOptions(), n.traffic.Options(), guard.Options(), n.testingOptions())...)
	n.data = n.traffic.Watch(n.client)
	n.sql = sql.New(sql.Config{Catalog: n.catalog, Tables: n.tables, Data: n.client, Now: c.Now, MemoryBytes: c.budget().queries, Log: c.Log, Access: n.access})
	n.admin = admin.New(admin.Config{Catalog: n.catalog, Tables: n.tables, Data: n.client, Now: c.Now, Durable: c.durable(), Log: c.Log, Views: n.sql, Access: n.access})
	n.health = health.NewServer()
	// The gate sees each call first. Calls between nodes are under no limit.
	peers := guard.Services(n.grpc)
	limited := n.limiter.Registrar(peers)
	dataapi.Register(limited, dataapi.Config{Catalog: n.catalog, Data: n.data, Now: c.Now, Log: c.Log, SQL: n.sql, Access: n.access})
	n.admin.Register(limited)
	for name := range n.grpc.GetServiceInfo() {
		n.health.SetServingStatus(name, grpc_health_v1.HealthCheckResponse_SERVING)
	}
	grpc_health_v1.RegisterHealthServer(limited, n.health)
	reflection.Register(describedServices{limited, n.grpc})
	n.Control().Register(limited)
	// Without authentication anyone could make a token, to use once it is on.
	if n.access != nil {
		(&grants.Service{Catalog: n.catalog, Admin: n.admin, Log: c.Log}).Register(limited)
	}
	n.registerJoin(peers)
	if n.member != nil && c.durable() {
		n.member.Register(peers)
		remote.Register(peers, n.directory, programs)
	}
	routes := http.NewServeMux()
	for pattern, handler := range n.routes() {
		routes.Handle(pattern, handler)
	}
	n.http = n.limitedHTTP(guard.Routes(routes))
	n.http.ConnContext = gate.ConnContext

	m := startMux(n.limiter.Listener(n.listener), n.member, n.portTLS())
	var serving sync.WaitGroup
	// Both return only once they are told to stop.
	serving.Go(func() { _ = n.grpc.Serve(m.grpc) })
	serving.Go(func() { _ = n.http.Serve(m.http) })
	n.onClose(func() error {
		m.close()
		serving.Wait()
		return nil
	})
}

// drainRequests stops taking requests and gives those under way a moment. The
// function that it returns ends the rest.
func (n *Node) drainRequests() (finish func()) {
	if n.grpc == nil {
		return func() {}
	}
	n.health.Shutdown()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		n.grpc.GracefulStop()
	}()
	select {
	case <-drained:
	case <-time.After(drainTimeout):
	}
	return func() {
		n.grpc.Stop()
		<-drained
		_ = n.http.Close() // it can fail only in closing its listener, which never does
	}
}

// describedServices leaves Tepui's own services, which have no protobuf
// descriptors, out of reflection.
type describedServices struct {
	grpc.ServiceRegistrar
	server *grpc.Server
}

func (s describedServices) GetServiceInfo() map[string]grpc.ServiceInfo {
	services := s.server.GetServiceInfo()
	maps.DeleteFunc(services, func(name string, _ grpc.ServiceInfo) bool { return rpc.Ours(name) })
	return services
}
