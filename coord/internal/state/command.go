package state

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

// MaxTxnBytes bounds the paths and data of one transaction.
const MaxTxnBytes = 16 << 20

// Condition holds if the file at Path has this Version; 0 means that it is absent.
type Condition struct {
	Path    string
	Version Index
}

// Put creates or replaces a file. An ephemeral file belongs to the session
// that put it last, and vanishes with it.
type Put struct {
	Path      string
	Data      []byte `json:",omitempty"`
	Ephemeral bool   `json:",omitempty"`
}

// Txn deletes and then puts files, atomically, if all its conditions hold.
type Txn struct {
	If     []Condition `json:",omitempty"`
	Put    []Put       `json:",omitempty"`
	Delete []string    `json:",omitempty"`
}

// Validate refuses a transaction that the log cannot carry.
func (t *Txn) Validate() error {
	var err error
	size := 0
	check := func(path string) {
		size += len(path)
		if path == "" {
			err = errors.New("a path is empty")
		} else if !utf8.ValidString(path) {
			err = fmt.Errorf("path %.100q is not UTF-8", path)
		}
	}
	for _, c := range t.If {
		check(c.Path)
	}
	for _, p := range t.Put {
		check(p.Path)
		size += len(p.Data)
	}
	for _, path := range t.Delete {
		check(path)
	}
	if size > MaxTxnBytes {
		return fmt.Errorf("a transaction of %d bytes is over the limit of %d", size, MaxTxnBytes)
	}
	return err
}

// Command is one entry of the log. With no operation set it is a barrier.
type Command struct {
	// ID is random, and the same in every attempt at the command.
	ID uint64
	// Term, if set, voids the command unless it is logged in that raft term.
	Term uint64 `json:",omitempty"`

	// Cluster names the cluster, unless it has a name.
	Cluster string      `json:",omitempty"`
	Open    *Open       `json:",omitempty"`
	End     []SessionID `json:",omitempty"`
	Commit  *Commit     `json:",omitempty"`
}

// Open starts a session, and ends any other with the same non-empty Node.
type Open struct{ Node string }

// Commit runs a transaction at most once, however often it is logged.
type Commit struct {
	Session SessionID
	// Serial numbers the session's commits. The client no longer waits for any
	// below Floor, so their results can go.
	Serial, Floor uint64
	Txn           Txn
}

// Outcome is what became of a command.
type Outcome uint8

// The outcomes are stored in snapshots.
const (
	Done     Outcome = iota
	Conflict         // a condition failed
	Expired          // the session ended first
	Void             // not run now; whether an earlier attempt ran is not known
)

// Result answers a command.
type Result struct {
	Outcome Outcome
	// Index is that of the tree just after the command; for Open, the session's id.
	Index Index
}
