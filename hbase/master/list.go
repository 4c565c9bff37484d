package master

import (
	"regexp"
	"slices"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/filter"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/schema"
)

// tablesWhere chooses among the tables that the caller may know of.
func tablesWhere(c caller, keep func(*schema.Table) bool) []*schema.Table {
	return slices.DeleteFunc(c.Permitted(c.ctx, access.GetTable, c.All()), func(t *schema.Table) bool { return !keep(t) })
}

// list takes an empty regex, unlike an absent one, to match no name.
func list(c caller, req *pb.GetTableNamesRequest) (_ []*schema.Table, err error) {
	var pattern *regexp.Regexp
	if req.Regex != nil {
		if pattern, err = filter.JavaPattern("^(?:" + req.GetRegex() + ")$"); err != nil {
			return nil, exception.DoNotRetry.New("cannot list the tables that match %.200q: %s", req.GetRegex(), exception.Of(err).Message)
		}
	}
	if req.GetNamespace() != "" {
		if _, err := c.FindNamespace(req.GetNamespace()); err != nil {
			return nil, err
		}
	}
	return tablesWhere(c, func(t *schema.Table) bool {
		return (req.GetIncludeSysTables() || !t.System()) && (req.GetNamespace() == "" || req.GetNamespace() == t.Name.Namespace) &&
			(pattern == nil || pattern.MatchString(t.Name.String()) || pattern.MatchString(t.Name.Namespace+":"+t.Name.Qualifier))
	}), nil
}

func inNamespace(c caller, namespace string) ([]*schema.Table, error) {
	return list(c, &pb.GetTableNamesRequest{Namespace: &namespace, IncludeSysTables: new(true)})
}

func inState(c caller, enabled bool) []*schema.Table {
	return tablesWhere(c, func(t *schema.Table) bool { return t != schema.Meta && t.Stored.Disabled != enabled })
}

func namesOf(tables []*schema.Table) (names []*pb.TableName) {
	for _, table := range tables {
		names = append(names, table.Name.Message())
	}
	return names
}

func descriptorsOf(c caller, tables []*schema.Table) (descriptors []*pb.TableSchema) {
	for _, table := range tables {
		descriptors = append(descriptors, c.Describe(table))
	}
	return descriptors
}

func tableDescriptors(c caller, req *pb.GetTableDescriptorsRequest) (_ *pb.GetTableDescriptorsResponse, err error) {
	var tables []*schema.Table
	if len(req.TableNames) == 0 {
		tables, err = list(c, &pb.GetTableNamesRequest{Regex: req.Regex, Namespace: req.Namespace, IncludeSysTables: req.IncludeSysTables})
	}
	seen := map[*schema.Table]bool{nil: true}
	for _, name := range req.TableNames {
		if table := c.Lookup(schema.NameOf(name).String()); !seen[table] {
			tables, seen[table] = append(tables, table), true
		}
	}
	return &pb.GetTableDescriptorsResponse{TableSchema: descriptorsOf(c, tables)}, err
}

func tableNames(c caller, req *pb.GetTableNamesRequest) (*pb.GetTableNamesResponse, error) {
	tables, err := list(c, req)
	return &pb.GetTableNamesResponse{TableNames: namesOf(tables)}, err
}

func tableState(c caller, req *pb.GetTableStateRequest) (*pb.GetTableStateResponse, error) {
	table, err := c.Find(schema.NameOf(req.TableName))
	if err != nil {
		return nil, err
	}
	return &pb.GetTableStateResponse{TableState: table.State()}, nil
}

func descriptorsByState(c caller, req *pb.ListTableDescriptorsByStateRequest) (*pb.ListTableDescriptorsByStateResponse, error) {
	return &pb.ListTableDescriptorsByStateResponse{TableSchema: descriptorsOf(c, inState(c, req.GetIsEnabled()))}, nil
}

func namesByState(c caller, req *pb.ListTableNamesByStateRequest) (*pb.ListTableNamesByStateResponse, error) {
	return &pb.ListTableNamesByStateResponse{TableNames: namesOf(inState(c, req.GetIsEnabled()))}, nil
}

func descriptorsByNamespace(c caller, req *pb.ListTableDescriptorsByNamespaceRequest) (*pb.ListTableDescriptorsByNamespaceResponse, error) {
	tables, err := inNamespace(c, req.GetNamespaceName())
	return &pb.ListTableDescriptorsByNamespaceResponse{TableSchema: descriptorsOf(c, tables)}, err
}

func namesByNamespace(c caller, req *pb.ListTableNamesByNamespaceRequest) (*pb.ListTableNamesByNamespaceResponse, error) {
	tables, err := inNamespace(c, req.GetNamespaceName())
	return &pb.ListTableNamesByNamespaceResponse{TableName: namesOf(tables)}, err
}
