package coord

import (
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"
)

func TestDecodedValueGoesWithItsBytes(t *testing.T) {
	var decoded Decoded[string]
	data := []byte(strings.Repeat("long enough for an allocation of its own", 2))
	decode := func() *string { return new(string(data)) }
	value := weak.Make(decoded.Of(data, decode))
	if runtime.GC(); decoded.Of(data, decode) != value.Value() {
		t.Fatal("the same bytes were decoded again")
	}
	data = nil
	for deadline := time.Now().Add(time.Minute); value.Value() != nil; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("the value is still held")
		}
	}
	runtime.KeepAlive(&decoded)
}
