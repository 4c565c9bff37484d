package schema

import (
	"fmt"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/coord/catalog"
)

// maxTypeBytes is far above any valid value type. It keeps unknown fields from
// swelling a schema that every node holds in memory.
const maxTypeBytes = 1 << 10

// SetValueType gives a new family its type, which may be nil.
func SetValueType(family *catalog.Family, valueType *adminpb.Type) (err error) {
	family.Aggregate, family.ValueType, err = translateType(valueType)
	return err
}

// UpdateValueType changes a family's type, which cannot change how it aggregates.
func UpdateValueType(family *catalog.Family, valueType *adminpb.Type) error {
	aggregate, encoded, err := translateType(valueType)
	if err != nil {
		return err
	}
	present, err := ValueType(family)
	if err != nil {
		return err
	}
	if aggregate != family.Aggregate ||
		kindOf(present.GetAggregateType().GetInputType()) != kindOf(valueType.GetAggregateType().GetInputType()) {
		return invalid("Immutable fields 'value_type.aggregate_type,sql_type' cannot be updated.")
	}
	family.ValueType = encoded
	return nil
}

// ValueType is a family's type, or nil.
func ValueType(family *catalog.Family) (*adminpb.Type, error) {
	if len(family.ValueType) == 0 {
		return nil, nil
	}
	valueType := new(adminpb.Type)
	if err := proto.Unmarshal(family.ValueType, valueType); err != nil {
		return nil, fmt.Errorf("decode the type of family %s: %w", family.Name, err)
	}
	return valueType, nil
}

func translateType(valueType *adminpb.Type) (aggregate catalog.Aggregate, encoded []byte, err error) {
	if proto.Size(valueType) > maxTypeBytes {
		return 0, nil, invalid("Error in field 'value_type' : must serialize to at most %d bytes", maxTypeBytes)
	}
	switch valueType.GetKind().(type) {
	case nil: // the Java client sends an empty Type for a plain family
		return catalog.Plain, nil, nil
	case *adminpb.Type_StringType:
	case *adminpb.Type_AggregateType:
		valueType = proto.CloneOf(valueType)
		if aggregate, err = completeAggregate(valueType.GetAggregateType()); err != nil {
			return 0, nil, err
		}
	default:
		return 0, nil, invalid("Error in field 'value_type' : a column family takes aggregate_type or string_type, not %s", kindOf(valueType))
	}
	encoded, err = proto.Marshal(valueType)
	return aggregate, encoded, err
}

// completeAggregate checks an aggregate type and fills in its state type.
func completeAggregate(t *adminpb.Type_Aggregate) (catalog.Aggregate, error) {
	var aggregate catalog.Aggregate
	switch t.GetAggregator().(type) {
	case *adminpb.Type_Aggregate_Sum_:
		aggregate = catalog.Sum
	case *adminpb.Type_Aggregate_Min_:
		aggregate = catalog.Min
	case *adminpb.Type_Aggregate_Max_:
		aggregate = catalog.Max
	case *adminpb.Type_Aggregate_HllppUniqueCount:
		if !isScalar(t.InputType) {
			return 0, invalid("Error in field 'input_type' : hllpp_unique_count needs a scalar type")
		}
		raw := &adminpb.Type_Bytes_Encoding{Encoding: &adminpb.Type_Bytes_Encoding_Raw_{Raw: &adminpb.Type_Bytes_Encoding_Raw{}}}
		t.StateType = &adminpb.Type{Kind: &adminpb.Type_BytesType{BytesType: &adminpb.Type_Bytes{Encoding: raw}}}
		return catalog.HLL, nil
	default:
		return 0, invalid("Error in field 'aggregate_type' : an aggregator must be set")
	}
	if input := t.InputType.GetInt64Type(); input == nil || input.GetEncoding().GetOrderedCodeBytes() != nil {
		return 0, invalid("Error in field 'input_type' : sum, min and max need int64_type in big_endian_bytes")
	}
	t.StateType = t.InputType
	return aggregate, nil
}

func isScalar(t *adminpb.Type) bool {
	switch t.GetKind().(type) {
	case nil, *adminpb.Type_ArrayType, *adminpb.Type_MapType, *adminpb.Type_StructType, *adminpb.Type_AggregateType:
		return false
	}
	return true
}

// kindOf is the name of the field that gives a type its kind.
func kindOf(t *adminpb.Type) string {
	m := t.ProtoReflect()
	if field := m.WhichOneof(m.Descriptor().Oneofs().ByName("kind")); field != nil {
		return string(field.Name())
	}
	return "an empty type"
}
