package dataapi

import (
	"slices"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// view is the cells that an authorized view admits.
type view struct {
	rows []cell.Range
	// columns lists qualifiers even for a family that is admitted whole.
	columns []api.FamilySelection
	denied  error
}

func newView(name string, table *catalog.Table, subset *adminpb.AuthorizedView_SubsetView) *view {
	v := &view{
		rows: cell.Union(appendRanges(nil, subset.GetRowPrefixes(), cell.Prefix)),
		denied: status.Errorf(codes.PermissionDenied,
			"Cannot mutate from %s because the mutation contains cells outside the Authorized View.", name),
	}
	for _, family := range table.Families {
		admitted := subset.GetFamilySubsets()[family.Name]
		qualifiers := appendRanges(nil, admitted.GetQualifiers(), cell.Only)
		if qualifiers = appendRanges(qualifiers, admitted.GetQualifierPrefixes(), cell.Prefix); qualifiers != nil {
			v.columns = append(v.columns, api.FamilySelection{Family: family.ID, Qualifiers: cell.Union(qualifiers)})
		}
	}
	return v
}

func appendRanges(ranges []cell.Range, keys [][]byte, rangeOf func([]byte) cell.Range) []cell.Range {
	for _, key := range keys {
		ranges = append(ranges, rangeOf(key))
	}
	return ranges
}

// qualifiers is the set of a family's columns that the view admits.
func (v *view) qualifiers(family cell.FamilyID) []cell.Range {
	if i := slices.IndexFunc(v.columns, func(f api.FamilySelection) bool { return f.Family == family }); i >= 0 {
		return v.columns[i].Qualifiers
	}
	return nil
}

func (v *view) admitsQualifier(qualifier []byte) bool {
	return slices.ContainsFunc(v.columns, func(f api.FamilySelection) bool { return cell.InSet(f.Qualifiers, qualifier) })
}

func (v *view) admitsMutation(m *api.Mutation) bool {
	switch set := v.qualifiers(m.Family); m.Op {
	case api.DeleteRow:
		return false
	case api.DeleteFamily:
		return len(set) == 1 && set[0].Equal(cell.Range{})
	default:
		return cell.InSet(set, m.Qualifier)
	}
}

// rowsOf is the part of a set of keys that a request through the target can see.
func (t *target) rowsOf(set []cell.Range) []cell.Range {
	if t.view == nil {
		return set
	}
	return cell.Intersection(t.view.rows, set)
}
