package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Each element of an outline spells out its type's name and nesting, so these
// bounds keep an outline within a constant factor of its schema.
const (
	maxAvroDepth     = 32
	maxAvroNameBytes = 256
)

var avroPrimitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}

func avroOutline(schemas []string) (outline, error) {
	if len(schemas) == 0 {
		return nil, invalid("Error in field 'json_schemas' : at least one schema is required")
	}
	all := outline{}
	for i, text := range schemas {
		var root any
		file := outline{} // each file must define the names that it uses
		err := json.Unmarshal([]byte(text), &root)
		if err == nil {
			_, err = file.addAvro(root, "", 0)
		}
		if err != nil {
			return nil, invalid("Error in field 'json_schemas' : Error in element #%d : %.400s", i, err)
		}
		maps.Copy(all, file)
	}
	return all, nil
}

// addAvro adds the named types in a decoded schema, and returns its shape.
func (o outline) addAvro(schema any, namespace string, depth int) (string, error) {
	if depth > maxAvroDepth {
		return "", fmt.Errorf("types nest more than %d deep", maxAvroDepth)
	}
	switch s := schema.(type) {
	case string:
		if slices.Contains(avroPrimitives, s) {
			return s, nil
		}
		for _, name := range []string{avroFullName(s, namespace), s} {
			if _, ok := o["type "+name]; ok {
				return name, nil
			}
		}
		return "", fmt.Errorf("unknown type %q", s)
	case []any:
		members := make([]string, len(s))
		for i, member := range s {
			var err error
			if members[i], err = o.addAvro(member, namespace, depth+1); err != nil {
				return "", err
			}
		}
		return "[" + strings.Join(members, ",") + "]", nil
	case map[string]any:
		switch kind, _ := s["type"].(string); kind {
		case "record", "enum", "fixed":
			return o.addNamedAvro(kind, s, namespace, depth)
		case "array":
			items, err := o.addAvro(s["items"], namespace, depth+1)
			return "array of " + items, err
		case "map":
			values, err := o.addAvro(s["values"], namespace, depth+1)
			return "map of " + values, err
		}
		return o.addAvro(s["type"], namespace, depth+1)
	}
	return "", errors.New("a type must be a name, a union or an object with a type")
}

func (o outline) addNamedAvro(kind string, s map[string]any, namespace string, depth int) (string, error) {
	if own, ok := s["namespace"].(string); ok {
		namespace = own
	}
	short, _ := s["name"].(string)
	name := avroFullName(short, namespace)
	owner := "type " + name
	if _, twice := o[owner]; twice || short == "" || len(name) > maxAvroNameBytes {
		return "", fmt.Errorf("a %s needs a name of its own, of at most %d bytes", kind, maxAvroNameBytes)
	}
	size, hasSize := s["size"].(float64)
	symbols, hasSymbols := s["symbols"].([]any)
	fields, hasFields := s["fields"].([]any)
	if !map[string]bool{"fixed": hasSize, "enum": hasSymbols, "record": hasFields}[kind] {
		return "", fmt.Errorf("%s %s lacks its size, symbols or fields", kind, name)
	}
	o[owner] = element{shape: fmt.Sprint(kind, size)}
	for _, symbol := range symbols {
		o[fmt.Sprintf("symbol %v of enum %s", symbol, name)] = element{}
	}
	for _, f := range fields {
		field, _ := f.(map[string]any)
		fieldName, _ := field["name"].(string)
		if fieldName == "" {
			return "", fmt.Errorf("a field of %s has no name", name)
		}
		shape, err := o.addAvro(field["type"], name[:max(strings.LastIndexByte(name, '.'), 0)], depth+1)
		if err != nil {
			return "", err
		}
		e := element{shape: shape}
		if _, ok := field["default"]; !ok {
			e.requiredIn = owner
		}
		o["field "+name+"."+fieldName] = e
	}
	return name, nil
}

func avroFullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}
