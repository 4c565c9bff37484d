package admin

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
)

// mask is the checked paths of an update.
type mask []string

// requiredMask accepts the mutable fields of m, and paths into them.
func requiredMask(given *fieldmaskpb.FieldMask, m proto.Message, mutable ...string) (mask, error) {
	if len(given.GetPaths()) == 0 {
		return nil, invalid("A non-empty 'update_mask' must be specified")
	}
	for _, path := range given.Paths {
		root, _, _ := strings.Cut(path, ".")
		if _, err := fieldmaskpb.New(m, path); err != nil || !slices.Contains(mutable, root) {
			return nil, badField("update_mask", "'%.200s' is not a field that can be updated; those are %s", path, strings.Join(mutable, ", "))
		}
	}
	// Normalising drops repeats, and paths that others cover.
	return fieldmaskpb.Union(given, nil).Paths, nil
}

// optionalMask is requiredMask, except that "*" means every mutable field and
// an empty mask those that m sets.
func optionalMask(given *fieldmaskpb.FieldMask, m proto.Message, mutable ...string) (mask, error) {
	if slices.Equal(given.GetPaths(), []string{"*"}) {
		return mutable, nil
	}
	if len(given.GetPaths()) > 0 {
		return requiredMask(given, m, mutable...)
	}
	return setFields(m, mutable...), nil
}

// setFields is those of some top-level fields that m sets.
func setFields(m proto.Message, fields ...string) mask {
	r := m.ProtoReflect()
	return slices.DeleteFunc(slices.Clone(fields), func(name string) bool {
		return !r.Has(r.Descriptor().Fields().ByName(protoreflect.Name(name)))
	})
}

// touches reports whether the mask has a top-level field, or a path into it.
func (k mask) touches(field string) bool {
	return slices.ContainsFunc(k, func(path string) bool { return path == field || strings.HasPrefix(path, field+".") })
}

// patched is a copy of present with the masked fields of update. A field that
// update leaves unset is cleared.
func patched[M proto.Message](present, update M, paths mask) M {
	result, source := proto.CloneOf(present), proto.CloneOf(update)
	for _, path := range paths {
		copyPath(result.ProtoReflect(), source.ProtoReflect(), path)
	}
	return result
}

func copyPath(to, from protoreflect.Message, path string) {
	name, rest, nested := strings.Cut(path, ".")
	field := to.Descriptor().Fields().ByName(protoreflect.Name(name))
	switch {
	case nested:
		if from.Has(field) || to.Has(field) {
			copyPath(to.Mutable(field).Message(), from.Get(field).Message(), rest)
		}
	case from.Has(field):
		to.Set(field, from.Get(field))
	default:
		to.Clear(field)
	}
}
