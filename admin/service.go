// Package admin serves the table admin, instance admin and Operations APIs.
//
// Each call checks what the request alone can tell, then makes its change in
// one catalog transaction, which also stores its operation if it returns one.
// A transaction may run again, so it never changes the request.
package admin

import (
	"context"
	"sync"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/internal/unary"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/tables"
)

const day = 24 * time.Hour

// Views is the query side of logical and materialized views.
type Views interface {
	// CheckLogicalView checks the query that the view of a full name would have.
	CheckLogicalView(snapshot *catalog.Snapshot, name, query string) error
	// CreateMaterializedView checks the query, makes the view's table and its
	// record in a transaction that also runs guard, and returns once it is filled.
	CreateMaterializedView(ctx context.Context, name string, view *adminpb.MaterializedView, guard func(*catalog.Tx) error) error
	// DropMaterializedView removes the view's record and its table.
	DropMaterializedView(tx *catalog.Tx, name string) error
}

// Config is what a Service works with. All but Access are required.
type Config struct {
	Catalog *catalog.Catalog
	Tables  *tables.Service
	Data    api.Data
	Now     func() time.Time
	// Durable refuses customer-managed keys, since nothing would be encrypted
	// with them. Otherwise they are echoed.
	Durable bool
	Log     *zap.Logger
	Views   Views
	// Access answers TestIamPermissions, and means that policies are enforced.
	// The service checks no caller itself.
	Access *access.Checker
}

// Service is the admin front end of one node.
type Service struct {
	catalog *catalog.Catalog
	tables  *tables.Service
	data    api.Data
	now     func() time.Time
	durable bool
	log     *zap.Logger
	views   Views
	access  *access.Checker

	shortDeadlineWarning sync.Once
}

// New makes a Service.
func New(c Config) *Service {
	return &Service{catalog: c.Catalog, tables: c.Tables, data: c.Data, now: c.Now, durable: c.Durable, log: c.Log, views: c.Views, access: c.Access}
}

// The two admin services have RPCs of the same names, so each has its own type.
type (
	tableAdmin struct {
		adminpb.UnimplementedBigtableTableAdminServer
		*Service
	}
	instanceAdmin struct {
		adminpb.UnimplementedBigtableInstanceAdminServer
		*Service
	}
	operations struct {
		longrunningpb.UnimplementedOperationsServer
		*Service
	}
)

// Register adds the three gRPC services to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	r := unary.Wrapping(server, reportingStatus)
	adminpb.RegisterBigtableTableAdminServer(r, tableAdmin{Service: s})
	adminpb.RegisterBigtableInstanceAdminServer(r, instanceAdmin{Service: s})
	longrunningpb.RegisterOperationsServer(r, operations{Service: s})
}

// reportingStatus passes a handler's error through api.Status, inside the
// server's interceptor, which therefore sees the code that the client will.
func reportingStatus(_ string, inner grpc.MethodHandler) grpc.MethodHandler {
	return func(srv any, ctx context.Context, decode func(any) error, outer grpc.UnaryServerInterceptor) (any, error) {
		return inner(srv, ctx, decode, func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if outer == nil {
				return withStatus(handle)(ctx, req)
			}
			return outer(ctx, req, info, withStatus(handle))
		})
	}
}

func withStatus(handle grpc.UnaryHandler) grpc.UnaryHandler {
	return func(ctx context.Context, req any) (any, error) {
		response, err := handle(ctx, req)
		if err != nil {
			return nil, api.Status(err).Err()
		}
		return response, nil
	}
}
