package sstable

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/storage/cache"
	"github.com/tepuidb/tepui/storage/store/memstore"
)

func TestExpectedRowsAreFoundAsOthersAre(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	rows := numberedRows(300, "value")
	for i := range rows {
		rows[i].columns = 1 + random.IntN(2)*random.IntN(60) // some span blocks
	}
	for _, options := range []Options{{Uncompressed, 256, RowBloom}, {Snappy, 256, NoBloom}, {Snappy, 1024, ColumnBloom}} {
		data := encode(t, options, rows)
		onDisk, err := open(t, data, cache.New(1<<20))
		if err != nil {
			t.Fatal(err)
		}
		inMemory, err := openIn(t, memstore.New(), data, cache.New(1<<20))
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range []*Reader{onDisk, inMemory} {
			var it Iterator
			it.Reset(t.Context(), r, Normal)
			placed := 0
			for range 100 {
				// Odd numbers are absent, and the highest lie past the last row.
				numbers := random.Perm(2*len(rows) + 20)[:20]
				var keys [][]byte
				for _, n := range numbers {
					keys = append(keys, fmt.Appendf(nil, "%06d", n))
				}
				it.Expect(keys)
				placed += len(it.expected)
				for _, key := range keys[:1+random.IntN(len(keys))] {
					var want []byte
					if i := slices.IndexFunc(rows, func(r row) bool { return r.key == string(key) }); i >= 0 {
						want = rows[i].run()
					}
					if got := find(t, &it, string(key), nil); !bytes.Equal(got, want) {
						t.Fatalf("%+v: row %s is %x, not %x", options, key, got, want)
					}
				}
			}
			if placed == 0 {
				t.Errorf("%+v: no row was placed ahead", options)
			}
		}
	}
}

func TestExpectedRowsClaimRoomForOneRow(t *testing.T) {
	rows := numberedRows(16, strings.Repeat("v", 8<<10))
	var keys [][]byte
	for i := range rows {
		rows[i].columns = 128 // 1 MiB
		keys = append(keys, []byte(rows[i].key))
	}
	data := encode(t, Options{Uncompressed, BlockBytes, RowBloom}, rows)
	held := map[bool]int64{}
	for _, expect := range []bool{false, true} {
		r, err := open(t, data, cache.New(4<<20))
		if err != nil {
			t.Fatal(err)
		}
		var it Iterator
		for _, key := range keys { // each row's first block is cached
			it.Reset(t.Context(), r, Normal)
			it.Seek(key)
		}
		claim := &room.Claim{Pool: &room.Pool{Limit: 1 << 30}}
		it.Reset(room.WithClaim(t.Context(), claim), r, Normal)
		if expect {
			it.Expect(keys)
		}
		for _, key := range keys {
			find(t, &it, string(key), nil)
		}
		held[expect] = claim.Held()
	}
	if held[true] > 2*held[false] {
		t.Errorf("claims %d bytes with Expect, and %d without", held[true], held[false])
	}
}
