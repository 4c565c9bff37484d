package schema

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/keyvalue"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/storage/cell"
)

// maxDescriptorBytes bounds what a client can have the catalog keep for a table.
const maxDescriptorBytes = 1 << 20

// descriptor is a table's descriptor as an HBase client last gave it.
type descriptor struct {
	*pb.TableSchema `json:"-"`
	// LastFamily tells the families described from later ones of the same names.
	LastFamily cell.FamilyID
}

var descriptors = resource.Records("hbaseTables", func(d *descriptor) **pb.TableSchema { return &d.TableSchema })

func descriptorOf(s *catalog.Snapshot, table *catalog.Table) *descriptor {
	return cmp.Or(descriptors.Get(s, resource.TableKey(table.ID, "")), &descriptor{})
}

// Remember keeps a descriptor for a table whose id and families are final.
func Remember(tx *catalog.Tx, table *catalog.Table, given *pb.TableSchema) error {
	descriptors.DeleteOrphans(tx)
	return descriptors.Put(tx, resource.TableKey(table.ID, ""), &descriptor{given, table.LastFamily})
}

// Remembered is what Remember was given for a table, or nil.
func Remembered(s *catalog.Snapshot, table *catalog.Table) *pb.TableSchema {
	return descriptorOf(s, table).TableSchema
}

// Describe is a table's descriptor, which the caller may change. It echoes the
// attributes that were given, except where the table has since been changed
// through the Bigtable API.
func (v *View) Describe(t *Table) *pb.TableSchema {
	remembered := descriptorOf(v.Snapshot, t.Stored)
	d := cmp.Or(proto.CloneOf(remembered.TableSchema), &pb.TableSchema{})
	given := familiesByName(d)
	d.TableName, d.ColumnFamilies = t.Name.Message(), nil
	for _, f := range t.Families {
		family := given[f.Name]
		if family == nil || f.ID > remembered.LastFamily {
			family = &pb.ColumnFamilySchema{Name: []byte(f.Name)}
		}
		optionsOf(t.Stored, t.Stored.FamilyByID(f.ID)).amend(family)
		d.ColumnFamilies = append(d.ColumnFamilies, family)
	}
	return d
}

func familiesByName(d *pb.TableSchema) map[string]*pb.ColumnFamilySchema {
	families := make(map[string]*pb.ColumnFamilySchema, len(d.ColumnFamilies))
	for _, f := range d.ColumnFamilies {
		families[string(f.Name)] = f
	}
	return families
}

// Apply changes a table to match a descriptor. What the descriptor cannot
// express, such as a tree of rules, stays unless the descriptor contradicts it.
func Apply(s *catalog.Snapshot, table *catalog.Table, d *pb.TableSchema, now time.Time, gcDelay time.Duration) error {
	given := familiesByName(d)
	if err := checkTable(table, d, len(given)); err != nil {
		return err
	}
	for _, family := range slices.Clone(table.Families) {
		if given[family.Name] == nil {
			if err := resource.DropFamily(s, table, family.Name); err != nil {
				return err
			}
		}
	}
	// Ids in order of name spare reads from sorting.
	byName := func(a, b *pb.ColumnFamilySchema) int { return bytes.Compare(a.Name, b.Name) }
	for _, f := range slices.SortedFunc(slices.Values(d.ColumnFamilies), byName) {
		wanted, err := parseOptions(f)
		if err != nil {
			return err
		}
		family := table.Family(string(f.Name))
		if family == nil {
			if family, err = addFamily(table, string(f.Name)); err != nil {
				return err
			}
		}
		present := optionsOf(table, family)
		if wanted.retention != present.retention {
			family.SetRule(wanted.rule(), now, gcDelay)
		}
		if wanted.storage != present.storage {
			joinGroup(table, family, wanted.storage)
		}
	}
	table.Groups = slices.DeleteFunc(table.Groups, func(g catalog.Group) bool {
		return strings.HasPrefix(g.Name, groupPrefix) && !slices.ContainsFunc(table.Families, func(f catalog.Family) bool { return f.Group == g.Name })
	})
	return nil
}

func checkTable(table *catalog.Table, d *pb.TableSchema, distinctFamilies int) error {
	switch {
	case distinctFamilies == 0:
		return exception.DoNotRetry.New("Table should have at least one column family.")
	case distinctFamilies < len(d.ColumnFamilies):
		return exception.InvalidFamily.New("the descriptor of %s names a column family twice", resource.ID(table.Name))
	case proto.Size(d) > maxDescriptorBytes:
		return exception.DoNotRetry.New("a table's descriptor may have at most %d bytes", maxDescriptorBytes)
	case cmp.Or(attribute(d.Attributes, "REGION_REPLICATION"), "1") != "1":
		return exception.Unsupported("region replicas")
	}
	for _, pair := range d.Attributes {
		if bytes.HasPrefix(bytes.ToLower(pair.First), []byte("coprocessor$")) {
			return exception.Unsupported("coprocessors")
		}
	}
	return nil
}

func addFamily(table *catalog.Table, name string) (*catalog.Family, error) {
	forbidden := func(r rune) bool { return unicode.IsControl(r) || strings.ContainsRune(`:\/`, r) }
	if name == "" || name[0] == '.' || len(name) > keyvalue.MaxFamilyBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, forbidden) {
		return nil, exception.DoNotRetry.New("the column family name %.200q must be 1 to %d bytes of UTF-8, with no control character, colon, slash or leading period",
			name, keyvalue.MaxFamilyBytes)
	}
	return resource.AddFamily(table, name)
}

func attribute(attributes []*pb.BytesBytesPair, name string) string {
	for _, pair := range slices.Backward(attributes) {
		if string(pair.First) == name {
			return string(pair.Second)
		}
	}
	return ""
}

func isTrue(value string) bool { return strings.EqualFold(value, "true") }
