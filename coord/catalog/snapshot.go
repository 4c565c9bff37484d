package catalog

import (
	"encoding/json"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"sync"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/storage/cell"
)

// Snapshot is the catalog at one moment. It never changes, so a front end may
// cache what it derives from one for as long as it gets the same pointer.
type Snapshot struct {
	view   *coord.View
	tables *coord.Decoded[Table]
	byName sync.Map // string to *Table
	byID   sync.Map // cell.TableID to *Table
}

// Superseded is closed once there may be a newer snapshot.
func (s *Snapshot) Superseded() <-chan struct{} { return s.view.Superseded() }

func idPath(prefix string, id cell.TableID) string { return fmt.Sprintf("%s%016x", prefix, uint64(id)) }

func parseID(text []byte) cell.TableID {
	id, _ := strconv.ParseUint(string(text), 16, 64) // an absent file is id zero
	return cell.TableID(id)
}

// Table finds a Live table by name, or returns nil.
func (s *Snapshot) Table(name string) *Table {
	if t, ok := s.byName.Load(name); ok {
		return t.(*Table)
	}
	file, ok := s.view.Get(namesPrefix + name)
	if !ok {
		return nil
	}
	t := s.TableByID(parseID(file.Data))
	s.byName.Store(t.Name, t)
	return t
}

// TableByID finds a table in any state, or returns nil.
func (s *Snapshot) TableByID(id cell.TableID) *Table {
	if t, ok := s.byID.Load(id); ok {
		return t.(*Table)
	}
	file, ok := s.view.Get(idPath(tablesPrefix, id))
	if !ok {
		return nil
	}
	t := s.decode(file)
	s.byID.Store(id, t)
	return t
}

// Tables yields the Live tables whose names start with prefix, by name.
func (s *Snapshot) Tables(prefix string) iter.Seq[*Table] {
	return func(yield func(*Table) bool) {
		for file := range s.view.List(namesPrefix + prefix) {
			if !yield(s.TableByID(parseID(file.Data))) {
				return
			}
		}
	}
}

// AllTables yields the tables of every state, by id.
func (s *Snapshot) AllTables() iter.Seq[*Table] {
	return func(yield func(*Table) bool) {
		for file := range s.view.List(tablesPrefix) {
			if !yield(s.decode(file)) {
				return
			}
		}
	}
}

// LastTable is the highest table id given out.
func (s *Snapshot) LastTable() cell.TableID {
	file, _ := s.view.Get(lastTablePath)
	return max(parseID(file.Data), reservedTables)
}

// reservedTables is how many ids are left to the engine's own tables.
const reservedTables = 15

// Reserved reports whether an id is reserved for a table yet to be made.
func (s *Snapshot) Reserved(id cell.TableID) bool {
	_, reserved := s.view.Get(idPath(buildingPrefix, id))
	return reserved
}

// Gone reports whether an id was given out, and is now neither a table's nor
// reserved. Once true it stays so.
func (s *Snapshot) Gone(id cell.TableID) bool {
	_, exists := s.view.Get(idPath(tablesPrefix, id))
	return id > reservedTables && id <= s.LastTable() && !exists && !s.Reserved(id)
}

// ClonedSince reports whether a table that shares another's files was being
// built at any moment from an earlier snapshot to this one.
func (s *Snapshot) ClonedSince(earlier *Snapshot) bool {
	for file := range earlier.view.List(buildingPrefix) {
		if len(file.Data) > 0 {
			return true
		}
	}
	before, _ := earlier.view.Get(lastClonePath)
	after, _ := s.view.Get(lastClonePath)
	return before.Version != after.Version
}

// Resource is a record that a front end keeps in the catalog.
type Resource struct {
	Key  string
	Data []byte
	// Version differs after every change, so it can serve as an etag.
	Version uint64
}

func resourceOf(file coord.File) Resource {
	return Resource{strings.TrimPrefix(file.Path, resourcesPrefix), file.Data, uint64(file.Version)}
}

// Resource finds a resource by key.
func (s *Snapshot) Resource(key string) (Resource, bool) {
	file, ok := s.view.Get(resourcesPrefix + key)
	return resourceOf(file), ok
}

// Resources yields the resources whose keys start with prefix, by key.
func (s *Snapshot) Resources(prefix string) iter.Seq[Resource] {
	return func(yield func(Resource) bool) {
		for file := range s.view.List(resourcesPrefix + prefix) {
			if !yield(resourceOf(file)) {
				return
			}
		}
	}
}

func (s *Snapshot) decode(file coord.File) *Table {
	return s.tables.Of(file.Data, func() *Table {
		t := &Table{Version: uint64(file.Version)}
		if err := json.Unmarshal(file.Data, t); err != nil {
			// coord checksums what it stores, so only a bug can bring this about.
			panic(fmt.Sprintf("catalog file %s: %v", file.Path, err))
		}
		return t
	})
}
