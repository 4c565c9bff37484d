package testcontrol

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/storage/cell"
)

// Table ids are never reused, so a restored table has a new one. These are the
// kinds of resource that refer to a table by id.
var (
	tableKeyedKinds = []string{"authorizedViews", "schemaBundles", "tablePolicies", "hbaseTables", "hbaseRegions"}
	viewKinds       = []string{"materializedViews", "viewDefinitions"}
)

const backupKind = "backups"

func kindOf(record catalog.Resource) string {
	kind, _, _ := strings.Cut(record.Key, "/")
	return kind
}

// belongsToView holds for a materialized view's table, and those named under it.
func belongsToView(table *catalog.Table) bool {
	const nameParts = 6
	parts := strings.Split(table.Name, "/")
	_, err := resource.MaterializedViewName.Parse(strings.Join(parts[:min(len(parts), nameParts)], "/"))
	return err == nil
}

// putRenumbered stores a saved resource, unless its table was not saved.
func putRenumbered(tx *catalog.Tx, record catalog.Resource, ids map[cell.TableID]cell.TableID) error {
	switch kind := kindOf(record); {
	case slices.Contains(tableKeyedKinds, kind):
		hex, rest, _ := strings.Cut(record.Key[len(kind)+1:], "/")
		old, err := strconv.ParseUint(hex, 16, 64)
		if err != nil {
			return fmt.Errorf("restore %s: %w", record.Key, err)
		}
		if id, ok := ids[cell.TableID(old)]; ok {
			tx.PutResource(kind+"/"+resource.TableKey(id, rest), record.Data)
		}
	case kind == backupKind:
		return putBackup(tx, record, ids)
	default:
		tx.PutResource(record.Key, record.Data)
	}
	return nil
}

// putBackup changes the Table field in the JSON that follows a record's message.
func putBackup(tx *catalog.Tx, record catalog.Resource, ids map[cell.TableID]cell.TableID) error {
	_, n := protowire.ConsumeBytes(record.Data)
	var fields map[string]json.RawMessage
	var old cell.TableID
	if err := errors.Join(protowire.ParseError(n), json.Unmarshal(record.Data[max(n, 0):], &fields), json.Unmarshal(fields["Table"], &old)); err != nil {
		return fmt.Errorf("restore %s: %w", record.Key, err)
	}
	id, ok := ids[old]
	if !ok {
		return nil
	}
	fields["Table"] = strconv.AppendUint(nil, uint64(id), 10)
	rest, err := json.Marshal(fields)
	tx.PutResource(record.Key, slices.Concat(record.Data[:n], rest))
	return err
}
