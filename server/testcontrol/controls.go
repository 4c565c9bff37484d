// Package testcontrol lets a test suite reset a cluster, save and restore its
// state, move its clock and set fault rules, from Go and over HTTP.
//
// Saved states and the clock's offset are kept in the catalog, so they outlast
// the restart of a durable node. Fault rules belong to one process.
package testcontrol

import (
	"context"
	"sync"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/server/fault"
	"github.com/tepuidb/tepui/tablet/tables"
)

// ownPrefix starts the keys of this package's resources and the names of its
// tables, which a reset leaves alone.
const ownPrefix = "testControls/"

// Controls acts on one node and its cluster.
type Controls struct {
	Tables *tables.Service
	Clock  *Clock
	Faults *fault.Injector
	// Alone reports that the cluster is this one process.
	Alone func() bool
	// Seed loads the node's seed.
	Seed func(context.Context) error
	// CreateView makes a materialized view, and returns once it is filled.
	CreateView func(ctx context.Context, name string, view *adminpb.MaterializedView, guard func(*catalog.Tx) error) error

	// mu makes the controls take turns.
	mu sync.Mutex
}
