package schema

import (
	"maps"
	"slices"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const maxBundleBytes = 4 << 20

// outline is a bundle reduced to what readers of its data depend on: each
// type, field and enum value, by a description of it.
type outline map[string]element

type element struct {
	// shape must stay the same for old data to be read as before.
	shape string
	// requiredIn names the type whose old data lacks this element and so
	// cannot be read, if the element is new. It is empty for an optional one.
	requiredIn string
}

func outlineOf(bundle *adminpb.SchemaBundle) (outline, error) {
	switch t := bundle.GetType().(type) {
	case *adminpb.SchemaBundle_ProtoSchema:
		if proto.Size(t.ProtoSchema) <= maxBundleBytes {
			return protoOutline(t.ProtoSchema.GetProtoDescriptors())
		}
	case *adminpb.SchemaBundle_AvroSchema:
		if proto.Size(t.AvroSchema) <= maxBundleBytes {
			return avroOutline(t.AvroSchema.GetJsonSchemas())
		}
	default:
		return nil, invalid("Error in field 'schema_bundle' : proto_schema or avro_schema must be set")
	}
	return nil, invalid("Error in field 'schema_bundle' : must be at most %d bytes", maxBundleBytes)
}

// CheckBundle checks that a bundle holds well-formed schemas.
func CheckBundle(bundle *adminpb.SchemaBundle) error {
	_, err := outlineOf(bundle)
	return err
}

// CheckBundleChange checks a bundle that replaces another. Unless warnings are
// ignored, whatever was written with the old one must read the same with the new.
func CheckBundleChange(from, to *adminpb.SchemaBundle, ignoreWarnings bool) error {
	after, err := outlineOf(to)
	if err != nil {
		return err
	}
	if (from.GetProtoSchema() == nil) != (to.GetProtoSchema() == nil) {
		return invalid("The type of a schema bundle cannot change after creation.")
	}
	if ignoreWarnings {
		return nil
	}
	before, err := outlineOf(from)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if now, kept := after[name]; !kept {
			return incompatible(name, "was removed")
		} else if now.shape != before[name].shape {
			return incompatible(name, "was changed")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		_, hadOwner := before[after[name].requiredIn]
		if hadOwner && before[name].requiredIn == "" {
			return incompatible(name, "became required")
		}
	}
	return nil
}

func incompatible(what, how string) error {
	return status.Errorf(codes.FailedPrecondition,
		"The schema bundle is not backward compatible: %.400s %s. Set ignore_warnings to update it anyway.", what, how)
}
