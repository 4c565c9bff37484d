package coord

import (
	"runtime"
	"sync"
	"weak"
)

// Decoded remembers what files' contents decode to, so that an unchanged file
// keeps one value across views. An entry goes with the last view that has that
// version of the file.
type Decoded[T any] struct {
	values sync.Map // the address of the contents, which never change, to *T
}

// Of returns the value of contents that are not empty. The value must not point into them.
func (d *Decoded[T]) Of(data []byte, decode func() *T) *T {
	key := weak.Make(&data[0])
	if value, ok := d.values.Load(key); ok {
		return value.(*T)
	}
	value, loaded := d.values.LoadOrStore(key, decode())
	if !loaded {
		runtime.AddCleanup(&data[0], func(key weak.Pointer[byte]) { d.values.Delete(key) }, key)
	}
	return value.(*T)
}
