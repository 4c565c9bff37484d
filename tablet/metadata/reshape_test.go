package metadata

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

const (
	userTable = 16
	// keys are all the rows that the tests' table has.
	keys = "abcd"
)

// scene is a table's rows in METADATA, and the file that each key must be read from.
type scene struct {
	*Table
	t     *testing.T
	ctx   context.Context
	rows  map[string][]byte
	truth map[byte]string
}

// newScene makes one tablet with no server, and splits it at each key.
func newScene(t *testing.T, splits string) *scene {
	s := &scene{t: t, ctx: t.Context(), rows: map[string][]byte{}, truth: map[byte]string{}}
	s.Table = tableOn(s.rows, always)
	s.must(s.compact(s.Table, &Descriptor{Table: userTable}))
	for i := range len(splits) {
		s.must(s.split(s.Table, s.tablets()[i], splits[i]))
	}
	return s
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) all() []*Descriptor {
	rows, err := s.Rows(s.ctx, userTable, cell.Range{})
	s.must(err)
	return rows
}

func (s *scene) tablets() []*Descriptor { return Tablets(s.all()) }

// stopAfter is an actor that dies once it has read or written so many rows.
func (s *scene) stopAfter(steps int) *Table {
	return tableOn(s.rows, func() bool { steps--; return steps >= 0 })
}

// compact gives a tablet a new file, in place of all that it had.
func (s *scene) compact(table *Table, d *Descriptor) error {
	d = d.Clone()
	name := fmt.Sprint(rand.Uint64())
	d.Groups = []Group{{Name: "g", Families: []cell.FamilyID{1}, Files: []File{{Name: name, Rows: d.Range}}}}
	err := table.Apply(s.ctx, Replace(d))
	for _, key := range []byte(keys) {
		if err == nil && d.Range.Contains([]byte{key}) {
			s.truth[key] = name
		}
	}
	return err
}

func (s *scene) beginSplit(table *Table, d *Descriptor, key byte) (Change, error) {
	halves := []*Descriptor{d.Clone(), d.Clone()}
	halves[0].Range.End, halves[1].Range.Start = []byte{key}, []byte{key}
	for _, half := range halves {
		for i, f := range half.Groups[0].Files {
			half.Groups[0].Files[i].Rows = f.Rows.Intersect(half.Range)
		}
	}
	return table.BeginSplit(s.ctx, halves[0], halves[1])
}

func (s *scene) split(table *Table, d *Descriptor, key byte) error {
	commit, err := s.beginSplit(table, d, key)
	if err == nil {
		err = table.Apply(s.ctx, commit)
	}
	if err == nil {
		_, _, err = table.FinishSplit(s.ctx, commit.New)
	}
	return err
}

func (s *scene) setServer(table *Table, d *Descriptor, server api.ServerID) error {
	d = d.Clone()
	d.Server = server
	return table.Apply(s.ctx, Replace(d))
}

// finish completes the splits and merges that some rows show, as a master does.
func (s *scene) finish(table *Table, rows []*Descriptor) (err error) {
	rows = slices.DeleteFunc(rows, func(d *Descriptor) bool { return d.Merged })
	for i := 0; i < len(rows) && err == nil; i++ {
		if rows[i].Child != nil {
			_, _, err = table.FinishSplit(s.ctx, rows[i])
		} else if rows[i].Merging && i+1 < len(rows) {
			err = table.Merge(s.ctx, rows[i], rows[i+1])
		}
	}
	return err
}

// check makes sure that each key has one tablet, which sees its latest file only.
func (s *scene) check() error {
	tablets := s.tablets()
	if !Tile(tablets) {
		return fmt.Errorf("%v do not tile", tablets)
	}
	for key, want := range s.truth {
		var seen []string
		d := tablets[slices.IndexFunc(tablets, func(d *Descriptor) bool { return d.Range.Contains([]byte{key}) })]
		for _, f := range d.Groups[0].Files {
			if f.Rows.Contains([]byte{key}) {
				seen = append(seen, f.Name)
			}
		}
		if !slices.Equal(seen, []string{want}) {
			return fmt.Errorf("row %c is read from %v, not %s", key, seen, want)
		}
	}
	return nil
}

// want checks that the table is sound and settled, with these boundaries.
func (s *scene) want(splits string) {
	s.t.Helper()
	s.must(s.check())
	var got strings.Builder
	for _, d := range s.tablets() {
		got.Write(d.Range.End)
	}
	if got.String() != splits || !Settled(s.all()) {
		s.t.Fatalf("split at %q, want %q; settled: %v", &got, splits, Settled(s.all()))
	}
}

func TestAChangeMayBeRepeatedButNotRevived(t *testing.T) {
	s := newScene(t, "")
	stale := s.tablets()[0]
	change := Replace(stale.Clone())
	s.must(s.Apply(s.ctx, change))
	s.must(s.Apply(s.ctx, change)) // as after a lost reply
	s.must(s.compact(s.Table, s.tablets()[0]))
	for _, late := range []Change{change, Replace(stale.Clone()), Replace(&Descriptor{Table: userTable})} {
		if err := s.Apply(s.ctx, late); !errors.Is(err, ErrConflict) {
			t.Errorf("a late change gave %v", err)
		}
	}
	s.must(s.Touch(s.ctx, stale))
	s.want("")
}

func TestASplitOrMergeCutShortIsFinishedOrUndone(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		do            func(s *scene, table *Table) error
		// decided is the step from which it goes through.
		decided int
	}{
		"split": {"", "c", func(s *scene, table *Table) error { return s.split(table, s.tablets()[0], 'c') }, 2},
		"merge": {"c", "", func(s *scene, table *Table) error { return table.Merge(s.ctx, s.tablets()[0], s.tablets()[1]) }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			for steps, err := 0, errStopped; err != nil; steps++ {
				s := newScene(t, c.before)
				err = c.do(s, s.stopAfter(steps))
				s.must(s.check())
				s.must(s.finish(s.Table, s.all()))
				if steps < c.decided {
					s.want(c.before)
				} else {
					s.want(c.after)
				}
			}
		})
	}
}

func TestALateFinishOfASplitBringsNoTabletBack(t *testing.T) {
	s := newScene(t, "")
	commit, err := s.beginSplit(s.Table, s.tablets()[0], 'c')
	s.must(err)
	s.must(s.Apply(s.ctx, commit))
	s.must(s.finish(s.Table, s.all()))
	s.must(s.Merge(s.ctx, s.tablets()[0], s.tablets()[1]))
	s.must(s.compact(s.Table, s.tablets()[0]))
	_, _, err = s.FinishSplit(s.ctx, commit.New)
	s.must(err)
	s.want("")
	s.must(s.split(s.Table, s.tablets()[0], 'c'))
	s.want("c")
}

func TestAMergeIsCalledOffIfTheUpperTabletIsTaken(t *testing.T) {
	s := newScene(t, "c")
	if err := s.stopAfter(1).Merge(s.ctx, s.tablets()[0], s.tablets()[1]); err == nil {
		t.Fatal("the merge was not cut short")
	}
	frozen := s.all()
	s.must(s.setServer(s.Table, s.tablets()[1], 1))
	s.must(s.finish(s.Table, s.all()))
	s.must(s.setServer(s.Table, s.tablets()[1], 0))
	if err := s.finish(s.Table, frozen); !errors.Is(err, ErrConflict) {
		t.Errorf("a master that woke up got %v", err)
	}
	s.want("c")
}

func TestAMergedTabletIsNotSteadyWhileTheLowerRowRemains(t *testing.T) {
	s := newScene(t, "c")
	if err := s.stopAfter(2).Merge(s.ctx, s.tablets()[0], s.tablets()[1]); err == nil {
		t.Fatal("the merge was not cut short")
	}
	for _, want := range []bool{false, true} {
		if steady, err := s.Steady(s.ctx, s.tablets()[0]); err != nil || steady != want {
			t.Fatalf("steady: %v, %v", steady, err)
		}
		s.must(s.finish(s.Table, s.all()))
	}
}

// The servers of act's tablets. One that has begun a split is as good as dead:
// its halves wait for a master to see the table settled.
const (
	serving api.ServerID = iota + 1
	splitting
)

// act is one thing that a master or a tablet server might do.
func (s *scene) act(table *Table, rng *rand.Rand) error {
	rows, err := table.Rows(s.ctx, userTable, cell.Range{})
	tablets := Tablets(rows)
	if err != nil || len(tablets) == 0 {
		return err
	}
	if rng.IntN(4) == 0 {
		return s.finish(table, rows)
	}
	i := rng.IntN(len(tablets))
	d, key := tablets[i], keys[1+rng.IntN(len(keys)-1)]
	if steady, err := table.Steady(s.ctx, d); !steady || d.Server == splitting && !Settled(rows) {
		return err
	}
	switch choice := rng.IntN(3); {
	case d.Server == 0 && choice > 0 && i+1 < len(tablets):
		if steady, err := table.Steady(s.ctx, tablets[i+1]); !steady {
			return err
		}
		return table.Merge(s.ctx, d, tablets[i+1])
	case d.Server == 0:
		return s.setServer(table, d, serving)
	case d.Server == serving && choice == 0:
		return s.compact(table, d)
	case d.Server == serving && d.Range.Contains([]byte{key}) && d.Range.Contains([]byte{key - 1}):
		d = d.Clone()
		d.Server = splitting
		return s.split(table, d, key)
	}
	return s.setServer(table, d, 0)
}

// Actors take turns row by row, and one may sleep through any number of turns.
func TestRacingActorsKeepEveryKeyInOneTablet(t *testing.T) {
	for seed := range uint64(20) {
		s, rng := newScene(t, "bc"), rand.New(rand.NewPCG(seed, 0))
		var turns []func() (struct{}, bool)
		var stops []func()
		for range 5 {
			turn, stop := iter.Pull(func(yield func(struct{}) bool) {
				table := tableOn(s.rows, func() bool { return yield(struct{}{}) })
				for !errors.Is(s.act(table, rng), errStopped) {
					continue
				}
			})
			turns, stops = append(turns, turn), append(stops, stop)
		}
		var err error
		for step, actor := 0, 0; step < 1000 && err == nil; step++ {
			if rng.IntN(6) == 0 {
				actor = rng.IntN(1 + rng.IntN(len(turns)))
			}
			turns[actor]()
			err = s.check()
		}
		for _, stop := range stops {
			stop()
		}
		if err = errors.Join(err, s.finish(s.Table, s.all()), s.check()); err != nil || !Settled(s.all()) {
			t.Fatalf("seed %d: %v; settled: %v", seed, err, Settled(s.all()))
		}
	}
}
