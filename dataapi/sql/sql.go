// Package sql serves Bigtable's GoogleSQL: queries, logical views and
// materialized views.
//
// A query's text goes through syntax and plan to become a plan, which exec binds
// and runs; value, function and rowkey are their shared vocabulary. Package view
// keeps materialized views up. This package speaks the wire protocol.
package sql

import (
	"context"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"github.com/maypok86/otter/v2"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/dataapi/sql/exec"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/view"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/tables"
)

// ProgramKind is the kind of the row programs that queries send to tablets.
const ProgramKind = exec.ProgramKind

// DecodeProgram is the api.ProgramDecoder of ProgramKind.
func DecodeProgram(encoded []byte) (api.Program, error) { return exec.DecodeProgram(encoded) }

// Config is what a Service works with. All but Access are required.
type Config struct {
	Catalog *catalog.Catalog
	Tables  *tables.Service
	Data    api.Data
	Now     func() time.Time
	// MemoryBytes is shared by all running sorts and groupings.
	MemoryBytes int64
	Log         *zap.Logger
	Access      *access.Checker
}

// Service answers queries, and checks and maintains views.
type Service struct {
	catalog *catalog.Catalog
	access  *access.Checker
	data    api.Data
	now     func() time.Time
	budget  exec.Budget
	views   view.Service
	// plans is keyed by encoded statement.
	plans func() *otter.Cache[string, *boundPlan]
}

// New makes a Service.
func New(c Config) *Service {
	return &Service{
		catalog: c.Catalog, access: c.Access, data: c.Data, now: c.Now,
		budget: exec.Budget{Limit: c.MemoryBytes},
		views:  view.Service{Catalog: c.Catalog, Tables: c.Tables, Data: c.Data, Now: c.Now, Log: c.Log},
		plans:  sync.OnceValue(exec.NewPlanCache[*boundPlan]),
	}
}

// Maintain fills and keeps up the materialized views until ctx ends. It runs on
// the master; a deposed master that has yet to notice does no harm.
func (s *Service) Maintain(ctx context.Context) { s.views.Maintain(ctx) }

// CheckLogicalView reports what is wrong with a query as that of the logical
// view with the given full name, which may or may not exist yet.
func (s *Service) CheckLogicalView(snapshot *catalog.Snapshot, name, query string) error {
	parsed, err := resource.LogicalViewName.Parse(name)
	if err != nil {
		return err
	}
	names := &instanceCatalog{snapshot: snapshot, instance: parsed.Instance, proposed: &plan.Relation{Name: name, Query: query}}
	_, err = analyzeView(plan.Request{Text: query, Use: plan.LogicalView}, names)
	return err
}

// CreateMaterializedView checks a view's query, then stores the view with guard
// run in the same transaction. It returns once the view is filled.
func (s *Service) CreateMaterializedView(ctx context.Context, name string, v *adminpb.MaterializedView, guard func(*catalog.Tx) error) error {
	parsed, err := resource.MaterializedViewName.Parse(name)
	if err != nil {
		return err
	}
	snapshot, err := s.catalog.Snapshot(ctx)
	if err != nil {
		return err
	}
	q, err := analyzeView(plan.Request{Text: v.Query, Use: plan.MaterializedView}, &instanceCatalog{snapshot: snapshot, instance: parsed.Instance})
	if err != nil {
		return err
	}
	// A constant that fails would otherwise stop the fill for good.
	if _, err := exec.Prepare(q).Bind(ctx, exec.Arguments{}); status.Code(err) == codes.Internal {
		return err
	} else if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return s.views.Create(ctx, v, q, guard)
}

// DropMaterializedView removes a view, its record and its tables.
func (s *Service) DropMaterializedView(tx *catalog.Tx, name string) error { return view.Drop(tx, name) }

func analyzeView(request plan.Request, names plan.Catalog) (*plan.Query, error) {
	q, err := plan.Analyze(request, names)
	if s := status.Convert(err); strings.HasSuffix(s.Message(), "]") { // it has a position
		return nil, status.Errorf(s.Code(), "%s; while resolving DDL statement", s.Message())
	}
	return q, err
}
