package hll

import (
	"encoding/binary"
	"math/bits"
)

const (
	k0 uint64 = 0xa5b85c5e198ed849
	k1 uint64 = 0x8d58ac26afe12e47
	k2 uint64 = 0xc47b6e9e3a970ed3
	k3 uint64 = 0xc6a4a7935bd1e995
)

// fingerprint is Fingerprint2011, the hash that ZetaSketch uses. Sketches made
// elsewhere merge with ours only if it agrees bit for bit.
func fingerprint(b []byte) uint64 {
	n := len(b)
	var body uint64
	switch {
	case n <= 32:
		body = hashShort(b)
	case n <= 64:
		body = hashMedium(b)
	default:
		body = hashLong(b)
	}
	first, last := k0, k0
	if n >= 8 {
		first = word(b, 0)
	}
	if n > 8 {
		last = word(b, n-8)
	}
	h := mixPair(body+last, first)
	if h < 2 {
		h -= 2
	}
	return h
}

func word(b []byte, at int) uint64 { return binary.LittleEndian.Uint64(b[at:]) }
func ror(x uint64, k int) uint64   { return bits.RotateLeft64(x, -k) }
func mix(x uint64) uint64          { return x ^ x>>47 }
func mixPair(a, b uint64) uint64   { return mix((a^mix((a^b)*k3))*k3) * k3 }

func hashShort(b []byte) uint64 {
	h := k0 ^ k1 ^ k2 ^ uint64(len(b))*k3
	for ; len(b) >= 8; b = b[8:] {
		h = (h ^ mix(word(b, 0)*k3)*k3) * k3
	}
	if len(b) > 0 {
		var padded [8]byte
		copy(padded[:], b)
		h = (h ^ word(padded[:], 0)) * k3
	}
	return mix(mix(h) * k3)
}

func hashMedium(b []byte) uint64 {
	half := func(a, z, e, f uint64) (uint64, uint64) {
		return a + e + f + z, ror(a+z, 52) + ror(a+e+f, 31) + ror(a, 37) + ror(a+e, 7)
	}
	n := len(b)
	u0, u1 := half(word(b, 0)+(uint64(n)+word(b, n-16))*k0, word(b, 24), word(b, 8), word(b, 16))
	v0, v1 := half(word(b, 16)+word(b, n-32), word(b, n-8), word(b, n-24), word(b, n-16))
	return mix(mix((u0+v1)*k2+(v0+u1)*k0)*k0+u1) * k2
}

func hashLong(b []byte) uint64 {
	block := func(at int, seedA, seedB uint64) (uint64, uint64) {
		c := seedA + word(b, at)
		d := c + word(b, at+8) + word(b, at+16)
		last := word(b, at+24)
		return d + last, ror(seedB+c+last, 51) + ror(d, 23) + c
	}
	n := len(b)
	t := word(b, n-16) ^ k1
	v0, v1 := block(n-64, uint64(n), t)
	w0, w1 := block(n-32, uint64(n)*k1, k0)
	z := (word(b, n-56) ^ k0) + mix(v1)*k1
	x := ror(z+word(b, 0), 39) * k1
	y := ror(t, 33) * k1
	for at := 0; at+64 < n; at += 64 {
		x = ror(x+y+v0+word(b, at+16), 37)*k1 ^ w1
		y = ror(y+v1+word(b, at+48), 42)*k1 ^ v0
		z = ror(z^w0, 33)
		v0, v1 = block(at, v1*k1, x+w0)
		w0, w1 = block(at+32, z+w1, y)
		x, z = z, x
	}
	return mixPair(mixPair(v0, w0)+mix(y)*k1+z, mixPair(v1, w1)+x)
}
