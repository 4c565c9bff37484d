package plan

import (
	"strings"

	"github.com/cloudspannerecosystem/memefish/ast"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/tepuidb/tepui/dataapi/sql/syntax"
	"github.com/tepuidb/tepui/dataapi/sql/value"
)

var typeAliases = map[string]string{"BOOLEAN": "BOOL", "DOUBLE": "FLOAT64", "FLOAT": "FLOAT32"}

func (a *analyzer) typeOf(node ast.Type) *value.Type {
	var t *value.Type
	name := ""
	switch n := node.(type) {
	case *ast.ArrayType:
		return a.arrayType(n, a.typeOf(n.Item))
	case *ast.StructType:
		t = a.structType(n.Fields)
		if len(n.Fields) == 0 || syntax.Marker(n.Fields[0].Ident) != syntax.Map {
			return t
		}
		if len(t.Fields) != 2 || !t.Fields[0].Type.Is(value.KindBytes, value.KindString, value.KindInt64) {
			a.failf(n, "MAP takes a key type of BYTES, STRING or INT64, and a value type")
		}
		return value.MapOf(t.Fields[0].Type, t.Fields[1].Type)
	case *ast.SimpleType:
		name = string(n.Name)
		t = value.Scalar(name)
	case *ast.NamedType:
		name = joinNames(n.Path)
		if t = value.Scalar(typeAliases[strings.ToUpper(name)]); t == nil {
			t = a.bundledType(n, name)
		}
	}
	if t == nil {
		a.failf(node, "Type not found: %s", name)
	}
	return t
}

func joinNames(path []*ast.Ident) string {
	names := make([]string, len(path))
	for i, ident := range path {
		names[i] = ident.Name
	}
	return strings.Join(names, ".")
}

func (a *analyzer) structType(nodes []*ast.StructField) *value.Type {
	fields := make([]value.Field, len(nodes))
	for i, field := range nodes {
		if fields[i].Type = a.typeOf(field.Type); field.Ident != nil {
			fields[i].Name = field.Ident.Name
		}
	}
	return value.StructOf(fields...)
}

// bundledType finds bundle.package.Name among the schema bundles of the
// query's table. A bundle's id may itself have dots.
func (a *analyzer) bundledType(at ast.Node, name string) *value.Type {
	const longestID = 50
	for i, c := range name {
		if c != '.' || i > longestID || a.Scan == nil {
			continue
		}
		files := a.bundle(at, name[:i])
		if files == nil {
			continue
		}
		found, _ := files.FindDescriptorByName(protoreflect.FullName(name[i+1:])) // nil if absent
		switch d := found.(type) {
		case protoreflect.MessageDescriptor:
			return &value.Type{Kind: value.KindProto, Bundle: name[:i], Message: d}
		case protoreflect.EnumDescriptor:
			return &value.Type{Kind: value.KindEnum, Bundle: name[:i], Enum: d}
		}
	}
	return nil
}

func (a *analyzer) bundle(at ast.Node, id string) *protoregistry.Files {
	if files, ok := a.bundles[id]; ok {
		return files
	}
	encoded := a.catalog.Bundle(a.Scan.BundleTable, id)
	if encoded == nil {
		return nil
	}
	var set descriptorpb.FileDescriptorSet
	err := proto.Unmarshal(encoded, &set)
	if err == nil {
		a.bundles[id], err = protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(&set)
	}
	if err != nil {
		a.failf(at, "Schema bundle %s is invalid: %v", id, err)
	}
	a.Schema.Bundles[id] = encoded
	return a.bundles[id]
}
