package memtable

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/commitlog"
	"github.com/tepuidb/tepui/storage/run"
	"github.com/tepuidb/tepui/storage/store"
)

func oneCell(qualifier, value string, sequence int) []byte {
	var b run.Builder
	b.Column(&run.Column{Slot: run.ColumnSlot(cell.FirstFamily), Qualifier: []byte(qualifier)})
	b.Entry(&run.Entry{Sequence: cell.Sequence(sequence), Since: cell.Sequence(sequence), Value: []byte(value)})
	return b.Bytes
}

func cellsOf(it *Iterator) map[string]string {
	cells := map[string]string{}
	var w run.Walker
	for it.AddTo(&w); w.Next(); {
		cells[string(w.Column.Qualifier)] = string(w.Entry().Value)
	}
	return cells
}

func readRow(m *Memtable, key string, pending bool) map[string]string {
	var it Iterator
	it.Reset(m, pending)
	it.Seek([]byte(key))
	return cellsOf(&it)
}

func TestRowsComeBackInOrderBothWays(t *testing.T) {
	random, m, want := rand.New(rand.NewPCG(1, 0)), New(), map[string]map[string]string{}
	for i := range 20_000 {
		key, qualifier := fmt.Sprint(random.IntN(1+random.IntN(500))), fmt.Sprint(random.IntN(300))
		if want[key] == nil {
			want[key] = map[string]string{}
		}
		want[key][qualifier] = fmt.Sprint(i)
		m.Add([]byte(key), oneCell(qualifier, fmt.Sprint(i), i), nil)
	}
	var it Iterator
	it.Reset(m, false)
	var forwards, backwards []string
	for key := it.Seek(nil); key != nil; key = it.Next() {
		if forwards = append(forwards, string(key)); !maps.Equal(cellsOf(&it), want[string(key)]) {
			t.Fatalf("row %s differs", key)
		}
	}
	for key := it.SeekBefore(nil); key != nil; key = it.Previous() {
		backwards = append(backwards, string(key))
	}
	slices.Reverse(backwards)
	if keys := slices.Sorted(maps.Keys(want)); !slices.Equal(forwards, keys) || !slices.Equal(backwards, keys) {
		t.Fatalf("got %d rows forwards and %d backwards, want %d", len(forwards), len(backwards), len(keys))
	}
}

// flakyLog fails its appends when told to.
type flakyLog struct {
	store.Log
	err error
}

func (l *flakyLog) Append(context.Context, []byte) (store.Position, error) { return 1, l.err }

func TestReadersSeeOnlyDurableWrites(t *testing.T) {
	file := new(flakyLog)
	log, m := commitlog.New(t.Context(), file, new(atomic.Int64)), New()
	for i, fate := range []error{nil, errors.New("no sync"), nil, nil, errors.New("no sync")} {
		before := map[string]string{}
		if i > 0 {
			before = readRow(m, "row", false)
		}
		commit, _ := log.Append(nil, nil)
		m.Add([]byte("row"), oneCell(fmt.Sprint(i), "v", i), commit)
		after := readRow(m, "row", true)
		if len(after) != len(before)+1 || !maps.Equal(readRow(m, "row", false), before) {
			t.Fatalf("write %d, pending: a writer sees %v and a reader %v", i, after, readRow(m, "row", false))
		}
		if file.err = fate; log.Wait(commit) != nil {
			after = before
		}
		if got := readRow(m, "row", false); !maps.Equal(got, after) || !maps.Equal(readRow(m, "row", true), after) {
			t.Fatalf("write %d, settled: got %v, want %v", i, got, after)
		}
	}
}

func TestAHotRowStaysSmallAndWholeUnderReaders(t *testing.T) {
	const writes = 20_000
	m := New()
	m.Add([]byte("hot"), oneCell("q", "00000", 0), nil)
	var readers sync.WaitGroup
	readers.Go(func() {
		for last := ""; last < fmt.Sprint(writes); {
			value := readRow(m, "hot", false)["q"]
			if value < last {
				t.Errorf("read %q after %q", value, last)
				return
			}
			last = value
		}
	})
	for i := 1; i <= writes; i++ {
		m.Add([]byte("hot"), oneCell("q", fmt.Sprintf("%05d", i), i), nil)
	}
	readers.Wait()
	if m.Bytes() > 1000 {
		t.Errorf("one cell takes %d bytes", m.Bytes())
	}
}
