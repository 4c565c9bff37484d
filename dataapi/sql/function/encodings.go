package function

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

func addEncodings(l library) {
	for _, codec := range []struct {
		name   string
		encode func([]byte) string
		decode func(string) ([]byte, error)
	}{
		{"HEX", hex.EncodeToString, func(s string) ([]byte, error) { return hex.DecodeString(strings.Repeat("0", len(s)%2) + s) }},
		{"BASE64", base64.StdEncoding.EncodeToString, func(s string) ([]byte, error) {
			return base64.RawStdEncoding.DecodeString(strings.TrimRight(s, "="))
		}},
		{"BASE32", base32.StdEncoding.EncodeToString, func(s string) ([]byte, error) {
			return base32.StdEncoding.DecodeString(strings.ToUpper(s) + strings.Repeat("=", -len(s)&7))
		}},
	} {
		l.scalar("TO_"+codec.name, "bytes -> string", func(a []Value) (Value, error) { return okText(codec.encode(a[0].Bytes())) })
		l.scalar("FROM_"+codec.name, "string -> bytes", func(a []Value) (Value, error) {
			decoded, err := codec.decode(a[0].Text())
			if err != nil {
				return fail("Failed to decode invalid %s string", strings.ToLower(codec.name))
			}
			return value.Bytes(decoded), nil
		})
	}
	l.scalar("SAFE_CONVERT_BYTES_TO_STRING", "bytes -> string", func(a []Value) (Value, error) {
		// Mapping decodes each bad byte as U+FFFD.
		return okText(strings.Map(func(r rune) rune { return r }, a[0].Text()))
	})
	addCodePoints(l)
}

func addCodePoints(l library) {
	first := func(u units, s string) int64 {
		if s == "" {
			return 0
		}
		return int64(u.split(s[:u.offset(s, 1)])[0])
	}
	l.textual("UNICODE", "string -> int", func(u units, s string, _ []Value) (Value, error) { return okInt(first(u, s)) })
	l.textual("ASCII", "S -> int", func(u units, s string, _ []Value) (Value, error) {
		if u && first(u, s) > unicode.MaxASCII {
			return fail("Argument to ASCII must start with an ASCII character")
		}
		return okInt(first(u, s))
	})
	l.textual("TO_CODE_POINTS", "S -> [int]", func(u units, s string, _ []Value) (Value, error) {
		if u.count(s) > maxElements {
			return tooMany("TO_CODE_POINTS")
		}
		var points []Value
		for _, r := range u.split(s) {
			points = append(points, value.Int(int64(r)))
		}
		return okList(points)
	})
	l.scalar("CHR", "int -> string", func(a []Value) (Value, error) {
		if a[0].Int() == 0 {
			return okText("")
		}
		return fromCodePoints(characters, a)
	})
	l.scalar("CODE_POINTS_TO_STRING", "[int] -> string", func(a []Value) (Value, error) { return fromCodePoints(characters, a[0].List()) })
	l.scalar("CODE_POINTS_TO_BYTES", "[int] -> bytes", func(a []Value) (Value, error) { return fromCodePoints(!characters, a[0].List()) })
}

func fromCodePoints(u units, points []Value) (Value, error) {
	list := make([]rune, len(points))
	for i, point := range points {
		if point.IsNull() {
			return okNull()
		}
		list[i] = rune(point.Int())
		if int64(list[i]) != point.Int() || !utf8.ValidRune(list[i]) || !bool(u) && list[i] > 0xff {
			return fail("Invalid codepoint %d", point.Int())
		}
	}
	return u.join(list)
}
