package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
)

// log feeds a machine.
type log struct {
	*Machine
	last Index
}

func (l *log) run(cmd Command) Result {
	l.last++
	return l.Run(l.last, 1, &cmd)
}

func (l *log) open(node string) SessionID {
	return SessionID(l.run(Command{ID: uint64(l.last + 1), Open: &Open{Node: node}}).Index)
}

func (l *log) restart(t *testing.T) {
	snapshot, err := l.Snapshot()
	if err != nil {
		t.Fatal(err)
	}
	l.Machine = NewMachine()
	if err := l.Restore(io.NopCloser(bytes.NewReader(encode(t, snapshot.(*image))))); err != nil {
		t.Fatal(err)
	}
}

func encode[T any](t *testing.T, value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func create(s SessionID, serial, floor uint64) Command {
	return Command{Commit: &Commit{Session: s, Serial: serial, Floor: floor, Txn: Txn{
		If: []Condition{{Path: "/lock"}}, Put: []Put{{Path: "/lock", Ephemeral: true}},
	}}}
}

func TestRepeatedCommandsRunOnce(t *testing.T) {
	l := &log{Machine: NewMachine()}
	expect := func(why string, cmd Command, want Result) {
		t.Helper()
		l.restart(t)
		if got := l.run(cmd); got != want {
			t.Fatalf("%s: got %+v, want %+v", why, got, want)
		}
	}
	s := l.open("node")
	expect("first try", create(s, 1, 1), Result{Done, 2})
	expect("second try", create(s, 1, 1), Result{Done, 2})
	expect("repeated open", Command{ID: 1, Open: &Open{Node: "node"}}, Result{Done, Index(s)})
	expect("another commit", create(s, 2, 2), Result{Conflict, 2})
	expect("straggler below the floor", create(s, 1, 1), Result{Outcome: Void})
	expect("verdict of an earlier reign", Command{Term: 7, End: []SessionID{s}}, Result{Outcome: Void})
	next := l.open("node")
	expect("retry after the end", create(s, 2, 2), Result{Conflict, 2})
	expect("first try after the end", create(s, 3, 2), Result{Expired, Index(next)})
	for range maxEnded {
		l.open("node")
	}
	expect("retry long after the end", create(s, 2, 2), Result{Outcome: Void})
	if len(l.sessions) != maxEnded+1 {
		t.Fatalf("%d sessions are remembered", len(l.sessions))
	}
}

func TestMirrorsFollowFromAnyDistance(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	l := &log{Machine: NewMachine()}
	l.run(Command{Cluster: "cluster"})
	path := func() string { return fmt.Sprint("/", random.IntN(40)) }
	mirrors := map[int]*Tree{1: NewTree(), 7: NewTree(), 2 * maxHistory: NewTree()} // by how often they update
	s, late := l.open(""), Update{}
	for step := range 3000 {
		switch random.IntN(400) {
		case 0:
			l.restart(t)
		case 1, 2, 3, 4:
			l.run(Command{End: []SessionID{s}})
			s = l.open("")
		default:
			l.run(Command{Commit: &Commit{Session: s, Serial: uint64(step), Floor: uint64(step), Txn: Txn{
				Delete: []string{path()},
				Put:    []Put{{Path: path(), Data: fmt.Append(nil, step), Ephemeral: step%2 == 0}},
			}}})
		}
		for period, mirror := range mirrors {
			if step%period != 0 {
				continue
			}
			var update Update
			if err := json.Unmarshal(encode(t, l.Since(mirror.Index())), &update); err != nil {
				t.Fatal(err)
			}
			mirrors[period], late = mirror.Advance(update).Advance(late), update
			if got, want := encode(t, mirrors[period].whole()), encode(t, l.Tree().whole()); !bytes.Equal(got, want) {
				t.Fatalf("step %d: the mirror is\n%s\nwant\n%s", step, got, want)
			}
		}
		for f := range l.Tree().List("") {
			if f.Owner != 0 && f.Owner != s {
				t.Fatalf("step %d: %s outlived session %d", step, f.Path, f.Owner)
			}
		}
	}
}
