package catalog

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/storage/cell"
)

// Tx gathers the changes of one Update. Its reads come from the snapshot that
// the update began with, and do not show its own changes.
type Tx struct {
	*Snapshot
	changes  map[string]*coord.Put // nil deletes the file
	requires []coord.Condition
	reserved cell.TableID
}

func newTx(s *Snapshot) *Tx {
	return &Tx{Snapshot: s, changes: map[string]*coord.Put{}}
}

func (tx *Tx) put(path string, data []byte) { tx.changes[path] = &coord.Put{Path: path, Data: data} }

func idText(id cell.TableID) []byte { return fmt.Appendf(nil, "%x", uint64(id)) }

// Reserve gives out a new table id. Until Adopt or Abandon, or the end of this
// node's session, the master leaves the METADATA rows under that id alone.
func (tx *Tx) Reserve() cell.TableID {
	tx.reserved = max(tx.reserved, tx.LastTable()) + 1
	tx.put(lastTablePath, idText(tx.reserved))
	path := idPath(buildingPrefix, tx.reserved)
	tx.changes[path] = &coord.Put{Path: path, Ephemeral: true}
	return tx.reserved
}

// ReserveClone is Reserve for a table that will share another's files. The
// master deletes no file while the reservation lasts.
func (tx *Tx) ReserveClone() cell.TableID {
	id := tx.Reserve()
	tx.changes[idPath(buildingPrefix, id)].Data = []byte("clone")
	tx.put(lastClonePath, idText(id))
	return id
}

// Adopt puts a new table, whose id is still reserved.
func (tx *Tx) Adopt(t *Table) error {
	path := idPath(buildingPrefix, t.ID)
	file, ok := tx.view.Get(path)
	if !ok {
		return errors.New("this node lost its session while it built the table")
	}
	// The file can go with its session, which changes no catalog version.
	tx.requires = append(tx.requires, coord.Condition{Path: path, Version: file.Version})
	tx.Abandon(t.ID)
	return tx.PutTable(t)
}

// Abandon ends the reservation of an id.
func (tx *Tx) Abandon(id cell.TableID) { tx.changes[idPath(buildingPrefix, id)] = nil }

// PutTable replaces a table's schema. The caller checks that a table that
// becomes Live takes a free name.
func (tx *Tx) PutTable(t *Table) error {
	data, err := json.Marshal(t)
	if err != nil {
		return fmt.Errorf("encode table %s: %w", t.Name, err)
	}
	tx.DropTable(t.ID)
	tx.put(idPath(tablesPrefix, t.ID), data)
	if t.State == Live {
		tx.put(namesPrefix+t.Name, idText(t.ID))
	}
	return nil
}

// DropTable forgets a table for good. The master then frees its data.
func (tx *Tx) DropTable(id cell.TableID) {
	if old := tx.TableByID(id); old != nil && old.State == Live {
		tx.changes[namesPrefix+old.Name] = nil
	}
	tx.changes[idPath(tablesPrefix, id)] = nil
}

// PutResource creates or replaces a resource.
func (tx *Tx) PutResource(key string, data []byte) { tx.put(resourcesPrefix+key, data) }

// DeleteResource removes a resource, if it exists.
func (tx *Tx) DeleteResource(key string) { tx.changes[resourcesPrefix+key] = nil }

func (tx *Tx) txn() coord.Txn {
	version, _ := tx.view.Get(versionPath)
	txn := coord.Txn{
		If:  append(tx.requires, coord.Condition{Path: versionPath, Version: version.Version}),
		Put: []coord.Put{{Path: versionPath}},
	}
	for path, put := range tx.changes {
		if put == nil {
			txn.Delete = append(txn.Delete, path)
		} else {
			txn.Put = append(txn.Put, *put)
		}
	}
	return txn
}
