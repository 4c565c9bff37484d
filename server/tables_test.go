package server

import (
	"fmt"
	"sync"
	"testing"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/store/storetest"
)

func TestOneIDStaysReservedAndIsNotUsedPastItsSession(t *testing.T) {
	node, err := Start(t.Context(), Config{})
	storetest.Check(t, err)
	defer node.Close()
	create := func(name string) cell.TableID {
		table, err := node.tables.Create(t.Context(), &catalog.Table{Name: name, Unit: cell.Millis}, nil, nil)
		if err != nil {
			t.Error(err)
			return 0
		}
		return table.ID
	}
	spare := func() cell.TableID {
		snapshot, err := node.catalog.Snapshot(t.Context())
		storetest.Check(t, err)
		var reserved []cell.TableID
		for id := range snapshot.LastTable() + 1 {
			if snapshot.Reserved(id) {
				reserved = append(reserved, id)
			}
		}
		if len(reserved) != 1 {
			t.Fatalf("the reserved ids are %v", reserved)
		}
		return reserved[0]
	}

	var creating sync.WaitGroup
	for i := range 16 {
		creating.Go(func() { create(fmt.Sprint("table", i)) })
	}
	creating.Wait()
	if want, got := spare(), create("next"); got != want {
		t.Errorf("the table has id %d, not the reserved %d", got, want)
	}

	// The id is gone with the session, and the master may then sweep what is under it.
	lost := spare()
	session, err := node.coord.Session(t.Context())
	storetest.Check(t, err)
	storetest.Check(t, session.End(t.Context()))
	if id := create("later"); id <= lost {
		t.Errorf("the table has id %d, although %d was lost", id, lost)
	}
}
