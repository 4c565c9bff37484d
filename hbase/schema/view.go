package schema

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/filter"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/program"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// Table is a table that HBase can name. It never changes.
type Table struct {
	Name     Name
	Stored   *catalog.Table
	Families filter.Families
	ReadOnly bool
	// newest reads the newest cell of every column.
	newest *program.Read
}

// The system tables, whose rows are computed and never stored.
var (
	Meta       = systemTable("meta", "info", "table", "rep_barrier")
	Namespaces = systemTable("namespace", "info")
)

func systemTable(qualifier string, families ...string) *Table {
	stored := &catalog.Table{Unit: cell.Millis}
	for _, name := range families {
		stored.AddFamily(name)
	}
	return newTable(Name{SystemNamespace, qualifier}, stored, true)
}

func newTable(name Name, stored *catalog.Table, readOnly bool) *Table {
	t := &Table{Name: name, Stored: stored, ReadOnly: readOnly}
	for _, f := range stored.Families {
		t.Families = append(t.Families, filter.Family{Name: f.Name, ID: f.ID})
	}
	t.Families.Sort()
	t.newest, _ = program.NewRead(new(pb.Scan), t.Families) // an empty scan has nothing to refuse
	return t
}

// Read compiles all of a scan but its rows. The commonest, which wants the newest cell
// of every column, is compiled already.
func (t *Table) Read(scan *pb.Scan) (*program.Read, error) {
	everyColumn := len(scan.Column) == 0 || slices.EqualFunc(scan.Column, t.Families, func(c *pb.Column, f filter.Family) bool {
		return len(c.Qualifier) == 0 && string(c.Family) == f.Name
	})
	if span, _ := filter.Span(scan.TimeRange); everyColumn && span == cell.AllTime && len(scan.CfTimeRange) == 0 && scan.Filter == nil &&
		scan.GetMaxVersions() == 1 && scan.StoreLimit == nil && scan.GetStoreOffset() == 0 {
		return t.newest, nil
	}
	return program.NewRead(scan, t.Families)
}

// System reports whether the table is one of the system's.
func (t *Table) System() bool { return t.Name.Namespace == SystemNamespace }

// Ref names the table to the engine.
func (t *Table) Ref() api.Table { return api.Table{ID: t.Stored.ID, Version: t.Stored.Version} }

// State says whether the table is enabled.
func (t *Table) State() *pb.TableState {
	if t.Stored.Disabled {
		return &pb.TableState{State: pb.TableState_DISABLED.Enum()}
	}
	return &pb.TableState{State: pb.TableState_ENABLED.Enum()}
}

// Catalog gives out views of the cluster's catalog.
type Catalog struct {
	*catalog.Catalog
	Placement
	// Access is nil on a server without authentication.
	Access *access.Checker
	latest atomic.Pointer[View]
}

// View is the catalog at one moment.
type View struct {
	*catalog.Snapshot
	Placement
	checker *access.Checker
	byName  sync.Map // Name.String() to *Table
	listed  sync.Once
	all     []*Table
}

// View is the catalog as of now.
func (c *Catalog) View(ctx context.Context) (*View, error) {
	snapshot, err := c.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return c.ViewOf(snapshot), nil
}

// ViewOf is the view of a snapshot, such as a transaction's.
func (c *Catalog) ViewOf(snapshot *catalog.Snapshot) *View {
	v := c.latest.Load()
	if v == nil || v.Snapshot != snapshot {
		v = &View{Snapshot: snapshot, Placement: c.Placement, checker: c.Access}
		c.latest.Store(v)
	}
	return v
}

// Lookup finds a table by the text of its name, or returns nil.
func (v *View) Lookup(text string) *Table {
	if t, ok := v.byName.Load(text); ok {
		return t.(*Table)
	}
	name := ParseName(text)
	switch name {
	case Meta.Name:
		return Meta
	case Namespaces.Name:
		return Namespaces
	}
	stored := v.Table(resource.TableName.Join(v.Instance(name.Namespace), name.Qualifier))
	if stored == nil {
		return nil
	}
	t := newTable(name, stored, isTrue(attribute(descriptorOf(v.Snapshot, stored).GetAttributes(), "READONLY")))
	first, _ := v.byName.LoadOrStore(strings.Clone(text), t)
	return first.(*Table)
}

// Find is Lookup with an error for a missing table.
func (v *View) Find(name Name) (*Table, error) {
	if t := v.Lookup(name.String()); t != nil {
		return t, nil
	}
	return nil, exception.TableNotFound.New("%.600s", name)
}

// All is every table, the system's included, by name. The caller must not change it.
func (v *View) All() []*Table {
	v.listed.Do(func() {
		v.all = []*Table{Meta, Namespaces}
		for stored := range v.Tables(v.InstancePrefix()) {
			if name, ok := v.TableName(stored.Name); ok {
				v.all = append(v.all, v.Lookup(name.String()))
			}
		}
		slices.SortFunc(v.all, func(a, b *Table) int { return strings.Compare(a.Name.String(), b.Name.String()) })
	})
	return v.all
}

// NamespaceSettings holds what HBase has recorded about instances, by their names.
var NamespaceSettings = resource.Messages[pb.NamespaceDescriptor]("hbaseNamespaces")

// FindNamespace describes a namespace that must exist.
func (v *View) FindNamespace(name string) (*pb.NamespaceDescriptor, error) {
	instance := v.Instance(name)
	if name != DefaultNamespace && name != SystemNamespace && resource.Instances.Get(v.Snapshot, instance) == nil {
		return nil, exception.NamespaceNotFound.New("%.300s", name)
	}
	return &pb.NamespaceDescriptor{Name: []byte(name), Configuration: NamespaceSettings.Get(v.Snapshot, instance).GetConfiguration()}, nil
}

func (v *View) allNamespaces() (namespaces []*pb.NamespaceDescriptor) {
	names := []string{DefaultNamespace, SystemNamespace}
	for instance := range resource.Instances.List(v.Snapshot, v.InstancePrefix()) {
		names = append(names, v.Namespace(instance.Name))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if namespace, err := v.FindNamespace(name); err == nil {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}
