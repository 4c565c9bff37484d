package master

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/ipc"
	"github.com/tepuidb/tepui/hbase/keyvalue"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/schema"
	"github.com/tepuidb/tepui/storage/cell"
)

const maxSplits = 10_000

// placeFor checks the name of a new table, and returns its resource name.
func placeFor(view *schema.View, name schema.Name) (resource.Name, error) {
	_, err := view.FindNamespace(name.Namespace)
	switch err = cmp.Or(schema.CheckID(name.Qualifier), err); {
	case err != nil:
	case view.Lookup(name.String()) != nil:
		err = exception.TableExists.New("%s", name)
	case name.Namespace == schema.SystemNamespace:
		err = errSystem
	}
	instance := view.Instance(name.Namespace)
	return resource.Name{Full: resource.TableName.Join(instance, name.Qualifier), Parent: instance, Instance: instance, ID: name.Qualifier}, err
}

var errSystem = exception.Constraint.New("the hbase namespace and its tables are computed, and cannot be changed")

// findUserTable finds a table that is not the system's.
func findUserTable(view *schema.View, name schema.Name) (*schema.Table, error) {
	table, err := view.Find(name)
	if err == nil && table.System() {
		return nil, errSystem
	}
	return table, err
}

// findInState is findUserTable for a table that must be disabled, or must not.
func findInState(view *schema.View, name schema.Name, disabled bool) (*schema.Table, error) {
	table, err := findUserTable(view, name)
	switch {
	case err != nil || table.Stored.Disabled == disabled:
		return table, err
	case disabled:
		return nil, exception.TableNotDisabled.New("%s", name)
	}
	return nil, exception.TableNotEnabled.New("%s", name)
}

func checkSplitKey(key []byte) error {
	if len(key) > keyvalue.MaxRowBytes {
		return exception.DoNotRetry.New("a split key may have at most %d bytes", keyvalue.MaxRowBytes)
	}
	return nil
}

func (m *Master) createTable(call *ipc.Call, req *pb.CreateTableRequest) (*pb.CreateTableResponse, error) {
	if len(req.SplitKeys) > maxSplits {
		return nil, exception.DoNotRetry.New("a table may start with at most %d split keys", maxSplits)
	}
	id, err := m.run(call, req, func(p procedure, view *schema.View) error {
		name := schema.NameOf(req.TableSchema.TableName)
		place, err := placeFor(view, name)
		for _, key := range req.SplitKeys {
			err = cmp.Or(err, checkSplitKey(key))
		}
		table := &catalog.Table{Name: place.Full, Unit: cell.Millis}
		if err := cmp.Or(err, m.apply(view, table, req.TableSchema)); err != nil {
			return err
		}
		_, err = m.tables.Create(p.ctx, table, req.SplitKeys, func(tx *catalog.Tx, table *catalog.Table) error {
			return cmp.Or(p.admit(tx, name), schema.Remember(tx, table, req.TableSchema), p.record(tx))
		})
		return err
	})
	return &pb.CreateTableResponse{ProcId: id}, err
}

// admit makes room for a new table, whose namespace must still exist.
func (m *Master) admit(tx *catalog.Tx, name schema.Name) error {
	place, err := placeFor(m.catalog.ViewOf(tx.Snapshot), name)
	if err != nil {
		return err
	}
	return resource.AdmitTable(tx, place, m.tables.Now())
}

func (m *Master) apply(view *schema.View, table *catalog.Table, descriptor *pb.TableSchema) error {
	return schema.Apply(view.Snapshot, table, descriptor, m.tables.Now(), m.tables.GCDelay)
}

func (m *Master) deleteTable(call *ipc.Call, req *pb.DeleteTableRequest) (*pb.DeleteTableResponse, error) {
	id, err := m.transact(call, req, func(tx *catalog.Tx, view *schema.View) error {
		table, err := findInState(view, schema.NameOf(req.TableName), true)
		if err != nil {
			return err
		}
		return cmp.Or(resource.ReleaseTable(tx, view.Instance(table.Name.Namespace), table.Stored), m.delete(tx, table))
	})
	return &pb.DeleteTableResponse{ProcId: id}, err
}

// delete leaves a table ready to serve if it is undeleted, since the Bigtable
// API has no call to enable it.
func (m *Master) delete(tx *catalog.Tx, table *schema.Table) error {
	stored := table.Stored.Clone()
	stored.Disabled = false
	return m.tables.Delete(tx, stored)
}

func setDisabled(name *pb.TableName, disabled bool) func(*catalog.Tx, *schema.View) error {
	return func(tx *catalog.Tx, view *schema.View) error {
		table, err := findInState(view, schema.NameOf(name), !disabled)
		if err != nil {
			return err
		}
		stored := table.Stored.Clone()
		stored.Disabled = disabled
		return tx.PutTable(stored)
	}
}

func (m *Master) enableTable(call *ipc.Call, req *pb.EnableTableRequest) (*pb.EnableTableResponse, error) {
	id, err := m.transact(call, req, setDisabled(req.TableName, false))
	return &pb.EnableTableResponse{ProcId: id}, err
}

func (m *Master) disableTable(call *ipc.Call, req *pb.DisableTableRequest) (*pb.DisableTableResponse, error) {
	id, err := m.transact(call, req, setDisabled(req.TableName, true))
	return &pb.DisableTableResponse{ProcId: id}, err
}

// truncateTable keeps the table's id, and so its views and policies. It stays
// disabled until it is empty, so no client sees it half done.
func (m *Master) truncateTable(call *ipc.Call, req *pb.TruncateTableRequest) (*pb.TruncateTableResponse, error) {
	id, err := m.run(call, req, func(p procedure, view *schema.View) error {
		table, err := findInState(view, schema.NameOf(req.TableName), true)
		if err != nil {
			return err
		}
		if err := m.tables.DropRows(p.ctx, table.Stored, cell.Range{}); err != nil {
			return err
		}
		if !req.GetPreserveSplits() {
			if err := p.mergeAll(table, cell.Range{}); err != nil {
				return err
			}
		}
		return p.commit(setDisabled(req.TableName, false))
	})
	return &pb.TruncateTableResponse{ProcId: id}, err
}

// alter replaces a table's descriptor with what edit makes of the present one.
func (m *Master) alter(call *ipc.Call, req nonced, name *pb.TableName, edit func(*pb.TableSchema) (*pb.TableSchema, error)) (*uint64, error) {
	return m.transact(call, req, func(tx *catalog.Tx, view *schema.View) error {
		table, err := findUserTable(view, schema.NameOf(name))
		if err != nil {
			return err
		}
		descriptor, err := edit(view.Describe(table))
		if err != nil {
			return err
		}
		stored := table.Stored.Clone()
		return cmp.Or(m.apply(view, stored, descriptor), schema.Remember(tx, stored, descriptor), tx.PutTable(stored))
	})
}

func (m *Master) modifyTable(call *ipc.Call, req *pb.ModifyTableRequest) (*pb.ModifyTableResponse, error) {
	id, err := m.alter(call, req, req.TableName, func(*pb.TableSchema) (*pb.TableSchema, error) { return req.TableSchema, nil })
	return &pb.ModifyTableResponse{ProcId: id}, err
}

func familyIndex(d *pb.TableSchema, name []byte) int {
	return slices.IndexFunc(d.ColumnFamilies, func(f *pb.ColumnFamilySchema) bool { return bytes.Equal(f.Name, name) })
}

func (m *Master) addColumn(call *ipc.Call, req *pb.AddColumnRequest) (*pb.AddColumnResponse, error) {
	id, err := m.alter(call, req, req.TableName, func(d *pb.TableSchema) (*pb.TableSchema, error) {
		if familyIndex(d, req.ColumnFamilies.Name) >= 0 {
			return nil, exception.InvalidFamily.New("Column family '%s' in table '%s' already exists so cannot be added", req.ColumnFamilies.Name, schema.NameOf(d.TableName))
		}
		d.ColumnFamilies = append(d.ColumnFamilies, req.ColumnFamilies)
		return d, nil
	})
	return &pb.AddColumnResponse{ProcId: id}, err
}

func (m *Master) modifyColumn(call *ipc.Call, req *pb.ModifyColumnRequest) (*pb.ModifyColumnResponse, error) {
	id, err := m.alter(call, req, req.TableName, func(d *pb.TableSchema) (*pb.TableSchema, error) {
		i := familyIndex(d, req.ColumnFamilies.Name)
		if i < 0 {
			return nil, exception.InvalidFamily.New("Family '%.200s' does not exist, so it cannot be modified", req.ColumnFamilies.Name)
		}
		d.ColumnFamilies[i] = req.ColumnFamilies
		return d, nil
	})
	return &pb.ModifyColumnResponse{ProcId: id}, err
}

func (m *Master) deleteColumn(call *ipc.Call, req *pb.DeleteColumnRequest) (*pb.DeleteColumnResponse, error) {
	id, err := m.alter(call, req, req.TableName, func(d *pb.TableSchema) (*pb.TableSchema, error) {
		i := familyIndex(d, req.ColumnName)
		if i < 0 {
			return nil, exception.InvalidFamily.New("Family '%.200s' does not exist, so it cannot be deleted", req.ColumnName)
		}
		if d.ColumnFamilies = slices.Delete(d.ColumnFamilies, i, i+1); len(d.ColumnFamilies) == 0 {
			return nil, exception.InvalidFamily.New("Family '%s' is the only column family in the table, so it cannot be deleted", req.ColumnName)
		}
		return d, nil
	})
	return &pb.DeleteColumnResponse{ProcId: id}, err
}

func (m *Master) alterStatus(c caller, req *pb.GetSchemaAlterStatusRequest) (*pb.GetSchemaAlterStatusResponse, error) {
	table, err := c.Find(schema.NameOf(req.TableName))
	if err != nil {
		return nil, err
	}
	regions, err := m.regions.Regions(c.ctx, 0, table)
	if err != nil {
		return nil, err
	}
	return &pb.GetSchemaAlterStatusResponse{YetToUpdateRegions: new(uint32(0)), TotalRegions: new(uint32(len(regions[0])))}, nil
}
