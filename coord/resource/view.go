package resource

import (
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
)

// MaterializedView is the record of a materialized view.
type MaterializedView struct {
	*adminpb.MaterializedView `json:"-"`
	// Table stores the view's rows. It is Live, under the view's own name.
	Table cell.TableID
	// Source is the table that the query reads, and Families those of its
	// families that it reads.
	Source   cell.TableID
	Families []cell.FamilyID `json:",omitempty"`
	// Filled is set once the view has first caught up with its source.
	Filled bool `json:",omitempty"`
}

// The kinds of SQL view. Materialized views come and go through
// AddMaterializedView and RemoveMaterializedView; Put is for changing one.
var (
	LogicalViews      = Messages[adminpb.LogicalView]("logicalViews")
	MaterializedViews = Records("materializedViews",
		func(v *MaterializedView) **adminpb.MaterializedView { return &v.MaterializedView })
)

// FindMaterializedView resolves the full name of a materialized view.
func FindMaterializedView(s *catalog.Snapshot, name string) (*MaterializedView, error) {
	if _, err := MaterializedViewName.Parse(name); err != nil {
		return nil, err
	}
	if view := MaterializedViews.Get(s, name); view != nil {
		return view, nil
	}
	return nil, FailedToRead(name)
}

// Readers is the materialized views that read a table, by name.
func Readers(s *catalog.Snapshot, table *catalog.Table) (views []*MaterializedView) {
	name, err := TableName.Parse(table.Name)
	if err != nil {
		return nil // a backup, or a view's own table
	}
	for view := range MaterializedViews.List(s, MaterializedViewName.Join(name.Instance, "")) {
		if view.Source == table.ID {
			views = append(views, view)
		}
	}
	return views
}

// AddMaterializedView stores a new view and turns on its source's feed.
func AddMaterializedView(tx *catalog.Tx, view *MaterializedView) error {
	if err := MaterializedViews.Put(tx, view.Name, view); err != nil {
		return err
	}
	return refreshFeed(tx, view, +1)
}

// RemoveMaterializedView deletes a view's record, but not its Table, and turns
// off its source's feed if nothing else needs it.
func RemoveMaterializedView(tx *catalog.Tx, view *MaterializedView) error {
	MaterializedViews.Delete(tx, view.Name)
	return refreshFeed(tx, view, -1)
}

// refreshFeed is told of the change in readers, which tx's reads do not show.
func refreshFeed(tx *catalog.Tx, view *MaterializedView, added int) error {
	source := tx.TableByID(view.Source)
	if source == nil || source.State != catalog.Live {
		return NotFound("the table that " + view.Name + " reads")
	}
	retention := feedRetention(Settings(source), len(Readers(tx.Snapshot, source))+added)
	if retention == source.FeedRetention {
		return nil
	}
	source = source.Clone()
	source.FeedRetention = retention
	return tx.PutTable(source)
}
