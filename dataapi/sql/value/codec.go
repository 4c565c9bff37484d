package value

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/tepuidb/tepui/storage/cell"
)

// Append encodes v for a Reader: a byte for its form, then a varint number or
// length, then any contents. Materialized views store this encoding.
func Append(b []byte, v Value) []byte {
	b = append(b, byte(v.form))
	switch v.form {
	case null:
		return b
	case float:
		return binary.LittleEndian.AppendUint64(b, uint64(v.n))
	}
	b = append(binary.AppendVarint(b, v.n), v.Text()...)
	for _, member := range v.List() {
		b = Append(b, member)
	}
	if v.form == family {
		b = append(b, byte(v.shape))
		for _, c := range v.cells() {
			b = AppendAll(b, Bytes(c.Qualifier), Int(c.Timestamp), Bytes(c.Value))
		}
	}
	return b
}

// AppendAll encodes values one after another.
func AppendAll(b []byte, values ...Value) []byte {
	for _, v := range values {
		b = Append(b, v)
	}
	return b
}

// AppendKey is Append, but gives values that belong to one group the same bytes.
func AppendKey(b []byte, v Value) []byte {
	switch {
	case v.form == list:
		b = binary.AppendVarint(append(b, byte(list)), v.n)
		for _, member := range v.List() {
			b = AppendKey(b, member)
		}
		return b
	case v.IsNaN():
		v = Float(math.NaN())
	case v.form == float && v.Float() == 0:
		v = Float(0)
	}
	return Append(b, v)
}

// Reader decodes what Append wrote. The values borrow the encoded bytes. After
// a failure it yields NULLs.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads from the start of data.
func NewReader(data []byte) *Reader { return &Reader{rest: data} }

// More reports whether bytes remain.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Err is set if any read has failed.
func (r *Reader) Err() error {
	if r.failed {
		return errors.New("malformed encoding of SQL values")
	}
	return nil
}

func (r *Reader) fail() Value {
	r.rest, r.failed = nil, true
	return Null()
}

func (r *Reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail()
		return make([]byte, n)
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// Next decodes one value.
func (r *Reader) Next() Value {
	form := form(r.take(1)[0])
	switch form {
	case null:
		return Null()
	case float:
		return Float(math.Float64frombits(binary.LittleEndian.Uint64(r.take(8))))
	}
	n, size := binary.Varint(r.rest)
	if size <= 0 {
		return r.fail()
	}
	r.take(size)
	if form == integer {
		return Int(n)
	}
	if n < 0 || n > int64(len(r.rest)) {
		return r.fail()
	}
	switch form {
	case text:
		return Bytes(r.take(int(n)))
	case list, pairs:
		var members []Value // grown, not sized, since a client may have forged n
		for ; n > 0 && !r.failed; n-- {
			members = append(members, r.Next())
		}
		v := List(members)
		v.form = form
		return v
	case family:
		var cells []cell.Cell
		shape := Shape(r.take(1)[0])
		for ; n > 0 && !r.failed; n-- {
			cells = append(cells, cell.Cell{Qualifier: r.Next().Bytes(), Timestamp: r.Next().Int(), Value: r.Next().Bytes()})
		}
		return Family(cells, shape)
	}
	return r.fail()
}
