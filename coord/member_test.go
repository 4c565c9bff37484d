package coord

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tepuidb/tepui/coord/internal/raftstore"
)

// compact writes more than the log keeps, and has each member take a snapshot.
func compact(t *testing.T, c *Client, members ...*Member) {
	for i := range trailingEntries + 50 {
		must(c.Commit(t.Context(), put(fmt.Sprint("/filler/", i%10), fmt.Sprint(i))))(t)
	}
	for _, m := range members {
		eventually(t, "a snapshot", func() bool { return m.raft.Snapshot().Error() == nil && must(m.store.FirstIndex())(t) > 10 })
	}
}

func TestRestartKeepsFilesAndEndsTheOldSession(t *testing.T) {
	for name, config := range map[string]MemberConfig{"disk": {Dir: t.TempDir()}, "memory": {State: NewMemoryState()}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config.lease = time.Hour // so that nothing here can rest on a timeout
			m := startAlone(t, config)
			c := connect(t, ClientConfig{Node: "node", Local: m})
			publish(t, c, lock("/lock"))
			publish(t, c, put("/in-snapshot", "1"))
			compact(t, c, m)
			publish(t, c, put("/in-log", "2"))
			old, before := session(t, c), view(t, c)
			check(t, m.Close())
			if config.Dir != "" {
				check(t, Verify(config.Dir))
			}

			config.Address = "elsewhere"
			c = connect(t, ClientConfig{Node: "node", Local: startAlone(t, config)})
			after := view(t, c)
			wantFile(t, after, "/in-snapshot", "1")
			wantFile(t, after, "/in-log", "2")
			if after.ClusterID() != before.ClusterID() || after.ClusterID() == "" {
				t.Fatalf("cluster %q became %q", before.ClusterID(), after.ClusterID())
			}
			if after.Alive(old.ID()) || session(t, c).ID() <= old.ID() {
				t.Fatal("the old session outlived the restart")
			}
			publish(t, c, lock("/lock"))
			if peers := must(c.Members(t.Context()))(t); len(peers) != 1 || peers[0] != (Peer{"solo", "elsewhere", true, true}) {
				t.Fatalf("members: %v", peers)
			}
		})
	}
}

func TestSnapshotsBoundTheLog(t *testing.T) {
	t.Parallel()
	m := startAlone(t, MemberConfig{lease: 200 * time.Millisecond})
	c := connect(t, ClientConfig{Local: m})
	for range snapshotEntries {
		publish(t, c, put("/file", ""))
	}
	eventually(t, "a shorter log", func() bool { return must(m.store.FirstIndex())(t) > snapshotEntries-trailingEntries })
}

type fillingDisk struct {
	raftstore.Backend
	full atomic.Bool
}

var errDiskFull = errors.New("no space left on device")

func (d *fillingDisk) StoreLogs(entries []*raft.Log) error {
	if d.full.Load() {
		return errDiskFull
	}
	return d.Backend.StoreLogs(entries)
}

func (d *fillingDisk) Set(key, value []byte) error {
	if d.full.Load() {
		return errDiskFull
	}
	return d.Backend.Set(key, value)
}

func TestLoneVoterKeepsItsLeaseOnAFullDisk(t *testing.T) {
	t.Parallel()
	disk := &fillingDisk{Backend: raft.NewInmemStore()}
	m := startAlone(t, MemberConfig{State: &MemoryState{backend: disk}})
	c := connect(t, ClientConfig{Local: m})
	publish(t, c, put("/file", "old"))
	s := session(t, c)
	fill := func() {
		disk.full.Store(true)
		if _, err := c.Commit(briefly(t), put("/file", "lost")); err == nil {
			t.Fatal("a commit succeeded on a full disk")
		}
		eventually(t, "raft stands for election", func() bool { return m.raft.State() == raft.Candidate })
	}

	fill()
	// A new client cannot open a session, and takes several leases to give up.
	_, err := connect(t, ClientConfig{Local: m, patience: time.Millisecond}).View(t.Context())
	wantError(t, err, ErrNoQuorum)
	wantMessage(t, err, errDiskFull.Error())
	wantFile(t, view(t, c), "/file", "old")
	wantFile(t, must(c.Sync(t.Context()))(t), "/file", "old")

	disk.full.Store(false)
	publish(t, c, put("/file", "new"))
	if session(t, c) != s {
		t.Fatal("the session did not survive")
	}
	fill() // Close must cope with that too
}

func TestBadConfigsAreRefused(t *testing.T) {
	for message, config := range map[string]MemberConfig{
		"an id and an address":   {ID: "a"},
		"both in a directory":    {ID: "a", Address: "x", Dir: t.TempDir(), State: NewMemoryState()},
		"not among the founders": {ID: "a", Address: "x", Bootstrap: []Peer{{ID: "b", Address: "y"}}},
		"of its own":             {ID: "a", Address: "x", Bootstrap: []Peer{{ID: "a", Address: "x"}, {ID: "b", Address: "x"}}},
	} {
		_, err := StartMember(config)
		wantMessage(t, err, message)
	}
}
