package memtable

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// awkwardKeys differ around the end of what the index holds, and by trailing zeros.
func awkwardKeys(random *rand.Rand, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		key := []byte(strings.Repeat("\x00", random.IntN(4)*7))
		for range 1 + random.IntN(9) {
			key = append(key, "\x00\x01\x18\xff"[random.IntN(4)])
		}
		keys[i] = string(key)
	}
	return keys
}

func TestSeeksAgreeWithASortedList(t *testing.T) {
	for name, arrange := range map[string]func([]string){
		"at random": func([]string) {},
		"ascending": slices.Sort[[]string],
		"half each": func(keys []string) { slices.Sort(keys[:len(keys)/2]) },
		"in batches": func(keys []string) {
			slices.Sort(keys)
			batches := slices.Collect(slices.Chunk(slices.Clone(keys), 37))
			rand.New(rand.NewPCG(1, 0)).Shuffle(len(batches), func(i, j int) { batches[i], batches[j] = batches[j], batches[i] })
			copy(keys, slices.Concat(batches...))
		},
		"descending": func(keys []string) { slices.Sort(keys); slices.Reverse(keys) },
	} {
		random, m := rand.New(rand.NewPCG(2, 0)), New()
		keys := awkwardKeys(random, 10_000)
		arrange(keys)
		for i, key := range keys {
			m.Add([]byte(key), oneCell("q", key, i), nil)
		}
		keys = slices.Compact(slices.Sorted(slices.Values(keys)))
		padded := slices.Concat([]string{""}, keys, []string{""})
		var it Iterator
		it.Reset(m, false)
		for _, key := range append(awkwardKeys(random, 5000), keys...) {
			i, exists := slices.BinarySearch(keys, key)
			if found := it.Find([]byte(key)); found != exists || found && cellsOf(&it)["q"] != key {
				t.Fatalf("%s: Find(%q) is %t", name, key, found)
			}
			if before, from := it.SeekBefore([]byte(key)), it.Seek([]byte(key)); string(before) != padded[i] || string(from) != padded[i+1] {
				t.Fatalf("%s: %q lies between %q and %q, not %q and %q", name, key, padded[i], padded[i+1], before, from)
			}
		}
	}
}

func TestReadersFindEveryEarlierRowWhileTheIndexChanges(t *testing.T) {
	const rows = 2000
	for seed := range uint64(30) {
		random, m := rand.New(rand.NewPCG(seed, 0)), New()
		keys := make([][]byte, rows)
		for i := range keys {
			// The range grows, so that some rows are the last.
			keys[i] = fmt.Appendf(nil, "%06d.%d.", i+random.IntN(20)-random.IntN(2)*random.IntN(i+1), i)
		}
		var added atomic.Int64
		var readers sync.WaitGroup
		readers.Go(func() {
			var it Iterator
			it.Reset(m, false)
			for i := 0; added.Load() < rows; i++ {
				n := int(added.Load())
				if n == 0 {
					continue
				}
				key := keys[n-1-i%min(n, 50)]
				if !it.Find(key) || !bytes.Equal(it.at.key, key) ||
					!bytes.Equal(it.Seek(key[:len(key)-1]), key) || !bytes.Equal(it.SeekBefore(append(slices.Clip(key), 0)), key) {
					t.Errorf("row %s was missed", key)
					return
				}
			}
		})
		for i, key := range keys {
			m.Add(key, oneCell("q", "v", i), nil)
			added.Add(1)
		}
		readers.Wait()
	}
}
