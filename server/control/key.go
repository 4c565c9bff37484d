package control

import (
	"encoding/hex"
	"fmt"
)

// Key is a row key. As text, JSON included, a backslash is \\ and any byte may
// be \xNN, as every byte but visible ASCII is when a Key is printed.
type Key []byte

func (k Key) String() string {
	text := make([]byte, 0, len(k))
	for _, b := range k {
		switch {
		case b == '\\':
			text = append(text, b, b)
		case b <= ' ' || b > '~':
			text = hex.AppendEncode(append(text, `\x`...), []byte{b})
		default:
			text = append(text, b)
		}
	}
	return string(text)
}

// MarshalText implements encoding.TextMarshaler.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Key) UnmarshalText(text []byte) (err error) {
	*k, err = ParseKey(string(text))
	return err
}

// ParseKey reads the text form of a key.
func ParseKey(text string) (Key, error) {
	var key Key
	for i := 0; i < len(text); {
		rest := text[i:]
		if rest[0] != '\\' {
			key, i = append(key, rest[0]), i+1
		} else if len(rest) >= 2 && rest[1] == '\\' {
			key, i = append(key, '\\'), i+2
		} else if decoded, _ := hex.DecodeString(rest[min(2, len(rest)):min(4, len(rest))]); len(decoded) == 1 && rest[1] == 'x' {
			key, i = append(key, decoded[0]), i+4
		} else {
			return nil, fmt.Errorf(`the backslash at byte %d of the key starts neither \\ nor \xNN`, i+1)
		}
	}
	return key, nil
}
