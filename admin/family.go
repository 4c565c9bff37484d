package admin

import (
	"context"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"

	"github.com/tepuidb/tepui/admin/schema"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
)

const (
	maxModifications = 10_000
	// maxAgeExtension is how far one change may relax a replicated family's age limit.
	maxAgeExtension = 90 * day
)

type modification = adminpb.ModifyColumnFamiliesRequest_Modification

func (s tableAdmin) ModifyColumnFamilies(ctx context.Context, req *adminpb.ModifyColumnFamiliesRequest) (*adminpb.Table, error) {
	name, err := resource.TableName.Parse(req.Name)
	if err != nil {
		return nil, err
	}
	if n := len(req.Modifications); n == 0 || n > maxModifications {
		return nil, badField("modifications", "must have 1 to %d elements, but has %d", maxModifications, n)
	}
	for i, m := range req.Modifications {
		if err := resource.FamilyName.CheckID(m.Id); err != nil {
			return nil, err
		}
		if m.GetCreate() == nil && m.GetUpdate() == nil && !m.GetDrop() {
			return nil, badField("modifications", "Error in element #%d : one of create, update and drop must be set", i)
		}
	}
	return write(ctx, s.Service, func(tx *catalog.Tx) (*adminpb.Table, error) {
		before, err := resource.FindTable(tx.Snapshot, name.Full)
		if err != nil {
			return nil, err
		}
		table := before.Clone()
		for _, m := range req.Modifications {
			if err := s.modify(tx.Snapshot, table, m); err != nil {
				return nil, err
			}
		}
		if err := schema.CheckRowKey(resource.Settings(table).RowKeySchema, table); err != nil {
			return nil, err
		}
		if len(siteOf(tx.Snapshot, name.Instance).clusters) > 1 {
			if err := checkAgeLimits(before, table, req.IgnoreWarnings); err != nil {
				return nil, err
			}
		}
		return putTable(tx, table)
	})
}

func (s *Service) modify(snapshot *catalog.Snapshot, table *catalog.Table, m *modification) error {
	family, name := table.Family(m.Id), resource.FamilyName.Join(table.Name, m.Id)
	switch {
	case m.GetCreate() != nil && family != nil:
		return resource.Exists(name)
	case m.GetCreate() != nil:
		return s.addFamily(table, m.Id, m.GetCreate())
	case family == nil:
		return resource.NotFound(name)
	case m.GetUpdate() != nil:
		return s.updateFamily(family, m)
	}
	return resource.DropFamily(snapshot, table, m.Id)
}

func (s *Service) addFamily(table *catalog.Table, id string, given *adminpb.ColumnFamily) error {
	if err := resource.FamilyName.CheckID(id); err != nil {
		return err
	}
	family, err := resource.AddFamily(table, id)
	if err != nil {
		return err
	}
	if err := s.setRule(family, given.GetGcRule()); err != nil {
		return err
	}
	return schema.SetValueType(family, given.GetValueType())
}

func (s *Service) updateFamily(family *catalog.Family, m *modification) (err error) {
	paths := mask{"gc_rule"}
	if len(m.UpdateMask.GetPaths()) > 0 {
		if paths, err = requiredMask(m.UpdateMask, m.GetUpdate(), "gc_rule", "value_type"); err != nil {
			return err
		}
	}
	present, err := describeFamily(family)
	if err != nil {
		return err
	}
	updated := patched(present, m.GetUpdate(), paths)
	if paths.touches("value_type") {
		if err := schema.UpdateValueType(family, updated.ValueType); err != nil {
			return err
		}
	}
	if paths.touches("gc_rule") {
		return s.setRule(family, updated.GcRule)
	}
	return nil
}

func (s *Service) setRule(family *catalog.Family, given *adminpb.GcRule) error {
	rule, err := schema.Rule(given)
	if err != nil {
		return err
	}
	family.SetRule(rule, s.now(), s.tables.GCDelay)
	return nil
}

// checkAgeLimits refuses what would let the service's replicas disagree on
// which cells have expired.
func checkAgeLimits(before, after *catalog.Table, ignoreWarnings bool) error {
	for i := range after.Families {
		family := &after.Families[i]
		old := before.FamilyByID(family.ID)
		if old == nil {
			continue
		}
		extension := schema.AgeLimit(family.Rule()) - schema.AgeLimit(old.Rule())
		if extension > maxAgeExtension || extension > 0 && !ignoreWarnings {
			return resource.Refused("Cannot relax pure age-based GC for a replicated family (%s). "+
				"With ignore_warnings, the age can be extended by up to 90 days.", family.Name)
		}
	}
	return nil
}
