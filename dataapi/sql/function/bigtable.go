package function

import (
	"encoding/binary"
	"math"

	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/tablet/api"
)

// The functions that the planner knows to read one key of a map.
const (
	Subscript      = "[]"
	MapContainsKey = "MAP_CONTAINS_KEY"
	WriteTimestamp = "WRITE_TIMESTAMP"
)

func addBigtable(l library) {
	float32At := func(b []byte) Value { return value.Float(float64(math.Float32frombits(binary.BigEndian.Uint32(b)))) }
	float64At := func(b []byte) Value { return value.Float(math.Float64frombits(binary.BigEndian.Uint64(b))) }
	l.scalar("TO_INT64", "bytes -> int", number(8, func(b []byte) Value { return value.Int(int64(binary.BigEndian.Uint64(b))) }))
	l.scalar("TO_FLOAT32", "bytes -> f32", number(4, float32At))
	l.scalar("TO_FLOAT64", "bytes -> float", number(8, float64At))
	l.scalar("TO_VECTOR32", "bytes -> [f32]", vector(4, float32At))
	l.scalar("TO_VECTOR64", "bytes -> [float]", vector(8, float64At))

	l.scalar(Subscript, "map, K -> V", func(a []Value) (Value, error) { v, _ := a[0].Lookup(a[1]); return v, nil }).Traits = Borrows
	l.scalar(MapContainsKey, "map, K -> bool", func(a []Value) (Value, error) { _, ok := a[0].Lookup(a[1]); return okBool(ok) })
	l.scalar(WriteTimestamp, "map, K -> ts", func(a []Value) (Value, error) { return a[0].WriteTime(a[1]), nil })
	l.scalar("MAP_EMPTY", "map -> bool", func(a []Value) (Value, error) { return okBool(a[0].Empty()) })
	l.scalar("MAP_KEYS", "map -> [K]", eachEntry(func(key, _ Value) Value { return key }))
	l.scalar("MAP_VALUES", "map -> [V]", eachEntry(func(_, elem Value) Value { return elem }))
	l.scalar("MAP_ENTRIES", "map -> [KV]", eachEntry(func(key, elem Value) Value { return value.List([]Value{key, elem}) }))
}

func number(size int, decode func([]byte) Value) Impl {
	return func(a []Value) (Value, error) {
		b := a[0].Bytes()
		if len(b) != size {
			return value.Null(), api.Errorf(api.Invalid, "incorrect value size. expected: %d bytes, actual: %d bytes", size, len(b))
		}
		return decode(b), nil
	}
}

func vector(size int, decode func([]byte) Value) Impl {
	return func(a []Value) (Value, error) {
		b := a[0].Bytes()
		if len(b) == 0 || len(b)%size != 0 {
			return value.Null(), api.Errorf(api.Invalid, "incorrect value size. expected: a multiple of %d bytes, actual: %d bytes", size, len(b))
		}
		if len(b)/size > maxElements {
			return tooMany("TO_VECTOR")
		}
		list := make([]Value, len(b)/size)
		for i := range list {
			list[i] = decode(b[i*size:])
		}
		return okList(list)
	}
}

func eachEntry(pick func(key, elem Value) Value) Impl {
	return func(a []Value) (Value, error) {
		var list []Value
		for key, elem := range a[0].Entries() {
			list = append(list, pick(key, elem))
		}
		return okList(list)
	}
}
