package control_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/tepuidb/tepui/server/control"
)

func TestEveryByteOfAKeyPrintsVisiblyAndParsesBack(t *testing.T) {
	key := control.Key(`\x41`)
	for b := range 256 {
		key = append(key, byte(b))
	}
	var parsed control.Key
	if err := parsed.UnmarshalText([]byte(key.String())); err != nil || !bytes.Equal(parsed, key) {
		t.Errorf("%s parses as %s, %v", key, parsed, err)
	}
	if strings.ContainsFunc(key.String(), func(r rune) bool { return r <= ' ' || r > '~' }) {
		t.Errorf("%q is not all visible", key.String())
	}
}

func TestBadEscapesAreRefused(t *testing.T) {
	for _, text := range []string{`\`, `a\x`, `\x4`, `\x4g`, `\n`, `\y41`} {
		if err := new(control.Key).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
