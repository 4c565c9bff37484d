package keyvalue

import (
	"bytes"
	"errors"
	"reflect"
	"testing"
)

var sample = Append(nil, &Cell{Row: []byte("r"), Family: []byte("f"), Qualifier: []byte("q"), Timestamp: 7, Type: 4, Value: []byte("v")})

func TestLayout(t *testing.T) {
	const want = "\x00\x00\x00\x18\x00\x00\x00\x0f\x00\x00\x00\x01\x00\x01r\x01fq\x00\x00\x00\x00\x00\x00\x00\x07\x04v"
	if string(sample) != want {
		t.Errorf("the cell is encoded as %q", sample)
	}
}

func FuzzNext(f *testing.F) {
	f.Add(sample)
	f.Add(sample[:len(sample)-1])
	f.Add(bytes.Repeat([]byte{0xFF}, 40))
	f.Fuzz(func(t *testing.T, block []byte) {
		var first, again Cell
		rest, err := Next(block, &first)
		if err != nil {
			return
		}
		if _, err := Next(Append(nil, &first), &again); err != nil || !reflect.DeepEqual(first, again) || Size(block) != len(block)-len(rest) {
			t.Errorf("%+v comes back as %+v, %v", first, again, err)
		}
	})
}

func FuzzCompressors(f *testing.F) {
	f.Add(sample)
	for _, c := range Compressors {
		f.Add(c.Compress(bytes.Repeat(sample, 20)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for class, c := range Compressors {
			if out, _ := c.Expand(data, 1000); len(out) > 1000 {
				t.Errorf("%s made %d bytes", class, len(out))
			}
			compressed := c.Compress(data)
			if out, err := c.Expand(compressed, len(data)); err != nil || !bytes.Equal(out, data) {
				t.Errorf("%s gives back %q, %v", class, out, err)
			}
			if _, err := c.Expand(compressed, len(data)-1); len(data) > 0 && !errors.Is(err, errTooLarge) {
				t.Errorf("%s passes its limit with %v", class, err)
			}
		}
	})
}
