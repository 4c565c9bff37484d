package sstable

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tepuidb/tepui/internal/fuzztest"
	"github.com/tepuidb/tepui/storage/cache"
	"github.com/tepuidb/tepui/storage/run"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/storage/store/dirstore"
	"github.com/tepuidb/tepui/storage/store/storetest"
)

// row is a key with columns "0", "1", ... that each have the same versions.
type row struct {
	key      string
	columns  int
	versions []string
}

func column(i int) *run.Column {
	return &run.Column{Slot: run.ColumnSlot(8), Qualifier: fmt.Appendf(nil, "%03d", i)}
}

func (r row) writeTo(sink run.Sink) {
	for i := range r.columns {
		sink.Column(column(i))
		for j, value := range r.versions {
			sink.Entry(&run.Entry{Timestamp: int64(len(r.versions) - j), Sequence: 1, Since: 1, Value: []byte(value)})
		}
	}
}

func (r row) run() []byte {
	var b run.Builder
	r.writeTo(&b)
	return b.Bytes
}

func encode(t testing.TB, options Options, rows []row) []byte {
	var file bytes.Buffer
	w := NewWriter(&file, options)
	for _, r := range rows {
		w.Row([]byte(r.key))
		r.writeTo(w)
	}
	if _, err := w.Finish(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func open(t testing.TB, data []byte, c *cache.Cache) (*Reader, error) {
	s, err := dirstore.OpenFS(storetest.NewDisk(), "/store")
	if err != nil {
		t.Fatal(err)
	}
	return openIn(t, s, data, c)
}

func openIn(t testing.TB, s store.Store, data []byte, c *cache.Cache) (*Reader, error) {
	w, err := s.Create(t.Context(), "f.sst")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := w.Write(data); err != nil || w.Commit() != nil {
		t.Fatal("cannot store the file", err)
	}
	return Open(t.Context(), s, "f.sst", c, new(Counters))
}

func iterate(t testing.TB, options Options, rows []row, cacheBytes int64) *Iterator {
	r, err := open(t, encode(t, options, rows), cache.New(cacheBytes))
	if err != nil {
		t.Fatal(err)
	}
	it := new(Iterator)
	it.Reset(t.Context(), r, Normal)
	return it
}

// copyRow re-encodes the row that add brings to a walker.
func copyRow(add func(*run.Walker)) ([]byte, error) {
	var w run.Walker
	var b run.Builder
	for add(&w); w.Next(); {
		w.CopyColumn(&b, true, nil)
	}
	return b.Bytes, w.Err()
}

func find(t *testing.T, it *Iterator, key string, columns []run.Column) []byte {
	found, err := copyRow(func(w *run.Walker) {
		if err := it.Find([]byte(key), HashRow([]byte(key)), columns, w); err != nil {
			t.Fatal(err)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func numberedRows(n int, value string) (rows []row) {
	for i := range n {
		rows = append(rows, row{fmt.Sprintf("%06d", 2*i), 1, []string{value}})
	}
	return rows
}

func TestIteratorMatchesTheRowsWritten(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		rows := numberedRows(1+random.IntN(40), "")
		for i := range rows {
			rows[i].columns = 1 + random.IntN(1+random.IntN(30))
			rows[i].versions = slices.Repeat([]string{strings.Repeat("v", random.IntN(100))}, 1+random.IntN(5))
		}
		it := iterate(t, Options{Compression(seed % 3), 1 << random.IntN(13), Bloom(seed / 3 % 3)}, rows, 1<<random.IntN(20))
		for at, moves := -1, 0; moves < 300; moves++ {
			var key []byte
			target := random.IntN(2*len(rows) + 1)
			switch move := random.IntN(6); {
			case move == 0:
				key, at = it.SeekBefore(fmt.Appendf(nil, "%06d", target)), (target+1)/2-1
			case move == 1 || at < 0 || at >= len(rows):
				key, at = it.Seek(fmt.Appendf(nil, "%06d", target)), (target+1)/2
			case move < 4:
				key, at = it.Next(), at+1
			default:
				key, at = it.Previous(), at-1
			}
			var want row
			if at >= 0 && at < len(rows) {
				want = rows[at]
			}
			if string(key) != want.key || it.Err() != nil {
				t.Fatalf("seed %d: at %q (%v), want %q", seed, key, it.Err(), want.key)
			}
			if key != nil && random.IntN(2) == 0 {
				if got, err := copyRow(it.AddTo); err != nil || !bytes.Equal(got, want.run()) {
					t.Fatalf("seed %d: row %s differs (%v)", seed, want.key, err)
				}
			}
		}
	}
}

func TestOneColumnOfAWideRowReadsFewBlocks(t *testing.T) {
	it := iterate(t, Options{BlockBytes: 256}, []row{{"wide", 900, []string{strings.Repeat("value", 5)}}}, 1<<20)
	var w run.Walker
	it.Seek(nil)
	it.AddTo(&w)
	if !w.Next() || !w.Seek(8, []byte("700")) || string(w.Column.Qualifier) != "700" || w.Entry() == nil {
		t.Fatal("column 700 not found")
	}
	if reads := it.reader.counters.BlockReads.Load(); reads > 2 || it.reader.blocks < 50 {
		t.Errorf("read %d of %d blocks", reads, it.reader.blocks)
	}
}

func readAll(t testing.TB, data []byte) error {
	r, err := open(t, data, cache.New(1<<20))
	if err != nil {
		return err
	}
	return r.Verify(t.Context())
}

func TestEveryFlippedByteIsAnErrorThatNamesTheFile(t *testing.T) {
	rows := append(numberedRows(6, "some value"), row{"wide", 8, []string{"a", "b"}})
	good := encode(t, Options{Snappy, 64, RowBloom}, rows)
	if err := readAll(t, good); err != nil {
		t.Fatal(err)
	}
	for i := range good {
		bad := slices.Clone(good)
		bad[i] ^= 1 << (i % 8)
		for _, data := range [][]byte{bad, good[:i]} {
			if err := readAll(t, data); !errors.Is(err, store.ErrCorrupt) || !strings.Contains(err.Error(), "f.sst") {
				t.Fatalf("byte %d: %v", i, err)
			}
		}
	}
}

func TestAFutureVersionIsRefused(t *testing.T) {
	data := encode(t, Options{BlockBytes: 64}, numberedRows(1, "v"))
	footer := data[len(data)-footerBytes:]
	footer[21]++
	appendChecksum(footer[:footerBytes-4])
	if err := readAll(t, data); !errors.Is(err, store.ErrFutureFormat) {
		t.Fatal(err)
	}
}

func TestFiltersSpareReadsOfWhatIsAbsent(t *testing.T) {
	const n = 20_000
	it := iterate(t, Options{BlockBytes: 1024, Bloom: ColumnBloom}, numberedRows(n, "v"), 1<<20)
	misses := func(key func(i int) int, columns []run.Column) (count int) {
		for i := range n {
			it.at = noBlock
			find(t, it, fmt.Sprintf("%06d", key(i)), columns)
			if it.at != noBlock {
				count++
			}
		}
		return count
	}
	if count := misses(func(i int) int { return 2*i + 1 }, nil); count > n/1000 {
		t.Errorf("%d of %d absent rows took a block", count, n)
	}
	if count := misses(func(i int) int { return 2 * i }, []run.Column{*column(5)}); count > n/300 {
		t.Errorf("%d of %d absent columns took a block", count, n)
	}
	if find(t, it, "000010", []run.Column{*column(5), *column(0)}) == nil {
		t.Error("a column that is there was not found")
	}
}

func TestAFullScanLeavesHotRowsCached(t *testing.T) {
	rows := numberedRows(8000, strings.Repeat("v", 1000))
	it := iterate(t, Options{BlockBytes: 16 << 10, Bloom: RowBloom}, rows, 512<<10)
	reader, reads := it.reader, &it.reader.counters.BlockReads
	// The hot rows lie in more blocks than the cache can hold.
	readHot := func() int64 {
		before := reads.Load()
		for i := 0; i < len(rows); i += 200 {
			for _, j := range []int{i, i + 1} {
				it.Reset(t.Context(), reader, Normal)
				find(t, it, rows[j].key, nil)
			}
		}
		return reads.Load() - before
	}
	for range 5 {
		readHot()
	}
	warm := readHot()
	it.Reset(t.Context(), reader, Normal)
	for key := it.Seek(nil); key != nil; {
		key = it.Next()
	}
	if after := readHot(); warm > 8 || after > warm+4 {
		t.Errorf("80 hot rows took %d block reads before a scan and %d after", warm, after)
	}
}

func TestBlocksThatAreReadOftenGetIntoAFullCache(t *testing.T) {
	rows := numberedRows(8000, strings.Repeat("v", 1000))
	it := iterate(t, Options{BlockBytes: 16 << 10}, rows, 1<<20)
	reader := it.reader
	read := func(numbers ...int) (blockReads int64) {
		before := reader.counters.BlockReads.Load()
		for _, i := range numbers {
			it.Reset(t.Context(), reader, Normal)
			if key := it.Seek([]byte(rows[i].key)); string(key) != rows[i].key {
				t.Fatalf("sought %s and found %s", rows[i].key, key)
			}
		}
		return reader.counters.BlockReads.Load() - before
	}
	for i := 0; reader.cache.Blocks.HasRoom(); i++ {
		read(i)
	}
	hot := []int{3000, 5000, 7000}
	read(slices.Repeat(hot, 1000)...)
	if n := read(hot...); n > 0 {
		t.Errorf("%d of the hot blocks are not cached", n)
	}
	// Neither a slow read nor one of rows in order is left to chance.
	for i := range 100 {
		if !reader.worthCaching(10*i, time.Millisecond) || !reader.worthCaching(10*i+1, 0) {
			t.Fatalf("block %d or the next is turned away", 10*i)
		}
	}
}

func TestPinnedBlocksAreReadOnce(t *testing.T) {
	it := iterate(t, Options{BlockBytes: 1024}, numberedRows(1000, "value"), 1<<20)
	reader := it.reader
	for range 3 {
		it.Reset(t.Context(), reader, Pinned)
		for key := it.Seek(nil); key != nil; {
			key = it.Next()
		}
	}
	if reads := reader.counters.BlockReads.Load(); reads != int64(reader.blocks) {
		t.Errorf("%d reads of %d blocks", reads, reader.blocks)
	}
	if err := reader.Close(); err != nil || reader.cache.Pinned.Bytes() != 0 {
		t.Errorf("%d bytes stay pinned (%v)", reader.cache.Pinned.Bytes(), err)
	}
}

// The pages have a template of 24 KB around 4 KB of their own text.
func TestZstdDoublesGzipOnPagesOfOneSite(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	words := make([]string, 5000)
	for i := range words {
		for range 2 + random.IntN(8) {
			words[i] += string(rune('a' + random.IntN(26)))
		}
	}
	zipf := rand.NewZipf(random, 1.1, 2, uint64(len(words)-1))
	text := func(size int, format string) (s string) {
		for len(s) < size {
			s += fmt.Sprintf(format, words[zipf.Uint64()], words[zipf.Uint64()])
		}
		return s
	}
	header, footer := text(16<<10, `<li><a class="nav" href="/%s">%s</a></li>`), text(8<<10, `<p id="%s">%s</p>`)
	rows := numberedRows(200, "")
	var raw, gzipped int
	for i := range rows {
		page := header + text(4<<10, "%s %s ") + footer
		rows[i].versions = []string{page}
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		if _, err := w.Write([]byte(page)); err != nil || w.Close() != nil {
			t.Fatal("gzip failed", err)
		}
		raw, gzipped = raw+len(page), gzipped+out.Len()
	}
	stored := len(encode(t, Options{Zstd, ZstdBlockBytes, RowBloom}, rows))
	t.Logf("gzip, page by page: %.1f to 1; zstd SSTable: %.1f to 1", float64(raw)/float64(gzipped), float64(raw)/float64(stored))
	if 2*stored > gzipped {
		t.Errorf("stored %d bytes, against gzip's %d", stored, gzipped)
	}
}

// FuzzBlock gives its input a good checksum, so that it reaches the parsers.
func FuzzBlock(f *testing.F) {
	good := encode(f, Options{BlockBytes: 1 << 20}, append(numberedRows(3, "value"), row{"wide", 3, []string{"a", "b"}}))
	f.Add(good[:le.Uint64(good[len(good)-footerBytes:])-trailerBytes])
	f.Fuzz(func(t *testing.T, contents []byte) {
		fuzztest.LimitAllocation(t, len(contents), 4<<20)
		if checkBlock(contents) != nil {
			return
		}
		b := block(contents)
		for i := range b.len() {
			key, body := b.item(i)
			if b.search(key) > i {
				t.Fatalf("item %d is out of order", i)
			}
			b.handle(i)
			if _, err := copyRow(func(w *run.Walker) { w.Add(&run.Piece{Bytes: body}) }); err != nil && !errors.Is(err, store.ErrCorrupt) {
				t.Fatal(err)
			}
		}
	})
}
