package resource

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tepuidb/tepui/coord/catalog"
)

const maxTables = 1000

// MaxFamilies is how many column families a table may have.
const MaxFamilies = 1000

// CheckIDFree refuses an id that a table or view of the instance has, since SQL
// names them all alike.
func CheckIDFree(s *catalog.Snapshot, instance, id string) error {
	if name := TableName.Join(instance, id); s.Table(name) != nil {
		return Exists(name)
	}
	if name := LogicalViewName.Join(instance, id); LogicalViews.Get(s, name) != nil {
		return Exists(name)
	}
	if name := MaterializedViewName.Join(instance, id); MaterializedViews.Get(s, name) != nil {
		return Exists(name)
	}
	return nil
}

// Counters holds numbers by name.
var Counters = Messages[wrapperspb.UInt64Value]("counters")

// tableCountKey is the counter that spares CreateTable a scan of the instance.
func tableCountKey(instance string) string { return "tables/" + instance }

// CountTables fails if the instance has no room for one more table or
// materialized view, and otherwise returns how many tables it has.
func CountTables(s *catalog.Snapshot, instance string) (int, error) {
	return countTables(s, instance, 0)
}

// countTables includes pending tables, which the snapshot does not show.
func countTables(s *catalog.Snapshot, instance string, pending int) (int, error) {
	views := MaterializedViews.Count(s, MaterializedViewName.Join(instance, ""))
	count := pending + int(Counters.Get(s, tableCountKey(instance)).GetValue())
	if count+views >= maxTables {
		// Other front ends may delete tables too, so count before refusing.
		count = pending
		for range s.Tables(TableName.Join(instance, "")) {
			count++
		}
	}
	return count, CheckRoom(count+views, maxTables, "tables and materialized views", instance)
}

// AdmitTable makes room in an instance for a table that becomes Live.
func AdmitTable(tx *catalog.Tx, name Name, now time.Time) error {
	return AdmitNextTable(tx, name, 0, now)
}

// AdmitNextTable is AdmitTable for a transaction that has already admitted some
// tables to the instance. It must be told, since it cannot read its own writes.
func AdmitNextTable(tx *catalog.Tx, name Name, admitted int, now time.Time) error {
	if err := CheckIDFree(tx.Snapshot, name.Instance, name.ID); err != nil {
		return err
	}
	count, err := countTables(tx.Snapshot, name.Instance, admitted)
	if err != nil {
		return err
	}
	if err := EnsureInstance(tx, name.Instance, now); err != nil {
		return err
	}
	return Counters.Put(tx, tableCountKey(name.Instance), wrapperspb.UInt64(uint64(count+1)))
}

// ReleaseTable makes ready for the deletion of a table, or refuses it.
func ReleaseTable(tx *catalog.Tx, instance string, table *catalog.Table) error {
	if err := CheckDeletable(tx.Snapshot, table); err != nil {
		return err
	}
	// Authorized views and schema bundles stay, unseen, in case the table returns.
	TablePolicies.DeleteAll(tx, TableKey(table.ID, ""))
	count := Counters.Get(tx.Snapshot, tableCountKey(instance)).GetValue()
	return Counters.Put(tx, tableCountKey(instance), wrapperspb.UInt64(max(count, 1)-1))
}

// CheckDeletable refuses the loss of a table that is protected or depended on.
func CheckDeletable(s *catalog.Snapshot, table *catalog.Table) error {
	if err := checkUnprotected(s, table); err != nil {
		return err
	}
	if Settings(table).ChangeStreamConfig != nil {
		return Refused("Unable to delete table %s while its change stream is enabled. Disable the change stream first.", table.Name)
	}
	return checkUnread(table.Name, Readers(s, table))
}

// checkUnprotected refuses the loss of a table that is protected, or has an
// authorized view that is.
func checkUnprotected(s *catalog.Snapshot, table *catalog.Table) error {
	if Settings(table).DeletionProtection {
		return Protected("table", table.Name)
	}
	for view := range AuthorizedViews.List(s, TableKey(table.ID, "")) {
		if view.DeletionProtection {
			return Protected("authorized view", view.Name)
		}
	}
	return nil
}

// checkUnread refuses to delete what some materialized views read.
func checkUnread(name string, readers []*MaterializedView) error {
	if len(readers) == 0 {
		return nil
	}
	var names []string
	for _, view := range readers {
		names = append(names, view.Name)
	}
	return Refused("Unable to delete resource %s because the resource is referenced by another resource. The existing references are: {%s}",
		name, strings.Join(names, ", "))
}

// AddFamily gives a table that the caller may change one more family, if it has room.
func AddFamily(table *catalog.Table, id string) (*catalog.Family, error) {
	if err := CheckRoom(len(table.Families), MaxFamilies, "column families", table.Name); err != nil {
		return nil, err
	}
	return table.AddFamily(id), nil
}

// DropFamily removes one of a table's families, unless it is protected or depended on.
func DropFamily(s *catalog.Snapshot, table *catalog.Table, id string) error {
	family, name := table.Family(id), FamilyName.Join(table.Name, id)
	if Settings(table).DeletionProtection {
		return Refused("Unable to delete column family %s because the table's deletion protection field is set to true.", name)
	}
	readers := slices.DeleteFunc(Readers(s, table), func(view *MaterializedView) bool { return !slices.Contains(view.Families, family.ID) })
	if err := checkUnread(name, readers); err != nil {
		return err
	}
	table.DropFamily(id)
	return nil
}
