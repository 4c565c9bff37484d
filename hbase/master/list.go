package master

import (
	"regexp"
	"slices"

	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/filter"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/hbase/schema"
)

func tablesWhere(view *schema.View, keep func(*schema.Table) bool) []*schema.Table {
	return slices.DeleteFunc(slices.Clone(view.All()), func(t *schema.Table) bool { return !keep(t) })
}

// list takes an empty regex, unlike an absent one, to match no name.
func list(view *schema.View, req *pb.GetTableNamesRequest) (_ []*schema.Table, err error) {
	var pattern *regexp.Regexp
	if req.Regex != nil {
		if pattern, err = filter.JavaPattern("^(?:"+req.GetRegex()+")$", 0); err != nil {
			return nil, exception.DoNotRetry.New("cannot list the tables that match %.200q: %s", req.GetRegex(), exception.Of(err).Message)
		}
	}
	if req.GetNamespace() != "" {
		if _, err := view.FindNamespace(req.GetNamespace()); err != nil {
			return nil, err
		}
	}
	return tablesWhere(view, func(t *schema.Table) bool {
		return (req.GetIncludeSysTables() || !t.System()) && (req.GetNamespace() == "" || req.GetNamespace() == t.Name.Namespace) &&
			(pattern == nil || pattern.MatchString(t.Name.String()) || pattern.MatchString(t.Name.Namespace+":"+t.Name.Qualifier))
	}), nil
}

func inNamespace(view *schema.View, namespace string) ([]*schema.Table, error) {
	return list(view, &pb.GetTableNamesRequest{Namespace: &namespace, IncludeSysTables: new(true)})
}

func inState(view *schema.View, enabled bool) []*schema.Table {
	return tablesWhere(view, func(t *schema.Table) bool { return t != schema.Meta && t.Stored.Disabled != enabled })
}

func namesOf(tables []*schema.Table) (names []*pb.TableName) {
	for _, table := range tables {
		names = append(names, table.Name.Message())
	}
	return names
}

func descriptorsOf(view *schema.View, tables []*schema.Table) (descriptors []*pb.TableSchema) {
	for _, table := range tables {
		descriptors = append(descriptors, view.Describe(table))
	}
	return descriptors
}

func tableDescriptors(view *schema.View, req *pb.GetTableDescriptorsRequest) (_ *pb.GetTableDescriptorsResponse, err error) {
	var tables []*schema.Table
	if len(req.TableNames) == 0 {
		tables, err = list(view, &pb.GetTableNamesRequest{Regex: req.Regex, Namespace: req.Namespace, IncludeSysTables: req.IncludeSysTables})
	}
	seen := map[*schema.Table]bool{nil: true}
	for _, name := range req.TableNames {
		if table := view.Lookup(schema.NameOf(name).String()); !seen[table] {
			tables, seen[table] = append(tables, table), true
		}
	}
	return &pb.GetTableDescriptorsResponse{TableSchema: descriptorsOf(view, tables)}, err
}

func tableNames(view *schema.View, req *pb.GetTableNamesRequest) (*pb.GetTableNamesResponse, error) {
	tables, err := list(view, req)
	return &pb.GetTableNamesResponse{TableNames: namesOf(tables)}, err
}

func tableState(view *schema.View, req *pb.GetTableStateRequest) (*pb.GetTableStateResponse, error) {
	table, err := view.Find(schema.NameOf(req.TableName))
	if err != nil {
		return nil, err
	}
	return &pb.GetTableStateResponse{TableState: table.State()}, nil
}

func descriptorsByState(view *schema.View, req *pb.ListTableDescriptorsByStateRequest) (*pb.ListTableDescriptorsByStateResponse, error) {
	return &pb.ListTableDescriptorsByStateResponse{TableSchema: descriptorsOf(view, inState(view, req.GetIsEnabled()))}, nil
}

func namesByState(view *schema.View, req *pb.ListTableNamesByStateRequest) (*pb.ListTableNamesByStateResponse, error) {
	return &pb.ListTableNamesByStateResponse{TableNames: namesOf(inState(view, req.GetIsEnabled()))}, nil
}

func descriptorsByNamespace(view *schema.View, req *pb.ListTableDescriptorsByNamespaceRequest) (*pb.ListTableDescriptorsByNamespaceResponse, error) {
	tables, err := inNamespace(view, req.GetNamespaceName())
	return &pb.ListTableDescriptorsByNamespaceResponse{TableSchema: descriptorsOf(view, tables)}, err
}

func namesByNamespace(view *schema.View, req *pb.ListTableNamesByNamespaceRequest) (*pb.ListTableNamesByNamespaceResponse, error) {
	tables, err := inNamespace(view, req.GetNamespaceName())
	return &pb.ListTableNamesByNamespaceResponse{TableName: namesOf(tables)}, err
}
